"""A release gate: limits on error rates, judged by their intervals at a threshold that was fixed before."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from facecov.errors import InputError
from facecov.evaluation.results import CROSS, Interval, Ratio, Result, Results, Slice
from facecov.evaluation.slicing import slices
from facecov.models.pack import Pack

Outcome = Literal["pass", "fail", "inconclusive"]
_SEVERITY: tuple[Outcome, ...] = ("pass", "inconclusive", "fail")

_LIMIT = re.compile(
    r"\s*(?P<rate>fmr|fnmr)(?P<ratio>[_ -]ratio)?\s*(\[(?P<by>[^\]]+)\])?\s*(<=?|≤)\s*"
    r"(?P<limit>(\d+\.?\d*|\.\d+)(e[+-]?\d+)?)\s*(?P<percent>%)?\s*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Requirement:
    """One limit of a release gate. `parse` makes it from the text that `--require` takes.

    Attributes:
        text: The limit as it was written.
        rate: The error rate that is limited.
        limit: The highest value that passes.
        ratio: The limit is on a group's rate over that of the other groups.
        by: The covariate whose every group must keep to the limit, as `evaluate` takes one.

    Example:
        limit = facecov.Requirement.parse("fmr_ratio[gender]<=3")
        report = facecov.audit(facecov.protocols.demo(), threshold=0.3, require=limit)
    """

    text: str
    rate: Literal["fmr", "fnmr"]
    limit: float
    ratio: bool = False
    by: str | None = None

    @classmethod
    def parse(cls, text: str) -> Requirement:
        """Read `text`, such as "fnmr<=0.01". Raises InputError if it is not a limit."""
        match = _LIMIT.fullmatch(text)
        if match is None:
            raise InputError(
                f"cannot read the limit {text!r}: write it like 'fnmr<=0.01', 'fmr[gender]<=1e-4' "
                "or 'fmr_ratio<=3', in quotes"
            )
        limit, ratio = float(match["limit"]) / (100 if match["percent"] else 1), bool(match["ratio"])
        if ratio and not 1 < limit < math.inf:
            raise InputError(f"{text!r}: a limit on a ratio must be above 1")
        if not ratio and limit > 1:
            raise InputError(f"{text!r}: a rate is a fraction; write 0.02 or 2%")
        return cls(
            text.strip(), "fmr" if match["rate"].lower() == "fmr" else "fnmr", limit, ratio, match["by"]
        )


@dataclass(frozen=True)
class Check:
    requirement: Requirement
    outcome: Outcome
    reason: str
    value: float | None = None
    interval: Interval | None = None
    group: str | None = None  # the one that decided it, as in "gender is female"


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    checks: tuple[Check, ...]


def judge(results: Results, requirements: Sequence[Requirement], *, pack: Pack | None = None) -> Verdict:
    """Of the primary system. Give the `pack` so that a threshold fitted on these people cannot pass."""
    if results.run.threshold_from == "data":
        raise InputError("a gate needs the pack's threshold or a given one, not one chosen on the same pairs")
    if not requirements:
        raise InputError("a gate needs at least one limit")
    overlap = _overlap(results, pack) if pack and results.run.threshold_from == "pack" else None
    checks = []
    for requirement in requirements:
        check = _worst(requirement, _checks(results, requirement))
        if overlap and check.outcome == "pass":
            check = replace(check, outcome="inconclusive", reason=overlap)
        checks.append(check)
    return Verdict(max((check.outcome for check in checks), key=_SEVERITY.index), tuple(checks))


def _overlap(results: Results, pack: Pack) -> str | None:
    """Why the pack's threshold may not be independent of these people, and what to do."""
    faces = results.faces
    if faces is None:
        return None
    if seen := len(pack.fitted_on(faces.subjects)):
        return f"the pack was fitted on {seen:,} of these subjects; test it on other people"
    if keys := pack.missing_keys():
        return (
            "cannot tell whether the pack was fitted on these subjects; copy its key "
            f"({keys}) from the machine that fitted it or, if they are other people, give --threshold"
        )
    if pack.fitted_subjects or pack.keyed_subjects:
        return None
    # A shipped pack lists no people, but its calibration names the data set.
    calibration = faces.signature and pack.calibration(faces.signature)
    if calibration and results.run.protocol.upper() in calibration.description.split():
        return f"the pack's threshold comes from {calibration.description}; test it on other people"
    return None


def _worst(requirement: Requirement, checks: Iterable[Check]) -> Check:
    def badness(check: Check) -> tuple[int, float]:
        low, high = check.interval or (0, math.inf)
        return _SEVERITY.index(check.outcome), low if check.outcome == "fail" else high

    nothing = Check(
        requirement, "inconclusive", "there are no groups to compare; name a label in [ ] or --by"
    )
    return max(checks, key=badness, default=nothing)


def _checks(results: Results, requirement: Requirement) -> Iterable[Check]:
    if not requirement.ratio and requirement.by is None:
        yield _compare_rate(requirement, results.overall)
        return
    groups = _groups(results, requirement)
    if not requirement.ratio and requirement.rate == "fnmr" and any(part.estimated for part in groups):
        # Nothing is measured from a photo that gave no face, so its false non-matches are in no group.
        yield _compare_rate(requirement, results.overall)
    for part in groups:
        name = f"{part.covariate} is {part.value}"
        if not requirement.ratio:
            yield _compare_rate(requirement, part, name)
            continue
        ratio: Ratio | None = getattr(part, f"{requirement.rate}_ratio")
        if ratio is None:
            yield _compare(requirement, None, None, name)
        else:
            # One group is enough to fail, so that bound allows for all that were tried.
            yield _compare(
                requirement, ratio.ratio, (ratio.simultaneous_interval[0], ratio.interval[1]), name
            )


def _groups(results: Results, requirement: Requirement) -> list[Slice]:
    """Of the covariate that is named; otherwise of every label, and of all else that `by` asked for."""
    covariates = results.systems[results.primary].covariates
    if requirement.by is not None:
        names = [name for name in slices.names(requirement.by.replace(CROSS, ",")) if name in covariates]
        if not names:
            raise InputError(f"{requirement.text!r}: the results have no slices by {requirement.by}")
    else:
        asked = slices.names(results.run.by)
        names = [
            name
            for name, parts in covariates.items()
            if name in asked or not (parts[0].estimated or CROSS in name)
        ]
    return [part for name in names for part in covariates[name] if part.group]


def _compare_rate(requirement: Requirement, result: Result, group: str | None = None) -> Check:
    at, rate = result.at_threshold, requirement.rate
    return _compare(requirement, getattr(at, rate), getattr(at, f"{rate}_interval"), group)


def _compare(
    requirement: Requirement, value: float | None, interval: Interval | None, group: str | None = None
) -> Check:
    outcome: Outcome
    if interval is None:
        outcome, reason = "inconclusive", "there are too few pairs to give an interval"
    elif interval[1] <= requirement.limit:
        outcome, reason = "pass", "the whole interval is within the limit"
    elif interval[0] > requirement.limit:
        outcome, reason = "fail", "the whole interval is beyond the limit"
    else:
        outcome, reason = "inconclusive", "the interval spans the limit; more subjects would narrow it"
    return Check(requirement, outcome, reason, value, interval, group)
