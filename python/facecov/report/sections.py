"""What the page shows of each covariate."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from facecov.covariates import describe
from facecov.evaluation.results import CROSS, Differential, FmrCell, FmrMatrix, Slice, System
from facecov.report import figures
from facecov.report.findings import Finding, in_words
from facecov.report.svg import Figure

_MOST_ROWS = 30
_LONGEST_FILE_NAME = 40


@dataclass(frozen=True)
class Shade:
    cell: FmrCell
    depth: float  # from 0 for the matrix's lowest FMR to 1 for its highest


@dataclass(frozen=True)
class Section:
    covariate: str
    title: str
    anchor: str  # begins the names of its figures' files, too
    estimated: bool
    meaning: str
    rows: Sequence[Slice]
    omitted: int  # slices that only the data files have
    findings: Sequence[Finding]
    figures: Sequence[Figure]
    distributions: Figure | None
    differential: Differential | None
    matrix: dict[str, list[Shade | None]]  # a row for each group


def sections(system: System, findings: Sequence[Finding], *, distances: bool) -> list[Section]:
    labels_first = sorted(system.covariates.values(), key=lambda parts: parts[0].estimated)
    return [
        _section(number, parts, system, findings, distances) for number, parts in enumerate(labels_first, 1)
    ]


def file_name(label: str) -> str:
    """Safe on any file system, but not unique."""
    return "-".join(re.findall("[a-z0-9]+", label.lower()))[:_LONGEST_FILE_NAME] or "label"


def _section(
    number: int, parts: Sequence[Slice], system: System, findings: Sequence[Finding], distances: bool
) -> Section:
    covariate = parts[0].covariate
    title, anchor = in_words(covariate), f"{number:02}-{file_name(covariate)}"
    rows = _shown([part for part in parts if part.group or CROSS not in covariate] or parts)
    by_value = {part.value: part for part in rows}
    drawn = (
        figures.fnmr_forest(f"{anchor}-fnmr", title, rows, system.overall),
        figures.fmr_forest(f"{anchor}-fmr", title, rows, system.overall),
        figures.roc(f"{anchor}-roc", f"TAR by {title}", by_value, system.overall.at_threshold.fmr),
    )
    matrix = next((found for found in system.fmr_matrices if found.covariate == covariate), None)
    return Section(
        covariate=covariate,
        title=title,
        anchor=anchor,
        estimated=parts[0].estimated,
        meaning=describe(covariate).explanation(parts[0].estimated),
        rows=rows,
        omitted=len(parts) - len(rows),
        findings=[finding for finding in findings if finding.covariate == covariate],
        figures=[figure for figure in drawn if figure],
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


def _shaded(matrix: FmrMatrix) -> dict[str, list[Shade | None]]:
    rates = [cell.fmr for cell in matrix.cells if cell.fmr]
    low, high = min(rates, default=1), max(rates, default=1)
    decades = max(1, math.log10(high / low))  # so that nearly equal rates look nearly equal
    shades = {
        frozenset((cell.a, cell.b)): Shade(cell, math.log10((cell.fmr or low) / low) / decades)
        for cell in matrix.cells
    }
    return {a: [shades.get(frozenset((a, b))) for b in matrix.groups] for a in matrix.groups}
