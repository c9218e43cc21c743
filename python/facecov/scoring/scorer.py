"""The one path by which verification, evaluation and fitting turn embeddings into scores."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from facecov import _core
from facecov._util.arrays import Codes, Flags, Floats
from facecov._util.threads import usable_cores
from facecov.errors import InputError
from facecov.models.pack import Fusion

if TYPE_CHECKING:
    from facecov.faces.table import FaceTable
    from facecov.models.pack import Pack

FUSION = "fusion"

# Between this length and its inverse, no product of two vectors overflows or vanishes in float32.
_LONGEST = 1e12
_PLAIN_MEAN = Fusion()


class Vectors(NamedTuple):
    values: Floats
    scales: Floats  # inverse lengths; NaN for a zero or non-finite vector

    @classmethod
    def of(cls, embeddings: ArrayLike, threads: int) -> Vectors:
        """Copies only where the type, the layout or an extreme length requires it."""
        with np.errstate(over="ignore"):
            values = np.ascontiguousarray(embeddings, np.float32)
        lengths = _core.score.norms(values, threads)
        lengths[np.isinf(lengths) | (lengths == 0)] = np.nan
        extreme = (lengths > _LONGEST) | (lengths < 1 / _LONGEST)
        if extreme.any():
            values = values.copy()
            values[extreme] = values[extreme] / lengths[extreme, None]
            lengths[extreme] = 1
        return cls(values, (1 / lengths).astype(np.float32))


class Scorer:
    """Scores pairs of rows, for each network and for their fusion. Safe to share between threads.

    A face whose vector is zero or non-finite in any network is not `acquired`, and each of its scores
    is NaN, which passes no threshold.
    """

    def __init__(
        self,
        embeddings: Mapping[str, Floats],
        detection_scores: Floats | None = None,
        *,
        tpe: Mapping[str, Floats] = {},
        weights: Mapping[str, float] = {},
        fusion: Fusion = _PLAIN_MEAN,
        acquired: Flags | None = None,
        threads: int | None = None,
    ) -> None:
        rows = _check(embeddings, tpe, weights)
        self.threads = usable_cores(threads)
        self.networks = tuple(embeddings)
        self.fusion = fusion
        fused = len(embeddings) > 1 or fusion.alpha != 1
        self.systems = (*self.networks, FUSION) if fused else self.networks
        if len(set(self.systems)) < len(self.systems):
            raise InputError(f"a network cannot be named {FUSION!r}")
        self.primary = self.systems[-1]

        self._vectors = [self._prepare(embeddings[name], tpe.get(name)) for name in self.networks]
        self.acquired: Flags = np.ones(rows, bool) if acquired is None else np.array(acquired, bool)
        for vectors in self._vectors:
            self.acquired &= np.isfinite(vectors.scales)
        for vectors in self._vectors:
            vectors.scales[~self.acquired] = np.nan

        shares = np.array([weights.get(name, 1.0) for name in self.networks])
        self._weights = (shares / shares.sum()).astype(np.float32)
        self.detection_scores: Floats = np.full(rows, np.nan, np.float32)
        if detection_scores is not None:
            if np.shape(detection_scores) != (rows,):
                raise InputError(
                    f"{rows} faces need {rows} detection scores, not {np.shape(detection_scores)}"
                )
            self.detection_scores[:] = detection_scores

    @classmethod
    def for_pack(cls, pack: Pack, table: FaceTable, *, threads: int | None = None) -> Scorer:
        """Score the rows of `table` with the pack's TPE, weights and fusion."""
        networks = {network.card.name: network for network in pack.networks}
        if missing := [name for name in networks if name not in table.embeddings]:
            raise InputError(f"the face table has no embeddings of {', '.join(missing)}")
        return cls(
            {name: table.embeddings[name] for name in networks},
            table.detection_scores,
            tpe={name: network.tpe for name, network in networks.items() if network.tpe is not None},
            weights={name: network.weight for name, network in networks.items()},
            fusion=pack.fusion,
            acquired=table.acquired,
            threads=threads,
        )

    def __len__(self) -> int:
        return len(self.acquired)

    def score(self, a: ArrayLike, b: ArrayLike, *, threads: int | None = None) -> Floats:
        """(systems, pairs): the score of row a[i] against row b[i]."""
        first, second, threads = self._rows(a), self._rows(b), threads or self.threads
        scores = np.empty((len(self.systems), len(first)), np.float32)
        for vectors, out in zip(self._vectors, scores, strict=False):
            _core.score.cosines(*vectors, first, second, out, threads)
        if len(self.systems) > len(self.networks):
            self.fuse(scores, first, second, self.fusion, scores[-1], threads)
        return scores

    def score_tile(self, rows: range, columns: range) -> Floats:
        """What `score` gives for `tile_pairs(rows, columns)`, several times as fast, on one thread."""
        scores = np.empty((len(self.systems), len(rows) * len(columns)), np.float32)
        for vectors, out in zip(self._vectors, scores, strict=False):
            _core.score.cosine_tile(*vectors, (rows.start, rows.stop), (columns.start, columns.stop), out)
        if len(self.systems) > len(self.networks):
            self.fuse(scores, *tile_pairs(rows, columns), self.fusion, scores[-1])
        return scores

    def fuse(self, scores: Floats, a: Codes, b: Codes, fusion: Fusion, out: Floats, threads: int = 1) -> None:
        """Fill `out` with the fusion, by any rule, of the networks' rows in `scores`."""
        networks, rule = scores[: len(self.networks)], (fusion.thr, fusion.alpha)
        _core.score.fuse(networks, self._weights, self.detection_scores, a, b, *rule, out, threads)

    def _prepare(self, embeddings: Floats, tpe: Floats | None) -> Vectors:
        vectors = Vectors.of(embeddings, self.threads)
        if tpe is None:
            return vectors
        # A cosine ignores length, so the projection needs no unit vectors.
        projected = _core.score.project(vectors.values, np.asarray(tpe, np.float32), self.threads)
        return Vectors.of(projected, self.threads)

    def _rows(self, indices: ArrayLike) -> Codes:
        rows = np.asarray(indices)
        if rows.dtype == np.int32 or rows.size == 0:
            return rows.astype(np.int32, copy=False)
        if rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= len(self):
            raise IndexError(f"rows must be integers in [0, {len(self)})")
        return rows.astype(np.int32)


def tile_pairs(rows: range, columns: range) -> tuple[Codes, Codes]:
    """Each of `rows` with each of `columns`, row by row."""
    down, across = (np.arange(span.start, span.stop, dtype=np.int32) for span in (rows, columns))
    return np.repeat(down, len(across)), np.tile(across, len(down))


def _check(embeddings: Mapping[str, Floats], tpe: Mapping[str, Floats], weights: Mapping[str, float]) -> int:
    """Return the number of faces."""
    if not embeddings:
        raise InputError("scoring needs the embeddings of at least one network")
    if unknown := sorted({*tpe, *weights} - set(embeddings)):
        raise InputError(f"there are no embeddings of {', '.join(unknown)}")
    shapes = {name: np.shape(vectors) for name, vectors in embeddings.items()}
    if any(len(shape) != 2 for shape in shapes.values()) or len({shape[0] for shape in shapes.values()}) > 1:
        raise InputError(f"each network needs one vector for each face, but the shapes are {shapes}")
    for name, matrix in tpe.items():
        if np.shape(matrix)[1:] != shapes[name][1:]:
            raise InputError(
                f"{name}: a TPE of shape {np.shape(matrix)} cannot take {shapes[name][1]} numbers"
            )
    shares = [weights.get(name, 1.0) for name in embeddings]
    if min(shares) < 0 or not 0 < sum(shares) < math.inf:
        raise InputError(f"the weights must be finite, not negative and not all zero: {shares}")
    return len(next(iter(embeddings.values())))
