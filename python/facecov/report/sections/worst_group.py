"""The one threshold at which every group meets the FMR, and what it costs each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from facecov._util.text import columns, printable
from facecov.evaluation.results import CROSS, AtThreshold, Results, Slice, WorstGroupThreshold
from facecov.evaluation.slicing import slices
from facecov.report import cells
from facecov.report.findings import in_words
from facecov.report.numbers import power, threshold
from facecov.report.section import Contents, Section, Variables
from facecov.tables.records import record_rows
from facecov.tables.writing import Row

_MOST_ROWS = 12  # of one covariate


@dataclass(frozen=True)
class _Remedy:
    title: str
    found: WorstGroupThreshold
    rows: Sequence[tuple[Slice, Slice]]  # each group at the common threshold, and at this one
    omitted: int
    fnmr: tuple[float, float] | None  # the same, of all the groups together


def _remedies(results: Results) -> list[_Remedy]:
    """Of the user's own labels, and of what `by` names; the strictest first."""
    system, asked = results.systems[results.primary], slices.names(results.run.by)
    covariates, remedies = system.covariates, []
    for found in system.worst_group_thresholds:
        parts = covariates[found.covariate]
        labelled = not parts[0].estimated and CROSS not in found.covariate
        if len(parts) < 2 or not (labelled or found.covariate in asked):
            continue
        rows = [
            (part, replace(part, at_threshold=group.at_threshold))
            for part, group in zip(parts, found.groups, strict=True)
        ]
        genuine = sum(part.genuine for part in parts)
        now, then = (
            sum(part.at_threshold.false_non_matches for part in side) for side in zip(*rows, strict=True)
        )
        if len(rows) > _MOST_ROWS:
            rows.sort(key=lambda row: (row[0].value != found.worst, -(row[1].at_threshold.fnmr or 0)))
        fnmr = (now / genuine, then / genuine) if genuine else None
        omitted = max(0, len(rows) - _MOST_ROWS)
        remedies.append(_Remedy(in_words(found.covariate), found, rows[:_MOST_ROWS], omitted, fnmr))
    return sorted(remedies, key=lambda remedy: remedy.found.threshold, reverse=not results.run.distances)


def _table(results: Results) -> Iterator[str]:
    remedies = _remedies(results)
    if not remedies:
        return
    rows = [["Covariate", "Needed by", "Threshold", "FNMR % now", "then", "Highest then"]]
    for remedy in remedies:
        found = remedy.found
        highest = max(found.groups, key=lambda group: group.at_threshold.fnmr or 0)
        rows.append(
            [
                found.covariate,
                found.worst,
                threshold(found.threshold, results.run.distances) + cells.flag(found.reliable),
                *map(cells.percent, remedy.fnmr or (None, None)),
                f"{cells.percent(highest.at_threshold.fnmr)} ({highest.value})" if remedy.fnmr else "",
            ]
        )
    yield printable(
        f"One threshold of {results.primary} at which every group meets FMR {power(remedies[0].found.fmr)}"
    )
    yield from columns(rows, labels=2)


def _page(audit: Contents) -> Variables | None:
    remedies = _remedies(audit.results)
    return {"remedies": remedies} if remedies else None


def _csv(audit: Contents) -> Iterator[Row]:
    rows = (
        ((name, found.covariate, group.value, found.fmr, found.worst), group.at_threshold)
        for name, system in audit.results.systems.items()
        for found in system.worst_group_thresholds
        for group in found.groups
    )
    return record_rows(AtThreshold, ("system", "covariate", "value", "target_fmr", "worst"), rows)


SECTION = Section(
    name="worst_group",
    title="One threshold",
    page=_page,
    tables=(_table,),
    csv_files={"worst_group.csv": _csv},
)
