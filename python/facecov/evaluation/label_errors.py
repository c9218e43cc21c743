"""Probable errors in the labels: photos under the wrong name, people under two names, and duplicates.

Each network has its own range of cosines, so the rules work on a scale read from the data: a likeness of 0
is the mean cosine of strangers, and 1 the median cosine of a photo to the rest of its subject.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from facecov import _core
from facecov._util.arrays import Doubles, Flags, Floats, Indices
from facecov._util.threads import map_in_order
from facecov.faces.table import FaceTable
from facecov.scoring.scorer import Vectors

_UNLIKE = 0.25  # the likeness below which a photo is not its subject's
_ALIKE = 0.6  # above it a photo needs no second look
_ONE_PERSON = 0.75  # two names' likeness to each other, over that within each
_COPY = 0.08  # of the usual distance between two photos of one person
_ROUNDING = 1e-5
_WIDEST_SPREAD = 0.4  # of strangers' likeness; beyond it the network cannot tell a wrong label
_SAMPLE = 256  # photos, and subjects, that show how strangers score
_BLOCK, _CACHED = 1 << 21, 1 << 19  # numbers in memory, and in the processor's cache, at once
_JOINING = (0.5, 0.4, 0.4)  # the likeness that adds a photo to its subject's main person, round by round


@dataclass(frozen=True)
class LabelError:
    """Scores are cosines, averaged over the networks and over the photos compared."""

    kind: Literal["wrong-name", "two-names", "duplicate"]
    row: int  # of the face table; for two names, the subject's most typical photo
    own_score: float  # against the rest of its subject; NaN where there is none
    other_row: int | None = None  # a photo of the subject that it resembles, or the one that it repeats
    other_score: float = math.nan
    second_person: bool = False  # it resembles someone else, so it is not merely a poor photo


class UnitVectors:
    """Joins a face's unit embeddings so that a dot product is the mean cosine over the networks."""

    def __init__(self, table: FaceTable, threads: int = 1) -> None:
        self._networks = [Vectors.of(values, threads) for values in table.embeddings.values()]
        self.size = sum(network.values.shape[1] for network in self._networks)
        self.present: Flags = table.acquired & bool(self._networks)
        for network in self._networks:
            self.present &= np.isfinite(network.scales)

    def of(self, rows: Indices) -> Floats:
        share = np.float32(len(self._networks) ** -0.5)
        joined, start = np.empty((*rows.shape, self.size), np.float32), 0
        for values, scales in self._networks:
            part = joined[..., start : start + values.shape[1]]
            np.multiply(values[rows], (share * scales[rows])[..., None], out=part)
            start += values.shape[1]
        return joined


class LabelCheck:
    """The search for label errors in an embedded table. It finds none unless it is `possible`."""

    def __init__(self, table: FaceTable, threads: int = 1) -> None:
        self._vectors, self._threads = UnitVectors(table, threads), threads
        rows = np.flatnonzero(self._vectors.present)
        codes: dict[str, int] = {}
        self._subject = np.full(len(table), -1)
        self._subject[rows] = [codes.setdefault(name, len(codes)) for name in table.subjects[rows].tolist()]
        self._sizes = np.bincount(self._subject[rows])
        self._order = rows[np.argsort(self._subject[rows], kind="stable")]
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._means = np.zeros((len(codes), self._vectors.size), np.float32)
        self._own = np.full(len(table), np.nan)  # each photo's cosine to the rest of its subject
        self._within = np.full(len(codes), np.nan)  # the mean of that, for each subject
        self._compare_within_subjects()
        self.possible = bool(len(codes) > 1 and np.isfinite(self._own).any() and self._read_scale())

    def names(self, *, linked: bool = False) -> list[LabelError]:
        """Photos under the wrong name, then people under two names; the surest of each first.

        Where subjects are only `linked` by genuine pairs, that two are one person is no error.
        """
        if not self.possible:
            return []
        tied = self._set_outsiders_aside()
        aliases = self._aliases()
        errors = self._wrong_names(tied, {frozenset((a, b)) for a, b, _ in aliases})
        for a, b, score in () if linked else aliases:
            for one, other in ((a, b), (b, a)):
                within = float(self._within[one])
                errors.append(
                    LabelError("two-names", self._typical(one), within, self._typical(other), score)
                )
        return errors

    def duplicates(self, names: list[LabelError]) -> list[LabelError]:
        """Each later copy of a photo: within a subject, and in the subject that one of `names` points to."""
        if not self.possible:
            return []
        least = 1 - max(_ROUNDING, _COPY * (1 - self._one))
        searched = [(s, s) for s in np.flatnonzero(self._sizes > 1).tolist()]
        searched += [
            (self._subject[error.row], self._subject[error.other_row])
            for error in names
            if error.other_row is not None
        ]
        copies: dict[int, LabelError] = {}
        for subjects in searched:
            rows = np.unique(np.concatenate([self._rows(subject) for subject in subjects]))
            vectors = self._vectors.of(rows)
            for start, scores in self._products(vectors, vectors):
                for at, earlier in np.argwhere(np.tril(scores, start - 1) >= least).tolist():
                    row, score = int(rows[start + at]), min(1.0, float(scores[at, earlier]))
                    copy = LabelError("duplicate", row, float(self._own[row]), int(rows[earlier]), score)
                    copies.setdefault(row, copy)
        return [copies[row] for row in sorted(copies)]

    def _compare_within_subjects(self) -> None:
        """Subjects of equal size go together, which spares a loop over each."""

        def groups() -> Iterator[Indices]:
            for size in np.unique(self._sizes).tolist():
                equal = np.flatnonzero(self._sizes == size)
                step = max(1, _CACHED // (size * self._vectors.size))
                yield from np.split(equal, range(step, len(equal), step))

        def compare(subjects: Indices) -> None:
            size = int(self._sizes[subjects[0]])
            rows = self._order[self._starts[subjects, None] + np.arange(size)]
            vectors = self._vectors.of(rows)
            sums = vectors.sum(axis=1)
            self._means[subjects] = sums / size
            if size > 1:
                self._own[rows] = (np.einsum("spd,sd->sp", vectors, sums) - 1) / (size - 1)
                self._within[subjects] = self._own[rows].mean(axis=1)

        list(map_in_order(compare, groups(), self._threads))

    def _read_scale(self) -> bool:
        """Medians and quartiles, since some of these strangers may be one person."""
        rows = self._order[:: len(self._order) // _SAMPLE + 1]
        subjects = np.arange(0, len(self._sizes), len(self._sizes) // _SAMPLE + 1)
        means = self._means[subjects]
        of_photos = _core.score.project(self._vectors.of(rows), means)[self._subject[rows, None] != subjects]
        of_subjects = _core.score.project(means, means)[subjects[:, None] != subjects]
        self._zero, self._one = float(np.median(of_photos)), float(np.nanmedian(self._own))
        span, count = self._one - self._zero, len(self._sizes)
        if span * _WIDEST_SPREAD <= _deviation(of_photos):
            return False
        # The highest likeness that so many strangers reach by chance.
        self._chance_of_photo = _deviation(of_photos) / span * math.sqrt(2 * math.log(count))
        self._chance_of_subjects = _deviation(of_subjects) / span * math.sqrt(2 * math.log(count**2 / 2))
        return True

    def _set_outsiders_aside(self) -> set[int]:
        """Compare photos with their subject's main person alone, whose mean then stands for the subject.

        Returns the subjects that have no majority, whose two halves are compared with each other.
        """
        tied = set()
        for subject in np.unique(self._subject[self._own < self._cosine(_ALIKE)]).tolist():
            rows = self._rows(subject)
            vectors, typical = self._vectors.of(rows), self._own[rows].argmax()
            main = np.arange(len(rows)) == typical
            for least in _JOINING:
                main = _to_the_others(vectors, main) >= self._cosine(least)
                main[typical] = True
            if main.all():
                continue
            self._own[rows] = _to_the_others(vectors, main)
            self._means[subject] = vectors[main].mean(axis=0)
            self._within[subject] = self._own[rows[main]].mean() if main.sum() > 1 else np.nan
            if 2 * main.sum() == len(rows):
                tied.add(subject)
                self._own[rows[main]] = _to_the_others(vectors, ~main)[main]
                self._means[subject] = vectors.mean(axis=0)
        return tied

    def _aliases(self) -> list[tuple[int, int, float]]:
        within = np.clip(np.nan_to_num(self._likeness(self._within), nan=1), _ALIKE, 1)
        floor = self._cosine(max(self._chance_of_subjects, _ONE_PERSON * _ALIKE))
        found: list[tuple[int, int, float]] = []
        step = max(1, _BLOCK // 8 // len(self._means), 64)
        for start in range(0, len(self._means), step):
            scores = _core.score.project(
                self._means[start:], self._means[start : start + step], self._threads
            )
            later, earlier = np.divmod(np.flatnonzero(scores > floor), scores.shape[1])
            high, a, b = scores[later, earlier], earlier + start, later + start
            kept = (a < b) & (self._likeness(high) > _ONE_PERSON * np.sqrt(within[a] * within[b]))
            found += zip(a[kept].tolist(), b[kept].tolist(), high[kept].tolist(), strict=True)
        return sorted(found, key=lambda alias: -alias[2])

    def _wrong_names(self, tied: set[int], aliases: set[frozenset[int]]) -> list[LabelError]:
        """A photo may be more like its own subject, by as much as it is like another beyond chance."""
        doubtful, found = np.flatnonzero(self._own < self._cosine(_ALIKE)), []
        for start, scores in self._products(self._vectors.of(doubtful), self._means):
            rows = doubtful[start : start + len(scores)]
            scores[np.arange(len(rows)), self._subject[rows]] = -np.inf
            rivals, best = scores.argmax(axis=1), scores.max(axis=1)
            excess = np.maximum(0, self._likeness(best) - max(self._chance_of_photo, _UNLIKE))
            margins = self._likeness(self._own[rows]) - excess
            for at in np.flatnonzero(margins < _UNLIKE).tolist():
                row, rival, score = int(rows[at]), int(rivals[at]), float(best[at])
                if frozenset((self._subject[row], rival)) in aliases and self._own[row] >= self._cosine(
                    _UNLIKE
                ):
                    continue
                own = float(self._own[row])
                if excess[at] > 0 and score > max(self._cosine(_ALIKE), own):
                    error = LabelError(
                        "wrong-name", row, own, self._typical(rival), score, bool(margins[at] < 0)
                    )
                else:
                    error = LabelError("wrong-name", row, own, second_person=self._has_company(row))
                found.append((float(margins[at]), row, error))
        # Where one half of a subject belongs to someone else, the other half is cleared.
        settled = tied & {self._subject[row] for _, row, error in found if error.other_row is not None}
        return [
            error
            for _, row, error in sorted(found)
            if error.other_row is not None or self._subject[row] not in settled
        ]

    def _has_company(self, row: int) -> bool:
        """Whether another of its subject's outsiders, and no mere copy, shows the same person."""
        rows = self._rows(self._subject[row])
        others = rows[(self._own[rows] < self._cosine(_UNLIKE)) & (rows != row)]
        scores = self._vectors.of(others) @ self._vectors.of(np.array([row]))[0]
        return bool(((scores > self._cosine(_ALIKE)) & (scores < 1 - _COPY * (1 - self._one))).any())

    def _products(self, vectors: Floats, others: Floats) -> Iterator[tuple[int, Floats]]:
        step = max(1, _BLOCK // len(others))
        for start in range(0, len(vectors), step):
            yield start, _core.score.project(vectors[start : start + step], others, self._threads)

    def _rows(self, subject: int) -> Indices:
        return self._order[self._starts[subject] : self._starts[subject] + self._sizes[subject]]

    def _typical(self, subject: int) -> int:
        rows = self._rows(subject)
        return int(rows[self._own[rows].argmax()])

    def _cosine(self, likeness: float) -> float:
        return self._zero + likeness * (self._one - self._zero)

    def _likeness(self, cosines: Floats | Doubles) -> Doubles:
        return (cosines.astype(np.float64) - self._zero) / (self._one - self._zero)


def _to_the_others(vectors: Floats, group: Flags) -> Doubles:
    """Each vector's mean cosine to those of `group` but itself; 1 for one that is the whole group."""
    others = group.sum() - group
    return np.where(others, (vectors @ vectors[group].sum(axis=0) - group) / np.maximum(others, 1), 1.0)


def _deviation(values: Floats) -> float:
    """The standard deviation of a normal distribution with the same upper quartile and median."""
    median, upper = np.quantile(values, (0.5, 0.75))
    return float(upper - median) / 0.6745
