"""What the intervals support, in plain sentences.

A finding rests on a simultaneous interval, so looking at more slices does not make one likelier by chance.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from facecov.covariates import describe
from facecov.evaluation.results import CROSS, Difference, Ratio, Result, Results, Slice
from facecov.report.numbers import factor, one_in, percent, power, reference_far, span

Metric = Literal["fmr", "fnmr"]

_METRICS: tuple[Metric, ...] = ("fmr", "fnmr")
_ERRORS = {"fmr": "Different people are accepted", "fnmr": "The right person is rejected"}
_BIN = re.compile(r"(below |above |-?[\d.]+(–| to ))-?[\d.]+")
_MOST_NAMED = 4  # further groups in one finding


@dataclass(frozen=True, kw_only=True)
class Finding:
    """About a group of the primary system's pairs, or about another system where `covariate` is None."""

    sentence: str
    evidence: str
    size: float  # the higher error rate over the lower; where the lower is 0, the least that it can be
    metric: Metric
    system: str
    covariate: str | None = None
    value: str | None = None
    estimated: bool = False


def find(results: Results) -> tuple[Finding, ...]:
    """Largest first: at most one for each covariate and kind of error, and one for each other system."""
    found = [*_about_groups(results), *_about_systems(results)]
    return tuple(sorted(found, key=lambda finding: -finding.size))


def in_words(covariate: str) -> str:
    return covariate.replace("nose_mouth", "nose and mouth").replace("_", " ")


def _quoted(covariate: str, value: str) -> str:
    return value + describe(covariate).unit if _BIN.fullmatch(value) else f"“{value}”"


def _about_groups(results: Results) -> Iterator[Finding]:
    system = results.systems[results.primary]
    for metric in _METRICS:
        supported = {
            (part.covariate, part.value): ratio
            for part in system.slices
            if (ratio := getattr(part, f"{metric}_ratio")) and ratio.significant
        }
        for parts in system.covariates.values():
            notable = [
                (part, ratio)
                for part in parts
                if (ratio := supported.get((part.covariate, part.value)))
                and not _follows_from_its_parts(part, ratio, supported)
            ]
            higher = [(part, ratio) for part, ratio in notable if is_higher(ratio)]
            # That one cell of a crossing does well says only that the others do badly.
            stated = higher or [entry for entry in notable if CROSS not in entry[0].covariate]
            if stated:
                stated.sort(key=lambda entry: -_size(entry[1]))
                yield _group_finding(results.primary, metric, *stated[0], [part for part, _ in stated[1:]])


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
    system: str, metric: Metric, part: Slice, ratio: Ratio, others: Sequence[Slice]
) -> Finding:
    if not is_higher(ratio):
        often = f"{'only' if ratio.ratio else 'at most'} {_times(1 / _size(ratio))} times as often"
    else:
        often = f"{'' if ratio.ratio else 'at least '}{_times(_size(ratio))} times as often"
    where = " and ".join(f"{in_words(name)} is {_quoted(name, value)}" for name, value in _conditions(part))
    show = one_in if metric == "fmr" else percent
    at = part.at_threshold
    errors, pairs = (
        (at.false_matches, part.impostor_acquired)
        if metric == "fmr"
        else (at.false_non_matches, part.genuine)
    )
    bounds = span(ratio.simultaneous_interval, _times)
    evidence = (
        f"{metric.upper()} is {show(ratio.rate)} ({errors:,} of {pairs:,} pairs), against {show(ratio.rest)} "
        f"in the other groups. Allowing for chance, it is {bounds} times theirs."
    )
    if others:
        named = ", ".join(_quoted(other.covariate, other.value) for other in others[:_MOST_NAMED])
        more = f" and {len(others) - _MOST_NAMED} more" if len(others) > _MOST_NAMED else ""
        evidence += f" It is also {'higher' if is_higher(ratio) else 'lower'} for {named}{more}."
    return Finding(
        sentence=f"{_ERRORS[metric]} {often} where {'the estimated ' * part.estimated}{where}.",
        evidence=evidence,
        size=_size(ratio),
        metric=metric,
        system=system,
        covariate=part.covariate,
        value=part.value,
        estimated=part.estimated,
    )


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
    )


def _misses(result: Result, far: float | None) -> float:
    return 1 - next(point.tar or 0 for point in result.tar_at_far if point.far == far)
