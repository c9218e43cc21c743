"""Arranging what was measured into the results of each system, and the differences between systems."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import combinations_with_replacement, product
from typing import Literal

import numpy as np

from facecov.evaluation.results import (
    RATES,
    RELIABLE_ERRORS,
    Difference,
    DiscardPoint,
    FmrCell,
    FmrMatrix,
    GroupErrors,
    Interval,
    Rates,
    Slice,
    SliceDifference,
    System,
    WorstGroupThreshold,
    in_one_group,
    is_unknown,
)
from facecov.evaluation.roc.summary import ExactRoc
from facecov.evaluation.slicing.slices import Slicing
from facecov.evaluation.stats import differentials
from facecov.evaluation.stats.contrasts import TarEstimate, difference_interval
from facecov.evaluation.stats.estimates import Estimates
from facecov.evaluation.stats.folds import FoldMetrics, Folds
from facecov.evaluation.stats.intervals import ALPHA, Rate

_Paired = tuple[str, Literal["tar", "fmr", "fnmr"], float | None, Rate | TarEstimate, Rate | TarEstimate]


def build_system(
    index: int,
    partitions: Sequence[Sequence[ExactRoc]],
    slicings: Sequence[Slicing],
    folds: Folds | None,
    *,
    intervals: bool,
) -> System:
    def folded(partition: int, place: int) -> FoldMetrics:
        return folds.metrics(index, partition, place) if folds else FoldMetrics()

    measured = list(enumerate(zip(slicings, partitions[1:], strict=True), 1))
    comparisons = 0
    if intervals:
        comparisons = sum(
            differentials.comparisons(_tested(slicing, found, rate))
            for (_, (slicing, found)), rate in product(measured, RATES)
            if slicing.role == "slices"
        )
    slices, spreads, matrices, discard, strictest = [], [], [], [], []
    for partition, (slicing, found) in measured:
        estimates = [Estimates(exact, intervals=intervals) for exact in found]
        if slicing.role == "matrix":
            matrices.append(_matrix(slicing, estimates))
        elif slicing.role == "discard":
            discard += _discard(slicing.factors[0].edges, found)
        else:
            fmr, fnmr = (_compared(slicing, estimates, rate) for rate in RATES)
            ratios = [
                differentials.against_the_rest(rates, comparisons) if intervals else {}
                for rates in (fmr, fnmr)
            ]
            # Two people of different groups match more rarely, which is no unfairness.
            fmr = {value: rate for value, rate in fmr.items() if in_one_group(value)}
            fnmr = {value: rate for value, rate in fnmr.items() if not is_unknown(value)}
            if max(len(fmr), len(fnmr)) > 1:
                spreads.append(differentials.differential(slicing.name, fmr, fnmr, intervals=intervals))
            if threshold := _worst_group_threshold(slicing, estimates):
                strictest.append(threshold)
            slices += [
                Slice(
                    **vars(own.result(folded(partition, place))),
                    covariate=slicing.name,
                    value=value,
                    estimated=slicing.estimated,
                    group=in_one_group(value) or value in fnmr,
                    fmr_ratio=ratios[0].get(value),
                    fnmr_ratio=ratios[1].get(value),
                )
                for place, (value, own) in enumerate(zip(slicing.values, estimates, strict=True))
                if own.exact.roc.genuine or own.exact.roc.impostor
            ]
    overall = Estimates(partitions[0][0], intervals=intervals).result(folded(0, 0))
    return System(
        overall, tuple(slices), tuple(spreads), tuple(matrices), tuple(discard), comparisons, tuple(strictest)
    )


def differences(
    overall: Mapping[str, ExactRoc], primary: str, *, fixed_thresholds: bool
) -> tuple[Difference, ...]:
    """Thresholds that were set on these pairs make FMR equal and FNMR a TAR, so those then add nothing."""
    baseline = Estimates(overall[primary], intervals=True)
    paired: list[_Paired] = []
    for name in (name for name in overall if name != primary):
        other = Estimates(overall[name], intervals=True)
        for target in other.exact.at_far:
            mine, theirs = other.tar(target), baseline.tar(target)
            if mine and theirs and mine.bounded and theirs.bounded:
                paired.append((name, "tar", target, mine, theirs))
        if fixed_thresholds:
            paired += [
                (name, "fmr", None, other.fmr, baseline.fmr),
                (name, "fnmr", None, other.fnmr, baseline.fnmr),
            ]
    paired = [row for row in paired if row[3].pairs and row[4].pairs]
    return tuple(
        Difference(name, primary, metric, far, *_difference(first, second, len(paired)))
        for name, metric, far, first, second in paired
    )


def slice_differences(
    systems: Mapping[str, Sequence[Sequence[ExactRoc]]], primary: str, slicings: Sequence[Slicing]
) -> tuple[SliceDifference, ...]:
    """Of each rate in each slice, at each system's common threshold."""

    def rates(system: str, partition: int, rate: Rates) -> dict[str, Rate]:
        estimates = [Estimates(exact, intervals=True) for exact in systems[system][partition]]
        return _compared(slicings[partition - 1], estimates, rate)

    others = [name for name in systems if name != primary]
    partitions = [place for place, slicing in enumerate(slicings, 1) if slicing.role == "slices"]
    # Rates hold large sketches, so they are counted first, and not kept.
    count = len(others) * sum(
        len(_tested(slicings[place - 1], systems[primary][place], rate))
        for place, rate in product(partitions, RATES)
    )
    found = []
    for place, rate in product(partitions if others else (), RATES):
        baseline, covariate = rates(primary, place, rate), slicings[place - 1].name
        for name in others:
            found += [
                SliceDifference(
                    name, primary, rate, None, *_difference(own, baseline[value], count), covariate, value
                )
                for value, own in rates(name, place, rate).items()
                if value in baseline
            ]
    return tuple(found)


def _difference(
    first: Rate | TarEstimate, second: Rate | TarEstimate, count: int
) -> tuple[float, Interval, Interval, bool]:
    low, high = difference_interval(first, second, ALPHA / count)
    return first.value - second.value, difference_interval(first, second), (low, high), not low <= 0 <= high


def _tested(slicing: Slicing, found: Sequence[ExactRoc], rate: Rates) -> list[str]:
    """Slices with pairs of that kind. An estimate is unknown where no face was found: those all fail."""
    return [
        value
        for value, roc in zip(slicing.values, (exact.roc for exact in found), strict=True)
        if (roc.impostor_acquired if rate == "fmr" else roc.genuine)
        and not (rate == "fnmr" and slicing.estimated and is_unknown(value) and roc.failed_genuine)
    ]


def _compared(slicing: Slicing, estimates: Sequence[Estimates], rate: Rates) -> dict[str, Rate]:
    named = dict(zip(slicing.values, estimates, strict=True))
    tested = _tested(slicing, [each.exact for each in estimates], rate)
    return {value: getattr(named[value], rate) for value in tested}


def _worst_group_threshold(slicing: Slicing, estimates: Sequence[Estimates]) -> WorstGroupThreshold | None:
    named = dict(zip(slicing.values, estimates, strict=True))
    needing = [(value, at) for value, own in named.items() if (at := own.exact.worst_group) and at.sets_it]
    if not needing:
        return None
    worst, at = needing[0]
    groups = tuple(
        GroupErrors(value, own.at_worst_group())
        for value, own in named.items()
        if own.exact.roc.genuine or own.exact.roc.impostor
    )
    reliable = at.point.false_matches >= RELIABLE_ERRORS
    return WorstGroupThreshold(slicing.name, at.fmr, at.point.threshold, worst, reliable, groups)


def _matrix(slicing: Slicing, estimates: Sequence[Estimates]) -> FmrMatrix:
    cells = (
        FmrCell(a, b, cell.fmr.pairs, cell.fmr.errors, cell.exact.at_threshold.fmr, cell.interval(cell.fmr))
        for (a, b), cell in zip(combinations_with_replacement(slicing.categories, 2), estimates, strict=True)
    )
    return FmrMatrix(slicing.name, slicing.categories, tuple(cells))


def _discard(qualities: Sequence[float], steps: Sequence[ExactRoc]) -> list[DiscardPoint]:
    counts = [
        (
            step.at_threshold.false_matches,
            step.roc.impostor_acquired,
            step.at_threshold.false_non_matches - step.roc.failed_genuine,
            step.roc.genuine - step.roc.failed_genuine,
        )
        for step in steps
    ]
    remaining = np.cumsum(counts[::-1], axis=0)[::-1].tolist()
    pairs = remaining[0][1] + remaining[0][3]
    return [
        DiscardPoint(
            quality,
            1 - (impostor + genuine) / pairs,
            false_matches / impostor if impostor else None,
            misses / genuine if genuine else None,
        )
        for quality, (false_matches, impostor, misses, genuine) in zip(qualities, remaining, strict=True)
        if impostor + genuine
    ]
