"""A face that stands in for its photo."""

from __future__ import annotations

import base64
import json
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from facecov._util.arrays import Floats
from facecov._util.files import StrPath
from facecov.errors import InputError, PhotoError, short_errors
from facecov.faces.table import OK, RESULTANT_LENGTH, FaceTable, usable_embeddings
from facecov.models.signature import ModelSignature

BYTES_FORMAT = 1

_MAGIC = b"FCOV"
_MOST_BYTES = 1 << 20
_GEOMETRY = {"boxes": (1, 4), "landmarks": (1, 5, 2), "detection_scores": (1,)}


@dataclass(frozen=True, eq=False, repr=False)
class EnrolledFace:
    """A face that `Verifier.verify` takes in place of its photo. Guard it as you would the photo.

    Args:
        table: A face table of one row. `Verifier.embed`, `load` and `from_bytes` are the usual ways.

    Raises:
        InputError: The table does not hold exactly one usable face.

    Example:
        facecov.Verifier().embed("passport.jpg").save("holder.parquet")
        face = facecov.EnrolledFace.load("holder.parquet")
    """

    table: FaceTable

    def __post_init__(self) -> None:
        table = self.table
        if len(table) != 1:
            raise InputError(f"an enrolled face is a face table of one row, not {len(table)}")
        if table.statuses[0] != OK:
            raise InputError(f"this table holds no face ({table.messages[0] or table.statuses[0]})")
        if RESULTANT_LENGTH in table.measured and not 0 < table.measured[RESULTANT_LENGTH][0] <= 1:
            raise InputError("a template's resultant length must be above 0 and at most 1")

    def to_bytes(self) -> bytes:
        """For a database or a card. They hold no path, and are neither encrypted nor signed."""
        table = self.table
        record = {
            "signature": table.signature and table.signature.to_json(),
            "geometry": {name: _as_text(getattr(table, name)) for name in _GEOMETRY},
            "measured": {name: float(values[0]) for name, values in table.measured.items()},
            "embeddings": {name: _as_text(vectors) for name, vectors in table.embeddings.items()},
            "nuisances": {key: _as_text(values) for key, values in table.nuisances.items()},
        }
        return _MAGIC + bytes([BYTES_FORMAT]) + zlib.compress(json.dumps(record).encode())

    @classmethod
    def from_bytes(cls, data: bytes | bytearray | memoryview) -> EnrolledFace:
        """The face that `to_bytes` wrote. Raises InputError for anything else."""
        start = len(_MAGIC) + 1
        if not isinstance(data, bytes | bytearray | memoryview) or bytes(data[:start])[:-1] != _MAGIC:
            raise InputError("these are not the bytes of an enrolled face; `to_bytes` gives those")
        if (version := bytes(data[:start])[-1]) > BYTES_FORMAT:
            raise InputError(
                f"this enrolled face has format {version}, and this release reads up to {BYTES_FORMAT}; "
                "upgrade facecov"
            )
        try:
            stream = zlib.decompressobj()
            text = stream.decompress(data[start:], _MOST_BYTES)
            if not (version and stream.eof) or stream.unused_data:
                raise ValueError
            return cls(_row_of(json.loads(text)))
        except (zlib.error, ArithmeticError, AttributeError, KeyError, RecursionError, TypeError, ValueError):
            raise InputError("the bytes of this enrolled face are damaged") from None

    @short_errors()
    def save(self, path: StrPath) -> None:
        """Write a face table that only its owner may read. Raises InputError if `path` is another file."""
        from facecov.faces.table_io import write_table

        check_destination(path)
        write_table(self.table, path)

    @classmethod
    @short_errors()
    def load(cls, path: StrPath) -> EnrolledFace:
        """Read the face at `path`. Raises InputError if the file is not an enrolled face."""
        from facecov.faces.table_io import read_table

        table = read_table(path)
        try:
            return cls(table)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None


def _as_text(values: Floats) -> str:
    return base64.b64encode(values.astype("<f4").tobytes()).decode()


def _as_floats(text: str, shape: tuple[int, ...]) -> Floats:
    return np.frombuffer(base64.b64decode(text), "<f4").astype(np.float32).reshape(shape)


def _row_of(record: dict[str, Any]) -> FaceTable:
    signature = ModelSignature.from_json(record["signature"])
    embeddings = {name: _as_floats(record["embeddings"][name], (1, -1)) for name in signature.networks}
    if not embeddings or not all(usable_embeddings(vectors).all() for vectors in embeddings.values()):
        raise ValueError
    measured = {name: np.array([float(value)]) for name, value in record["measured"].items()}
    if np.isinf(list(measured.values())).any():
        raise ValueError
    return FaceTable.pending(
        [""],
        [""],
        statuses=np.array([OK], object),
        measured=measured,
        embeddings=embeddings,
        nuisances={key: _as_floats(text, (1, -1)) for key, text in record.get("nuisances", {}).items()},
        signature=signature,
        **{name: _as_floats(record["geometry"][name], shape) for name, shape in _GEOMETRY.items()},
    )


def check_destination(path: StrPath) -> None:
    import mimetypes

    from facecov.faces.table_io import is_face_table, read_table

    if Path(path).exists() and not (is_face_table(path) and len(read_table(path)) == 1):
        raise InputError(f"{path}: this file exists and is not an enrolled face")
    if (mimetypes.guess_type(Path(path).name)[0] or "").startswith("image/"):
        raise InputError(f"{path}: an enrolled face cannot have a photo's name; end it in .parquet")


def is_enrolled_file(path: Path) -> bool:
    """Raises PhotoError for a table under another name, such as an upload's temporary one.

    A sender could otherwise give a vector in place of a face, and the mean of all faces matches many.
    """
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            if file.read(4) != b"PAR1":
                return False
    except OSError:
        return False  # reading it as a photo will say why
    if path.suffix.lower() != ".parquet":
        raise PhotoError("unreadable", "it is no photo, and an enrolled face's name must end in .parquet")
    return True
