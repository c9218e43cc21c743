"""The findings, the questions that they leave open, and what to do next."""

from collections.abc import Iterable, Iterator

from facecov.evaluation.results import FARS, RELIABLE_ERRORS, Results
from facecov.evaluation.slicing.slices import source_column
from facecov.report import cells
from facecov.report.findings import Finding, in_words
from facecov.report.numbers import paired_far, percent, points, power, span, threshold
from facecov.report.section import Contents, Section, Variables
from facecov.report.sections.covariates import anchors


def _open_questions(audit: Contents) -> Iterator[str]:
    """What the findings leave unsaid: silence about groups, or about a system, must not read as equality."""
    results, far = audit.results, paired_far(audit.results)
    if not any(finding.covariate for finding in audit.findings):
        yield _describe_groups(results)
    elif all(finding.explained_by for finding in audit.findings if finding.covariate):
        causes = dict.fromkeys(in_words(each.explained_by) for each in audit.findings if each.explained_by)
        yield f"Each gap between groups can be put down to {' or '.join(causes)}."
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


def _next_steps(audit: Contents) -> Iterator[str]:
    """What an auditor can do about the findings, or must do before there can be any."""
    results, system = audit.results, audit.results.systems[audit.results.primary]
    yield from _for_more_false_matches(results)
    standing = [finding for finding in audit.findings if not (finding.explained_by or finding.baseline)]
    thresholds = {found.covariate: found for found in system.worst_group_thresholds}
    # Nobody picks a threshold for a covariate that is only estimated, such as sharpness.
    unequal = [each.covariate for each in standing if each.metric == "fmr" and not each.estimated]
    if found := next((thresholds[name] for name in unequal if name in thresholds), None):
        misses = sum(group.at_threshold.false_non_matches for group in found.groups)
        parts = system.covariates[found.covariate]
        before, genuine = (sum(part.counts("fnmr")[place] for part in parts) for place in (0, 1))
        cost = (
            f" FNMR goes from {percent(before / genuine)} to {percent(misses / genuine)}." if genuine else ""
        )
        yield (
            f"To keep FMR within {power(found.fmr)} whatever the {in_words(found.covariate)}, use the "
            f"threshold {threshold(found.threshold, results.run.distances)}.{cost}"
        )
    twins = (
        sorted((each.covariate or "", each.inseparable_from)) for each in standing if each.inseparable_from
    )
    for first, second in dict.fromkeys(map(tuple, twins)):
        yield f"To tell {in_words(first)} from {in_words(second)}, add pairs that differ in only one of them."
    causes = dict.fromkeys(finding.explained_by for finding in audit.findings if finding.explained_by)
    sliced = {source_column(name, causes) for name in system.covariates}
    for name in (name for name in causes if name not in sliced):
        yield f"Add --by {name}: that column can account for a gap, but its own effect was not tested."


def _for_more_false_matches(results: Results) -> Iterator[str]:
    errors, pairs = results.overall.counts("fmr")
    if errors >= RELIABLE_ERRORS or not any(
        row.fmr for row in results.systems[results.primary].differentials
    ):
        return
    lacking = f"False matches are too few ({errors}) to compare the groups' FMRs."
    looser = min((far for far in FARS if far * pairs >= RELIABLE_ERRORS), default=None)
    if results.run.threshold_from == "data" and looser and looser > (results.run.fmr or 0):
        yield f"{lacking} Run again with --fmr {power(looser)}, or add impostor pairs."
    else:
        yield f"{lacking} Run again at a looser threshold, or add impostor pairs."


def _conclusion(audit: Contents) -> Iterator[str]:
    yield "Findings, largest first"
    yield from _items(finding for finding in audit.findings if not finding.explained_by)
    yield from map(cells.list_item, _open_questions(audit))
    if explained := [finding for finding in audit.findings if finding.explained_by]:
        yield "\nGaps that another covariate accounts for"
        yield from _items(explained)
    if steps := list(_next_steps(audit)):
        yield "\nNext steps"
        yield from map(cells.list_item, steps)


def _items(findings: Iterable[Finding]) -> Iterator[str]:
    for finding in findings:
        yield cells.list_item(finding.sentence)
        yield cells.list_item(finding.evidence, bullet="  ")


def _page(audit: Contents) -> Variables:
    curves = audit.stress.curves if audit.stress else ()
    return {
        "anchors": anchors(audit.results.systems[audit.results.primary]),
        "open_questions": list(_open_questions(audit)),
        "next_steps": list(_next_steps(audit)),
        "harmful": [curve.condition for curve in curves if curve.worse],
    }


SECTION = Section(name="findings", title="Findings", page=_page, conclusion=_conclusion)
