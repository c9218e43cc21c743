"""Whether a gap between two sets of pairs remains with other covariates held equal.

The adjusted ratio is Mantel and Haenszel's, over the strata of a sample that is weighted to the exact counts.
Its interval is Fieller's, with the variance by subject, so it allows for shared people.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from facecov._util.arrays import Doubles, Indices
from facecov.covariates import base_column
from facecov.evaluation.results import CROSS, Interval, PairSample, Rates, Slice, in_one_group
from facecov.evaluation.slicing.slices import source_column
from facecov.evaluation.stats.contrasts import fieller_interval
from facecov.evaluation.stats.intervals import ALPHA, Influence, correlation, critical_value

_MOST_HELD = 3  # covariates at once
_LEAST_STEP = 0.1  # the share of the log ratio that a covariate must remove for another to join it
_LEAST_OVERLAP = 0.25  # below it, few pairs of the one side have their like on the other
_NOTHING = np.zeros(1)


@dataclass(frozen=True)
class Adjusted:
    """A finding's ratio among pairs that are alike in the columns `held_equal`."""

    held_equal: tuple[str, ...]  # those that narrow the gap most, the strongest first
    ratio: float | None  # None where the other groups have no errors among such pairs
    interval: Interval


@dataclass(frozen=True)
class Adjustment:
    adjusted: Adjusted | None = None  # None where there is nothing to hold equal
    explained_by: str | None = None
    inseparable_from: str | None = None


class Adjuster:
    def __init__(self, sample: PairSample, rate: Rates) -> None:
        self._sample, self._rate = sample, rate

    def adjust(self, part: Slice, parts: Sequence[Slice], *, higher: bool) -> Adjustment:
        """`parts` are all slices of the covariate. `higher` says on which side of the others `part` lies."""
        own = {source_column(name, self._sample.strata) for name in part.covariate.split(CROSS)}
        bases = {base_column(name) for name in own if name}
        others = {
            name: codes for name, codes in self._sample.strata.items() if base_column(name) not in bases
        }
        rest = [each for each in parts if in_one_group(each.value) and each is not part]
        gap = self._gap(*(([part], rest) if higher else (rest, [part]))) if others else None
        found = gap.explain(others) if gap else Adjustment()
        if higher or found.adjusted is None:
            return found
        ratio, (low, high) = found.adjusted.ratio, found.adjusted.interval
        inverse = 0.0 if ratio is None else 1 / ratio if ratio else None
        interval = 1 / high, 1 / low if low else math.inf
        return replace(found, adjusted=replace(found.adjusted, ratio=inverse, interval=interval))

    def _gap(self, worse: Sequence[Slice], better: Sequence[Slice]) -> _Gap | None:
        values, labels = self._sample.slices[worse[0].covariate]
        side, exact = np.full(len(values) + 1, -1), np.zeros((2, 2))
        for place, parts in enumerate((better, worse)):
            for part in parts:
                side[values.index(part.value)] = place
                errors, pairs = part.counts(self._rate)
                exact[place] += pairs - errors, errors
        rows = np.flatnonzero(side[labels] >= 0)
        cells = 2 * side[labels[rows]] + self._sample.wrong[rows]
        sampled = np.bincount(cells, minlength=4)
        if ((sampled == 0) & (exact.ravel() > 0)).any():
            return None  # a slice too small to be in the sample
        return _Gap(
            rows, cells, exact.ravel() / np.maximum(sampled, 1), [codes[rows] for codes in self._clusters]
        )

    @cached_property
    def _clusters(self) -> list[Indices]:
        """A genuine pair's subject; an impostor pair's two subjects, and the pair of them."""
        if self._sample.subjects is None:
            return [np.arange(len(self._sample.wrong))]
        people = np.unique(np.concatenate(self._sample.subjects), return_inverse=True)[1].reshape(2, -1)
        if self._rate == "fnmr":
            return [people[0]]
        low, high = people.min(axis=0), people.max(axis=0)
        return [low, high, np.unique(high * (high + 1) // 2 + low, return_inverse=True)[1]]


@dataclass(frozen=True, eq=False)
class _Gap:
    """The sampled pairs of both sides."""

    rows: Indices  # of the sample
    cells: Indices  # 2 on the worse side, plus 1 for an error
    weights: Doubles  # how many pairs one of each cell stands for; it may differ by stratum
    clusters: list[Indices]

    def explain(self, others: dict[str, Indices]) -> Adjustment:
        crude = _Stratified(self, (), np.zeros(len(self.rows), np.int64))
        strata = {name: codes[self.rows] for name, codes in others.items()}
        singles = [_Stratified(self, (name,), codes) for name, codes in strata.items()]
        singles.sort(key=lambda each: each.smoothed)

        def overlaps(each: _Stratified) -> bool:
            return each.information >= _LEAST_OVERLAP * crude.information

        def explains(each: _Stratified) -> bool:
            """A wider interval alone explains nothing: the gap must have shrunk."""
            low, high = each.interval
            if overlaps(each):
                return low <= 1 and (high < crude.smoothed or each.smoothed <= math.sqrt(crude.smoothed))
            # Of two columns that mostly agree, either seems to account for the other.
            return low <= 1 and high < crude.smoothed and each.reversed().interval[0] > 1

        def step(before: _Stratified, after: _Stratified) -> bool:
            return after.smoothed <= before.smoothed / math.pow(crude.smoothed, _LEAST_STEP)

        best = next(filter(overlaps, singles), None)
        growing = best is not None and step(crude, best)
        while best and growing and len(best.names) < _MOST_HELD and not explains(best):
            joint = (best.crossed(name, codes) for name, codes in strata.items() if name not in best.names)
            further = min(filter(overlaps, joint), key=lambda each: each.smoothed, default=best)
            if growing := step(best, further):
                best = further

        tangled = [each for each in singles if not overlaps(each)]
        for each in [best, *tangled] if best else tangled:
            if explains(each):
                return Adjustment(each.result(), explained_by=each.names[0])
        unsettled = [each for each in tangled if each.interval[0] <= 1]
        if best and best.interval[0] <= 1 and step(crude, best):
            unsettled.append(best)
        if unsettled:
            return Adjustment(unsettled[0].result(), inseparable_from=unsettled[0].names[0])
        return Adjustment((best or tangled[0]).result())

    def influence(self, pulls: Doubles) -> Influence:
        if len(self.clusters) == 1:
            return Influence(self.by_subject(pulls), _NOTHING, _NOTHING)
        return Influence(_NOTHING, self.by_subject(pulls), self._summed(self.clusters[2], pulls))

    def by_subject(self, values: Doubles) -> Doubles:
        sides = self.clusters[:2]
        return self._summed(np.concatenate(sides), np.tile(values, len(sides)))

    @staticmethod
    def _summed(codes: Indices, values: Doubles) -> Doubles:
        return np.asarray(np.bincount(codes, values), np.float64)


class _Stratified:
    """`top` over `bottom`: each side's errors, weighted by the other side's share of a stratum."""

    def __init__(self, gap: _Gap, names: tuple[str, ...], strata: Indices) -> None:
        self._gap, self.names, self._strata = gap, names, strata
        self._places = 4 * strata + gap.cells
        table = np.bincount(self._places, minlength=4 * (strata.max() + 1)).reshape(-1, 4) * gap.weights
        self._errors, pairs = table[:, 1::2], table[:, ::2] + table[:, 1::2]  # by stratum and side
        self._totals = np.maximum(pairs.sum(axis=1), 1)
        self._shares = pairs[:, ::-1] / self._totals[:, None]
        self.bottom, self.top = (self._errors * self._shares).sum(axis=0).tolist()
        self.information = float((pairs[:, 0] * self._shares[:, 0]).sum())
        # What one more error adds to each sum.
        self._units = (pairs * self._shares**2).sum(axis=0) / (self.information or 1)

    def crossed(self, name: str, strata: Indices) -> _Stratified:
        joint = np.unique(self._strata * (strata.max() + 1) + strata, return_inverse=True)[1]
        return _Stratified(self._gap, (*self.names, name), joint)

    def reversed(self) -> _Stratified:
        """The strata where the worse side is common against the others, with the side held equal."""
        gap, (sides, wrong) = self._gap, np.divmod(self._gap.cells, 2)
        common = self._shares[:, 0] > np.average(self._shares[:, 0], weights=self._totals)
        weights = np.tile(gap.weights.reshape(2, 2), 2)
        return _Stratified(replace(gap, cells=2 * common[self._strata] + wrong, weights=weights), (), sides)

    @property
    def smoothed(self) -> float:
        """The ratio, with half an error more on the better side if it has none."""
        return self.top / (self.bottom or float(self._units[0]) / 2) if self.information else math.inf

    @cached_property
    def interval(self) -> Interval:
        if not self.information:
            return 0.0, math.inf
        gap = self._gap
        # By stratum and cell: how far the cell's side lies from the stratum's mean side.
        leverage = np.repeat(self._shares * (-1, 1), 2, axis=1) * gap.weights
        influences, subjects = [], []
        for side, sign in enumerate((-1, 1)):
            residuals = (np.arange(4) == 2 * side + 1) - (self._errors[:, side] / self._totals)[:, None]
            influences.append(gap.influence((sign * leverage * residuals).ravel()[self._places]))
            parts = gap.by_subject((leverage * (np.arange(4) // 2 == side)).ravel()[self._places])
            subjects.append(float(parts.sum() ** 2 / np.square(parts).sum()))
        z = critical_value(ALPHA, min(subjects))
        # A side without errors is not known to have none.
        seen = np.array([each.variance for each in influences])
        variances = seen + z * z / 2 * self._units**2
        link = correlation(*influences) * math.sqrt(seen.prod() / variances.prod())
        below, above = (z * np.sqrt(variances)).tolist()
        top, bottom = self.top, self.bottom
        return fieller_interval(
            top, (top - above, top + above), bottom, (bottom - below, bottom + below), link
        )

    def result(self) -> Adjusted:
        return Adjusted(self.names, self.top / self.bottom if self.bottom else None, self.interval)
