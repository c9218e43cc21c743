"""A report as text: tables of the results, then the conclusions."""

import textwrap
from collections.abc import Iterable, Iterator

from facecov._util.text import LINE_WIDTH, printable
from facecov.evaluation.results import RELIABLE_ERRORS, Results
from facecov.report.cells import FEW_ERRORS, UNSUPPORTED
from facecov.report.section import Contents
from facecov.report.sections import SECTIONS, verdict


def format_results(results: Results) -> str:
    """The tables of all sections, between a heading and a key."""
    tables = [table(results) for section in SECTIONS for table in section.tables]
    return _paragraphs([_heading(results), *tables, _key(results)])


def format_conclusions(audit: Contents) -> str:
    """They come after the tables, where a terminal leaves them in view. So the verdict is last."""
    verdict_last = sorted(SECTIONS, key=lambda section: section is verdict.SECTION)
    return _paragraphs(section.conclusion(audit) for section in verdict_last)


def _paragraphs(blocks: Iterable[Iterable[str]]) -> str:
    texts = ["\n".join(lines) for lines in blocks]
    return "\n\n".join(text for text in texts if text)


def _heading(results: Results) -> Iterator[str]:
    run, overall = results.run, results.overall
    people = "" if overall.subjects is None else f" of {overall.subjects:,} subjects"
    folds = f", in {run.folds} folds" if run.folds else ""
    title = run.protocol + (" (synthetic data)" if run.synthetic else "")
    yield printable(
        f"{title}: {overall.genuine:,} genuine and {overall.impostor:,} impostor pairs{people}{folds}"
    )
    for note in run.notes:
        yield from textwrap.wrap(printable(note), LINE_WIDTH, subsequent_indent="  ")


def _key(results: Results) -> Iterator[str]:
    if results.run.intervals == "subjects":
        yield "[ ]  95% interval, allowing for pairs that share people"
    elif results.run.intervals:
        yield "[ ]  95% interval; it assumes independent pairs, and is too narrow if they share people"
    yield f"{FEW_ERRORS}    rests on fewer than {RELIABLE_ERRORS} errors"
    yield f"{UNSUPPORTED}  this FAR is below 1 / impostor pairs, so the data cannot support it"
    if results.systems[results.primary].slices and results.run.intervals:
        yield "A ratio against the rest is shown only where it holds allowing for all the comparisons made."
    if results.run.distances:
        yield "Thresholds are distances: a pair matches at or below them."
