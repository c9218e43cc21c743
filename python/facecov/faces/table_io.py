"""The face table as a Parquet file. An enrolled face is such a table with one row."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from facecov._util.arrays import Texts
from facecov._util.files import StrPath, atomic_path
from facecov.errors import InputError
from facecov.faces.table import RESULTANT_LENGTH, FaceTable
from facecov.models.signature import ModelSignature

FORMAT = 2  # for a template alone, whose scores release 0.1.0 would leave uncorrected

_KEY = b"facecov"
_MAGIC = b"PAR1"
_GROUP_ROWS = 1 << 14  # read and written at a time, so that memory holds the embeddings only once
_COLUMNS = {
    "path": "paths",
    "subject": "subjects",
    "status": "statuses",
    "message": "messages",
    "box": "boxes",
    "landmarks": "landmarks",
    "detection_score": "detection_scores",
}
_GROUPS = {
    "resume.": "fingerprints",
    "covariate.": "covariates",
    "measured.": "measured",
    "embedding.": "embeddings",
    "nuisance.": "nuisances",
}


def is_parquet(path: StrPath) -> bool:
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


def is_face_table(path: StrPath) -> bool:
    """Whether facecov wrote this file, as against a user's own Parquet table or anything else."""
    if not is_parquet(path):
        return False
    with open_parquet(Path(path)) as file:
        return _KEY in (file.schema_arrow.metadata or {})


@contextmanager
def open_parquet(path: Path) -> Iterator[pq.ParquetFile]:
    # Not a Python file: Arrow's threads would need the GIL to free its buffers, which aborts Python at exit.
    with pa.OSFile(os.fsencode(path)) as stream:
        try:
            yield pq.ParquetFile(stream, page_checksum_verification=True, pre_buffer=False)
        except (InputError, MemoryError):
            raise
        except (pa.ArrowException, OSError, KeyError, TypeError, ValueError) as error:
            cause = " ".join(str(error).split())[:200]
            raise InputError(f"{path}: the table is damaged, or is not a Parquet file ({cause})") from None


def write_table(table: FaceTable, path: StrPath) -> None:
    """Replace `path` at once. Only its owner may read it, since embeddings identify people."""
    columns = {name: getattr(table, attribute) for name, attribute in _COLUMNS.items()}
    for prefix, attribute in _GROUPS.items():
        columns |= {prefix + name: values for name, values in getattr(table, attribute).items()}
    root = table.root.resolve()
    header = {
        "format": FORMAT if RESULTANT_LENGTH in table.measured else 1,
        "identity": table.signature and table.signature.to_json(),
        "roots": [os.path.relpath(root, Path(path).parent.resolve()), str(root)],
    }
    types = {name: _to_arrow(values[:0]).type for name, values in columns.items()}
    schema = pa.schema(types, {_KEY: json.dumps(header)})
    texts = [name for name, kind in types.items() if kind == pa.string()]
    options = {
        "use_dictionary": texts,
        "compression": dict.fromkeys(texts, "snappy"),  # floats do not compress
        "write_statistics": False,
        "write_page_checksum": True,
    }
    with (
        atomic_path(path, private=True) as draft,
        draft.open("wb") as stream,
        pq.ParquetWriter(stream, schema, **options) as writer,
    ):
        for start in range(0, len(table), _GROUP_ROWS):
            group = [_to_arrow(values[start : start + _GROUP_ROWS]) for values in columns.values()]
            writer.write_table(pa.table(group, schema=schema))


def read_signature(path: Path) -> ModelSignature | None:
    """What made a table's embeddings, without reading them."""
    with open_parquet(path) as file:
        stored = _header(path, file.schema_arrow.metadata or {})["identity"]
        return ModelSignature.from_json(stored) if stored else None


def read_table(path: StrPath) -> FaceTable:
    """Read a face table, with its embeddings and covariates.

    Args:
        path: A Parquet file that `facecov embed`, `--faces` or `EnrolledFace.save` wrote.

    Raises:
        InputError: The file is not a face table, or it is damaged.

    Example:
        table = facecov.read_table("faces.parquet")
        print(len(table), set(table.subjects))
    """
    path = Path(path)
    with open_parquet(path) as file:
        header = _header(path, file.schema_arrow.metadata or {})
        columns = {name: _read_column(file, name) for name in file.schema_arrow.names}
        rows = file.metadata.num_rows
        # Checksums leave out the counts in a page's header and in the footer, and Arrow trusts both.
        for name, values in columns.items():
            if len(values) != rows:
                raise ValueError(f"{name} has {len(values)} of {rows} rows")
        fields: dict[str, Any] = {attribute: columns.pop(name) for name, attribute in _COLUMNS.items()}
        fields["landmarks"] = fields["landmarks"].reshape(rows, 5, 2)
        for prefix, attribute in _GROUPS.items():
            names = [name for name in columns if name.startswith(prefix)]
            fields[attribute] = {name.removeprefix(prefix): columns.pop(name) for name in names}
        signature = header["identity"] and ModelSignature.from_json(header["identity"])
        # The photos either moved along with the table, or stayed where they were.
        beside, original = (path.resolve().parent / root for root in header["roots"])
        moved = any(os.path.exists(beside / name) for name in fields["paths"][:_GROUP_ROWS])  # noqa: PTH110
        return FaceTable(**fields, signature=signature, root=beside.resolve() if moved else original)


def _header(path: Path, metadata: dict[bytes, bytes]) -> dict[str, Any]:
    if _KEY not in metadata:
        raise InputError(f"{path}: this Parquet file is not a face table of facecov's")
    header: dict[str, Any] = json.loads(metadata[_KEY])
    if header["format"] > FORMAT:
        raise InputError(
            f"{path}: this face table has format {header['format']}, and this release reads up to "
            f"{FORMAT}; upgrade facecov"
        )
    return header


def _to_arrow(values: NDArray[Any]) -> pa.Array:
    if values.ndim > 1:
        return pa.FixedSizeListArray.from_arrays(values.ravel(), int(np.prod(values.shape[1:])))
    return text_array(values) if values.dtype == object else pa.array(values)


def text_array(values: Texts) -> pa.Array:
    try:
        return pa.array(values, pa.string())
    except UnicodeEncodeError:  # a file name that is not UTF-8
        return pa.array([text.encode(errors="backslashreplace").decode() for text in values], pa.string())


def _read_column(file: pq.ParquetFile, name: str) -> NDArray[Any]:
    kind = file.schema_arrow.field(name).type
    if not pa.types.is_fixed_size_list(kind):
        column = file.read([name]).column(0)
        return np.array((column.fill_null("") if kind == pa.string() else column).to_numpy())
    values = np.empty((file.metadata.num_rows, kind.list_size), np.float32)
    start = 0
    for group in range(file.num_row_groups):
        for chunk in file.read_row_group(group, [name]).column(0).chunks:
            values[start : start + len(chunk)] = np.asarray(chunk.flatten()).reshape(-1, kind.list_size)
            start += len(chunk)
    return values[:start]
