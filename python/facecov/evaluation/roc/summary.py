"""One slice's ROC: what its histogram tells, and the exact points that the second stage adds."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from facecov._util.arrays import Doubles, Indices
from facecov.evaluation.results import Curve, Distribution, Rates
from facecov.evaluation.roc.sample import Drawn

_POINTS_PER_DECADE = 40
_DISTRIBUTION_BINS = 100
_CLIPPED_SHARE = 1e-4  # of each class at each end, so that an outlier does not flatten a distribution


@dataclass(frozen=True, eq=False)
class Histogram:
    """The occupied bins, highest first. Each holds the scores from its bottom to its top, inclusive."""

    bottoms: Doubles
    tops: Doubles
    impostor: Indices
    genuine: Indices
    failed_impostor: int
    failed_genuine: int

    @cached_property
    def impostors_above(self) -> Indices:
        """Above each bin, and then in all."""
        return np.append(0, np.cumsum(self.impostor))

    @property
    def impostor_acquired(self) -> int:
        return int(self.impostors_above[-1])

    @cached_property
    def positions(self) -> Doubles:
        """A score that stands for each bin."""
        ends = np.where(np.isfinite(self.bottoms), self.bottoms, self.tops)
        return np.where(np.isfinite(ends), ends, 0)


@dataclass(frozen=True)
class Roc:
    genuine: int  # pairs, acquired or not
    impostor: int
    failed_genuine: int
    failed_impostor: int
    # The rest needs a genuine pair and an acquired impostor pair.
    auc: float | None = None  # a tie counts a half
    auc_bound: float | None = None
    eer: float | None = None  # where the curve, drawn with straight lines, crosses FMR = FNMR
    eer_bound: float | None = None
    curve: Curve | None = None

    @property
    def impostor_acquired(self) -> int:
        return self.impostor - self.failed_impostor


def next_above(values: Doubles) -> Doubles:
    with np.errstate(over="ignore", under="ignore"):  # the ends of the range are as valid as the rest
        return np.nextafter(values, np.inf)


def summarise(bins: Histogram) -> Roc:
    acquired, genuine = bins.impostor_acquired, int(bins.genuine.sum()) + bins.failed_genuine
    counts = (genuine, acquired + bins.failed_impostor, bins.failed_genuine, bins.failed_impostor)
    if acquired == 0 or genuine == 0:
        return Roc(*counts)

    false_matches = bins.impostors_above
    far, tar = false_matches / acquired, np.append(0, np.cumsum(bins.genuine)) / genuine
    wide, tall = bins.impostor / acquired, bins.genuine / genuine
    # Only the order within a bin is unknown, and a bin of a single value has none.
    unknown = tall * (bins.bottoms < bins.tops)
    auc, auc_bound = (wide * (tar[:-1] + tall / 2)).sum(), (wide * unknown).sum() / 2

    crossing = min(int(np.searchsorted(far + tar, 1)), len(wide)) - 1
    share = (1 - far[crossing] - tar[crossing]) / (wide[crossing] + tall[crossing])
    eer, eer_bound = far[crossing] + share * wide[crossing], min(wide[crossing], unknown[crossing])

    # For each allowed number of false matches, the lowest bin edge that keeps to it.
    allowed = np.geomspace(1, acquired, int(_POINTS_PER_DECADE * np.log10(acquired)) + 2).round()
    points = np.unique(np.searchsorted(false_matches, np.append(0, allowed), side="right") - 1)
    above = next_above(bins.tops.take(points, mode="clip"))
    thresholds = np.where(points < len(bins.tops), above, bins.bottoms[-1])
    curve = Curve(far[points], tar[points], thresholds)
    return Roc(*counts, float(auc), float(auc_bound), float(eer), float(eer_bound), curve)


def distribution_edges(overall: Histogram) -> Doubles:
    ends = []
    for counts in (overall.impostor, overall.genuine):
        if counts.any():
            shares = np.cumsum(counts) / counts.sum()
            ends += overall.positions[np.searchsorted(shares, [_CLIPPED_SHARE, 1 - _CLIPPED_SHARE])].tolist()
    # Quartered, so that the width of the range cannot overflow.
    return 4 * np.linspace(min(ends, default=0) / 4, max(ends, default=0) / 4, _DISTRIBUTION_BINS + 1)


def distribution(bins: Histogram, edges: Doubles) -> Distribution:
    """Scores beyond the edges count in the end bins."""
    coarse = np.searchsorted(edges[1:-1], bins.positions, side="right")
    genuine, impostor = (np.bincount(coarse, kind, len(edges) - 1) for kind in (bins.genuine, bins.impostor))
    return Distribution(edges, genuine.astype(np.float64), impostor.astype(np.float64))


@dataclass(frozen=True)
class Point:
    """Exact errors where a pair matches at `threshold` or above."""

    threshold: float
    false_matches: int
    false_non_matches: int  # failures to acquire among them
    fmr: float | None
    fnmr: float | None
    bin_index: int = field(default=0, repr=False, compare=False)  # its place among the slice's thresholds

    @property
    def tar(self) -> float | None:
        return None if self.fnmr is None else 1 - self.fnmr


@dataclass(frozen=True, eq=False)
class Sketches:
    """Laid out as cpp/roc/sketch.hpp and cpp/roc/tally.hpp describe."""

    pairs: Indices
    errors: Indices
    subject_cells: int


@dataclass(frozen=True)
class WorstGroupPoint:
    """A slice's errors at the lowest threshold where every slice of its partition meets `fmr`."""

    fmr: float
    point: Point
    sets_it: bool  # this slice needs that threshold


@dataclass(frozen=True)
class ExactRoc:
    roc: Roc
    at_far: dict[float, Point | None]  # None where the FAR is below 1 / impostor pairs
    at_threshold: Point  # at the system's common threshold
    distribution: Distribution = field(repr=False)
    subjects: int | None = None
    sketches: Sketches | None = field(default=None, repr=False, compare=False)
    worst_group: WorstGroupPoint | None = None
    sample: dict[Rates, Drawn] | None = field(default=None, repr=False, compare=False)  # of all pairs only
