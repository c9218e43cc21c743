"""report.json, and the same results as CSV files for a spreadsheet."""

import csv
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

from facecov.evaluation import results as found
from facecov.evaluation.results import Result, Results
from facecov.evaluation.stress_results import Stress, StressPoint
from facecov.report.folder import MARK
from facecov.tables.rows import FORMULA

_Row = Sequence[Any]
_Route = tuple[str | int, ...]  # attributes and indices that lead from a record to one cell

_SLICE = ("system", "covariate", "value")
_UNPREFIXED = ("at_threshold",)
_FORMULA = re.compile(FORMULA)
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def write_data_files(results: Results, folder: Path, extra: Mapping[str, Any] = {}) -> None:
    """Write into `folder`, which `report_folder` gives. A table that has no rows gets no file."""
    text = json.dumps({**results.to_json(), **extra}, indent=1, allow_nan=False)
    (folder / MARK).write_text(text + "\n", encoding="utf-8")
    for name, table in _TABLES.items():
        header, *rows = table(results)
        if rows:
            write_csv(folder / name, [header, *rows])


def write_csv(path: Path, rows: Iterable[_Row], errors: str = "backslashreplace") -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front.

    Excel takes a file for UTF-8 only if it starts with a byte order mark.
    """
    with path.open("w", encoding="utf-8-sig", errors=errors, newline="") as file:
        csv.writer(file).writerows([_cell(value) for value in row] for row in rows)


def _cell(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, str):
        text = value.replace("\0", r"\x00")  # Python 3.10's csv cannot write a NUL
        return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
    return value


def _parts(results: Results) -> Iterator[tuple[_Row, Result]]:
    for name, system in results.systems.items():
        yield (name, "overall", ""), system.overall
        yield from (((name, part.covariate, part.value), part) for part in system.slices)


def _slices(results: Results) -> Iterator[_Row]:
    return _records(found.Slice, _SLICE, _parts(results))


def _tar_at_far(results: Results) -> Iterator[_Row]:
    points = ((keys, point) for keys, part in _parts(results) for point in part.tar_at_far)
    return _records(found.TarAtFar, _SLICE, points)


def _roc(results: Results) -> Iterator[_Row]:
    yield (*_SLICE, "far", "tar", "threshold")
    for keys, part in _parts(results):
        if part.curve is not None:
            columns = (part.curve.far.tolist(), part.curve.tar.tolist(), part.curve.threshold.tolist())
            yield from ((*keys, *point) for point in zip(*columns, strict=True))


def _differentials(results: Results) -> Iterator[_Row]:
    rows = (((name,), row) for name, system in results.systems.items() for row in system.differentials)
    return _records(found.Differential, ("system",), rows)


def _fmr_matrices(results: Results) -> Iterator[_Row]:
    matrices = ((name, matrix) for name, system in results.systems.items() for matrix in system.fmr_matrices)
    cells = (((name, matrix.covariate), cell) for name, matrix in matrices for cell in matrix.cells)
    return _records(found.FmrCell, ("system", "covariate"), cells)


def _discard(results: Results) -> Iterator[_Row]:
    points = (((name,), point) for name, system in results.systems.items() for point in system.discard)
    return _records(found.DiscardPoint, ("system",), points)


def _differences(results: Results) -> Iterator[_Row]:
    return _records(found.Difference, (), (((), row) for row in results.differences))


def _sensitivity(results: Results) -> Iterator[_Row]:
    points = (
        ((row.varied, row.thr, row.alpha), point) for row in results.sensitivity for point in row.tar_at_far
    )
    return _records(found.TarAtFar, ("varied", "thr", "alpha"), points)


def stress_rows(stress: Stress) -> Iterator[_Row]:
    points = (((curve.condition, curve.unit), point) for curve in stress.curves for point in curve.points)
    return _records(StressPoint, ("condition", "unit"), points)


_TABLES: dict[str, Callable[[Results], Iterator[_Row]]] = {
    "slices.csv": _slices,
    "tar_at_far.csv": _tar_at_far,
    "roc.csv": _roc,
    "differentials.csv": _differentials,
    "fmr_matrix.csv": _fmr_matrices,
    "discard.csv": _discard,
    "differences.csv": _differences,
    "sensitivity.csv": _sensitivity,
}
FILE_NAMES = (MARK, *_TABLES)


def _records(kind: type, keys: Sequence[str], records: Iterable[tuple[_Row, Any]]) -> Iterator[_Row]:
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
        if hint == found.Interval:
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
