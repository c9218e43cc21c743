"""Where the second stage must look: windows of scores, each holding the one that fixes a threshold."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal

import numpy as np

from facecov._util.arrays import Doubles, Indices
from facecov.errors import FacecovError, InputError
from facecov.evaluation.results import DEFAULT_FMR, FARS, Distribution
from facecov.evaluation.roc.accumulator import RocAccumulator
from facecov.evaluation.roc.blocks import Layout
from facecov.evaluation.roc.summary import Histogram, Roc, distribution, distribution_edges, summarise

Key = tuple[int, int]  # a system and a partition


class ChangedPairsError(FacecovError):
    def __init__(self, message: str = "the pairs changed between two passes over them") -> None:
        super().__init__(message)


@dataclass(eq=False)
class ScoreWindow:
    """Narrows until `bottom` and `top` meet at the highest score that does not match."""

    bottom: float
    top: float
    rank: int = 0  # how many of the window's impostor scores come before the wanted one, from the top
    impostors: int = 0
    pairs: int = 0

    @classmethod
    def holding(cls, rank: int, bins: Histogram) -> ScoreWindow:
        """The bin of the (rank + 1)-th highest impostor score."""
        at = int(np.searchsorted(bins.impostors_above, rank, side="right")) - 1
        impostors = int(bins.impostor[at])
        ends = float(bins.bottoms[at]), float(bins.tops[at])
        return cls(*ends, rank - int(bins.impostors_above[at]), impostors, impostors + int(bins.genuine[at]))

    @property
    def exact(self) -> bool:
        return self.bottom == self.top

    def settle(self, impostor_scores: Doubles) -> None:
        """Close on the wanted score, given at least the impostor scores that lie within."""
        inside = impostor_scores[(impostor_scores >= self.bottom) & (impostor_scores <= self.top)]
        if len(inside) != self.impostors:
            raise ChangedPairsError
        self.bottom = self.top = float(np.partition(inside, -1 - self.rank)[-1 - self.rank])


class HighestWindow(ScoreWindow):
    """Holds the highest of the scores that `parts` hold. It narrows and settles as they do."""

    def __init__(self, parts: Sequence[ScoreWindow]) -> None:
        floor = max(part.bottom for part in parts)
        self._parts = [part for part in parts if part.top >= floor]

    @property
    def bottom(self) -> float:  # type: ignore[override]
        return max(part.bottom for part in self._parts)

    @property
    def top(self) -> float:  # type: ignore[override]
        return max(part.top for part in self._parts)

    def settle(self, impostor_scores: Doubles) -> None:
        """Each part settles in its own slice."""


def allowed_false_matches(far: float, impostors: int) -> int:
    """⌊far × impostors⌋ for the decimal that was written: 0.29 × 100 is 29, not 28.999…"""
    numerator, denominator = Decimal(repr(float(far))).as_integer_ratio()
    return impostors * numerator // denominator


@dataclass(frozen=True, eq=False)
class ThresholdBins:
    """The windows of a partition's slices, laid out as cpp/roc/tally.hpp describes."""

    starts: Indices
    tops: Doubles
    bottoms: Doubles

    @classmethod
    def of(cls, slices: Sequence[Sequence[ScoreWindow]]) -> ThresholdBins:
        tops, bottoms = [], []
        for windows in slices:
            rising = sorted(windows, key=lambda window: window.top)
            tops += [*(window.top for window in rising), math.inf]
            lows = [*(math.nan if window.exact else window.bottom for window in rising), math.nan]
            bottoms += np.fmin.accumulate(lows[::-1])[::-1].tolist()
        starts = np.cumsum([0, *(len(windows) + 1 for windows in slices)])
        return cls(starts, np.array(tops), np.array(bottoms))

    def rows(self, index: int) -> slice:
        return slice(*self.starts[index : index + 2])

    @property
    def floor(self) -> float:
        """No impostor score below this is an error in any slice."""
        return float(np.nanmin([self.bottoms, self.tops]))

    @property
    def ceiling(self) -> float:
        """No genuine score above this is an error in any slice."""
        return float(np.delete(self.tops, self.starts[1:] - 1).max(initial=-np.inf))


@dataclass(frozen=True)
class Targets:
    fars: tuple[float, ...] = FARS
    fmr: float = DEFAULT_FMR  # sets each system's common threshold on all of its pairs,
    thresholds: tuple[float, ...] | None = None  # unless each system's is given here

    def __post_init__(self) -> None:
        for rate in (*self.fars, self.fmr):
            if not 0 < rate < 1:
                raise InputError(f"a false match rate must lie between 0 and 1, not {rate:g}")
        if not all(map(math.isfinite, self.thresholds or ())):
            raise InputError("a threshold must be a finite number")

    def rates(self, layout: Layout, partition: int) -> tuple[float, ...]:
        """Those at which each slice of a partition gets a threshold of its own."""
        if partition in layout.rates_only:
            return ()
        return tuple(dict.fromkeys((*self.fars, self.fmr))) if partition else self.fars

    def given_window(self, system: int) -> ScoreWindow | None:
        if self.thresholds is None:
            return None
        below = math.nextafter(self.thresholds[system], -math.inf)
        return ScoreWindow(below, below)


@dataclass(frozen=True)
class Plan:
    roc: Roc
    distribution: Distribution
    common: ScoreWindow
    at_far: dict[float, ScoreWindow | None]
    worst_group: ScoreWindow | None = None  # where all slices of the partition meet the FMR
    unused: list[ScoreWindow] = field(default_factory=list)  # guessed for a FAR that proved too low

    @property
    def windows(self) -> list[ScoreWindow]:
        return [self.common, *filter(None, [*self.at_far.values(), self.worst_group]), *self.unused]


Plans = dict[Key, list[Plan]]


def make_plans(histograms: RocAccumulator, targets: Targets) -> Plans:
    plans: Plans = {}
    layout = histograms.layout
    for system in range(layout.systems):
        overall = histograms.histogram(system)
        shared_edges, impostors = distribution_edges(overall), overall.impostor_acquired
        common = targets.given_window(system)
        if common is None:
            if not impostors:
                raise InputError("there is no acquired impostor pair to set a threshold on; give a threshold")
            common = ScoreWindow.holding(allowed_false_matches(targets.fmr, impostors), overall)
        for partition, size in enumerate(layout.sizes):
            own, rates = [], targets.rates(layout, partition)
            for index in range(size):
                bins = histograms.histogram(system, partition, index) if partition else overall
                roc = summarise(bins)
                ranks = {far: allowed_false_matches(far, roc.impostor_acquired) for far in rates}
                at_far = {
                    far: ScoreWindow.holding(rank, bins) if rank else None for far, rank in ranks.items()
                }
                if partition and rates and roc.impostor_acquired and not ranks[targets.fmr]:
                    at_far[targets.fmr] = ScoreWindow.holding(0, bins)  # only with no false match is it met
                own.append(Plan(roc, distribution(bins, shared_edges), common, at_far))
            at_fmr = [window for plan in own if partition and (window := plan.at_far.get(targets.fmr))]
            highest = HighestWindow(at_fmr) if at_fmr else None
            plans[system, partition] = [replace(plan, worst_group=highest) for plan in own]
    return plans
