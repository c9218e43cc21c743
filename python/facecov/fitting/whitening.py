"""Within-class covariance normalisation (WCCN): a projection in closed form, which a few people suffice for.

It shrinks the directions in which one person's photos differ, such as age or a mask, and the one direction
that all of the population shares.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from facecov import _core
from facecov._util.arrays import Floats, Indices
from facecov.faces.table import FaceTable
from facecov.fitting.people import People
from facecov.models.pack import Pack
from facecov.scoring.scorer import Scorer, Vectors, tile_pairs

STRENGTHS = (0.03, 0.1, 0.3, 1.0)
MOST_CROSS_VALIDATED = 3000  # faces, since the cosines of all their pairs are held

_FOLDS = 8


def times_transposed(left: Floats, right: Floats, threads: int) -> Floats:
    """Unlike NumPy's product, it keeps to `threads`, and gives the same bits with any number of them."""
    return _core.score.project(np.ascontiguousarray(left), np.ascontiguousarray(right), threads)


def unit_vectors(embeddings: Floats, threads: int) -> Floats:
    values, scales = Vectors.of(embeddings, threads)
    return values * scales[:, None]


def whitenings(faces: Floats, person: Indices, strengths: Sequence[float], threads: int) -> list[Floats]:
    """A square matrix for each strength, under which `faces` keep their length on average.

    Each person's faces are adjacent. A direction with v times the mean variance is divided by √(1 + sv).
    """
    _, starts, sizes = np.unique(person, return_index=True, return_counts=True)
    centres = np.add.reduceat(faces, starts) / sizes[:, None].astype(np.float32)
    unwanted = np.ascontiguousarray((faces - centres.repeat(sizes, axis=0) + faces.mean(axis=0)).T)
    variances, axes = np.linalg.eigh(times_transposed(unwanted, unwanted, threads).astype(np.float64))
    relative = variances.clip(0) / variances.mean()
    energies = np.square(times_transposed(faces, axes.T.astype(np.float32), threads)).sum(axis=0)
    squares = [1 / (1 + strength * relative) for strength in strengths]
    return [
        np.ascontiguousarray((axes * np.sqrt(each * energies.sum() / (each @ energies))).T, np.float32)
        for each in squares
    ]


class CrossValidation:
    """Lets people who are too few to divide serve both the whitening and the thresholds.

    Each pair is scored under a whitening that saw neither of its people. Thresholds from people who were
    seen would allow 3 to 10 times the false matches that they state.
    """

    def __init__(self, table: FaceTable, people: People, threads: int, strengths: Mapping[str, float] = {}):
        self.strengths = dict(strengths)  # by network
        self._table, self._people, self._threads = table, people, threads
        self._places = np.zeros(len(table), np.int64)
        self._places[people.rows] = np.arange(len(people.rows))
        self._cosines: dict[str, Floats] = {}

    def matrix(self, network: str) -> Floats:
        """From all of the people, for use on others."""
        strengths = [self.strengths[network]]
        return whitenings(self._faces(network), self._people.person, strengths, self._threads)[0]

    def cosines(self, network: str, strength: float, rows: Indices) -> Floats:
        """Of each of the table's `rows` with each. A strength of 0 gives the plain cosine."""
        if not strength:
            faces = self._faces(network)[self._places[rows]]
            return times_transposed(faces, faces, self._threads)
        if network not in self._cosines:
            self._cosines[network] = self._held_out(self._faces(network))
        places = self._places[rows]
        found: Floats = self._cosines[network][STRENGTHS.index(strength)][np.ix_(places, places)]
        return found

    def scorer(self, pack: Pack, rows: Indices) -> Scorer:
        """Of the table's `rows`. Each TPE in `pack` must be this object's `matrix`."""
        names = [network.card.name for network in pack.networks if network.tpe is not None]
        bare = replace(pack, networks=tuple(replace(network, tpe=None) for network in pack.networks))
        scorer = _HeldOutScorer.for_pack(bare, self._table.take(rows), threads=self._threads)
        assert isinstance(scorer, _HeldOutScorer)
        scorer.cosines = {name: self.cosines(name, self.strengths[name], rows) for name in names}
        return scorer

    def _faces(self, network: str) -> Floats:
        return unit_vectors(self._table.embeddings[network][self._people.rows], self._threads)

    def _held_out(self, faces: Floats) -> Floats:
        person, threads = self._people.person, self._threads
        cosines = np.empty((len(STRENGTHS), len(faces), len(faces)), np.float32)
        for folds in combinations(range(_FOLDS), 2):
            held = np.isin(person % _FOLDS, folds)
            matrices = whitenings(faces[~held], person[~held], STRENGTHS, threads)
            for matrix, out in zip(matrices, cosines, strict=True):
                projected = unit_vectors(times_transposed(faces[held], matrix, threads), threads)
                out[np.ix_(held, held)] = times_transposed(projected, projected, threads)
        return cosines


class _HeldOutScorer(Scorer):
    cosines: Mapping[str, Floats]  # (rows, rows), in place of these networks' own

    def score(self, a: ArrayLike, b: ArrayLike, *, threads: int | None = None) -> Floats:
        scores, first, second = super().score(a, b, threads=threads), self._rows(a), self._rows(b)
        for name, cosines in self.cosines.items():
            scores[self.networks.index(name)] = cosines[first, second]
        if len(self.systems) > len(self.networks):
            self.fuse(scores, first, second, self.fusion, scores[-1])
        return scores

    def score_tile(self, rows: range, columns: range) -> Floats:
        return self.score(*tile_pairs(rows, columns), threads=1)
