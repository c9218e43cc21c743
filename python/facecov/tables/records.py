"""Nested dataclasses as the rows of a table."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

from facecov.tables.writing import Row

_Route = tuple[str | int, ...]  # attributes and indices that lead from a record to one cell

_INTERVAL = tuple[float, float]
_UNPREFIXED = ("at_threshold",)


def record_rows(kind: type, keys: Sequence[str], records: Iterable[tuple[Row, Any]]) -> Iterator[Row]:
    """A header, then each record after its keys. The columns follow from the type, not from the data."""
    columns = {name: route for name, route in _columns(kind) if name not in keys}
    yield (*keys, *columns)
    for values, record in records:
        yield (*values, *(_follow(record, route) for route in columns.values()))


def _columns(kind: type) -> Iterator[tuple[str, _Route]]:
    hints = get_type_hints(kind)
    for name in (item.name for item in fields(kind) if item.metadata.get("json", True)):
        hint = hints[name]
        if isinstance(hint, UnionType):
            hint = next(choice for choice in get_args(hint) if choice is not NoneType)
        if hint == _INTERVAL:
            yield from ((f"{name}_{end}", (name, at)) for at, end in enumerate(("low", "high")))
        elif isinstance(hint, type) and is_dataclass(hint):
            prefix = "" if name in _UNPREFIXED else f"{name}_"
            yield from ((prefix + inner, (name, *route)) for inner, route in _columns(hint))
        elif get_origin(hint) is not tuple:
            yield name, (name,)


def _follow(value: Any, route: _Route) -> Any:
    for step in route:
        if value is not None:
            value = value[step] if isinstance(step, int) else getattr(value, step, None)
    return value
