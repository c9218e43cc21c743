"""The report's figures, each from one part of the results."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from facecov.evaluation.results import RELIABLE_ERRORS, Result, Results, Slice, System
from facecov.evaluation.stress_results import StressCurve
from facecov.report.charts import DASHED, Estimate, Line, Mark, forest, line_chart
from facecov.report.findings import Metric, is_higher
from facecov.report.numbers import paired_far, percent, points, power, scientific
from facecov.report.svg import BLUE, COLOURS, VERMILION, Axis, Figure

MOST_LINES = len(COLOURS)

_DASHES = ("none", "none", DASHED, DASHED, "2 2", "2 2", "8 2 2 2", "8 2 2 2")  # for print without colour
_MOST_DECADES = 4  # of a forest plot
_HEADROOM = 3  # an axis reaches at most this many times as far as the rates that matter
_LEAST_MISSES = 0.01  # that an ROC's axis spans
_VAGUE = 0.5  # a rate whose interval is wider says next to nothing
_FEWEST_IN_HISTOGRAM = 100  # of a group; fewer pairs give spikes that dwarf the others
_MOST_BARS = 80  # of a histogram


def roc(name: str, title: str, parts: Mapping[str, Result], fmr: float | None) -> Figure | None:
    """Steps, since no threshold gives a point between two of the curve's."""
    parts = _largest({label: part for label, part in parts.items() if part.curve})
    if not parts:
        return None
    up = Axis.linear(min(map(_lowest_shown, parts.values())), 1, percent=True)
    lines = []
    for colour, dashes, (label, part) in zip(COLOURS, _DASHES, parts.items(), strict=False):
        assert part.curve is not None
        far = np.maximum(part.curve.far, 1 / part.impostor_acquired)
        x, y = np.repeat(far, 2)[1:], np.repeat(part.curve.tar, 2)[:-1]
        start = max(0, int(np.searchsorted(y, up.low)) - 1)  # the curve enters through the lower edge
        lines.append(Line(label, x[start:].tolist(), y[start:].tolist(), colour, dashes))
    across = Axis.decades(min(line.x[0] for line in lines), 1, "false accept rate")
    return line_chart(name, title, across, up, lines, Mark(fmr, "overall FMR") if fmr else None)


def _lowest_shown(part: Result) -> float:
    """A few mislabelled pairs send any curve to 0 at its far end, and must not flatten the rest of it."""
    assert part.curve is not None
    reliable = np.searchsorted(part.curve.far[:-1], RELIABLE_ERRORS / part.impostor_acquired)
    misses = 1 - part.curve.tar
    wanted = max(_HEADROOM * misses[reliable], part.at_threshold.fnmr or 0)
    return max(0, 1 - max(_LEAST_MISSES, min(misses[0], wanted)))


def distributions(name: str, title: str, parts: Mapping[str, Result], distances: bool) -> Figure | None:
    """Each histogram has an area of 1, or the impostor pairs would dwarf the genuine ones."""
    parts = _largest({label: part for label, part in parts.items() if part.distribution})
    lines = []
    for colour, (label, part) in zip(COLOURS, parts.items(), strict=False):
        assert part.distribution is not None
        edges = part.distribution.edges
        starts = np.arange(0, len(edges) - 1, -(-(len(edges) - 1) // _MOST_BARS))
        bars = np.append(edges[starts], edges[-1])
        for kind, dashes, own_colour in (("genuine", "none", BLUE), ("impostor", DASHED, VERMILION)):
            counts = np.add.reduceat(getattr(part.distribution, kind), starts)
            if counts.sum() < (_FEWEST_IN_HISTOGRAM if len(parts) > 1 else 1):
                continue
            x = ((bars[1:] + bars[:-1]) / 2).tolist()
            y = (counts / counts.sum() / np.maximum(np.diff(starts, append=len(edges) - 1), 1)).tolist()
            if len(parts) == 1:
                lines.append(Line(f"{kind} pairs", x, y, own_colour, dashes, filled=True))
            else:
                lines.append(Line(label * all(line.label != label for line in lines), x, y, colour, dashes))
    if not lines:
        return None
    used = [x for line in lines for x, y in zip(line.x, line.y, strict=True) if y]
    caption = ("distance" if distances else "score") + " (solid: genuine, dashed: impostor)" * (
        len(parts) > 1
    )
    across = Axis.linear(min(used), max(used), caption, most=8)
    threshold = next(iter(parts.values())).at_threshold.threshold
    up = Axis(0, 1.15 * max(max(line.y) for line in lines), ((0, ""),))
    return line_chart(name, title, across, up, lines, Mark(threshold, "threshold", on_top=True))


def fnmr_forest(name: str, covariate: str, parts: Sequence[Slice], overall: Result) -> Figure | None:
    estimates = _rates(parts, "fnmr", percent)
    if not estimates:
        return None
    telling = [each for each in estimates if not each.interval or np.ptp(each.interval) < _VAGUE] or estimates
    reach = _HEADROOM * max(each.value for each in telling) or 1
    axis = Axis.linear(0, min(reach, max(_extent(telling))), percent=True, most=4)
    return forest(name, f"FNMR by {covariate}", axis, estimates, overall.at_threshold.fnmr)


def fmr_forest(name: str, covariate: str, parts: Sequence[Slice], overall: Result) -> Figure | None:
    estimates = _rates(parts, "fmr", scientific)
    if not estimates:
        return None
    extent = [rate for rate in _extent(estimates) if rate] or [1]
    floor = min([max(extent) / 10**_MOST_DECADES, *(entry.value for entry in estimates if entry.value)])
    axis = Axis.decades(max(min(extent), floor), max(extent), most=3)
    return forest(name, f"FMR by {covariate} (log scale)", axis, estimates, overall.at_threshold.fmr)


def differences(results: Results) -> Figure | None:
    far = paired_far(results)
    estimates = [
        Estimate(
            row.system,
            100 * row.difference,
            (100 * row.interval[0], 100 * row.interval[1]),
            points(row.difference),
            higher=row.significant,
        )
        for row in results.differences
        if row.metric == "tar" and row.far == far
    ]
    if not estimates:
        return None
    extent = [0, *_extent(estimates)]
    axis = Axis.linear(min(extent), max(extent), "percentage points", most=4)
    return forest("differences", f"TAR at FAR {power(far)}, minus {results.primary}'s", axis, estimates, 0)


def discard(systems: Mapping[str, System], rate: str) -> Figure | None:
    """Of every system, since a reweighted one has already acted on the detection score."""
    lines = []
    for colour, dashes, (name, system) in zip(COLOURS, _DASHES, systems.items(), strict=False):
        kept = [point for point in system.discard if getattr(point, rate) is not None]
        if len(kept) > 1:
            x, y = [point.discarded for point in kept], [getattr(point, rate) for point in kept]
            lines.append(Line(name, x, y, colour, dashes))
    if not lines:
        return None
    widest = max(line.x[-1] for line in lines)
    across = Axis.linear(0, widest, "pairs discarded, lowest detection score first", percent=True)
    up = Axis.linear(0, max(max(line.y) for line in lines), percent=True)
    return line_chart(f"discard-{rate}", f"{rate.upper()} of the pairs that are left", across, up, lines)


def stress(name: str, curve: StressCurve) -> Figure:
    """Grades are evenly spaced and the scale is the same for all, so that conditions compare at a glance."""
    labels = ["none" if point.grade is None else f"{point.grade:g}" for point in curve.points]
    steps = range(len(labels))
    across = Axis(-0.3, len(labels) - 0.7, tuple(enumerate(labels)), curve.unit)
    rates, intervals = zip(*((point.fnmr, point.fnmr_interval) for point in curve.points), strict=True)
    lines = [
        Line(
            "no face acquired", steps, [point.failed_to_acquire for point in curve.points], VERMILION, DASHED
        ),
        Line("FNMR", steps, rates, intervals=intervals),
    ]
    return line_chart(name, f"FNMR with {curve.condition}", across, Axis.linear(0, 1, percent=True), lines)


def _largest(parts: Mapping[str, Result]) -> dict[str, Result]:
    kept = sorted(parts, key=lambda label: -parts[label].genuine)[:MOST_LINES]
    return {label: part for label, part in parts.items() if label in kept}


def _rates(parts: Sequence[Slice], rate: Metric, show: Callable[[float], str]) -> list[Estimate]:
    estimates = []
    for part in parts:
        at, ratio = part.at_threshold, getattr(part, f"{rate}_ratio")
        if (value := getattr(at, rate)) is not None:
            interval, reliable = getattr(at, f"{rate}_interval"), getattr(at, f"{rate}_reliable")
            higher = ratio is not None and is_higher(ratio)
            estimates.append(Estimate(part.value, value, interval, show(value), reliable, higher))
    return estimates


def _extent(estimates: Sequence[Estimate]) -> list[float]:
    return [value for entry in estimates for value in (entry.value, *(entry.interval or ()))]
