"""What a reader takes for a table: a text file, a Parquet file or a data frame."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol

import pyarrow as pa

from facecov._util.files import StrPath
from facecov.errors import InputError
from facecov.faces.table_io import is_parquet, open_parquet
from facecov.tables.frames import FrameTable
from facecov.tables.rows import missing_columns
from facecov.tables.text_table import TextTable


class DataFrame(Protocol):
    """Of pandas, Polars, Arrow, DuckDB and others."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Data = StrPath | DataFrame
Source = Path | FrameTable  # a path is of a text file

_FRAME = Path("data frame")  # its name in messages. The paths in it start at the working directory


def open_source(data: Data) -> Source:
    if isinstance(data, str | os.PathLike):
        return _parquet(Path(data)) if is_parquet(data) else Path(data)
    try:
        table = pa.table(data)
    except (pa.ArrowException, TypeError, ValueError) as error:
        cause = "; ".join(map(str, error.args))[:300]
        raise InputError(f"this {type(data).__name__} is no path, and no table for Arrow: {cause}") from None

    def batches(columns: list[str], rows: int) -> Iterator[pa.RecordBatch]:
        return filter(len, table.select(columns).to_batches(rows))

    return FrameTable.of(_FRAME, table.schema, len(table), batches)


def one_or_several(given: Data | Sequence[Data]) -> Sequence[Data]:
    return given if isinstance(given, Sequence) and not isinstance(given, str) else [given]


def files_among(*given: Data | None) -> tuple[Path, ...]:
    return tuple(Path(each) for each in given if isinstance(each, str | os.PathLike))


def path_of(source: Source) -> Path:
    return source if isinstance(source, Path) else source.path


def find_header(source: Source, *choices: Sequence[str]) -> TextTable | None:
    """The table, if it has all the columns of one of `choices`."""
    if isinstance(source, Path):
        return TextTable.find_header(source, *choices)
    return source if any(set(choice) <= set(source.names) for choice in choices) else None


def with_header(source: Source, *choices: Sequence[str]) -> TextTable:
    if isinstance(source, Path):
        return TextTable.with_header(source, *choices)
    if find_header(source, *choices) is None:
        raise missing_columns(str(source.path), source.names, choices)
    return source


def _parquet(path: Path) -> FrameTable:
    def batches(columns: list[str], rows: int) -> Iterator[pa.RecordBatch]:
        with open_parquet(path) as file:
            yield from file.iter_batches(rows, columns=columns)

    with open_parquet(path) as file:
        return FrameTable.of(path, file.schema_arrow, file.metadata.num_rows, batches)
