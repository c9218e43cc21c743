"""What a figure shows: lines, or estimates with their intervals. `svg` and `notebook` draw these."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from facecov._util.arrays import Doubles
from facecov.evaluation.results import Interval
from facecov.report.numbers import power

INK, MUTED, GRID = "#1c2430", "#5a6472", "#e2e6eb"
# Okabe and Ito's colours, which readers with any common colour blindness tell apart.
BLUE, VERMILION, GREEN = "#0072b2", "#d55e00", "#009e73"
COLOURS = (BLUE, VERMILION, GREEN, "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8a8a8a")
DASHED = "5 3"

_MOST_TICKS = 6
_NARROWEST = 1e-4  # of an axis, over its values: its labels have six digits


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: tuple[tuple[float, str], ...]
    title: str = ""
    log: bool = False

    @classmethod
    def linear(
        cls, low: float, high: float, title: str = "", *, percent: bool = False, most: int = 5
    ) -> "Axis":
        """Widened to round numbers, with about `most` steps at most."""
        extent = max(high - low, abs(high) * _NARROWEST) or 1
        unit = 10 ** math.floor(math.log10(extent / most))
        step = next(unit * size for size in (1, 2, 5, 10) if extent / (unit * size) <= most)
        first = math.floor(low / step + 1e-9)
        last = max(first + 1, math.ceil(high / step - 1e-9))
        values = [float(f"{number * step:.12g}") for number in range(first, last + 1)]
        label: Callable[[float], str] = (lambda value: f"{100 * value:g}%") if percent else "{:g}".format
        return cls(values[0], values[-1], tuple((value, label(value)) for value in values), title)

    @classmethod
    def decades(cls, low: float, high: float, title: str = "", *, most: int = _MOST_TICKS) -> "Axis":
        last = math.ceil(math.log10(high) - 1e-9)
        first = min(last - 1, math.floor(math.log10(low) + 1e-9))
        exponents = range(last, first - 1, -math.ceil((last - first) / most))
        ticks = tuple((10.0**exponent, power(10.0**exponent) if exponent else "1") for exponent in exponents)
        return cls(10.0**first, 10.0**last, ticks, title, log=True)


@dataclass(frozen=True)
class Line:
    label: str  # none: it is left out of the key
    x: Sequence[float] | Doubles
    y: Sequence[float] | Doubles
    colour: str = BLUE
    dashes: str = "none"  # lengths of dashes and gaps
    intervals: Sequence[Interval] = ()  # one for each point, which is then marked
    filled: bool = False


class Mark(NamedTuple):
    """A dotted line across a chart."""

    at: float
    label: str
    on_top: bool = False


@dataclass(frozen=True)
class Estimate:
    label: str
    value: float
    interval: Interval | None
    shown: str  # the value, as text
    reliable: bool = True  # otherwise the marker is hollow
    higher: bool = False  # than the rest, beyond doubt: a diamond, in another colour


@dataclass(frozen=True)
class LineChart:
    name: str  # of its file, without the suffix
    title: str
    x: Axis
    y: Axis
    lines: Sequence[Line]
    mark: Mark | None = None


@dataclass(frozen=True)
class Forest:
    """One row for each estimate."""

    name: str
    title: str
    x: Axis
    estimates: Sequence[Estimate]
    overall: float | None


Figure = LineChart | Forest
