"""Drawing in SVG. A figure is narrow, so that its text can be read on a phone.

It is not drawn with matplotlib, whose import alone takes longer than all of a report's figures.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from xml.etree import ElementTree

from facecov._util.text import display_width, printable
from facecov.report.numbers import power

WIDTH = 360
INK, MUTED, GRID = "#1c2430", "#5a6472", "#e2e6eb"
# Okabe and Ito's colours, which readers with any common colour blindness tell apart.
BLUE, VERMILION, GREEN = "#0072b2", "#d55e00", "#009e73"
COLOURS = (BLUE, VERMILION, GREEN, "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8a8a8a")

_FONT_SIZE = 12
_LETTER_WIDTH = 0.56 * _FONT_SIZE  # on average; a Chinese letter takes the whole size
_MOST_TICKS = 6
_NARROWEST = 1e-4  # of an axis, over its values: its labels have six digits


@dataclass(frozen=True)
class Figure:
    name: str  # of its file, without the suffix
    svg: str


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

    def place(self, value: float, start: float, end: float) -> float:
        """Where `value` lies on an axis drawn from `start` to `end`; at the edge if it is beyond."""
        value = min(max(value, self.low), self.high)
        if self.log:
            return start + (end - start) * math.log(value / self.low) / math.log(self.high / self.low)
        return start + (end - start) * (value - self.low) / (self.high - self.low)


class Drawing:
    """Text enters only as the text of an XML element, so that no label can become markup."""

    def __init__(self, title: str) -> None:
        self._root = ElementTree.Element("svg", xmlns="http://www.w3.org/2000/svg", role="img", fill=INK)
        self._root.set("font-family", "system-ui, sans-serif")
        self._root.set("font-size", str(_FONT_SIZE))
        self.add("title").text = printable(title)
        self.add("rect", width="100%", height="100%", fill="white")
        self.text(0, 14, title, room=WIDTH - 20, font_weight=600)

    def add(self, tag: str, **attributes: str | float) -> ElementTree.Element:
        shown = {
            name.replace("_", "-"): value if isinstance(value, str) else f"{round(value, 2):g}"
            for name, value in attributes.items()
        }
        return ElementTree.SubElement(self._root, tag, shown)

    def text(self, x: float, y: float, text: str, *, room: float = WIDTH, **attributes: str | float) -> None:
        """Text that is wider than `room` is cut short, and shown whole under the pointer."""
        element = self.add("text", x=x, y=y, **attributes)
        element.text = whole = printable(text)
        if text_width(whole) > room:
            kept = whole[: int(room / _LETTER_WIDTH)]
            while kept and text_width(f"{kept}…") > room:
                kept = kept[:-1]
            element.text = f"{kept}…"
            ElementTree.SubElement(element, "title").text = whole

    def line(self, points: Iterable[tuple[float, float]], stroke: str, **attributes: str | float) -> None:
        self.add("polyline", points=coordinates(points), fill="none", stroke=stroke, **attributes)

    def x_axis(self, axis: Axis, across: tuple[float, float], down: tuple[float, float]) -> None:
        for value, label in axis.ticks:
            x = axis.place(value, *across)
            self.line([(x, down[0]), (x, down[1])], GRID)
            self.text(x, down[1] + 15, label, text_anchor="middle", fill=MUTED)
        if axis.title:
            self.text(sum(across) / 2, down[1] + 32, axis.title, text_anchor="middle", fill=MUTED)

    def figure(self, name: str, height: float) -> Figure:
        self._root.set("viewBox", f"0 0 {WIDTH} {height:g}")
        return Figure(name, ElementTree.tostring(self._root, encoding="unicode"))


def coordinates(points: Iterable[tuple[float, float]]) -> str:
    """Neighbours that fall on the same spot are drawn once."""
    spots: Sequence[str] = [f"{x:.1f},{y:.1f}" for x, y in points]
    return " ".join(spot for at, spot in enumerate(spots) if not at or spot != spots[at - 1])


def text_width(text: str) -> float:
    return sum(_FONT_SIZE if display_width(letter) == 2 else _LETTER_WIDTH for letter in text)
