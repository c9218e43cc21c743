"""A data frame or a Parquet table, as the cells that the same table would have in a CSV file."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from facecov.errors import InputError
from facecov.tables.rows import Rows, column_name, distinct_names
from facecov.tables.text_table import T, TextTable

MAX_COLUMN_BYTES = 1 << 31  # Arrow's strings have 32-bit offsets

_PROBE_ROWS = 16
_BATCH_ROWS = 1 << 17
_UUID = pa.binary(16)
_TEXTS = (pa.binary(), pa.large_binary(), pa.binary_view(), pa.large_string(), pa.string_view())

Batches = Callable[[list[str], int], Iterable[pa.RecordBatch]]  # of these columns, with at most so many rows


@dataclass(frozen=True)
class FrameTable(TextTable):
    """Readers take it wherever they take a table of text."""

    length: int
    stored: list[str]  # the columns' own names
    batches: Batches

    @classmethod
    def of(cls, path: Path, schema: pa.Schema, length: int, batches: Batches) -> FrameTable:
        """Columns that have no form as text, such as embeddings and photos, are passed over."""
        if not length:
            raise InputError(f"{path}: it has 0 rows")
        flat = [field.name for field in schema if not pa.types.is_nested(field.type)]
        distinct_names(path, tuple(flat))
        head = next(iter(batches(flat, _PROBE_ROWS)))
        columns = zip(head.schema.names, head.columns, strict=True)
        kept = [name for name, cells in columns if not name.startswith("__index_level_") and _has_text(cells)]
        return cls(path, distinct_names(path, tuple(map(column_name, kept))), ",", 0, length, kept, batches)

    def read(self) -> Rows:
        whole = pa.Table.from_batches(self.batches(self.stored, _BATCH_ROWS))
        for name, column in zip(self.names, whole.columns, strict=True):
            if column.get_total_buffer_size() >= MAX_COLUMN_BYTES:
                limit = MAX_COLUMN_BYTES >> 30
                raise InputError(f"{self.path}: {name} is larger than the limit of {limit} GiB")
        return self._rows([column.combine_chunks() for column in whole.columns], 0)

    def stream(
        self, convert: Callable[[Rows], T], types: Mapping[str, pa.DataType], chunk_bytes: int = 0
    ) -> Iterator[T]:
        start = 0
        for batch in self.batches(self.stored, _BATCH_ROWS):
            yield convert(self._rows(batch.columns, start))
            start += len(batch)

    def _rows(self, columns: list[pa.Array], start: int) -> Rows:
        try:
            named = {name: _cells(column) for name, column in zip(self.names, columns, strict=True) if name}
        except pa.ArrowInvalid as error:
            raise InputError(f"{self.path}: a column is not text ({error})") from None
        return Rows(named, lambda row: f"{self.path}, row {start + row + 1}")


def _has_text(column: pa.Array) -> bool:
    try:
        _cells(column).cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return False
    return True


def _cells(column: pa.Array) -> pa.Array:
    if isinstance(column, pa.ExtensionArray):
        column = column.storage
    if pa.types.is_dictionary(column.type):
        return _cells(column.dictionary).take(column.indices)
    if column.type == _UUID:
        return pa.array([raw and str(uuid.UUID(bytes=raw)) for raw in column.to_pylist()], pa.string())
    if column.type in _TEXTS:
        return column.cast(pa.string())
    if pa.types.is_float32(column.type) or pa.types.is_float64(column.type):
        return pc.if_else(pc.is_nan(column), None, column)  # or all rows without a subject would share one
    return column
