"""Embeddings that the user made, as .npy files or arrays."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from facecov._util.arrays import Floats
from facecov._util.files import StrPath
from facecov.errors import InputError
from facecov.faces.table import OK, FaceTable
from facecov.scoring import FUSION

Embedding = StrPath | NDArray[np.number]
Embeddings = Embedding | Sequence[Embedding] | Mapping[str, Embedding]


def named(embeddings: Embeddings) -> dict[str, Embedding]:
    """A file is named by its stem, or by its path where stems repeat."""
    if isinstance(embeddings, Mapping):
        return dict(embeddings)
    items = [embeddings] if isinstance(embeddings, str | os.PathLike | np.ndarray) else list(embeddings)
    stems = [
        f"embeddings_{n}" if isinstance(item, np.ndarray) else Path(item).stem
        for n, item in enumerate(items, 1)
    ]
    names = [
        stem if isinstance(item, np.ndarray) or [*stems, FUSION].count(stem) == 1 else str(item)
        for stem, item in zip(stems, items, strict=True)
    ]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"{name} is given twice as embeddings")
    return dict(zip(names, items, strict=True))


def with_embeddings(table: FaceTable, embeddings: Mapping[str, Embedding]) -> FaceTable:
    rows = len(table)
    return replace(
        table,
        embeddings={name: _load(name, source, rows) for name, source in embeddings.items()},
        statuses=np.full(rows, OK, object),
        messages=np.full(rows, "", object),
        signature=None,
    )


def _load(name: str, source: Embedding, rows: int) -> Floats:
    if isinstance(source, np.ndarray):
        vectors = source
    else:
        name = str(source)
        try:
            with Path(source).open("rb") as file:
                vectors = np.lib.format.read_array(file, allow_pickle=False)
        except OSError as error:
            raise InputError(f"{name}: {error.strerror or error}") from error
        except (ValueError, MemoryError) as error:
            advice = "it holds Python objects; save np.stack(rows)" if "allow_pickle" in str(error) else error
            raise InputError(f"{name}: not a whole .npy file of numbers ({advice})") from error
    if vectors.ndim > 2 and max(vectors.shape[1:]) == math.prod(vectors.shape[1:]):
        # A network's outputs, stacked as they came.
        vectors = vectors.reshape(len(vectors), max(vectors.shape[1:]))
    if vectors.ndim != 2 or vectors.shape[1] == 0 or vectors.dtype.kind not in "fiu":
        raise InputError(
            f"{name}: embeddings are a matrix of numbers, not {vectors.dtype} of shape {vectors.shape}"
        )
    if len(vectors) != rows:
        raise InputError(
            f"{name}: {len(vectors):,} rows, but the protocol has {rows:,} faces (see --list-faces)"
        )
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(vectors, np.float32)
