"""Each covariate's slices, their differentials, and the FMR between groups."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from facecov._util.text import columns, printable
from facecov.covariates import describe
from facecov.evaluation.results import (
    CROSS,
    Differential,
    FmrCell,
    FmrMatrix,
    Ratio,
    Result,
    Results,
    Slice,
    Spread,
    System,
)
from facecov.report import cells, curves, figures
from facecov.report.charts import Axis, Estimate, Figure, Forest
from facecov.report.findings import Finding, Metric, in_words, is_higher
from facecov.report.numbers import (
    UNDEFINED,
    factor,
    fixed,
    percent,
    power,
    reference_far,
    scientific,
)
from facecov.report.section import Contents, Section, Variables
from facecov.tables.records import record_rows
from facecov.tables.writing import Row

_SHOWN_SLICES = 24  # of one covariate, in the terminal
_MOST_ROWS = 30  # of one covariate, on the page
_MOST_DECADES = 4  # of a forest plot
_VAGUE = 0.5  # a rate whose interval is wider says next to nothing


@dataclass(frozen=True)
class _Shade:
    cell: FmrCell
    depth: float  # from 0 for the matrix's lowest FMR to 1 for its highest


@dataclass(frozen=True)
class _Article:
    covariate: str
    title: str
    anchor: str  # begins the names of its figures' files, too
    estimated: bool
    meaning: str
    rows: Sequence[Slice]
    omitted: int  # slices that only the data files have
    findings: Sequence[Finding]
    figures: Sequence[Figure]
    curves: Sequence[Figure]
    roc: Figure | None
    distributions: Figure | None
    differential: Differential | None
    matrix: dict[str, list[_Shade | None]]  # a row for each group


def _slices_table(results: Results) -> Iterator[str]:
    covariates = results.systems[results.primary].covariates
    if not covariates:
        return
    far = reference_far(results)
    rows = [
        ["", "Genuine", "Impostor", "Failed %", "FMR", "FNMR %", f"TAR % {power(far)}", "Against the rest"]
    ]
    for name, parts in covariates.items():
        groups = [part for part in parts if part.group or CROSS not in name]
        rows.append([name + (" (estimated)" if parts[0].estimated else "")])
        rows += [_slice_row(part, far) for part in groups[:_SHOWN_SLICES]]
        if len(groups) > _SHOWN_SLICES:
            rows.append([f"  and {len(groups) - _SHOWN_SLICES:,} more (--out)"])
    # A covariate's name has its line to itself, so that a long one does not widen the table.
    lines = iter(columns([row for row in rows if len(row) > 1]))
    yield printable(
        f"Slices of {results.primary}: FMR and FNMR at the common threshold, TAR at the slice's own"
    )
    yield from (next(lines) if len(row) > 1 else printable(row[0]) for row in rows)


def _slice_row(part: Slice, far: float) -> list[str]:
    point = next(point for point in part.tar_at_far if point.far == far)
    ratios = {"FMR": part.fmr_ratio, "FNMR": part.fnmr_ratio}
    return [
        f"  {part.value}",
        f"{part.genuine:,}",
        f"{part.impostor:,}",
        cells.percent(part.failed_to_acquire) if part.failed_to_acquire else "",
        cells.fmr(part),
        cells.fnmr(part),
        cells.tar(point) if part.genuine and part.impostor else f"{UNDEFINED} ",
        ", ".join(f"{name} {_times(ratio)}" for name, ratio in ratios.items() if ratio and ratio.significant),
    ]


def _times(ratio: Ratio) -> str:
    return "higher" if ratio.ratio is None else f"×{factor(ratio.ratio)}"


def _differentials_table(results: Results) -> Iterator[str]:
    rows = [["Covariate", "FMR max/min", "FNMR max/min", "GARBE", "FDR"]]
    for row in results.systems[results.primary].differentials:
        if row.fmr or row.fnmr:
            rows.append([row.covariate, _spread(row.fmr), _spread(row.fnmr), *_both_rates(row)])
    if len(rows) > 1:
        yield printable(f"Differentials of {results.primary}")
        yield from columns(rows)


def _both_rates(row: Differential) -> list[str]:
    return [fixed(value) + cells.flag(row.reliable or value is None) for value in (row.garbe, row.fdr)]


def _spread(spread: Spread | None) -> str:
    if spread is None:
        return UNDEFINED
    value = factor(spread.max_over_min) + cells.flag(spread.reliable or spread.max_over_min is None)
    return f"{value}{cells.bracket([*map(factor, spread.max_over_min_interval or ())])}".rstrip()


def anchors(system: System) -> dict[str, str]:
    """Where each covariate stands on the page. The user's labels come before those that are estimated."""
    labels_first = sorted(system.covariates.items(), key=lambda item: item[1][0].estimated)
    return {
        name: f"{number:02}-{figures.file_name(name)}" for number, (name, _) in enumerate(labels_first, 1)
    }


def _page(audit: Contents) -> Variables | None:
    results = audit.results
    system = results.systems[results.primary]
    articles = [
        _article(anchor, system.covariates[name], results, audit.findings)
        for name, anchor in anchors(system).items()
    ]
    return {"articles": articles, "MOST_LINES": figures.MOST_LINES} if articles else None


def _article(anchor: str, parts: Sequence[Slice], results: Results, findings: Sequence[Finding]) -> _Article:
    system, distances = results.systems[results.primary], results.run.distances
    covariate = parts[0].covariate
    title = in_words(covariate)
    rows = _shown([part for part in parts if part.group or CROSS not in covariate] or parts)
    by_value = {part.value: part for part in rows}
    drawn = (
        _fnmr_forest(f"{anchor}-fnmr", title, rows, system.overall),
        _fmr_forest(f"{anchor}-fmr", title, rows, system.overall),
        curves.det(f"{anchor}-det", f"FNMR against FMR by {title} (DET)", by_value),
    )
    folded = (
        _tar_forest(f"{anchor}-tar", title, rows, system.overall, reference_far(results)),
        *curves.against_threshold(f"{anchor}-", f" by {title}", by_value, distances),
    )
    matrix = next((found for found in system.fmr_matrices if found.covariate == covariate), None)
    return _Article(
        covariate=covariate,
        title=title,
        anchor=anchor,
        estimated=parts[0].estimated,
        meaning=describe(covariate).explanation(parts[0].estimated),
        rows=rows,
        omitted=len(parts) - len(rows),
        findings=[finding for finding in findings if finding.covariate == covariate and not finding.baseline],
        figures=[figure for figure in drawn if figure],
        curves=[figure for figure in folded if figure],
        roc=figures.roc(f"{anchor}-roc", f"TAR by {title}", by_value, system.overall.at_threshold.fmr),
        distributions=figures.distributions(f"{anchor}-scores", f"Scores by {title}", by_value, distances),
        differential=next((found for found in system.differentials if found.covariate == covariate), None),
        matrix=_shaded(matrix) if matrix else {},
    )


def _shown(parts: Sequence[Slice]) -> list[Slice]:
    """In their own order. Where they are too many: those that differ most surely, then the largest."""

    def interest(part: Slice) -> tuple[float, int]:
        ratios = [ratio for ratio in (part.fmr_ratio, part.fnmr_ratio) if ratio and ratio.significant]
        surest = max((ratio.simultaneous_interval[0] for ratio in ratios), default=-1)
        return surest, part.genuine + part.impostor

    kept = {part.value for part in sorted(parts, key=interest)[-_MOST_ROWS:]}
    return [part for part in parts if part.value in kept]


def _shaded(matrix: FmrMatrix) -> dict[str, list[_Shade | None]]:
    rates = [cell.fmr for cell in matrix.cells if cell.fmr]
    low, high = min(rates, default=1), max(rates, default=1)
    decades = max(1, math.log10(high / low))  # so that nearly equal rates look nearly equal
    shades = {
        frozenset((cell.a, cell.b)): _Shade(cell, math.log10((cell.fmr or low) / low) / decades)
        for cell in matrix.cells
    }
    return {a: [shades.get(frozenset((a, b))) for b in matrix.groups] for a in matrix.groups}


def _fnmr_forest(name: str, covariate: str, parts: Sequence[Slice], overall: Result) -> Figure | None:
    estimates = _rates(parts, "fnmr", percent)
    if not estimates:
        return None
    telling = [each for each in estimates if not each.interval or np.ptp(each.interval) < _VAGUE] or estimates
    reach = figures.HEADROOM * max(each.value for each in telling) or 1
    axis = Axis.linear(0, min(reach, max(figures.extent_of(telling))), percent=True, most=4)
    return Forest(name, f"FNMR by {covariate}", axis, estimates, overall.at_threshold.fnmr)


def _fmr_forest(name: str, covariate: str, parts: Sequence[Slice], overall: Result) -> Figure | None:
    estimates = _rates(parts, "fmr", scientific)
    if not estimates:
        return None
    extent = [rate for rate in figures.extent_of(estimates) if rate] or [1]
    floor = min([max(extent) / 10**_MOST_DECADES, *(entry.value for entry in estimates if entry.value)])
    axis = Axis.decades(max(min(extent), floor), max(extent), most=3)
    return Forest(name, f"FMR by {covariate} (log scale)", axis, estimates, overall.at_threshold.fmr)


def _tar_forest(
    name: str, covariate: str, parts: Sequence[Slice], overall: Result, far: float
) -> Figure | None:
    """Each group at its own threshold for one FAR, as the paper compares them."""
    estimates = [
        Estimate(part.value, point.tar, point.tar_interval, percent(point.tar), point.reliable)
        for part in parts
        for point in part.tar_at_far
        if point.far == far and point.tar is not None
    ]
    if not estimates:
        return None
    reach = figures.HEADROOM * max(1 - each.value for each in estimates) or 1
    axis = Axis.linear(max(1 - reach, min(figures.extent_of(estimates))), 1, percent=True, most=4)
    whole = next(point.tar for point in overall.tar_at_far if point.far == far)
    return Forest(name, f"TAR at FAR {power(far)} by {covariate}", axis, estimates, whole)


def _rates(parts: Sequence[Slice], rate: Metric, show: Callable[[float], str]) -> list[Estimate]:
    estimates = []
    for part in parts:
        at, ratio = part.at_threshold, getattr(part, f"{rate}_ratio")
        if (value := getattr(at, rate)) is not None:
            interval, reliable = getattr(at, f"{rate}_interval"), getattr(at, f"{rate}_reliable")
            higher = ratio is not None and is_higher(ratio)
            estimates.append(Estimate(part.value, value, interval, show(value), reliable, higher))
    return estimates


def _differentials_csv(audit: Contents) -> Iterator[Row]:
    rows = (((name,), row) for name, system in audit.results.systems.items() for row in system.differentials)
    return record_rows(Differential, ("system",), rows)


def _fmr_matrix_csv(audit: Contents) -> Iterator[Row]:
    matrices = (
        (name, matrix) for name, system in audit.results.systems.items() for matrix in system.fmr_matrices
    )
    rows = (((name, matrix.covariate), cell) for name, matrix in matrices for cell in matrix.cells)
    return record_rows(FmrCell, ("system", "covariate"), rows)


SECTION = Section(
    name="covariates",
    title="Covariates",
    page=_page,
    tables=(_slices_table, _differentials_table),
    csv_files={"differentials.csv": _differentials_csv, "fmr_matrix.csv": _fmr_matrix_csv},
)
