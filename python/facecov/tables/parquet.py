"""A user's own Parquet table, as the cells that the same table would have in a CSV file."""

import uuid
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from facecov.errors import InputError
from facecov.tables.rows import Rows, column_name, distinct_names, missing_columns

MAX_COLUMN_BYTES = 1 << 31  # Arrow's strings have 32-bit offsets

_PROBE_ROWS = 16
_UUID = pa.binary(16)


def parquet_rows(path: Path, file: pq.ParquetFile, choices: Sequence[Sequence[str]]) -> Rows:
    """Columns that have no form as text, such as embeddings and photos, are passed over."""
    flat = [field.name for field in file.schema_arrow if not pa.types.is_nested(field.type)]
    head = next(file.iter_batches(_PROBE_ROWS, columns=flat))
    columns = zip(head.schema.names, head.columns, strict=True)
    kept = [name for name, cells in columns if not name.startswith("__index_level_") and _has_text(cells)]
    names = distinct_names(path, tuple(map(column_name, kept)))
    if not any(set(choice) <= set(names) for choice in choices):
        raise missing_columns(str(path), names, choices)
    stored = dict(zip(names, file.read(kept).columns, strict=True))
    for name, column in stored.items():
        if column.nbytes >= MAX_COLUMN_BYTES:
            raise InputError(f"{path}: {name} is larger than the limit of {MAX_COLUMN_BYTES >> 30} GiB")
    whole = {name: _cells(column.combine_chunks()) for name, column in stored.items()}
    return Rows(whole, lambda row: f"{path}, row {row + 1}")


def _has_text(column: pa.Array) -> bool:
    try:
        _cells(column).cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return False
    return True


def _cells(column: pa.Array) -> pa.Array:
    if isinstance(column, pa.ExtensionArray):
        column = column.storage
    if column.type == _UUID:
        return pa.array([raw and str(uuid.UUID(bytes=raw)) for raw in column.to_pylist()], pa.string())
    if pa.types.is_binary(column.type) or pa.types.is_large_binary(column.type):
        return column.cast(pa.string())
    if pa.types.is_float32(column.type) or pa.types.is_float64(column.type):
        return pc.if_else(pc.is_nan(column), None, column)  # or all rows without a subject would share one
    return column
