"""TOML files as frozen dataclasses, checked against the dataclasses' annotations.

msgspec would add its import to every start, and in a dataclass it ignores a misspelt key.
"""

import math
import sys
from dataclasses import MISSING, Field, fields, is_dataclass
from pathlib import Path
from types import UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

import numpy as np

from facecov._util.files import atomic_path
from facecov.errors import InputError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

Record = TypeVar("Record")

_KINDS = {str: "text in quotes", int: "a whole number", float: "a finite number", bool: "true or false"}


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is damaged, or is not TOML in UTF-8: {error}") from error


def write_toml(path: Path, table: dict[str, Any]) -> None:
    import tomli_w

    with atomic_path(path) as draft:
        draft.write_text(tomli_w.dumps(table), "utf-8")


def to_table(value: Any) -> Any:
    """A record as plain tables and lists. TOML has no null, so fields that are None are left out."""
    if is_dataclass(value):
        items = {name: getattr(value, name) for name in _stored_fields(value)}
        return {name: to_table(item) for name, item in items.items() if item is not None}
    if isinstance(value, tuple):
        return [to_table(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def from_table(kind: type[Record], table: Any, path: Path) -> Record:
    """The inverse of `to_table`. An error names `path` and the key."""
    try:
        record: Record = _convert(kind, table, "")
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return record


def _stored_fields(record: Any) -> dict[str, Field[Any]]:
    return {field.name: field for field in fields(record) if field.compare}


def _convert(kind: Any, value: Any, key: str) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        # A table selects the union's record, anything else its first plain type.
        fitting = [option for option in arguments if is_dataclass(option) == isinstance(value, dict)]
        return _convert(next((o for o in fitting if o is not type(None)), arguments[0]), value, key)
    if origin is Literal:
        if value not in arguments:
            raise InputError(f"{key} must be one of {', '.join(arguments)}, not {value!r}")
        return value
    if origin is tuple:
        return _convert_list(arguments, value, key)
    if is_dataclass(kind):
        return _convert_record(kind, value, key)
    if kind is float and type(value) is int:
        value = float(value)
    if type(value) is not kind or (kind is float and not math.isfinite(value)):
        raise InputError(f"{key} must be {_KINDS[kind]}, not {value!r}")
    return value


def _convert_list(kinds: tuple[Any, ...], value: Any, key: str) -> tuple[Any, ...]:
    if not isinstance(value, list):
        raise InputError(f"{key} must be a list, not {value!r}")
    if kinds[-1] is Ellipsis:
        kinds = kinds[:1] * len(value)
    if len(value) != len(kinds):
        raise InputError(f"{key} must have {len(kinds)} items, not {len(value)}")
    return tuple(_convert(kind, value[index], f"{key}[{index}]") for index, kind in enumerate(kinds))


def _convert_record(kind: Any, table: Any, key: str) -> Any:
    if not isinstance(table, dict):
        raise InputError(f"{key} must be a table, not {table!r}")
    prefix = f"{key}." if key else ""
    known = _stored_fields(kind)
    for name in table:
        if name not in known:
            raise InputError(f"unknown key {prefix}{name}; the keys are {', '.join(known)}")
    for name, field in known.items():
        if name not in table and field.default is MISSING and field.default_factory is MISSING:
            raise InputError(f"{prefix}{name} is missing")
    values = {name: _convert(known[name].type, item, prefix + name) for name, item in table.items()}
    return kind(**values)
