"""The figures that several sections draw, and what their own figures share."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from facecov.evaluation.results import (
    RELIABLE_ERRORS,
    Result,
)
from facecov.report.charts import (
    BLUE,
    COLOURS,
    DASHED,
    VERMILION,
    Axis,
    Estimate,
    Figure,
    Line,
    LineChart,
    Mark,
)

MOST_LINES = len(COLOURS)
DASHES = ("none", "none", DASHED, DASHED, "2 2", "2 2", "8 2 2 2", "8 2 2 2")  # for print without colour
HEADROOM = 3  # an axis reaches at most this many times as far as the rates that matter

_LEAST_MISSES = 0.01  # that an ROC's axis spans
_FEWEST_IN_HISTOGRAM = 100  # of a group; fewer pairs give spikes that dwarf the others
_MOST_BARS = 80  # of a histogram

_LONGEST_FILE_NAME = 40


class Styled(NamedTuple):
    label: str
    part: Result
    colour: str
    dashes: str


def file_name(label: str) -> str:
    """Safe on any file system, but not unique."""
    return "-".join(re.findall("[a-z0-9]+", label.lower()))[:_LONGEST_FILE_NAME] or "label"


def roc(name: str, title: str, parts: Mapping[str, Result], fmr: float | None) -> Figure | None:
    """Steps, since no threshold gives a point between two of the curve's."""
    curves = [each for each in styled(parts) if each.part.curve]
    if not curves:
        return None
    up = Axis.linear(min(_lowest_shown(each.part) for each in curves), 1, percent=True)
    lines = []
    for label, part, colour, dashes in curves:
        assert part.curve is not None
        far = np.maximum(part.curve.far, 1 / part.impostor_acquired)
        x, y = np.repeat(far, 2)[1:], np.repeat(part.curve.tar, 2)[:-1]
        start = max(0, int(np.searchsorted(y, up.low)) - 1)  # the curve enters through the lower edge
        lines.append(Line(label, x[start:].tolist(), y[start:].tolist(), colour, dashes))
    across = Axis.decades(min(line.x[0] for line in lines), 1, "false accept rate")
    return LineChart(name, title, across, up, lines, Mark(fmr, "overall FMR") if fmr else None)


def _lowest_shown(part: Result) -> float:
    """A few mislabelled pairs send any curve to 0 at its far end, and must not flatten the rest of it."""
    assert part.curve is not None
    reliable = np.searchsorted(part.curve.far[:-1], RELIABLE_ERRORS / part.impostor_acquired)
    misses = 1 - part.curve.tar
    wanted = max(HEADROOM * misses[reliable], part.at_threshold.fnmr or 0)
    return max(0, 1 - max(_LEAST_MISSES, min(misses[0], wanted)))


def distributions(name: str, title: str, parts: Mapping[str, Result], distances: bool) -> Figure | None:
    """Each histogram has an area of 1, or the impostor pairs would dwarf the genuine ones."""
    lines = []
    for label, part, colour, _ in styled(parts):
        assert part.distribution is not None
        edges = part.distribution.edges
        bins = len(edges) - 1
        starts = np.arange(0, bins, math.ceil(bins / _MOST_BARS))
        bars = np.append(edges[starts], edges[-1])
        for kind, dashes, own_colour in (("genuine", "none", BLUE), ("impostor", DASHED, VERMILION)):
            counts = np.add.reduceat(getattr(part.distribution, kind), starts)
            if counts.sum() < (_FEWEST_IN_HISTOGRAM if len(parts) > 1 else 1):
                continue
            x = ((bars[1:] + bars[:-1]) / 2).tolist()
            y = (counts / counts.sum() / np.maximum(np.diff(starts, append=bins), 1)).tolist()
            if len(parts) == 1:
                lines.append(Line(f"{kind} pairs", x, y, own_colour, dashes, filled=True))
            else:
                in_key = any(line.label == label for line in lines)
                lines.append(Line("" if in_key else label, x, y, colour, dashes))
    if not lines:
        return None
    used = [x for line in lines for x, y in zip(line.x, line.y, strict=True) if y]
    caption = "distance" if distances else "score"
    if len(parts) > 1:
        caption += " (solid: genuine, dashed: impostor)"
    across = Axis.linear(min(used), max(used), caption, most=8)
    threshold = next(iter(parts.values())).at_threshold.threshold
    up = Axis(0, 1.15 * max(max(line.y) for line in lines), ((0, ""),))
    return LineChart(name, title, across, up, lines, Mark(threshold, "threshold", on_top=True))


def styled(parts: Mapping[str, Result]) -> list[Styled]:
    """The largest of `parts`. Each keeps its style from figure to figure."""
    kept = sorted(parts, key=lambda label: -parts[label].genuine)[:MOST_LINES]
    shown = (label for label in parts if label in kept)
    return [
        Styled(label, parts[label], *style) for label, *style in zip(shown, COLOURS, DASHES, strict=False)
    ]


def extent_of(estimates: Sequence[Estimate]) -> list[float]:
    return [value for entry in estimates for value in (entry.value, *(entry.interval or ()))]
