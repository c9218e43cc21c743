"""Windows: ranges of scores, each known to hold the impostor score that fixes a threshold."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from facecov._util.arrays import Doubles, Indices
from facecov.errors import FacecovError
from facecov.evaluation.roc.summary import Histogram


class ChangedPairsError(FacecovError):
    def __init__(self, message: str = "the pairs changed between two passes over them") -> None:
        super().__init__(message)


@dataclass(eq=False)
class Window:
    """Narrows until `bottom` and `top` meet at the highest score that does not match."""

    bottom: float
    top: float
    rank: int = 0  # how many of the window's impostor scores come before the wanted one, from the top
    impostors: int = 0
    pairs: int = 0

    @classmethod
    def holding(cls, rank: int, bins: Histogram) -> Window:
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
    def of(cls, slices: Sequence[Sequence[Window]]) -> ThresholdBins:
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
