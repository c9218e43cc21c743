"""Both stages in turn: every threshold and error count comes out as a full sort would give it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from facecov.arrays import Doubles
from facecov.cores import usable_cores
from facecov.errors import InputError
from facecov.evaluation.results import DEFAULT_FMR, FARS, Distribution
from facecov.evaluation.roc.accumulator import RocAccumulator, fit_edges
from facecov.evaluation.roc.blocks import Accumulator, Block, Layout, Replay, Source
from facecov.evaluation.roc.measured import ExactRoc, Point, Sketches
from facecov.evaluation.roc.narrow import narrow
from facecov.evaluation.roc.subjects import Census, Sketching
from facecov.evaluation.roc.summary import Roc, distribution, distribution_edges, summarise
from facecov.evaluation.roc.tally import Key, Tally
from facecov.evaluation.roc.windows import ChangedPairsError, Ladder, Window, allowed_false_matches

Measured = list[list[list[ExactRoc]]]  # by system, partition and slice

_PLAIN = Layout()


@dataclass(frozen=True)
class Targets:
    fars: tuple[float, ...] = FARS
    fmr: float = DEFAULT_FMR  # sets each system's common threshold on all of its pairs,
    thresholds: tuple[float, ...] | None = None  # unless each system's is given here

    def __post_init__(self) -> None:
        for rate in (*self.fars, self.fmr):
            if not 0 < rate < 1:
                raise InputError(f"a false match rate must lie between 0 and 1, not {rate:g}")
        if not all(map(math.isfinite, self.thresholds or ())):
            raise InputError("a threshold must be a finite number")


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
    source: Source,
    layout: Layout,
    targets: Targets,
    *,
    edges: Doubles | None = None,
    sketching: Sketching | None = None,
    riders: Sequence[Callable[[], Accumulator]] = (),
) -> tuple[Measured, list[Accumulator]]:
    """Also returns an accumulator from each of `riders`, which see the first pass."""
    first = source.sweep(partial(_FirstPass, layout, edges, sketching, riders))
    census, others, score_type = first.census, first.riders, first.histograms.score_type
    plans = _plan(first.histograms, targets)
    del first  # the histograms' memory now serves the second pass

    windows = {key: [plan.windows for plan in slices] for key, slices in plans.items()}
    narrow(source, windows, [plans[system, 0][0].common for system in range(layout.systems)])
    ladders = {key: Ladder.of(slices) for key, slices in windows.items()}
    tally = source.sweep(partial(Tally, ladders, sketching or Sketching(0)))

    def conclude(key: Key, index: int) -> ExactRoc:
        plan, (errors, sketches) = plans[key][index], tally.tables(key, index)
        rising = sorted(window.top for window in plan.windows)

        def point(window: Window, given: float | None = None) -> Point:
            rung = rising.index(window.top)
            counts = int(errors[rung:-1, 0].sum()), int(errors[: rung + 1, 1].sum() + errors[-1, 1])
            totals = plan.roc.impostor_acquired, plan.roc.genuine
            fmr, fnmr = (
                count / total if total else None for count, total in zip(counts, totals, strict=True)
            )
            above = (
                float(np.nextafter(score_type(window.top), score_type(np.inf))) if given is None else given
            )
            return Point(above, *counts, fmr, fnmr, rung)

        at_far = {far: point(window) if window else None for far, window in plan.at_far.items()}
        for far, found in at_far.items():
            if found and found.false_matches > allowed_false_matches(far, plan.roc.impostor_acquired):
                raise ChangedPairsError
        common = point(plan.common, None if targets.thresholds is None else targets.thresholds[key[0]])
        subjects = census.subjects(key[1], index) if census else None
        sketched = None
        if census and sketching and sketching.wanted:
            sketched = Sketches(census.sketch(key[1], index), sketches, sketching.subject_cells)
        return ExactRoc(plan.roc, at_far, common, plan.distribution, subjects, sketched)

    measured: Measured = [[] for _ in range(layout.systems)]
    for key, slices in windows.items():  # partition 0 comes first, and settles the common threshold
        tally.settle(key, slices)
        measured[key[0]].append([conclude(key, index) for index in range(len(slices))])
    return measured, others


class _FirstPass:
    def __init__(
        self,
        layout: Layout,
        edges: Doubles | None,
        sketching: Sketching | None,
        riders: Sequence[Callable[[], Accumulator]],
    ) -> None:
        self.histograms = RocAccumulator(layout, edges)
        self.census = Census(layout, sketching) if sketching else None
        self.riders = [make() for make in riders]
        self._parts: list[Accumulator] = [self.histograms, *filter(None, [self.census]), *self.riders]

    def add(self, block: Block) -> None:
        for part in self._parts:
            part.add(block)

    def __iadd__(self, other: _FirstPass) -> _FirstPass:
        for part, others in zip(self._parts, other._parts, strict=True):
            part += others
        return self


@dataclass(frozen=True)
class _Plan:
    roc: Roc
    distribution: Distribution
    common: Window
    at_far: dict[float, Window | None]

    @property
    def windows(self) -> list[Window]:
        return [self.common, *filter(None, self.at_far.values())]


def _plan(histograms: RocAccumulator, targets: Targets) -> dict[Key, list[_Plan]]:
    plans: dict[Key, list[_Plan]] = {}
    layout = histograms.layout
    for system in range(layout.systems):
        overall = histograms.histogram(system)
        shared_edges, impostors = distribution_edges(overall), int(overall.impostor.sum())
        if targets.thresholds is not None:
            below = math.nextafter(targets.thresholds[system], -math.inf)
            common = Window(below, below)
        elif impostors:
            common = Window.holding(allowed_false_matches(targets.fmr, impostors), overall)
        else:
            raise InputError("there is no acquired impostor pair to set a threshold on; give a threshold")
        for partition, size in enumerate(layout.sizes):
            plans[system, partition] = []
            for index in range(size):
                bins = histograms.histogram(system, partition, index) if partition else overall
                roc = summarise(bins)
                fars = () if partition in layout.rates_only else targets.fars
                ranks = {far: allowed_false_matches(far, roc.impostor_acquired) for far in fars}
                at_far = {far: Window.holding(rank, bins) if rank else None for far, rank in ranks.items()}
                plans[system, partition].append(_Plan(roc, distribution(bins, shared_edges), common, at_far))
    return plans
