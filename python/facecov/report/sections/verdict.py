"""The outcome of each requirement."""

from collections.abc import Iterator

from facecov.evaluation.gate import Check
from facecov.report import cells
from facecov.report.numbers import factor, percent, scientific, span
from facecov.report.section import Contents, Section, Variables


def _describe(check: Check) -> str:
    requirement = check.requirement
    show = factor if requirement.ratio else scientific if requirement.rate == "fmr" else percent
    reason = f"{check.reason[0].upper()}{check.reason[1:]}."
    where = f" where {check.group}" if check.group else ""
    subject = f"The {requirement.rate.upper()}" + (" ratio" if requirement.ratio else "")
    if check.interval is None:
        return f"{subject} is not known{where}. {reason}"
    value = "undefined" if check.value is None else show(check.value)
    return f"{subject} is {value} ({span(check.interval, show)}){where}. {reason}"


def _conclusion(audit: Contents) -> Iterator[str]:
    if audit.verdict is None:
        return
    yield f"Verdict: {audit.verdict.outcome}"
    for check in audit.verdict.checks:
        yield cells.list_item(f"{check.requirement.text}: {check.outcome}. {_describe(check)}")


def _page(audit: Contents) -> Variables | None:
    return None if audit.verdict is None else {"describe": _describe}


SECTION = Section(name="verdict", title="Verdict", page=_page, conclusion=_conclusion)
