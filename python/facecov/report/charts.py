"""The two kinds of chart that a report is made of: lines, and estimates with their intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from facecov.evaluation.results import Interval
from facecov.report import svg
from facecov.report.svg import BLUE, INK, MUTED, VERMILION, WIDTH, Axis, Drawing, Figure

DASHED = "5 3"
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


@dataclass(frozen=True)
class Line:
    label: str  # none: it is left out of the key
    x: Sequence[float]
    y: Sequence[float]
    colour: str = BLUE
    dashes: str = "none"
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


def line_chart(
    name: str, title: str, x: Axis, y: Axis, lines: Sequence[Line], mark: Mark | None = None
) -> Figure:
    drawing = Drawing(title)
    left = 12 + max((svg.text_width(label) for _, label in y.ticks), default=0)
    across, up = (left, WIDTH - 16), (_TOP + _PLOT_HEIGHT, _TOP)
    drawing.x_axis(x, across, up[::-1])
    for value, label in y.ticks:
        height = y.place(value, *up)
        drawing.line([(edge, height) for edge in across], svg.GRID)
        drawing.text(left - 5, height + 4, label, text_anchor="end", fill=MUTED)
    for line in lines:
        points = [(x.place(a, *across), y.place(b, *up)) for a, b in zip(line.x, line.y, strict=True)]
        if line.filled:
            outline = [(points[0][0], up[0]), *points, (points[-1][0], up[0])]
            drawing.add("polygon", points=svg.coordinates(outline), fill=line.colour, opacity=0.15)
        drawing.line(
            points, line.colour, stroke_width=1.8, stroke_dasharray=line.dashes, stroke_linejoin="round"
        )
        for (at, height), interval in zip(points, line.intervals, strict=False):
            drawing.line([(at, y.place(end, *up)) for end in interval], line.colour, stroke_width=1.5)
            drawing.add("circle", cx=at, cy=height, r=3.2, fill=line.colour)
    if mark is not None and x.low <= mark.at <= x.high:
        at = x.place(mark.at, *across)
        _draw_mark(drawing, at, up[::-1])
        start = at + 4 if at + svg.text_width(mark.label) < across[1] else at - 6 - svg.text_width(mark.label)
        drawing.text(start, up[1] + 11 if mark.on_top else up[0] - 5, mark.label, fill=MUTED, **_HALO)
    return drawing.figure(name, _draw_key(drawing, [line for line in lines if line.label], up[0] + 52))


def forest(name: str, title: str, x: Axis, estimates: Sequence[Estimate], overall: float | None) -> Figure:
    """One row for each estimate. Labels that are too long for a column get a line of their own."""
    drawing = Drawing(title)
    widest = max(svg.text_width(estimate.label) for estimate in estimates)
    stacked = widest > _WIDEST_LABEL
    pitch = max(_ROW + 14 * stacked, min(_TALLEST_ROW, _PLOT_HEIGHT // len(estimates)))
    across = (16 if stacked else max(widest, 40) + 18, WIDTH - _VALUE_WIDTH)
    down = (_TOP, _TOP + pitch * len(estimates))
    drawing.x_axis(x, across, down)
    if overall is not None and x.low <= overall <= x.high:
        _draw_mark(drawing, x.place(overall, *across), down)
    for row, estimate in enumerate(estimates):
        y = _TOP + pitch * (row + 0.5) + 7 * stacked
        colour, weight = (VERMILION, 600) if estimate.higher else (BLUE, 400)
        drawing.text(0, y + 4 - 15 * stacked, estimate.label, room=WIDTH - 20, font_weight=weight, **_HALO)
        drawing.text(WIDTH, y + 4, estimate.shown, text_anchor="end", font_weight=weight)
        if estimate.interval is not None:
            drawing.line([(x.place(end, *across), y) for end in estimate.interval], colour, stroke_width=2)
            if estimate.interval[1] > x.high:
                tip = across[1] + 3
                drawing.line([(tip - 5, y - 4), (tip, y), (tip - 5, y + 4)], colour, stroke_width=2)
        if x.low <= estimate.value <= x.high:
            at = x.place(estimate.value, *across)
            paint = {
                "fill": colour if estimate.reliable else "white",
                "stroke": colour,
                "stroke_width": "1.5",
            }
            if estimate.higher:
                diamond = [(at - 5, y), (at, y - 5), (at + 5, y), (at, y + 5)]
                drawing.add("polygon", points=svg.coordinates(diamond), **paint)
            else:
                drawing.add("circle", cx=at, cy=y, r=3.5, **paint)
    return drawing.figure(name, down[1] + 22 + 17 * bool(x.title))


def _draw_mark(drawing: Drawing, x: float, down: tuple[float, float]) -> None:
    drawing.line([(x, y) for y in down], INK, stroke_dasharray=_DOTTED, stroke_width=1.2)


def _draw_key(drawing: Drawing, lines: Sequence[Line], y: float) -> float:
    """Entries flow like words. Returns the height of the figure."""
    x = 0.0
    for line in lines:
        width = _KEY_SAMPLE + 5 + svg.text_width(line.label)
        if x and x + width > WIDTH:
            x, y = 0, y + _KEY_ROW
        sample = [(x, y - 4), (x + _KEY_SAMPLE, y - 4)]
        drawing.line(sample, line.colour, stroke_width=2, stroke_dasharray=line.dashes)
        drawing.text(x + _KEY_SAMPLE + 5, y, line.label, room=WIDTH - 2 * _KEY_SAMPLE)
        x += width + 12
    return y + 6 if lines else y - 12
