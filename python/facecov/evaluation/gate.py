"""A release gate: limits on error rates, judged by their intervals at a threshold that was fixed before."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Literal

from facecov.errors import InputError
from facecov.evaluation.results import (
    CROSS,
    Difference,
    Interval,
    Rates,
    Ratio,
    Result,
    Results,
    Slice,
    SliceDifference,
    Spread,
    in_one_group,
    is_unknown,
)
from facecov.evaluation.slicing import slices
from facecov.models.pack import Pack

Outcome = Literal["pass", "fail", "inconclusive"]
_SEVERITY: tuple[Outcome, ...] = ("pass", "inconclusive", "fail")

_LIMIT = re.compile(
    r"\s*(?P<rate>fmr|fnmr)([_ -]((?P<ratio>ratio)|(?P<extremes>max[_ -]over[_ -]min)|(?P<loss>loss)))?"
    r"\s*(\[(?P<by>[^\]]+)\])?\s*(<=?|≤)\s*"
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
        max_over_min: The limit is on the worst group's rate over the best group's.
        loss: The limit is on each other system's rate minus the primary system's.

    Example:
        limit = facecov.Requirement.parse("fmr_ratio[gender]<=3")
        report = facecov.audit(facecov.protocols.demo(), threshold=0.3, require=limit)
    """

    text: str
    rate: Literal["fmr", "fnmr"]
    limit: float
    ratio: bool = False
    by: str | None = None
    max_over_min: bool = False
    loss: bool = False

    @classmethod
    def parse(cls, text: str) -> Requirement:
        """Read `text`, such as "fnmr<=0.01". Raises InputError if it is not a limit."""
        match = _LIMIT.fullmatch(text)
        if match is None:
            raise InputError(
                f"cannot read the limit {text!r}: write it like 'fnmr<=0.01', 'fmr[gender]<=1e-4' "
                "or 'fmr_ratio<=3', in quotes"
            )
        limit = float(match["limit"]) / (100 if match["percent"] else 1)
        ratio, extremes, loss = (bool(match[name]) for name in ("ratio", "extremes", "loss"))
        if (ratio or extremes) and not 1 < limit < math.inf:
            raise InputError(f"{text!r}: a limit on a ratio must be above 1")
        if not (ratio or extremes) and limit > 1:
            raise InputError(f"{text!r}: a rate is a fraction; write 0.02 or 2%")
        rate: Rates = "fmr" if match["rate"].lower() == "fmr" else "fnmr"
        return cls(text.strip(), rate, limit, ratio, match["by"], extremes, loss)


@dataclass(frozen=True)
class Check:
    requirement: Requirement
    outcome: Outcome
    reason: str
    value: float | None = None
    interval: Interval | None = None
    group: str | None = None  # the one that decided it, as in "gender is female"
    system: str = ""  # the one that was judged; for a loss, the one that loses most


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    checks: tuple[Check, ...]
    system: str = ""  # the primary one, which is also the baseline of a loss


def judge(
    results: Results, requirements: Sequence[Requirement], *, pack: Pack | Sequence[Pack] | None = None
) -> Verdict:
    """Of the primary system; for a pack, of what a verifier would decide with it.

    Beside a limit on a loss, the primary system is only the baseline, and every limit is on the others.
    Give the `pack`, or each system's, so that a threshold fitted on these people cannot pass.
    """
    if results.run.threshold_from == "data":
        raise InputError("a gate needs the pack's threshold or a given one, not one chosen on the same pairs")
    if not requirements:
        raise InputError("a gate needs at least one limit")
    candidates = results.compared if any(each.loss for each in requirements) else ()
    judged = candidates or (results.primary,)
    packs = [pack] if isinstance(pack, Pack) else list(pack or ())
    overlap = None
    if results.run.threshold_from == "pack":
        overlaps = (_overlap(results, each) for each in (packs[1:] if candidates else packs[:1]))
        overlap = next(filter(None, overlaps), None)
    checks = []
    for requirement in requirements:
        check = _worst(requirement, _checks(results.decided or results, requirement, judged))
        check = replace(check, system=check.system or results.primary)
        if overlap and check.outcome == "pass":
            check = replace(check, outcome="inconclusive", reason=overlap)
        checks.append(check)
    outcome = max((check.outcome for check in checks), key=_SEVERITY.index)
    return Verdict(outcome, tuple(checks), results.primary)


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
    for calibration in pack.calibrations:
        if results.run.protocol.upper() in calibration.description.split():
            return f"the pack's threshold comes from {calibration.description}; test it on other people"
    return None


def _worst(requirement: Requirement, checks: Iterable[Check]) -> Check:
    def badness(check: Check) -> tuple[int, float]:
        low, high = check.interval or (0, math.inf)
        return _SEVERITY.index(check.outcome), low if check.outcome == "fail" else high

    lacking = "there are no groups to compare; name a label in [ ] or --by"
    if requirement.loss:
        lacking = "a loss needs intervals, and a second system that is compared with this one, not fused"
    return max(checks, key=badness, default=Check(requirement, "inconclusive", lacking))


def _checks(results: Results, requirement: Requirement, systems: Sequence[str]) -> Iterator[Check]:
    if requirement.loss:
        yield from _losses(results, requirement)
        return
    for name in systems:
        for check in _of_primary(replace(results, primary=name), requirement):
            yield replace(check, system=name)


def _of_primary(results: Results, requirement: Requirement) -> Iterator[Check]:
    if requirement.ratio or requirement.max_over_min:
        yield from _ratios(results, requirement)
    elif requirement.by is None:
        yield _compare_rate(requirement, results.overall)
    else:
        (parts,) = _covariates(results, requirement).values()
        judged = _judged(parts, requirement.rate)
        if (
            sum(part.counts(requirement.rate)[1] for part in judged)
            < results.overall.counts(requirement.rate)[1]
        ):
            yield _compare_rate(requirement, results.overall)  # so that the pairs in no slice count too
        for part in judged:
            yield _compare_rate(requirement, part, _group_name(part))


def _ratios(results: Results, requirement: Requirement) -> Iterator[Check]:
    differentials = {row.covariate: row for row in results.systems[results.primary].differentials}
    for name, parts in _covariates(results, requirement).items():
        judged = _judged(parts, requirement.rate)
        spread: Spread | None = getattr(differentials.get(name), requirement.rate, None)
        if requirement.max_over_min and spread:
            extremes = f"{name} is {spread.worst}, against {spread.best}"
            yield _compare(requirement, spread.max_over_min, spread.max_over_min_interval, extremes)
        # The worst over the best is at least any of these ratios, which also cover unknown pairs.
        for part in judged:
            ratio: Ratio | None = getattr(part, f"{requirement.rate}_ratio")
            if ratio is None:
                yield _compare(requirement, None, None, _group_name(part))
            elif requirement.ratio or not (spread and in_one_group(part.value)):
                # One group is enough to fail, so that bound allows for all that were tried.
                interval = ratio.simultaneous_interval[0], ratio.interval[1]
                yield _compare(requirement, ratio.ratio, interval, _group_name(part))


def _losses(results: Results, requirement: Requirement) -> Iterator[Check]:
    """A slice in which two systems could not be compared leaves the loss unknown."""
    if results.run.intervals is None:
        return
    rate = requirement.rate
    parts = [part for own in _covariates(results, requirement).values() for part in _judged(own, rate)]
    rows: dict[tuple[str, str | None], Difference] = {
        (row.system, _group_name(row) if isinstance(row, SliceDifference) else None): row
        for row in (*results.differences, *results.slice_differences)
        if row.metric == rate
    }
    for name, group in product(results.compared, [None, *map(_group_name, parts)]):
        loss, interval = None, None
        if row := rows.get((name, group)):
            loss, interval = row.difference, (row.simultaneous_interval[0], row.interval[1])
        yield replace(_compare(requirement, loss, interval, group), system=name)


def _covariates(results: Results, requirement: Requirement) -> dict[str, tuple[Slice, ...]]:
    """The one that is named; otherwise every label, and all else that `by` asked for."""
    covariates = results.systems[results.primary].covariates
    if requirement.by is not None:
        (name,) = slices.names(requirement.by.replace(CROSS, ","))
        if name not in covariates:
            raise InputError(f"{requirement.text!r}: the results have no slices by {requirement.by}")
        return {name: covariates[name]}
    asked = slices.names(results.run.by)
    return {
        name: parts
        for name, parts in covariates.items()
        if name in asked or not (parts[0].estimated or CROSS in name)
    }


def _judged(parts: Sequence[Slice], rate: Rates) -> list[Slice]:
    """Every group, and the mixed and unknown pairs where there are any of that kind.

    Nothing is measured from a photo that gave no face. Those pairs all fail, so they count among all pairs.
    """
    return [
        part
        for part in parts
        if (in_one_group(part.value) or part.counts(rate)[1])
        and not (rate == "fnmr" and part.estimated and is_unknown(part.value) and part.failed_to_acquire)
    ]


def _group_name(part: Slice | SliceDifference) -> str:
    return f"{part.covariate} is {part.value}"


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
