"""Drawing the report's figures in SVG. A figure is narrow, so that its text can be read on a phone.

They are not drawn with matplotlib, whose import alone takes longer than all of them.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import ArrayLike

from facecov._util.arrays import Doubles
from facecov._util.text import display_width, printable
from facecov.report.charts import BLUE, GRID, INK, MUTED, VERMILION, Axis, Figure, Forest, Line, LineChart

WIDTH = 360

_FONT_SIZE = 12
_LETTER_WIDTH = 0.56 * _FONT_SIZE  # on average; a Chinese letter takes the whole size
_DOTTED = "1.5 3"

# Keeps lines out of letters.
_HALO: dict[str, Any] = {"stroke": "white", "stroke_width": 3, "paint_order": "stroke"}

_TOP = 28
_PLOT_HEIGHT = 170
_ROW = 22
_TALLEST_ROW = 42
_KEY_ROW = 17
_KEY_SAMPLE = 22
_WIDEST_LABEL = 135
_VALUE_WIDTH = 58


def to_svg(figure: Figure) -> str:
    return _line_chart(figure) if isinstance(figure, LineChart) else _forest(figure)


def _line_chart(chart: LineChart) -> str:
    drawing, x, y, lines, mark = Drawing(chart.title), chart.x, chart.y, chart.lines, chart.mark
    left = 12 + max((text_width(label) for _, label in y.ticks), default=0)
    across, up = (left, WIDTH - 16), (_TOP + _PLOT_HEIGHT, _TOP)
    drawing.x_axis(x, across, up[::-1])
    for value, label in y.ticks:
        height = place(y, value, *up)
        drawing.line([(edge, height) for edge in across], GRID)
        drawing.text(left - 5, height + 4, label, text_anchor="end", fill=MUTED)
    for line in lines:
        points = np.column_stack([_places(x, line.x, *across), _places(y, line.y, *up)])
        if line.filled:
            outline = [(points[0][0], up[0]), *points, (points[-1][0], up[0])]
            drawing.add("polygon", points=coordinates(outline), fill=line.colour, opacity=0.15)
        drawing.line(
            points, line.colour, stroke_width=1.8, stroke_dasharray=line.dashes, stroke_linejoin="round"
        )
        for (at, height), interval in zip(points, line.intervals, strict=False):
            drawing.line([(at, place(y, end, *up)) for end in interval], line.colour, stroke_width=1.5)
            drawing.add("circle", cx=at, cy=height, r=3.2, fill=line.colour)
    if mark is not None and x.low <= mark.at <= x.high:
        at = place(x, mark.at, *across)
        _draw_mark(drawing, at, up[::-1])
        start = at + 4 if at + text_width(mark.label) < across[1] else at - 6 - text_width(mark.label)
        drawing.text(start, up[1] + 11 if mark.on_top else up[0] - 5, mark.label, fill=MUTED, **_HALO)
    return drawing.finish(_draw_key(drawing, [line for line in lines if line.label], up[0] + 52))


def _forest(chart: Forest) -> str:
    """Labels that are too long for a column get a line of their own."""
    drawing, x, estimates, overall = Drawing(chart.title), chart.x, chart.estimates, chart.overall
    widest = max(text_width(estimate.label) for estimate in estimates)
    stacked = widest > _WIDEST_LABEL
    pitch = max(_ROW + 14 * stacked, min(_TALLEST_ROW, _PLOT_HEIGHT // len(estimates)))
    across = (16 if stacked else max(widest, 40) + 18, WIDTH - _VALUE_WIDTH)
    down = (_TOP, _TOP + pitch * len(estimates))
    drawing.x_axis(x, across, down)
    if overall is not None and x.low <= overall <= x.high:
        _draw_mark(drawing, place(x, overall, *across), down)
    for row, estimate in enumerate(estimates):
        y = _TOP + pitch * (row + 0.5) + 7 * stacked
        colour, weight = (VERMILION, 600) if estimate.higher else (BLUE, 400)
        drawing.text(0, y + 4 - 15 * stacked, estimate.label, room=WIDTH - 20, font_weight=weight, **_HALO)
        drawing.text(WIDTH, y + 4, estimate.shown, text_anchor="end", font_weight=weight)
        if estimate.interval is not None:
            drawing.line([(place(x, end, *across), y) for end in estimate.interval], colour, stroke_width=2)
            if estimate.interval[1] > x.high:
                tip = across[1] + 3
                drawing.line([(tip - 5, y - 4), (tip, y), (tip - 5, y + 4)], colour, stroke_width=2)
        if x.low <= estimate.value <= x.high:
            at = place(x, estimate.value, *across)
            paint = {
                "fill": colour if estimate.reliable else "white",
                "stroke": colour,
                "stroke_width": "1.5",
            }
            if estimate.higher:
                diamond = [(at - 5, y), (at, y - 5), (at + 5, y), (at, y + 5)]
                drawing.add("polygon", points=coordinates(diamond), **paint)
            else:
                drawing.add("circle", cx=at, cy=y, r=3.5, **paint)
    return drawing.finish(down[1] + 22 + 17 * bool(x.title))


def _draw_mark(drawing: Drawing, x: float, down: tuple[float, float]) -> None:
    drawing.line([(x, y) for y in down], INK, stroke_dasharray=_DOTTED, stroke_width=1.2)


def _draw_key(drawing: Drawing, lines: Sequence[Line], y: float) -> float:
    """Entries flow like words. Returns the height of the figure."""
    x = 0.0
    for line in lines:
        width = _KEY_SAMPLE + 5 + text_width(line.label)
        if x and x + width > WIDTH:
            x, y = 0, y + _KEY_ROW
        sample = [(x, y - 4), (x + _KEY_SAMPLE, y - 4)]
        drawing.line(sample, line.colour, stroke_width=2, stroke_dasharray=line.dashes)
        drawing.text(x + _KEY_SAMPLE + 5, y, line.label, room=WIDTH - 2 * _KEY_SAMPLE)
        x += width + 12
    return y + 6 if lines else y - 12


class Drawing:
    """Text enters only as the text of an XML element, so that no label can become markup."""

    def __init__(self, title: str) -> None:
        self._root = ElementTree.Element("svg", xmlns="http://www.w3.org/2000/svg", role="img", fill=INK)
        self._root.set("font-family", "system-ui, sans-serif")
        self._root.set("font-size", str(_FONT_SIZE))
        self.add("title").text = printable(title)
        self.add("rect", width="100%", height="100%", fill="white")
        self.text(0, 14, title, room=0.85 * WIDTH, font_weight=600)  # bold is wider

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

    def line(self, points: ArrayLike, stroke: str, **attributes: str | float) -> None:
        self.add("polyline", points=coordinates(points), fill="none", stroke=stroke, **attributes)

    def x_axis(self, axis: Axis, across: tuple[float, float], down: tuple[float, float]) -> None:
        for value, label in axis.ticks:
            x = place(axis, value, *across)
            self.line([(x, down[0]), (x, down[1])], GRID)
            self.text(x, down[1] + 15, label, text_anchor="middle", fill=MUTED)
        if axis.title:
            self.text(sum(across) / 2, down[1] + 32, axis.title, text_anchor="middle", fill=MUTED)

    def finish(self, height: float) -> str:
        self._root.set("viewBox", f"0 0 {WIDTH} {height:g}")
        return ElementTree.tostring(self._root, encoding="unicode")


def _places(axis: Axis, values: ArrayLike, start: float, end: float) -> Doubles:
    """Where `values` lie on an axis drawn from `start` to `end`; at the edge if they are beyond."""
    within = np.minimum(np.maximum(values, axis.low), axis.high)
    if axis.log:
        return np.asarray(start + (end - start) * np.log(within / axis.low) / math.log(axis.high / axis.low))
    return np.asarray(start + (end - start) * (within - axis.low) / (axis.high - axis.low))


def place(axis: Axis, value: float, start: float, end: float) -> float:
    return float(_places(axis, value, start, end))


def coordinates(points: ArrayLike) -> str:
    """Neighbours that fall on the same spot are drawn once."""
    spots = [f"{x:.1f},{y:.1f}" for x, y in np.asarray(points).tolist()]
    return " ".join(spot for at, spot in enumerate(spots) if not at or spot != spots[at - 1])


def text_width(text: str) -> float:
    if text.isascii():
        return len(text) * _LETTER_WIDTH
    return sum(_FONT_SIZE if display_width(letter) == 2 else _LETTER_WIDTH for letter in text)
