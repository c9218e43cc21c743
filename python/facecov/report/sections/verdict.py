"""The outcome of each requirement."""

from collections.abc import Callable, Iterator
from functools import partial

from facecov.evaluation.gate import Check
from facecov.report import cells
from facecov.report.numbers import factor, percent, points, scientific, span
from facecov.report.section import Contents, Section, Variables


def _describe(check: Check, baseline: str) -> str:
    requirement = check.requirement
    rate = requirement.rate.upper()
    show: Callable[[float], str] = scientific if requirement.rate == "fmr" else percent
    subject = f"The {rate} of {check.system}"
    if requirement.ratio:
        subject, show = f"The {rate} ratio of {check.system}", factor
    elif requirement.max_over_min:
        subject, show = f"The worst {rate} of {check.system} over its best", factor
    elif requirement.loss:
        subject += f" minus that of {baseline}" * (check.system != baseline)
        show = scientific if requirement.rate == "fmr" else lambda loss: f"{points(loss)} points"
    reason = f"{check.reason[0].upper()}{check.reason[1:]}."
    where = f" where {check.group}" if check.group else ""
    if check.interval is None:
        return f"{subject} is not known{where}. {reason}"
    value = "undefined" if check.value is None else show(check.value)
    return f"{subject} is {value} ({span(check.interval, show)}){where}. {reason}"


def _conclusion(audit: Contents) -> Iterator[str]:
    if audit.verdict is None:
        return
    yield f"Verdict: {audit.verdict.outcome}"
    for check in audit.verdict.checks:
        described = _describe(check, audit.results.primary)
        yield cells.list_item(f"{check.requirement.text}: {check.outcome}. {described}")


def _page(audit: Contents) -> Variables | None:
    return None if audit.verdict is None else {"describe": partial(_describe, baseline=audit.results.primary)}


SECTION = Section(name="verdict", title="Verdict", page=_page, conclusion=_conclusion)
