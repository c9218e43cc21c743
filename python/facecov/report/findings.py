"""What the intervals support, in plain sentences.

A finding rests on a simultaneous interval, so looking at more slices does not make one likelier by chance.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from facecov.covariates import describe
from facecov.evaluation.results import (
    CROSS,
    MIXED,
    RATES,
    Difference,
    Rates,
    Ratio,
    Result,
    Results,
    Slice,
    TarAtFar,
    in_one_group,
)
from facecov.evaluation.slicing.slices import source_column
from facecov.evaluation.stats.adjusted import Adjusted, Adjuster, Adjustment
from facecov.report.numbers import factor, one_in, percent, power, reference_far, span

Metric = Rates
_Gaps = list[tuple[Slice, Ratio]]

_ERRORS = {"fmr": "Different people are accepted", "fnmr": "The right person is rejected"}
_BIN = re.compile(r"(below |above |-?[\d.]+(–| to ))-?[\d.]+")
_MOST_NAMED = 4  # further groups in one finding


@dataclass(frozen=True, kw_only=True)
class Finding:
    """About a group of the primary system's pairs, or about two systems where there is a `baseline`."""

    sentence: str
    evidence: str
    size: float  # the higher error rate over the lower; where the lower is 0, the least that it can be
    metric: Metric
    system: str
    covariate: str | None = None
    value: str | None = None
    estimated: bool = False
    baseline: str | None = None  # the system that `system` is compared with
    adjusted: Adjusted | None = None
    explained_by: str | None = None  # the column that accounts for the gap
    inseparable_from: str | None = None  # the gap may be due to this column instead


class _Loss(NamedTuple):
    worse: Slice
    better: Slice
    least: float
    most: float


def find(results: Results) -> tuple[Finding, ...]:
    """Largest first, and after them the gaps that another covariate accounts for."""
    found = [finding for metric in RATES for finding in _about_groups(results, metric)]
    found += [*_about_slices_of_systems(results), *_about_systems(results)]
    return tuple(sorted(found, key=lambda finding: (finding.explained_by is not None, -finding.size)))


def in_words(covariate: str) -> str:
    return covariate.replace("nose_mouth", "nose and mouth").replace("_", " ")


def _quoted(covariate: str, value: str) -> str:
    return value + describe(covariate).unit if _BIN.fullmatch(value) else f"“{value.strip('“”')}”"


def _about_groups(results: Results, metric: Metric) -> list[Finding]:
    system = results.systems[results.primary]
    adjuster = Adjuster(results.samples[metric], metric) if results.samples else None
    supported = {
        (part.covariate, part.value): ratio
        for part in system.slices
        if (ratio := getattr(part, f"{metric}_ratio")) and ratio.significant
    }
    found = []
    for parts in system.covariates.values():
        for stated in _worth_stating(parts, supported):
            # Where the largest gap is accounted for, the next may still be real.
            for place, (part, ratio) in enumerate(stated[:_MOST_NAMED]):
                higher = is_higher(ratio)
                adjustment = adjuster.adjust(part, parts, higher=higher) if adjuster else Adjustment()
                if place == 0 or not adjustment.explained_by:
                    others = [] if adjustment.explained_by else [other for other, _ in stated[place + 1 :]]
                    found.append((_group_finding(results, metric, part, ratio, others), adjustment))
                if not adjustment.explained_by:
                    break
    return [_with_adjustment(finding, adjustment) for finding, adjustment in _without_circles(found)]


def _worth_stating(parts: Sequence[Slice], supported: dict[tuple[str, str], Ratio]) -> Iterator[_Gaps]:
    """The gaps of each finding, largest first. Mixed or unknown pairs that fare worst get their own."""
    notable = [
        (part, ratio)
        for part in parts
        if (ratio := supported.get((part.covariate, part.value)))
        and not _follows_from_its_parts(part, ratio, supported)
    ]
    notable.sort(key=lambda entry: (not in_one_group(entry[0].value), -_size(entry[1])))
    higher = [(part, ratio) for part, ratio in notable if is_higher(ratio)]
    highest = max((ratio.rate for part, ratio in higher if in_one_group(part.value)), default=0)
    # That one cell of a crossing does well says only that the others do badly.
    lower = [entry for entry in notable if CROSS not in entry[0].covariate and in_one_group(entry[0].value)]
    yield [(part, ratio) for part, ratio in higher if ratio.rate <= highest] if higher else lower
    yield [(part, ratio) for part, ratio in higher if ratio.rate > highest]


def _without_circles(found: Sequence[tuple[Finding, Adjustment]]) -> Iterator[tuple[Finding, Adjustment]]:
    """Covariates that account for each other cannot be told apart, and their gap must not vanish."""
    columns = {adjustment.explained_by for _, adjustment in found if adjustment.explained_by}
    explainers: dict[str | None, set[str | None]] = {}
    for finding, adjustment in found:
        column = source_column(finding.covariate or "", columns)
        explainers.setdefault(column, set()).add(adjustment.explained_by)

    def ends(column: str | None, seen: frozenset[str | None] = frozenset()) -> bool:
        following = explainers.get(column, {None}) - seen
        return column is None or any(ends(each, seen | {column}) for each in following)

    for finding, adjustment in found:
        circular = Adjustment(adjustment.adjusted, inseparable_from=adjustment.explained_by)
        yield finding, adjustment if ends(adjustment.explained_by) else circular


def _with_adjustment(finding: Finding, adjustment: Adjustment) -> Finding:
    adjusted, own = adjustment.adjusted, in_words(finding.covariate or "")
    if adjusted is None:
        return finding
    held = " and ".join(map(in_words, adjusted.held_equal))
    bounds = span(adjusted.interval, _times)
    size = bounds if adjusted.ratio is None else f"{_times(adjusted.ratio)} ({bounds})"
    sentence, evidence = finding.sentence, f"With {held} held equal, the ratio is {size}"
    if adjustment.explained_by:
        sentence += f" The difference in {held} can account for this."
    elif adjustment.inseparable_from:
        sentence += f" In this data, {own} and {held} cannot be told apart."
        if adjusted.interval == (0, math.inf):
            evidence = f"Too few pairs differ in {own} but not in {held}"
    elif not adjusted.interval[0] <= 1 <= adjusted.interval[1]:
        evidence += ", so the gap remains"
    return replace(finding, sentence=sentence, evidence=f"{finding.evidence} {evidence}.", **vars(adjustment))


def _follows_from_its_parts(part: Slice, ratio: Ratio, supported: dict[tuple[str, str], Ratio]) -> bool:
    """If women fare worse, so do young women. That is news only where they fare worse than women."""
    if CROSS not in part.covariate:
        return False
    parents = (supported.get(key) for key in _conditions(part))
    least_rate = ratio.rest * ratio.simultaneous_interval[0] if ratio.rest else ratio.rate
    return any(parent and is_higher(parent) and least_rate <= parent.rate for parent in parents)


def _conditions(part: Slice) -> list[tuple[str, str]]:
    names = part.covariate.split(CROSS)
    return list(zip(names, part.value.split(CROSS, len(names) - 1), strict=False))


def is_higher(ratio: Ratio) -> bool:
    return ratio.simultaneous_interval[0] > 1


def _size(ratio: Ratio) -> float:
    low, high = ratio.simultaneous_interval
    if is_higher(ratio):
        return ratio.ratio or low
    return 1 / (ratio.ratio or high)


def _group_finding(
    results: Results, metric: Metric, part: Slice, ratio: Ratio, others: Sequence[Slice]
) -> Finding:
    if not is_higher(ratio):
        often = f"{'only' if ratio.ratio else 'at most'} {_times(1 / _size(ratio))} times as often"
    else:
        often = f"{'' if ratio.ratio else 'at least '}{_times(_size(ratio))} times as often"
    show = one_in if metric == "fmr" else percent
    errors, pairs = part.counts(metric)
    rest = "in the other groups" if in_one_group(part.value) else "where both faces are of one group"
    bounds = span(ratio.simultaneous_interval, _times)
    evidence = (
        f"{metric.upper()} is {show(ratio.rate)} ({errors:,} of {pairs:,} pairs), against {show(ratio.rest)} "
        f"{rest}. Allowing for chance, it is {bounds} times theirs."
    )
    if others:
        named = _listed([_quoted(other.covariate, other.value) for other in others], ", ")
        evidence += f" It is also {'higher' if is_higher(ratio) else 'lower'} for {named}."
    by = f" by {results.primary}" if len(results.systems) > 1 else ""
    sentence = f"{_ERRORS[metric]}{by} {often} where {_where(part)}."
    if metric == "fnmr" and is_higher(ratio) and (reversal := _worse_at_equal_far(results, part)):
        other, own, theirs = reversal
        name = _quoted(other.covariate, other.value)
        sentence += f" At an equal false match rate, {name} fares worse."
        evidence += (
            f" At FAR {power(own.far)}, TAR is {percent(own.tar)}, and {percent(theirs.tar)} for {name}."
        )
    return Finding(
        sentence=sentence,
        evidence=evidence,
        size=_size(ratio),
        metric=metric,
        system=results.primary,
        covariate=part.covariate,
        value=part.value,
        estimated=part.estimated,
    )


def _worse_at_equal_far(results: Results, part: Slice) -> tuple[Slice, TarAtFar, TarAtFar] | None:
    """A group may be rejected less only because all its scores are higher, those of impostors too."""
    reversals = [
        (other, own, theirs)
        for other in results.systems[results.primary].covariates[part.covariate]
        for own, theirs in zip(part.tar_at_far, other.tar_at_far, strict=True)
        if in_one_group(part.value) and in_one_group(other.value) and own.reliable and theirs.reliable
        if own.tar_interval and theirs.tar_interval and theirs.tar_interval[1] < own.tar_interval[0]
    ]
    return min(reversals, key=lambda found: (found[1].far, found[2].tar), default=None)


def _where(part: Slice) -> str:
    def condition(name: str, value: str) -> str:
        if value == MIXED:
            return f"the two faces differ in {in_words(name)}"
        return f"{in_words(name)} is {_quoted(name, value)}"

    return "the estimated " * part.estimated + " and ".join(condition(*each) for each in _conditions(part))


def _listed(names: Sequence[str], separator: str) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return separator.join(names[:_MOST_NAMED]) + more


def _times(value: float) -> str:
    """Two digits, unless a bound would then read as 1 and seem to allow no difference."""
    rounded = float(f"{value:.2g}")
    return factor(value if rounded == 1 or math.isinf(value) else rounded)


def _about_systems(results: Results) -> Iterator[Finding]:
    far = reference_far(results)
    for name in results.systems:
        # TAR compares two systems at equal FAR; their rates at thresholds of their own may trade off.
        supported = [
            row
            for row in results.differences
            if row.system == name and row.significant and row.metric == "tar"
        ]
        if supported:
            nearest = min(supported, key=lambda row: abs(math.log((row.far or far) / far)))
            yield _system_finding(results, nearest)


def _system_finding(results: Results, row: Difference) -> Finding:
    overall = results.systems[row.system].overall
    own, baseline = _misses(overall, row.far), _misses(results.systems[row.baseline].overall, row.far)
    size = max(own, baseline) / max(min(own, baseline), 1 / overall.genuine)
    worse, better = (row.system, row.baseline) if row.difference < 0 else (row.baseline, row.system)
    least, most = sorted(100 * abs(end) for end in row.simultaneous_interval)
    often = f"{_times(size)} times as often as" if min(own, baseline) else "more often than"
    return Finding(
        sentence=f"{worse} rejects the right person {often} {better}, at the same false match rate.",
        evidence=(
            f"At FAR {power(row.far)}, TAR is {percent(1 - own)} for {row.system} and "
            f"{percent(1 - baseline)} for {row.baseline}. "
            f"Allowing for chance, they are {least:.3g} to {most:.3g} points apart."
        ),
        size=size,
        metric="fnmr",
        system=row.system,
        baseline=row.baseline,
    )


def _misses(result: Result, far: float | None) -> float:
    return 1 - next(point.tar or 0 for point in result.tar_at_far if point.far == far)


def _about_slices_of_systems(results: Results) -> Iterator[Finding]:
    """Where a system loses more in one slice than on all pairs, its overall figure hides that."""
    parts = {
        (name, part.covariate, part.value): part
        for name, system in results.systems.items()
        for part in system.slices
    }
    losses: dict[tuple[str, str, Metric], list[_Loss]] = {}
    for row in (row for row in results.slice_differences if row.significant):
        worse, better = (row.system, row.baseline) if row.difference > 0 else (row.baseline, row.system)
        metric: Metric = "fmr" if row.metric == "fmr" else "fnmr"
        if metric == "fmr" and MIXED in row.value.split(CROSS):
            continue  # at an equal overall FMR, these only mirror the groups' own
        overall, baseline = (_rate(results.systems[name].overall, metric) for name in (worse, better))
        own, other = (parts[name, row.covariate, row.value] for name in (worse, better))
        least, most = sorted(map(abs, row.simultaneous_interval))
        # More both in points and in proportion, or every hard slice of a weaker system would be news.
        if least > (overall - baseline) * max(1, _rate(other, metric) / baseline if baseline else 1):
            losses.setdefault((worse, better, metric), []).append(_Loss(own, other, least, most))
    for (worse, better, metric), rows in losses.items():
        # A label says more than an estimate, and one covariate more than a crossing.
        rows.sort(key=lambda row: (CROSS in row.worse.covariate, row.worse.estimated, -row.least))
        yield _loss_finding(results, worse, better, metric, rows)


def _loss_finding(
    results: Results, worse: str, better: str, metric: Metric, rows: Sequence[_Loss]
) -> Finding:
    loss, show = rows[0], one_in if metric == "fmr" else percent
    own, other = _rate(loss.worse, metric), _rate(loss.better, metric)
    size = max(1.0, own / (other or getattr(loss.better.at_threshold, f"{metric}_interval")[1]))
    often = f"{_times(size)} times as often as" if other else "more often than"
    overall = [show(_rate(results.systems[name].overall, metric)) for name in (worse, better)]
    evidence = (
        f"There, {metric.upper()} is {show(own)} for {worse} and {show(other)} for {better}; "
        f"on all pairs it is {overall[0]} and {overall[1]}. Allowing for chance, the loss is "
        f"{100 * loss.least:.3g} to {100 * loss.most:.3g} points."
    )
    if others := [_where(row.worse) for row in rows[1:] if CROSS not in row.worse.covariate]:
        evidence += f" It also loses where {_listed(others, '; ')}."
    error = "accepts different people" if metric == "fmr" else "rejects the right person"
    return Finding(
        sentence=f"{worse} {error} {often} {better} where {_where(loss.worse)}.",
        evidence=evidence,
        size=size,
        metric=metric,
        system=worse,
        covariate=loss.worse.covariate,
        value=loss.worse.value,
        estimated=loss.worse.estimated,
        baseline=better,
    )


def _rate(result: Result, metric: Metric) -> float:
    return getattr(result.at_threshold, metric) or 0.0
