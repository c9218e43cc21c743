"""The face table: one row for each face, held as NumPy columns."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from facecov._util.arrays import Doubles, Flags, Floats, Indices, Texts

if TYPE_CHECKING:
    from facecov.models.signature import ModelSignature


OK = "ok"
PENDING = "pending"
OTHER_FACES = "other_faces"  # in `measured`
# In `transient`: every confirmed face of a photo that was refused, and the hash of a face's picture.
DETECTIONS, PICTURE_HASH = "detections", "picture_hash"
ALIGNED_NOTE = "The images were taken as aligned crops, and not aligned again. --no-aligned overrides that."
# In `measured`, of a template alone: the length of the mean of its unit vectors. It is 1 for equal faces.
RESULTANT_LENGTH = "resultant_length"
# In `measured`: the bits of the narrowest arithmetic that embedded a row. Missing for float32.
BITS = "bits"
BITS_OF = {"int8": 8.0, "float16": 16.0}


@dataclass(frozen=True)
class FaceTable:
    """Columns of equal length. A missing number is NaN and missing text is ""."""

    paths: Texts  # as the user wrote them; relative ones start at `root`
    subjects: Texts
    statuses: Texts  # OK, PENDING (not yet embedded), or the code of the failure
    messages: Texts  # the cause of a failure, in words
    boxes: Floats  # (rows, 4): x, y, width, height. In a PENDING row, the protocol's own
    landmarks: Floats  # (rows, 5, 2). In a PENDING row, the protocol's own
    detection_scores: Floats
    covariates: dict[str, Texts | Doubles] = field(default_factory=dict)  # the user's labels
    measured: dict[str, Doubles] = field(default_factory=dict)  # estimated from the photo
    embeddings: dict[str, Floats] = field(default_factory=dict)  # by network; zero unless OK
    signature: ModelSignature | None = None  # what made the embeddings; None for a user's own
    root: Path = field(default_factory=Path)
    fingerprints: dict[str, Texts] = field(default_factory=dict)  # of the photos, where the rows are stored
    nuisances: dict[str, Floats] = field(default_factory=dict)  # by the key of the guard that estimated them
    transient: dict[str, NDArray[Any]] = field(default_factory=dict)  # for the verifier; never stored

    @classmethod
    def pending(
        cls, paths: Sequence[str] | Texts, subjects: Sequence[str] | Texts, **columns: Any
    ) -> FaceTable:
        """Rows that are still to be embedded. `columns` sets any other field."""
        rows = len(paths)
        blank: dict[str, Any] = {
            "statuses": np.full(rows, np.array(PENDING, object)),
            "messages": np.full(rows, "", object),
            "boxes": np.full((rows, 4), np.nan, np.float32),
            "landmarks": np.full((rows, 5, 2), np.nan, np.float32),
            "detection_scores": np.full(rows, np.nan, np.float32),
        }
        return cls(np.asarray(paths, object), np.asarray(subjects, object), **(blank | columns))

    @classmethod
    def concatenate(cls, tables: Sequence[FaceTable]) -> FaceTable:
        """Stack tables that have the same columns and the same signature."""
        if any(table.signature != tables[0].signature for table in tables):
            raise ValueError("face tables of different signatures cannot be joined")
        return _combine(tables, np.concatenate)

    def __len__(self) -> int:
        return len(self.paths)

    @property
    def acquired(self) -> Flags:
        return np.asarray(self.statuses == OK)

    @property
    def is_embedded(self) -> bool:
        return bool(self.embeddings) and not (self.statuses == PENDING).any()

    @property
    def is_aligned(self) -> bool:
        """Whether the photos were taken as aligned crops. Then each box is its whole photo."""
        corners = self.boxes[np.isfinite(self.boxes).all(axis=1), :2]
        return bool(len(corners)) and not corners.any()

    @property
    def precisions(self) -> Texts:
        """The form that embedded each row."""
        bits = self.measured.get(BITS, np.zeros(len(self)))
        found = [np.isclose(bits, each) for each in BITS_OF.values()]  # a template has their mean
        return np.select(found, list(BITS_OF), "float").astype(object)

    def take(self, rows: Indices | Flags | slice) -> FaceTable:
        return _combine([self], lambda columns: columns[0][rows])

    def file(self, row: int) -> Path:
        return self.root / str(self.paths[row])

    def absolute_paths(self) -> Texts:
        root = self.root.resolve()
        return np.array([os.path.normpath(root / path) for path in self.paths], object)


def _combine(tables: Sequence[FaceTable], join: Callable[[list[NDArray[Any]]], NDArray[Any]]) -> FaceTable:
    joined: dict[str, Any] = {}
    for column in fields(FaceTable):
        values = [getattr(table, column.name) for table in tables]
        if isinstance(values[0], np.ndarray):
            joined[column.name] = join(values)
        elif column.name in ("measured", "nuisances"):
            # A stored table lacks what its release did not measure.
            examples = {name: each for value in values for name, each in value.items()}
            whole = [
                value | {name: blank_like(examples[name], len(table)) for name in examples.keys() - value}
                for table, value in zip(tables, values, strict=True)
            ]
            joined[column.name] = {name: join([value[name] for value in whole]) for name in examples}
        elif column.name in ("fingerprints", "transient") and not all(values):
            joined[column.name] = {}
        elif isinstance(values[0], dict):
            joined[column.name] = {name: join([value[name] for value in values]) for name in values[0]}
    return replace(tables[0], **joined)


def usable_embeddings(vectors: Floats) -> Flags:
    """Which rows have a direction to compare: those that are finite, and not zero."""
    return np.asarray(np.isfinite(vectors).all(axis=-1) & vectors.any(axis=-1))


def blank_like(column: NDArray[Any], rows: int) -> NDArray[Any]:
    """A column of the same kind in which every value is missing."""
    return np.full((rows, *column.shape[1:]), "" if column.dtype == object else np.nan, column.dtype)


def rows_by_subject(table: FaceTable) -> dict[str, Indices]:
    groups: dict[str, list[int]] = {}
    for row, subject in enumerate(table.subjects):
        groups.setdefault(subject, []).append(row)
    return {subject: np.array(rows) for subject, rows in groups.items()}
