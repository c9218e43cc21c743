"""Intervals on what is made of several rates: TAR at a FAR, ratios, and paired differences.

Each joins its parts' own intervals by their correlation through shared subjects (Zou and Donner's method
of variance estimates recovery), which needs no resampling.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from facecov.evaluation.results import Curve, Interval
from facecov.evaluation.stats.intervals import ALPHA, Influence, Rate, correlation, critical_value


@dataclass(frozen=True, eq=False)
class TarEstimate:
    """A TAR is uncertain through its genuine pairs, and through the impostor pairs that set its threshold."""

    far: float
    fmr: Rate
    fnmr: Rate
    curve: Curve

    @property
    def value(self) -> float:
        return 1 - self.fnmr.value

    @property
    def pairs(self) -> int:
        return self.fnmr.pairs

    @property
    def effective_subjects(self) -> float:
        return min(self.fmr.effective_subjects, self.fnmr.effective_subjects)

    @property
    def bounded(self) -> bool:
        """False where the true threshold may lie above every impostor score seen."""
        return self._ranks[0] >= 0

    def interval(self) -> Interval:
        best, worst = self.fnmr.interval()
        twice = 2 * correlation(self.fnmr.influence, self.fmr.influence)
        sides = zip((worst - self.fnmr.value, self.fnmr.value - best), self._threshold_effects, strict=True)
        down, up = (
            math.sqrt(max(0, own * own + other * other + twice * own * other)) for own, other in sides
        )
        low = max(0.0, self.value - down) if self.bounded else 0.0
        return low, min(1.0, self.value + up)

    @cached_property
    def influence(self) -> Influence | None:
        if self.fnmr.influence is None or self.fmr.influence is None:
            return None
        slope = sum(self._threshold_effects) * self.fmr.pairs / (self._ranks[1] - self._ranks[0])
        return (self.fnmr.influence + self.fmr.influence * slope) * -1

    @cached_property
    def _ranks(self) -> Interval:
        """The range of the number of these impostor pairs that would pass the true threshold."""
        z, effect = critical_value(ALPHA, self.fmr.effective_subjects), self.fmr.design_effect
        expected = self.far * self.fmr.pairs
        # On the square-root scale a count is nearly normal, however small it is.
        root, reach = math.sqrt(expected), z * math.sqrt(effect * (1 - self.far)) / 2
        return max(0.0, root - reach) ** 2 - 1, (root + reach) ** 2

    @cached_property
    def _threshold_effects(self) -> Interval:
        ranks = np.array([self._ranks[0], math.floor(self.far * self.fmr.pairs), self._ranks[1]])
        low, middle, high = np.interp(ranks / self.fmr.pairs, self.curve.far, self.curve.tar).tolist()
        return middle - low, high - middle


def ratio_interval(top: Rate, bottom: Rate, alpha: float = ALPHA) -> Interval:
    """Fieller's form, which also holds where either rate is 0."""
    link = correlation(top.influence, bottom.influence)
    return fieller_interval(top.value, top.interval(alpha), bottom.value, bottom.interval(alpha), link)


def fieller_interval(
    top: float, top_interval: Interval, bottom: float, bottom_interval: Interval, link: float
) -> Interval:
    """Of `top` over `bottom`, whose errors have the correlation `link`."""
    inverse = _lowest_ratio(bottom, bottom_interval[0], top, top_interval[1], link)
    low = _lowest_ratio(top, top_interval[0], bottom, bottom_interval[1], link)
    high = 1 / inverse if inverse else math.inf
    return low, high


def difference_interval(
    first: Rate | TarEstimate, second: Rate | TarEstimate, alpha: float = ALPHA
) -> Interval:
    """`first` minus `second`, measured on the same pairs. Without subjects, the two count as independent."""
    z = critical_value(alpha, min(first.effective_subjects, second.effective_subjects))
    unseen = z * z / 2 / min(first.pairs, second.pairs) ** 2  # systems that agree here need not always agree
    if first.influence is None or second.influence is None:
        widths = [high - low for low, high in (first.interval(), second.interval())]
        variance = sum(width**2 for width in widths) / (2 * critical_value(ALPHA, math.inf)) ** 2
    else:
        variance = (first.influence + second.influence * -1).variance
    reach = z * math.sqrt(variance + unseen)
    difference = first.value - second.value
    return max(-1.0, difference - reach), min(1.0, difference + reach)


def _lowest_ratio(top: float, top_low: float, bottom: float, bottom_high: float, link: float) -> float:
    a, c = bottom_high * (2 * bottom - bottom_high), top_low * (2 * top - top_low)
    b = top * bottom - link * (top - top_low) * (bottom_high - bottom)
    divisor = b + math.sqrt(max(0.0, b * b - a * c))
    return c / divisor if c > 0 and divisor > 0 else 0.0
