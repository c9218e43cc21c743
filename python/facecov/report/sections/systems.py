"""Each system against the primary one, and the sensitivity of the fusion."""

from collections.abc import Iterator

from facecov._util.text import columns, printable
from facecov.evaluation.results import CROSS, RATES, Difference, Results, SliceDifference, TarAtFar
from facecov.report import cells, figures
from facecov.report.charts import Axis, Estimate, Figure, Forest
from facecov.report.numbers import paired_far, points, power
from facecov.report.section import Contents, Section, Variables
from facecov.tables.records import record_rows
from facecov.tables.writing import Row

_SHOWN_SLICES = 6


def _differences_table(results: Results) -> Iterator[str]:
    far = paired_far(results)
    rows = [["System", "Measure", "Difference", ""]]
    for row in (*results.differences, *_changed_slices(results)):
        if row.far in (None, far):
            numbers = (row.difference, *row.interval)
            shown = [
                f"{number:+.1e}" if row.metric == "fmr" else f"{100 * number:+.2f}" for number in numbers
            ]
            measure = {"tar": f"TAR % at {power(far)}", "fmr": "FMR", "fnmr": "FNMR %"}[row.metric]
            if isinstance(row, SliceDifference):
                measure += f", {row.covariate} {row.value}"
            remark = "significant" if row.significant else ""
            rows.append([row.system, measure, "{} [{}, {}]".format(*shown), remark])
    if len(rows) > 1:
        yield printable(f"Each system minus {results.primary}, on the same pairs")
        yield from columns(rows, labels=2)


def _changed_slices(results: Results) -> list[SliceDifference]:
    """The surest differences of each rate, in their own order. slice_differences.csv has them all."""
    changed = [row for row in results.slice_differences if row.significant and CROSS not in row.covariate]
    surest = sorted(changed, key=lambda row: -min(map(abs, row.simultaneous_interval)))
    shown = {row for rate in RATES for row in [row for row in surest if row.metric == rate][:_SHOWN_SLICES]}
    return [row for row in changed if row in shown]


def _sensitivity_table(results: Results) -> Iterator[str]:
    if results.sensitivity:
        yield "Sensitivity of the fusion: TAR % at FAR"
        rows = [
            [row.varied, f"{row.thr:.2f}", f"{row.alpha:.2f}", *map(cells.tar, row.tar_at_far)]
            for row in results.sensitivity
        ]
        yield from columns([["Varied", "thr", "alpha", *cells.far_headings(results)], *rows])


def _page(audit: Contents) -> Variables | None:
    results = audit.results
    if len(results.systems) == 1 and not results.sensitivity:
        return None
    return {"differences": _figure(results), "changed": _changed_slices(results)}


def _figure(results: Results) -> Figure | None:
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
    extent = [0, *figures.extent_of(estimates)]
    axis = Axis.linear(min(extent), max(extent), "percentage points", most=4)
    return Forest("differences", f"TAR at FAR {power(far)}, minus {results.primary}'s", axis, estimates, 0)


def _differences_csv(audit: Contents) -> Iterator[Row]:
    return record_rows(Difference, (), (((), row) for row in audit.results.differences))


def _slice_differences_csv(audit: Contents) -> Iterator[Row]:
    return record_rows(SliceDifference, (), (((), row) for row in audit.results.slice_differences))


def _sensitivity_csv(audit: Contents) -> Iterator[Row]:
    rows = (
        ((row.varied, row.thr, row.alpha), point)
        for row in audit.results.sensitivity
        for point in row.tar_at_far
    )
    return record_rows(TarAtFar, ("varied", "thr", "alpha"), rows)


SECTION = Section(
    name="systems",
    title="Systems",
    page=_page,
    tables=(_differences_table, _sensitivity_table),
    csv_files={
        "differences.csv": _differences_csv,
        "slice_differences.csv": _slice_differences_csv,
        "sensitivity.csv": _sensitivity_csv,
    },
)
