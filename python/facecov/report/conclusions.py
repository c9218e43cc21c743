"""An audit's conclusions in words, for the terminal and the page alike."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING

from facecov._util.text import LINE_WIDTH, printable
from facecov.evaluation.gate import Check
from facecov.evaluation.results import Results
from facecov.evaluation.stress_results import Stress, StressCurve
from facecov.report.numbers import factor, paired_far, percent, points, power, scientific, span

if TYPE_CHECKING:
    from facecov.report.audit import Audit


def format_conclusions(audit: Audit) -> str:
    """They come after the tables, where a terminal leaves them in view."""
    blocks = [_findings(audit)]
    if audit.stress is not None:
        blocks.append(_stress(audit.stress))
    if audit.verdict is not None:
        checks = (f"{c.requirement.text}: {c.outcome}. {describe_check(c)}" for c in audit.verdict.checks)
        blocks.append(iter([f"Verdict: {audit.verdict.outcome}", *map(_item, checks)]))
    return "\n\n".join("\n".join(block) for block in blocks)


def describe_open_questions(audit: Audit) -> Iterator[str]:
    """What the findings leave unsaid: silence about groups, or about a system, must not read as equality."""
    results, far = audit.results, paired_far(audit.results)
    if not any(finding.covariate for finding in audit.findings):
        yield _describe_groups(results)
    settled = {results.primary, *(finding.system for finding in audit.findings)}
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
    return (
        "No group's error rate differs from the others' by more than chance would explain. That does not "
        "show that the groups fare alike: the intervals say how large a difference could still be."
    )


def describe_check(check: Check) -> str:
    requirement = check.requirement
    show = factor if requirement.ratio else scientific if requirement.rate == "fmr" else percent
    reason = f"{check.reason[0].upper()}{check.reason[1:]}."
    where = f" where {check.group}" if check.group else ""
    subject = f"The {requirement.rate.upper()}{' ratio' * requirement.ratio}"
    if check.interval is None:
        return f"{subject} is not known{where}. {reason}"
    value = "undefined" if check.value is None else show(check.value)
    return f"{subject} is {value} ({span(check.interval, show)}){where}. {reason}"


def describe_curve(curve: StressCurve) -> str:
    point = next((point for point in curve.points if point.worse), curve.points[-1])
    grade = f"{point.grade:g} ({curve.unit})"
    rate = f"{percent(point.fnmr)} ({span(point.fnmr_interval, percent)})"
    if point.worse:
        return f"FNMR first rises beyond chance at {grade}, to {rate}."
    if point.fnmr > curve.points[0].fnmr:
        return f"At {grade}, FNMR is {rate}. These pairs are too few to tell that rise from chance."
    return f"No rise beyond chance is shown. At {grade}, FNMR is {rate}."


def _findings(audit: Audit) -> Iterator[str]:
    yield "Findings, largest first"
    for finding in audit.findings:
        yield _item(finding.sentence)
        yield _item(finding.evidence, bullet="  ")
    yield from map(_item, describe_open_questions(audit))


def _stress(stress: Stress) -> Iterator[str]:
    unchanged = percent(stress.curves[0].points[0].fnmr)
    yield f"Stress test of {stress.genuine:,} genuine pairs, whose FNMR is {unchanged} unchanged"
    yield from (_item(f"{curve.condition}: {describe_curve(curve)}") for curve in stress.curves)


def _item(text: str, bullet: str = "- ") -> str:
    return textwrap.fill(printable(text), LINE_WIDTH, initial_indent=bullet, subsequent_indent="  ")
