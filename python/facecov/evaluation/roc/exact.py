"""Both stages in turn: every threshold and error count comes out as a full sort would give it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from facecov._util.arrays import Doubles, Indices
from facecov._util.threads import usable_cores
from facecov.evaluation.results import DEFAULT_FMR, FARS, RATES
from facecov.evaluation.roc.accumulator import RocAccumulator, fit_edges
from facecov.evaluation.roc.blocks import Accumulator, Block, Layout, PairSource, Replay
from facecov.evaluation.roc.pilot import EarlyTally, Pilot, confirm, guess_windows
from facecov.evaluation.roc.subjects import Sketching, SubjectCounts
from facecov.evaluation.roc.summary import ExactRoc, Point, Roc, Sketches, WorstGroupPoint
from facecov.evaluation.roc.tally import Tally, Windows, narrow
from facecov.evaluation.roc.windows import (
    ChangedPairsError,
    Key,
    Plans,
    ScoreWindow,
    Targets,
    allowed_false_matches,
    make_plans,
)

__all__ = ["Measured", "Targets", "exact_roc", "measure", "tally_at", "with_errors_of"]

Measured = list[list[list[ExactRoc]]]  # by system, partition and slice

_PLAIN = Layout()


def exact_roc(
    blocks: Callable[[], Iterable[Block]],
    layout: Layout = _PLAIN,
    *,
    fars: Sequence[float] = FARS,
    fmr: float = DEFAULT_FMR,
    threshold: float | None = None,
    threads: int | None = None,
) -> Measured:
    """Exact results, as `[system][partition][slice]`, for scores of any range.

    `blocks` is called three times or more, and must give the same pairs each time, in any order.
    """
    targets = Targets(tuple(fars), fmr, None if threshold is None else (threshold,) * layout.systems)
    edges = fit_edges(block.scores for block in blocks())
    return measure(Replay(blocks, usable_cores(threads)), layout, targets, edges=edges)[0]


def measure(
    source: PairSource,
    layout: Layout,
    targets: Targets,
    *,
    edges: Doubles | None = None,
    sketching: Sketching | None = None,
    extra_accumulators: Sequence[Callable[[], Accumulator]] = (),
    pilot: Pilot | None = None,
    sampled: int | None = None,
) -> tuple[Measured, list[Accumulator]]:
    """Also returns an accumulator from each of `extra_accumulators`, which see the first pass.

    The system `sampled` gets a sample of its pairs, beside its overall result.
    """
    counted = sketching or Sketching(0)
    guesses = guess_windows(pilot, layout, targets) if pilot else None
    if guesses:
        extra_accumulators = [*extra_accumulators, partial(EarlyTally, guesses, counted, sampled)]
    first = source.sweep(partial(_FirstPass, layout, edges, sketching, extra_accumulators))
    subject_counts, others = first.subject_counts, first.extra_accumulators
    score_type = first.histograms.score_type
    plans = make_plans(first.histograms, targets)
    del first  # the histograms' memory now serves the second pass

    tally = others.pop() if guesses else None
    if not (guesses and isinstance(tally, EarlyTally) and tally.whole and confirm(guesses, plans)):
        del tally
        narrow(source, _windows(plans), [plans[system, 0][0].common for system in range(layout.systems)])
        roc = plans[0, 0][0].roc
        sized = replace(counted, pairs=roc.genuine + roc.impostor)
        tally = source.sweep(partial(Tally, _windows(plans), sized, sampled))
    measured = _conclude(plans, tally, subject_counts, counted, targets, score_type)
    if sampled is not None and tally.sample:
        (overall,) = measured[sampled][0]
        drawn = {rate: tally.sample.drawn(rate == "fnmr", overall.at_threshold.threshold) for rate in RATES}
        measured[sampled][0] = [replace(overall, sample=drawn)]
    return measured, others


def tally_at(layout: Layout, targets: Targets, sketching: Sketching) -> Tally:
    """Errors at the given thresholds alone, which need no histogram."""
    windows = {
        (system, partition): [[window]] * size
        for system in range(layout.systems)
        if (window := targets.given_window(system))
        for partition, size in enumerate(layout.sizes)
    }
    return Tally(windows, sketching)


def with_errors_of(tally: Tally, measured: Measured) -> Measured:
    """Results at the common thresholds, where `tally_at` saw the same pairs with other scores."""

    def recounted(exact: ExactRoc, key: Key, index: int) -> ExactRoc:
        errors, sketches = tally.tables(key, index)
        return replace(
            exact,
            at_far={},
            at_threshold=_point(exact.roc, errors, 0, exact.at_threshold.threshold),
            sketches=exact.sketches and replace(exact.sketches, errors=sketches),
            worst_group=None,
        )

    return [
        [
            [recounted(exact, (system, partition), index) for index, exact in enumerate(slices)]
            for partition, slices in enumerate(partitions)
        ]
        for system, partitions in enumerate(measured)
    ]


def _point(roc: Roc, errors: Indices, bin_index: int, threshold: float) -> Point:
    false_matches = int(errors[bin_index:-1, 0].sum())
    false_non_matches = int(errors[: bin_index + 1, 1].sum() + errors[-1, 1])
    return Point(
        threshold=threshold,
        false_matches=false_matches,
        false_non_matches=false_non_matches,
        fmr=false_matches / roc.impostor_acquired if roc.impostor_acquired else None,
        fnmr=false_non_matches / roc.genuine if roc.genuine else None,
        bin_index=bin_index,
    )


def _windows(plans: Plans) -> Windows:
    return {key: [plan.windows for plan in slices] for key, slices in plans.items()}


def _conclude(
    plans: Plans,
    tally: Tally,
    subject_counts: SubjectCounts | None,
    sketching: Sketching,
    targets: Targets,
    score_type: type[np.floating],
) -> Measured:
    def conclude(key: Key, index: int) -> ExactRoc:
        plan, (errors, sketches) = plans[key][index], tally.tables(key, index)
        rising = sorted(window.top for window in plan.windows)

        def point(window: ScoreWindow, given: float | None = None) -> Point:
            bin_index = rising.index(window.top)
            threshold = given
            if threshold is None:
                threshold = float(np.nextafter(score_type(window.top), score_type(np.inf)))
            return _point(plan.roc, errors, bin_index, threshold)

        own = {far: point(window) if window else None for far, window in plan.at_far.items()}
        allowed = {far: allowed_false_matches(far, plan.roc.impostor_acquired) for far in own}
        if any(found and found.false_matches > allowed[far] for far, found in own.items()):
            raise ChangedPairsError
        at_far = {far: own[far] if allowed[far] else None for far in own if far in targets.fars}
        worst_group = None
        if plan.worst_group:
            strictest, at_fmr = point(plan.worst_group), own[targets.fmr]
            sets_it = at_fmr is not None and at_fmr.threshold == strictest.threshold
            worst_group = WorstGroupPoint(targets.fmr, strictest, sets_it)
        common = point(plan.common, None if targets.thresholds is None else targets.thresholds[key[0]])
        subjects = subject_counts.subjects(key[1], index) if subject_counts else None
        sketched = None
        if subject_counts and sketching.wanted:
            sketched = Sketches(subject_counts.sketch(key[1], index), sketches, sketching.subject_cells)
        return ExactRoc(plan.roc, at_far, common, plan.distribution, subjects, sketched, worst_group)

    measured: dict[int, list[list[ExactRoc]]] = {}
    for key, slices in _windows(plans).items():  # partition 0 comes first, and settles the common threshold
        tally.settle(key, slices)
        measured.setdefault(key[0], []).append([conclude(key, index) for index in range(len(slices))])
    return list(measured.values())


class _FirstPass:
    def __init__(
        self,
        layout: Layout,
        edges: Doubles | None,
        sketching: Sketching | None,
        extra_accumulators: Sequence[Callable[[], Accumulator]],
    ) -> None:
        self.histograms = RocAccumulator(layout, edges)
        self.subject_counts = SubjectCounts(layout, sketching) if sketching else None
        self.extra_accumulators = [make() for make in extra_accumulators]
        self._parts: list[Accumulator] = [self.histograms]
        if self.subject_counts:
            self._parts.append(self.subject_counts)
        self._parts += self.extra_accumulators

    def add(self, block: Block) -> None:
        for part in self._parts:
            part.add(block)

    def __iadd__(self, other: _FirstPass) -> _FirstPass:
        for part, others in zip(self._parts, other._parts, strict=True):
            part += others
        return self
