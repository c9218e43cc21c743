"""The stress test: error rates as photos are degraded."""

from collections.abc import Iterator

from facecov.evaluation.stress_results import StressCurve, StressPoint
from facecov.report import cells, figures
from facecov.report.charts import DASHED, VERMILION, Axis, Figure, Line, LineChart
from facecov.report.numbers import percent, span
from facecov.report.section import Contents, Section, Variables
from facecov.tables.records import record_rows
from facecov.tables.writing import Row


def describe_curve(curve: StressCurve) -> str:
    return _genuine_errors(curve) + _shared_flaw(curve)


def _shared_flaw(curve: StressCurve) -> str:
    point = max(curve.points, key=lambda point: (point.shared_matches, point.shared_over_threshold))
    if point.grade is None or point.shared_over_threshold <= curve.points[0].shared_over_threshold:
        return ""
    return (
        f" With {point.grade:g} in both photos, {point.shared_over_threshold:,} of {point.shared_pairs:,} "
        f"pairs of strangers reach the threshold, and facecov-verify would match {point.shared_matches:,}."
    )


def _genuine_errors(curve: StressCurve) -> str:
    point = next((point for point in curve.points if point.worse), curve.points[-1])
    grade = f"{point.grade:g} ({curve.unit})"
    rate = f"{percent(point.fnmr)} ({span(point.fnmr_interval, percent)})"
    if point.worse:
        return f"FNMR first rises beyond chance at {grade}, to {rate}."
    if point.fnmr > curve.points[0].fnmr:
        return f"At {grade}, FNMR is {rate}. These pairs are too few to tell that rise from chance."
    return f"No rise beyond chance is shown. At {grade}, FNMR is {rate}."


def _conclusion(audit: Contents) -> Iterator[str]:
    stress = audit.stress
    if stress is None:
        return
    unchanged = percent(stress.curves[0].points[0].fnmr)
    yield f"Stress test of {stress.genuine:,} genuine pairs, whose FNMR is {unchanged} unchanged"
    yield from (cells.list_item(f"{curve.condition}: {describe_curve(curve)}") for curve in stress.curves)


def _page(audit: Contents) -> Variables | None:
    if audit.stress is None:
        return None
    tiles = [(_figure(curve), describe_curve(curve)) for curve in audit.stress.curves]
    return {"stress": audit.stress, "tiles": tiles}


def _figure(curve: StressCurve) -> Figure:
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
    name = f"stress-{figures.file_name(curve.condition)}"
    return LineChart(name, f"FNMR with {curve.condition}", across, Axis.linear(0, 1, percent=True), lines)


def _csv(audit: Contents) -> Iterator[Row]:
    curves = audit.stress.curves if audit.stress else ()
    rows = (((curve.condition, curve.unit), point) for curve in curves for point in curve.points)
    return record_rows(StressPoint, ("condition", "unit"), rows)


SECTION = Section(
    name="stress", title="Stress test", page=_page, conclusion=_conclusion, csv_files={"stress.csv": _csv}
)
