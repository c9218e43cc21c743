"""Triplet probabilistic embedding (Sankaranarayanan et al. 2016): a matrix that suits one population."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from facecov._util.arrays import Floats, Indices
from facecov._util.threads import usable_cores
from facecov.fitting.people import People
from facecov.fitting.validation import Gain, MetricByPerson, ValidationPairs
from facecov.fitting.whitening import STRENGTHS, CrossValidation, times_transposed, whitenings
from facecov.scoring.scorer import Scorer, Vectors

MAX_STEPS = 200

_FEWEST_DIMENSIONS = 128
_TOLERATED_LOSS = 0.002  # of mean TAR, for the sake of fewer dimensions
_PCA_FACES = 20_000
_NEGATIVES = 2000
_TRIPLETS = 512
_FIRST_CHECK, _CHECK_GROWTH = 5, 1.4
_PATIENCE = 3  # checks without a new best
_SPARED_SHARE = 0.2  # where the validation people are a larger share, a last descent takes in both


@dataclass(frozen=True, eq=False)
class Tpe:
    matrix: Floats  # (out, in)
    judged: Floats  # `matrix` as it was before the validation people were learnt from too
    whitening: float  # the strength that its start had; 0 for none
    steps: int  # that led to it
    steps_tried: int
    gain: Gain  # of `judged` over the plain cosine


def fit_tpe(
    embeddings: Floats,
    people: People,
    validation: ValidationPairs,
    random: np.random.Generator,
    threads: int | None = None,
) -> Tpe:
    """Descend on triplets of `people` from their whitened PCA, until the validation people gain no more."""
    threads = usable_cores(threads)
    vectors, held_out = Vectors.of(embeddings, threads), embeddings[validation.rows]

    def mean_tar(matrix: Floats | None) -> MetricByPerson:
        tpe = {} if matrix is None else {"network": matrix}
        scorer = Scorer({"network": held_out}, tpe=tpe, threads=threads)
        return validation.mean_tar(validation.scores(scorer)[0])

    plain, descent = mean_tar(None), _Descent(vectors, people, random, threads)
    axes, dimensions = descent.principal_axes(), _FEWEST_DIMENSIONS
    while dimensions < len(axes) and mean_tar(axes[:dimensions]).mean < plain.mean - _TOLERATED_LOSS:
        dimensions *= 2
    axes = axes[:dimensions]
    starts = descent.starts(axes)
    tried = {strength: mean_tar(start) for strength, start in starts.items()}
    whitening = max(tried, key=lambda strength: tried[strength].mean)
    matrix = judged = starts[whitening]

    best, best_steps, steps, idle = tried[whitening], 0, 0, 0
    for check in _checks(round(MAX_STEPS / _rate(axes))):
        matrix, steps, idle = descent.advance(matrix, check - steps), check, idle + 1
        if (found := mean_tar(matrix)).mean > best.mean:
            best, judged, best_steps, idle = found, matrix, steps, 0
        if idle == _PATIENCE:
            break
    matrix = judged
    if len(validation.people) > _SPARED_SHARE * len(people):
        descent = _Descent(vectors, people.joined(validation.people), random, threads)
        matrix = descent.advance(descent.starts(axes)[whitening], best_steps)
    return Tpe(matrix, judged, whitening, best_steps, steps, best.gain_over(plain))


def cross_validate_tpe(network: str, folds: CrossValidation, validation: ValidationPairs) -> Tpe:
    """The whitening alone, since a descent needs people of its own to be stopped by."""

    def mean_tar(strength: float) -> MetricByPerson:
        return validation.mean_tar(
            folds.cosines(network, strength, validation.rows)[validation.a, validation.b]
        )

    tried = {strength: mean_tar(strength) for strength in STRENGTHS}
    folds.strengths[network] = best = max(STRENGTHS, key=lambda strength: tried[strength].mean)
    matrix = folds.matrix(network)
    return Tpe(matrix, matrix, best, 0, 0, tried[best].gain_over(mean_tar(0)))


def gradient(
    matrix: Floats, anchors: Floats, positives: Floats, negatives: Floats, threads: int = 1
) -> Floats:
    """Of the mean of -log sigmoid(d) over the triplets, where d = (Wa)·(Wp) - (Wa)·(Wn)."""
    inputs = np.concatenate([anchors, positives - negatives])
    projected_anchors, projected_gaps = np.split(times_transposed(inputs, matrix, threads), 2)
    margins = np.einsum("ij,ij->i", projected_anchors, projected_gaps)
    pulls = (1 - np.tanh(margins[:, None] / 2)) / 2  # 1 - sigmoid(d), in a form that cannot overflow
    partners = np.concatenate([pulls * projected_gaps, pulls * projected_anchors])
    return times_transposed(partners.T, inputs.T, threads) / np.float32(-len(anchors))


class _Descent:
    def __init__(self, vectors: Vectors, people: People, random: np.random.Generator, threads: int) -> None:
        self._vectors, self._people, self._random, self._threads = vectors, people, random, threads
        self._person, self._starts = people.person, people.starts
        self._paired = np.flatnonzero(people.sizes > 1)

    def principal_axes(self) -> Floats:
        """Not centred, since a TPE is applied without an offset. With all of them, no cosine changes."""
        columns = np.ascontiguousarray(self._unit(self._sample(_PCA_FACES)).T)
        axes = np.linalg.eigh(times_transposed(columns, columns, self._threads).astype(np.float64))[1]
        return np.ascontiguousarray(axes.T[::-1], np.float32)

    def starts(self, axes: Floats) -> dict[float, Floats]:
        """`axes` under each strength of whitening."""
        faces = self._sample(_PCA_FACES)
        projected = times_transposed(self._unit(faces), axes, self._threads)
        matrices = whitenings(projected, self._person[faces], STRENGTHS, self._threads)
        whitened = (times_transposed(matrix, axes.T, self._threads) for matrix in matrices)
        return {0: axes, **dict(zip(STRENGTHS, whitened, strict=True))}

    def advance(self, matrix: Floats, steps: int) -> Floats:
        for _ in range(steps):
            matrix = matrix - _rate(matrix) * gradient(matrix, *self._triplets(matrix), self._threads)
        return matrix

    def _triplets(self, matrix: Floats) -> tuple[Floats, Floats, Floats]:
        """Anchors and positives, with the hardest of many negatives. Each person is as likely as another."""
        owners = self._random.choice(self._paired, _TRIPLETS)
        starts, sizes = self._starts[owners], self._people.sizes[owners]
        first = self._random.integers(sizes)
        second = (first + self._random.integers(1, sizes)) % sizes
        pool = self._sample(_NEGATIVES)
        anchors, candidates = self._unit(starts + first), self._unit(pool)
        projected = [times_transposed(faces, matrix, self._threads) for faces in (anchors, candidates)]
        likeness = times_transposed(projected[0], projected[1], self._threads)
        # The pool is in order, so an anchor's own faces are one run of it.
        for row, begin, end in zip(
            likeness, *np.searchsorted(pool, [starts, starts + sizes]).tolist(), strict=True
        ):
            row[begin:end] = -np.inf
        return anchors, self._unit(starts + second), candidates[likeness.argmax(axis=1)]

    def _sample(self, most: int) -> Indices:
        return np.sort(self._random.choice(len(self._person), min(most, len(self._person)), replace=False))

    def _unit(self, faces: Indices) -> Floats:
        rows = self._people.rows[faces]
        vectors: Floats = self._vectors.values.take(rows, axis=0)
        vectors *= self._vectors.scales[rows, None]
        return vectors


def _rate(matrix: Floats) -> float:
    """A wider matrix spreads the gradient thinner and costs more, so it takes fewer and longer steps."""
    return max(1, len(matrix) / _FEWEST_DIMENSIONS)


def _checks(last: int) -> Iterator[int]:
    step = _FIRST_CHECK
    while step < last:
        yield step
        step = round(step * _CHECK_GROWTH)
    yield last
