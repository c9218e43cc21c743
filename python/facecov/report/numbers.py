"""Numbers as a reader sees them."""

import decimal
import math
from collections.abc import Callable

from facecov.evaluation.results import DEFAULT_FMR, Interval, Results

UNDEFINED = "-"

_THRESHOLD_DIGITS = 6


def reference_far(results: Results) -> float:
    """The run's own FMR where it is one of the FARs, made looser until the data supports it."""
    fars = [point.far for point in results.overall.tar_at_far]
    wanted = results.run.fmr if results.run.fmr is not None and results.run.fmr in fars else DEFAULT_FMR
    supported = [point.far for point in results.overall.tar_at_far if point.tar is not None]
    return min((far for far in supported if far >= wanted), default=max(fars, default=wanted))


def paired_far(results: Results) -> float:
    """The FAR nearest to the reference at which systems are compared, which takes more false matches."""
    far = reference_far(results)
    fars = (row.far for row in results.differences if row.far is not None)
    return min(fars, key=lambda other: abs(math.log(other / far)), default=far)


def threshold(value: float | None, distances: bool) -> str:
    """Rounded to the strict side. A threshold lies just past an impostor score, which must stay rejected."""
    if value is None:
        return UNDEFINED
    strict = decimal.Context(_THRESHOLD_DIGITS, decimal.ROUND_FLOOR if distances else decimal.ROUND_CEILING)
    return f"{float(strict.create_decimal(str(value))):.{_THRESHOLD_DIGITS}g}"


def power(rate: float | None) -> str:
    """A rate that somebody chose, with all of its digits: 1e-3, 2.5e-4."""
    mantissa, _, exponent = f"{rate or 0:e}".partition("e")
    return f"{float(mantissa):g}e{int(exponent)}"


def scientific(rate: float | None) -> str:
    if rate is None:
        return UNDEFINED
    return f"{rate:.1e}".replace("e-0", "e-").replace("e+0", "e+") if rate else "0"


def percent(rate: float | None) -> str:
    """With enough digits that a rare error never reads as none, nor a rare success."""
    if rate is None:
        return UNDEFINED
    margin = round(min(rate, 1 - rate), 12)  # a bound may miss 0 or 1 by a rounding error
    if margin == 0:
        return f"{100 * rate:.0f}%"
    return f"{100 * rate:.{max(1, -1 - math.floor(math.log10(margin)))}f}%"


def points(difference: float) -> str:
    """A difference between two rates, in percentage points."""
    return f"{100 * difference:+.2f}"


def one_in(rate: float) -> str:
    """1 in 2,600. A common event reads better as a percentage."""
    return f"1 in {_rounded(1 / rate, 2):,.0f}" if 0 < rate < 0.05 else percent(rate)


def factor(value: float | None) -> str:
    if value is None:
        return UNDEFINED
    return f"{_rounded(value, 3):,.10g}" if math.isfinite(value) else "inf"


def fixed(value: float | None) -> str:
    return UNDEFINED if value is None else f"{value:.3f}"


def span(interval: Interval | None, show: Callable[[float], str]) -> str:
    if interval is None:
        return ""
    low, high = interval
    return f"{show(low)} to {show(high)}" if math.isfinite(high) else f"{show(low)} or more"


def _rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")
