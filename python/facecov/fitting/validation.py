"""Measuring scores on all pairs of people who were held out of the learning."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from facecov._util.arrays import Doubles, Floats
from facecov.fitting.people import People
from facecov.scoring import Scorer

_FACES = 1500  # a search judges hundreds of candidates
_FACES_EACH = 16
_CLEAR_GAIN = 2.0  # standard errors
_HIGHEST_FAR = 1e-2
_FEWEST_FALSE_MATCHES = 10  # sets the lowest FAR that counts


@dataclass(frozen=True)
class Gain:
    mean: float
    error: float  # the standard error over people

    @property
    def clear(self) -> bool:
        return self.mean > _CLEAR_GAIN * self.error


@dataclass(frozen=True, eq=False)
class MetricByPerson:
    by_person: Doubles  # of those who have a genuine pair

    @property
    def mean(self) -> float:
        return float(self.by_person.mean())

    def gain_over(self, other: MetricByPerson) -> Gain:
        gains = self.by_person - other.by_person
        return Gain(float(gains.mean()), float(gains.std(ddof=1)) / math.sqrt(len(gains)))


class ValidationPairs:
    """Holds the pairs of a sample of `people`, genuine ones first. `a` and `b` index `rows`."""

    def __init__(self, people: People, random: np.random.Generator) -> None:
        self.people = people.sample(_FACES, _FACES_EACH, random)
        self.rows, person = self.people.rows, self.people.person
        a, b = np.triu_indices(len(self.rows), 1)
        kept = self.people.are_pairs(a, b)
        a, b = a[kept], b[kept]
        genuine = person[a] == person[b]
        order = np.concatenate([np.flatnonzero(genuine), np.flatnonzero(~genuine)])
        self.a, self.b = a[order].astype(np.int32), b[order].astype(np.int32)
        self.genuine = genuine[order]
        self._places = (a * len(self.rows) + b)[order]
        self._owners = np.unique(person[a[genuine]], return_inverse=True)[1]

    def scores(self, scorer: Scorer) -> Floats:
        """(systems, pairs), from a scorer of `rows`."""
        everyone = range(len(self.rows))
        scores: Floats = scorer.score_tile(everyone, everyone).take(self._places, axis=1)
        return scores

    def mean_tar(self, scores: Floats) -> MetricByPerson:
        """TAR averaged over the low FARs, on a logarithmic axis: steadier than TAR at any one of them."""
        genuine, impostor = np.split(scores, [len(self._owners)])
        most = max(round(_HIGHEST_FAR * len(impostor)), 2 * _FEWEST_FALSE_MATCHES)
        tail = np.sort(np.partition(impostor, -most)[-most:])
        false_matches = np.maximum(most - np.searchsorted(tail, genuine), _FEWEST_FALSE_MATCHES)
        return self._by_person(np.log(most / false_matches) / math.log(most / _FEWEST_FALSE_MATCHES))

    def separation(self, scores: Floats) -> MetricByPerson:
        """The index d': by how many standard deviations genuine scores lie above impostor scores.

        Unlike an error rate, it still tells two systems apart where neither makes an error.
        """
        genuine, impostor = np.split(scores.astype(np.float64), [len(self._owners)])
        deviation = math.sqrt((genuine.var() + impostor.var()) / 2)
        return self._by_person((genuine - impostor.mean()) / (deviation or math.inf))

    def _by_person(self, credits: Doubles) -> MetricByPerson:
        return MetricByPerson(np.bincount(self._owners, credits) / np.bincount(self._owners))
