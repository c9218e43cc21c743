"""The rates of match, no-match and cannot-compare, as `facecov-verify` would decide."""

from collections.abc import Iterator

from facecov._util.text import columns, printable
from facecov.evaluation.results import DecisionSlice, Results
from facecov.report import numbers
from facecov.report.section import Contents, Section, Variables
from facecov.tables.records import record_rows
from facecov.tables.writing import Row

_HEADINGS = (
    "Genuine: match",
    "no-match",
    "cannot-compare",
    "Impostor: match",
    "no-match",
    "cannot-compare",
)


def _cells(part: DecisionSlice) -> list[str]:
    cells = []
    for rates, show_match in ((part.genuine, numbers.percent), (part.impostor, numbers.scientific)):
        if rates is None:
            cells += [numbers.UNDEFINED] * 3
        else:
            cells += [show_match(rates.match), *map(numbers.percent, (rates.no_match, rates.cannot_compare))]
    return cells


def _table(results: Results) -> Iterator[str]:
    """Of the slices, only those that the user labelled or asked for: the page and the CSV file have all."""
    for found in results.decisions:
        threshold = numbers.threshold(found.threshold, distances=False)
        yield printable(f"As facecov-verify would decide with {found.system}, at threshold {threshold}")
        estimated = {part.covariate for part in results.systems[found.system].slices if part.estimated}
        hidden = estimated - set(results.run.by)
        rows = [[f"{p.covariate}: {p.value}", *_cells(p)] for p in found.slices if p.covariate not in hidden]
        yield from columns([["Pairs", *_HEADINGS], ["all", *_cells(found.overall)], *rows])


def _page(audit: Contents) -> Variables | None:
    return {"headings": _HEADINGS, "decision_cells": _cells} if audit.results.decisions else None


def _csv(audit: Contents) -> Iterator[Row]:
    rows = (
        ((found.system, found.threshold), part)
        for found in audit.results.decisions
        for part in (found.overall, *found.slices)
    )
    return record_rows(DecisionSlice, ("system", "threshold"), rows)


SECTION = Section(
    name="decisions", title="Decisions", page=_page, tables=(_table,), csv_files={"decisions.csv": _csv}
)
