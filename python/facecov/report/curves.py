"""The curves of NIST's reports: the DET, and each error rate against the threshold."""

from collections.abc import Mapping
from typing import get_args

import numpy as np

from facecov._util.arrays import Doubles
from facecov.evaluation.results import Rates, Result
from facecov.report.charts import Axis, Figure, Line, LineChart, Mark
from facecov.report.figures import styled

_LOWEST_FNMR = 1e-4  # that a DET shows; its far end would flatten the rest


def det(name: str, title: str, parts: Mapping[str, Result]) -> Figure | None:
    """Both axes are logarithmic. A dot marks each curve's errors at the common threshold."""
    lines, dots = [], []
    for label, part, colour, dashes in styled(parts):
        if part.curve is None:
            continue
        fmr = np.maximum(part.curve.far, 1 / part.impostor_acquired)
        x, y = np.repeat(fmr, 2)[1:], np.repeat(1 - part.curve.tar, 2)[:-1]
        shown = y >= max(_LOWEST_FNMR, 0.5 / part.genuine)
        if shown.any():
            lines.append(Line(label, x[shown], y[shown], colour, dashes))
            at = part.at_threshold
            if at.fmr and at.fnmr:
                interval = at.fnmr_interval or (at.fnmr, at.fnmr)
                dots.append(Line("", [at.fmr], [at.fnmr], colour, intervals=[interval]))
    if not lines:
        return None
    across = Axis.decades(min(line.x[0] for line in lines), 1, "FMR (dots: at the common threshold)")
    up = Axis.decades(min(line.y[-1] for line in lines), max(line.y[0] for line in lines))
    return LineChart(name, title, across, up, lines + dots)


def against_threshold(
    prefix: str, subtitle: str, parts: Mapping[str, Result], distances: bool
) -> list[Figure]:
    """From the score distributions, which a slice has even if it lacks one class of pair."""
    drawn = (
        _against_threshold(
            f"{prefix}{rate}-threshold", f"{rate.upper()}{subtitle} at each threshold", parts, rate, distances
        )
        for rate in get_args(Rates)
    )
    return [figure for figure in drawn if figure]


def _against_threshold(
    name: str, title: str, parts: Mapping[str, Result], rate: Rates, distances: bool
) -> Figure | None:
    lines = [
        Line(label, *curve, colour, dashes)
        for label, part, colour, dashes in styled(parts)
        if (curve := _rates(part, rate, distances))
    ]
    if not lines:
        return None
    threshold = next(iter(parts.values())).at_threshold.threshold
    low, high = min(line.x[0] for line in lines), max(line.x[-1] for line in lines)
    across = Axis.linear(low, high, "threshold", most=8)
    up = Axis.decades(min(np.min(line.y) for line in lines), 1)
    return LineChart(name, title, across, up, lines, Mark(threshold, "in use", on_top=rate == "fmr"))


def _rates(part: Result, rate: Rates, distances: bool) -> tuple[Doubles, Doubles] | None:
    """At the edges between bins, wherever there is an error. Failures to acquire count in FNMR."""
    pairs = part.impostor_acquired if rate == "fmr" else part.genuine
    if part.distribution is None or not pairs:
        return None
    counts = part.distribution.impostor if rate == "fmr" else part.distribution.genuine
    below = np.cumsum(counts)[:-1]
    matches = below if distances else counts.sum() - below
    errors = matches if rate == "fmr" else pairs - matches
    return (part.distribution.edges[1:-1][errors > 0], errors[errors > 0] / pairs) if errors.any() else None
