"""The findings, and the questions that they leave open."""

from collections.abc import Iterable, Iterator

from facecov.evaluation.results import Results
from facecov.evaluation.slicing.slices import source_column
from facecov.report import cells
from facecov.report.findings import Finding
from facecov.report.numbers import paired_far, points, power, span
from facecov.report.section import Contents, Section, Variables
from facecov.report.sections.covariates import anchors


def _open_questions(audit: Contents) -> Iterator[str]:
    """What the findings leave unsaid: silence about groups, or about a system, must not read as equality."""
    results, far = audit.results, paired_far(audit.results)
    if all(finding.baseline for finding in audit.findings):
        yield _describe_groups(results)
    causes = dict.fromkeys(finding.explained_by for finding in audit.findings if finding.explained_by)
    covariates = results.systems[results.primary].covariates
    sliced = {source_column(name, causes) for name in covariates}
    for name in (name for name in causes if name not in sliced):
        yield f"{name} accounts for a gap, but was not sliced. Add --by {name} to see its own effect."
    settled = {results.primary, *(finding.system for finding in audit.findings if not finding.covariate)}
    bounds = {row.system: row.simultaneous_interval for row in results.differences if row.far == far}
    for name in results.systems:
        if name in settled or results.run.intervals is None:
            continue
        yield f"Neither {name} nor {results.primary} is shown to be the better. " + (
            f"At FAR {power(far)}, the TAR of {name} may differ by {span(bounds[name], points)} points."
            if name in bounds
            else "The pairs are too few to compare them."
        )


def _describe_groups(results: Results) -> str:
    if results.run.intervals is None:
        return "No intervals were computed, so nothing is stated as a finding."
    if not results.systems[results.primary].comparisons:
        return "No groups were compared. --by names a covariate to slice by, and --labels adds some."
    whose = f" with {results.primary}" if len(results.systems) > 1 else ""
    return (
        f"No group's error rate differs from the others'{whose} by more than chance would explain. That does "
        "not show that the groups fare alike: the intervals say how large a difference could still be."
    )


def _conclusion(audit: Contents) -> Iterator[str]:
    yield "Findings, largest first"
    yield from _items(finding for finding in audit.findings if not finding.explained_by)
    yield from map(cells.list_item, _open_questions(audit))
    if explained := [finding for finding in audit.findings if finding.explained_by]:
        yield "\nGaps that another covariate accounts for"
        yield from _items(explained)


def _items(findings: Iterable[Finding]) -> Iterator[str]:
    for finding in findings:
        yield cells.list_item(finding.sentence)
        yield cells.list_item(finding.evidence, bullet="  ")


def _page(audit: Contents) -> Variables:
    curves = audit.stress.curves if audit.stress else ()
    return {
        "anchors": anchors(audit.results.systems[audit.results.primary]),
        "open_questions": list(_open_questions(audit)),
        "harmful": [curve.condition for curve in curves if curve.worse],
    }


SECTION = Section(name="findings", title="Findings", page=_page, conclusion=_conclusion)
