"""Triplet probabilistic embedding (Sankaranarayanan et al. 2016): a matrix that suits one population."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from facecov import _core
from facecov.arrays import Floats, Indices
from facecov.cores import usable_cores
from facecov.fitting.judge import Gain, Judge, Merit
from facecov.fitting.people import People
from facecov.scoring.scorer import Scorer, Vectors

MAX_STEPS = 300

_FEWEST_DIMENSIONS = 128
_TOLERATED_LOSS = 0.002  # of mean TAR, for the sake of fewer dimensions
_PCA_FACES = 20_000
_NEGATIVES = 2000
_TRIPLETS = 512
_FIRST_CHECK, _CHECK_GROWTH = 5, 1.4
_PATIENCE = 3  # checks without a new best


@dataclass(frozen=True, eq=False)
class Tpe:
    matrix: Floats  # (out, in)
    steps: int  # that led to it
    steps_tried: int
    gain: Gain  # over the plain cosine, on the judge's people


def fit_tpe(
    embeddings: Floats, people: People, judge: Judge, random: np.random.Generator, threads: int | None = None
) -> Tpe:
    """Descend on triplets of `people` from their PCA, and stop where the judge's people gain no more."""
    threads = usable_cores(threads)
    triplets, held_out = _Triplets(embeddings, people, random, threads), embeddings[judge.rows]

    def merit(matrix: Floats | None) -> Merit:
        tpe = {} if matrix is None else {"network": matrix}
        return judge.mean_tar(judge.scores(Scorer({"network": held_out}, tpe=tpe, threads=threads))[0])

    plain = merit(None)
    axes = _principal_axes(triplets.sample(_PCA_FACES)[1], threads)
    dimensions = _FEWEST_DIMENSIONS
    while dimensions < len(axes) and merit(axes[:dimensions]).mean < plain.mean - _TOLERATED_LOSS:
        dimensions *= 2
    matrix = axes[:dimensions]
    # A wider matrix spreads the gradient thinner and costs more, so it takes fewer and longer steps.
    rate = max(1, len(matrix) / _FEWEST_DIMENSIONS)

    best, steps, idle = (merit(matrix), matrix, 0), 0, 0
    for check in _checks(round(MAX_STEPS / rate)):
        for _ in range(check - steps):
            matrix = matrix - rate * gradient(matrix, *triplets.draw(matrix), threads)
        steps, found = check, merit(matrix)
        best, idle = ((found, matrix, steps), 0) if found.mean > best[0].mean else (best, idle + 1)
        if idle == _PATIENCE:
            break
    return Tpe(best[1], best[2], steps, best[0].gain_over(plain))


def gradient(
    matrix: Floats, anchors: Floats, positives: Floats, negatives: Floats, threads: int = 1
) -> Floats:
    """Of the mean of -log sigmoid(d) over the triplets, where d = (Wa)·(Wp) - (Wa)·(Wn)."""
    inputs = np.concatenate([anchors, positives - negatives])
    projected_anchors, projected_gaps = np.split(_times_transposed(inputs, matrix, threads), 2)
    margins = np.einsum("ij,ij->i", projected_anchors, projected_gaps)
    pulls = (1 - np.tanh(margins[:, None] / 2)) / 2  # 1 - sigmoid(d), in a form that cannot overflow
    partners = np.concatenate([pulls * projected_gaps, pulls * projected_anchors])
    return _times_transposed(partners.T, inputs.T, threads) / -len(anchors)


class _Triplets:
    def __init__(self, embeddings: Floats, people: People, random: np.random.Generator, threads: int) -> None:
        self._vectors = Vectors.of(embeddings, threads)
        self._people, self._random, self._threads = people, random, threads
        self._person, self._starts = people.person, people.starts
        self._paired = np.flatnonzero(people.sizes > 1)

    def sample(self, most: int) -> tuple[Indices, Floats]:
        """Random faces: their people and their unit vectors."""
        faces = self._random.choice(len(self._person), min(most, len(self._person)), replace=False)
        return self._person[faces], self._unit(faces)

    def draw(self, matrix: Floats) -> tuple[Floats, Floats, Floats]:
        """Anchors and positives, with the hardest of many negatives. Each person is as likely as another."""
        owners = self._random.choice(self._paired, _TRIPLETS)
        starts, sizes = self._starts[owners], self._people.sizes[owners]
        first = self._random.integers(sizes)
        second = (first + self._random.integers(1, sizes)) % sizes
        anchors, (others, candidates) = self._unit(starts + first), self.sample(_NEGATIVES)
        projected = (_times_transposed(faces, matrix, self._threads) for faces in (anchors, candidates))
        likeness = _times_transposed(next(projected), next(projected), self._threads)
        likeness[owners[:, None] == others] = -np.inf
        return anchors, self._unit(starts + second), candidates[likeness.argmax(axis=1)]

    def _unit(self, faces: Indices) -> Floats:
        rows = self._people.rows[faces]
        vectors: Floats = self._vectors.values[rows]
        vectors *= self._vectors.scales[rows, None]
        return vectors


def _principal_axes(vectors: Floats, threads: int) -> Floats:
    """Not centred, since a TPE is applied without an offset. With all of them, no cosine changes."""
    columns = np.ascontiguousarray(vectors.T)
    axes = np.linalg.eigh(_times_transposed(columns, columns, threads).astype(np.float64))[1]
    return np.ascontiguousarray(axes.T[::-1], np.float32)


def _checks(last: int) -> Iterator[int]:
    step = _FIRST_CHECK
    while step < last:
        yield step
        step = round(step * _CHECK_GROWTH)
    yield last


def _times_transposed(left: Floats, right: Floats, threads: int) -> Floats:
    """Unlike NumPy's product, it keeps to `threads`, and gives the same bits with any number of them."""
    return _core.score.project(np.ascontiguousarray(left), np.ascontiguousarray(right), threads)
