"""Error rates with intervals that allow for pairs sharing people (Fogliato, Patil, Perona 2024)."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from statistics import NormalDist

import numpy as np

from facecov._util.arrays import Doubles, Flags, Indices
from facecov.evaluation.results import RELIABLE_ERRORS, Interval

ALPHA = 0.05

_FEWEST_SUBJECTS = 5  # below it the correction of the variance has no bound
_NOTHING = np.zeros(1)
_MOST_STEPS = 200
_NEWTON_TOLERANCE = 1e-3  # the last step squares the error
_FRACTION_TOLERANCE = 1e-8


@dataclass(frozen=True, eq=False)
class Influence:
    """How far each subject, and each pair of subjects, pulls an estimate. These combine linearly."""

    genuine: Doubles
    impostor: Doubles
    impostor_pairs: Doubles

    def __add__(self, other: Influence) -> Influence:
        return Influence(*(mine + theirs for mine, theirs in zip(self._parts, other._parts, strict=True)))

    def __mul__(self, factor: float) -> Influence:
        return Influence(*(part * factor for part in self._parts))

    @cached_property
    def variance(self) -> float:
        within = _square(self.impostor_pairs)
        # Each pair of subjects is in the sums of both, and the covariance through a subject is not negative.
        impostor = max(within, _square(self.impostor) - within)
        return max(0.0, _square(self.genuine) + 2 * float((self.genuine * self.impostor).sum()) + impostor)

    @property
    def _parts(self) -> tuple[Doubles, Doubles, Doubles]:
        return self.genuine, self.impostor, self.impostor_pairs


@dataclass(frozen=True, eq=False)
class Rate:
    """`errors` among `pairs`. Without `by_subject`, pairs are taken to be independent."""

    errors: int
    pairs: int
    by_subject: Indices | None = None  # (2, subjects): errors, then pairs
    by_subject_pair: Indices | None = None  # the same for pairs of subjects; only an FMR has it

    @classmethod
    def of_genuine(cls, subjects: Indices, wrong: Flags) -> Rate:
        """An FNMR, from each genuine pair's subject, numbered from 0."""
        return cls(int(wrong.sum()), len(wrong), _count(subjects, wrong))

    @classmethod
    def of_impostors(cls, a: Indices, b: Indices, wrong: Flags) -> Rate:
        """An FMR, from each impostor pair's two subjects, numbered from 0."""
        low, high = np.minimum(a, b).astype(np.int64), np.maximum(a, b).astype(np.int64)
        subject_pairs = np.unique(high * (high + 1) // 2 + low, return_inverse=True)[1]
        by_subject = _count(np.append(a, b), np.tile(wrong, 2))
        return cls(int(wrong.sum()), len(wrong), by_subject, _count(subject_pairs, wrong))

    def plus(self, other: Rate, sign: int = 1) -> Rate:
        """The rate over these pairs and the other's; with a sign of -1, without the other's."""

        def joined(mine: Indices | None, theirs: Indices | None) -> Indices | None:
            return None if mine is None or theirs is None else mine + sign * theirs

        return Rate(
            errors=self.errors + sign * other.errors,
            pairs=self.pairs + sign * other.pairs,
            by_subject=joined(self.by_subject, other.by_subject),
            by_subject_pair=joined(self.by_subject_pair, other.by_subject_pair),
        )

    @property
    def value(self) -> float:
        return self.errors / self.pairs

    @cached_property
    def influence(self) -> Influence | None:
        if self.by_subject is None:
            return None
        if self.by_subject_pair is None:
            return Influence(self._residuals(self.by_subject), _NOTHING, _NOTHING)
        return Influence(_NOTHING, self._residuals(self.by_subject), self._residuals(self.by_subject_pair))

    @cached_property
    def design_effect(self) -> float:
        """The variance over that of independent pairs; at least 1."""
        if self.influence is None or self.errors in (0, self.pairs):
            return 1.0
        # Residuals about the rate that was found are too small, and the more so the fewer the subjects.
        g = max(self.effective_subjects, _FEWEST_SUBJECTS)
        unbiasing = g / (g - 1) if self.by_subject_pair is None else g * (g - 1) / (g - 2) / (g - 3)
        independent = self.value * (1 - self.value) / self.pairs
        return min(self.pairs, max(1.0, unbiasing * self.influence.variance / independent))

    @cached_property
    def effective_subjects(self) -> float:
        """How many subjects of equal weight these pairs are worth."""
        if self.by_subject is None:
            return math.inf
        entries = self.pairs * (1 if self.by_subject_pair is None else 2)
        return entries**2 / max(entries, _square(self.by_subject[1]))

    def interval(self, alpha: float = ALPHA) -> Interval:
        """Wilson's interval on the effective number of pairs, widened where there are few errors."""
        z = critical_value(alpha, self.effective_subjects)
        size, rate = self.pairs / self.design_effect, self.value
        low, high = 1 - _wilson_upper(1 - rate, size, z), _wilson_upper(rate, size, z)
        correct = self.pairs - self.errors
        # Wilson's bound on the side of the rare outcome is too tight, and more so far out in the tail.
        if self.errors < RELIABLE_ERRORS or alpha < ALPHA:
            low = min(low, _clopper_pearson_lower(rate * size, size, z))
        if self.errors >= RELIABLE_ERRORS and (correct < RELIABLE_ERRORS or alpha < ALPHA):
            high = max(high, 1 - _clopper_pearson_lower((1 - rate) * size, size, z))
        low = min(low, 1 - self._least_upper(correct, z))
        high = max(high, self._least_upper(self.errors, z))
        return max(0.0, low), min(1.0, high)

    def _least_upper(self, count: int, z: float) -> float:
        """Few errors cannot show how errors cluster, so assume that whole subjects fail together.

        The bound starts there and rises to that of RELIABLE_ERRORS independent errors, so it never falls.
        """
        clusters = self.by_subject if self.by_subject_pair is None else self.by_subject_pair
        enough = min(RELIABLE_ERRORS, self.pairs)
        if clusters is None or count >= enough:
            return 0.0
        end = _wilson_upper(enough / self.pairs, self.pairs, z)
        start = min(end, _wilson_upper(0, self.pairs**2 / max(self.pairs, _square(clusters[1])), z))
        return start + (end - start) * count / enough

    def _residuals(self, counts: Indices) -> Doubles:
        return np.asarray((counts[0] - self.value * counts[1]) / self.pairs)


def critical_value(alpha: float, subjects: float) -> float:
    """Student's two-sided quantile, by Wallace's approximation: a few people support little."""
    z = -NormalDist().inv_cdf(alpha / 2)
    if math.isinf(subjects):
        return z
    freedom = max(1.0, subjects - 1)
    return math.sqrt(freedom * math.expm1((z * (8 * freedom + 3) / (8 * freedom + 1)) ** 2 / freedom))


def correlation(first: Influence | None, second: Influence | None) -> float:
    if first is None or second is None or first.variance == 0 or second.variance == 0:
        return 0.0
    together = first * first.variance**-0.5 + second * second.variance**-0.5
    return min(1.0, together.variance / 2 - 1)


def _wilson_upper(rate: float, size: float, z: float) -> float:
    pull = z * z / size
    return (rate + pull / 2 + math.sqrt(pull * (rate * (1 - rate) + pull / 4))) / (1 + pull)


@lru_cache(maxsize=1024)  # a rate enters several ratios
def _clopper_pearson_lower(count: float, size: float, z: float) -> float:
    """The quantile of Beta(count, size - count + 1) at the normal tail beyond z. Counts need not be whole.

    SciPy has this quantile, but is too large and too slow to import for one function.
    """
    if count <= 0:
        return 0.0
    a, b = count, size - count + 1
    if tail := math.erfc(z / math.sqrt(2)) / 2:
        log_tail = math.log(tail)
    else:  # it underflowed
        log_tail = -z * z / 2 - math.log(z * math.sqrt(2 * math.pi))
    log_scale = math.lgamma(a + b) - math.lgamma(a + 1) - math.lgamma(b)
    # Newton's method on logarithms, where the distribution function is concave, from the normal bound.
    log_x = math.log(a / (a + b)) - z * math.sqrt(b / a / (a + b))
    for _ in range(_MOST_STEPS):
        x = math.exp(log_x)
        fraction = _beta_fraction(a, b, x)
        log_cdf = log_scale + a * log_x + b * math.log1p(-x) + math.log(fraction)
        excess = log_cdf - log_tail
        log_x -= excess * (1 - x) * fraction / a
        if abs(excess) < _NEWTON_TOLERANCE:
            break
    return math.exp(log_x)


def _beta_fraction(a: float, b: float, x: float) -> float:
    """The continued fraction of the incomplete beta function, by Lentz's method, for x below the mean."""
    c, d = 1.0, 1 / (1 - (a + b) * x / (a + 1))
    fraction = d
    for m in range(1, _MOST_STEPS):
        even = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m))
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        for term in (even, odd):
            c, d = 1 + term / c, 1 / (1 + term * d)
            fraction *= c * d
        if abs(c * d - 1) < _FRACTION_TOLERANCE:
            break
    return fraction


def _square(values: Doubles | Indices) -> float:
    return float(np.square(values, dtype=np.float64).sum())


def _count(codes: Indices, wrong: Flags) -> Indices:
    pairs = np.bincount(codes)
    return np.stack([np.bincount(codes[wrong], minlength=len(pairs)), pairs])
