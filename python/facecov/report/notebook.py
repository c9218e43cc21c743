"""`facecov.figure`: the report's figures, drawn with matplotlib."""

from __future__ import annotations

import io
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from facecov._util.text import printable
from facecov.errors import InputError
from facecov.evaluation.results import Results
from facecov.evaluation.slicing import slices
from facecov.report import charts
from facecov.report.page import figures_of
from facecov.report.section import Contents
from facecov.report.sections.covariates import anchors

_WIDTH, _HEIGHT, _ROW = 6.4, 4.2, 0.3  # inches
_PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}  # a user's label is not a formula


class _ShownFigure(Figure):
    """Jupyter shows a plain Figure only once pyplot has started."""

    def _repr_png_(self) -> bytes:
        file = io.BytesIO()
        self.savefig(file, format="png")
        return file.getvalue()


def figure(results: Results | Contents, name: str, *, by: str | None = None) -> Figure:
    """One of the report's figures, to show in a notebook, change or save. It needs no display.

    Args:
        results: From `facecov.evaluate` or `facecov.audit`.
        name: That of its file in the report's `figures/`, such as "det", "roc" or "scores".
        by: A covariate, for its own "det", "roc", "scores", "fmr", "fnmr", "tar", "fmr-threshold" or
            "fnmr-threshold".

    Returns:
        A `matplotlib.figure.Figure` with one pair of axes.

    Raises:
        InputError: These results have no such figure. The message lists those that they have.

    Example:
        results = facecov.evaluate(facecov.protocols.demo())
        facecov.figure(results, "det", by="gender").savefig("det.png")
    """
    audit = Contents(results) if isinstance(results, Results) else results
    found = {chart.name: chart for chart in figures_of(audit)}
    prefix = ""
    if by is not None:
        places = anchors(audit.results.systems[audit.results.primary])
        covariate = by if by in places else slices.names(by)[0]
        if covariate not in places:
            raise InputError(
                f"the results are not sliced by {by!r}, but by: {', '.join(places) or 'nothing'}"
            )
        prefix = f"{places[covariate]}-"
    if prefix + name not in found:
        offered = (each.removeprefix(prefix) for each in found if each.startswith(prefix))
        names = ", ".join(each for each in offered if not each[0].isdigit())
        raise InputError(f"these results have no figure {name!r}; they have: {names or 'none'}")
    return _draw(found[prefix + name])


def _draw(chart: charts.Figure) -> Figure:
    height = _HEIGHT if isinstance(chart, charts.LineChart) else 1.2 + _ROW * len(chart.estimates)
    drawn = _ShownFigure(figsize=(_WIDTH, height), layout="constrained")
    axes = drawn.add_subplot(axisbelow=True)
    axes.set_title(printable(chart.title), **_PLAIN)
    axes.grid(color=charts.GRID)
    if isinstance(chart, charts.LineChart):
        _draw_lines(axes, chart)
        _set_axis(axes, "y", chart.y)
    else:
        _draw_forest(axes, chart)
    _set_axis(axes, "x", chart.x)
    return drawn


def _set_axis(axes: Axes, which: str, axis: charts.Axis) -> None:
    axes.set(**{f"{which}scale": "log" if axis.log else "linear"})
    drawn = getattr(axes, f"{which}axis")
    drawn.set_ticks(*zip(*axis.ticks, strict=True), **_PLAIN)
    drawn.set_minor_formatter("")
    drawn.set_label_text(printable(axis.title), **_PLAIN)
    axes.set(**{f"{which}lim": (axis.low, axis.high)})


def _draw_lines(axes: Axes, chart: charts.LineChart) -> None:
    key = []
    for line in chart.lines:
        dashes = () if line.dashes == "none" else tuple(map(float, line.dashes.split()))
        style: dict[str, Any] = {
            "color": line.colour,
            "linestyle": (0, dashes),
            "marker": "o" if line.intervals else "",
        }
        (drawn,) = axes.plot(line.x, line.y, label=printable(line.label), **style)
        if line.label:
            key.append(drawn)
        if line.intervals:
            axes.vlines(line.x, *zip(*line.intervals, strict=True), color=line.colour)
        if line.filled:
            axes.fill_between(line.x, line.y, color=line.colour, alpha=0.15)
    if chart.mark:
        key.append(axes.axvline(chart.mark.at, color=charts.INK, linestyle=":", label=chart.mark.label))
    for text in axes.legend(handles=key).get_texts():
        text.set(**_PLAIN)


def _draw_forest(axes: Axes, chart: charts.Forest) -> None:
    for row, estimate in enumerate(chart.estimates):
        colour = charts.VERMILION if estimate.higher else charts.BLUE
        if estimate.interval:
            low, high = (min(max(end, chart.x.low), chart.x.high) for end in estimate.interval)
            axes.hlines(row, low, high, colour)
        face = colour if estimate.reliable else "white"
        axes.plot(estimate.value, row, "D" if estimate.higher else "o", color=colour, markerfacecolor=face)
        axes.text(1.02, row, estimate.shown, va="center", transform=axes.get_yaxis_transform(), **_PLAIN)
    if chart.overall is not None:
        axes.axvline(chart.overall, color=charts.INK, linestyle=":")
    labels = [printable(estimate.label) for estimate in chart.estimates]
    axes.set_yticks(range(len(labels)), labels, **_PLAIN)
    axes.set_ylim(len(labels) - 0.5, -0.5)
