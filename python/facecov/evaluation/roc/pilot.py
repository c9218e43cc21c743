"""Guessing the windows from a random sample of the pairs, so that both stages can share one pass.

The histograms then confirm the guesses. A wrong one costs the usual replay, and changes no result.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from facecov.evaluation.roc import tally
from facecov.evaluation.roc.accumulator import RocAccumulator
from facecov.evaluation.roc.blocks import Block, Layout, PairSource
from facecov.evaluation.roc.subjects import Sketching
from facecov.evaluation.roc.summary import Histogram
from facecov.evaluation.roc.tally import Kept, Tally, Windows
from facecov.evaluation.roc.windows import HighestWindow, Key, Plans, ScoreWindow, Targets

_DEVIATIONS = 4.5  # each guess misses about once in 150,000 runs


@dataclass(frozen=True)
class Pilot:
    source: PairSource
    weight: float  # how many pairs each of its pairs stands for


class EarlyTally(Tally):
    """Gives up if the guessed windows hold far more pairs than the sample promised."""

    def __init__(self, windows: Windows, sketching: Sketching, sampled: int | None = None) -> None:
        super().__init__(windows, sketching, sampled)
        self._held = 0  # threads may lose an update, which only delays giving up
        self.whole = True

    def add(self, block: Block) -> None:
        if self._held > 2 * tally.KEPT_PAIRS:
            self.whole = False
        else:
            super().add(block)

    def keep(self, key: Key, pairs: Kept) -> None:
        self._held += len(pairs)
        super().keep(key, pairs)

    def __iadd__(self, other: Any) -> EarlyTally:
        self._held += other._held
        self.whole &= other.whole and self._held <= 2 * tally.KEPT_PAIRS
        if self.whole:
            super().__iadd__(other)
        return self


def guess_windows(
    pilot: Pilot, layout: Layout, targets: Targets
) -> dict[Key, list[list[ScoreWindow]]] | None:
    """Each slice's common window, one for each FAR, and the worst group's; None if they hold too much."""
    histograms = pilot.source.sweep(partial(RocAccumulator, layout))
    guesses: dict[Key, list[list[ScoreWindow]]] = {}
    held = 0
    for system in range(layout.systems):
        common = targets.given_window(system) or _around(targets.fmr, histograms.histogram(system))
        held += common.pairs * len(layout.sizes)
        for partition, size in enumerate(layout.sizes):
            guesses[system, partition], rates = [], targets.rates(layout, partition)
            slices = [histograms.histogram(system, partition, index) for index in range(size)]
            at_fmr = [_around(targets.fmr, bins) for bins in slices if bins.impostor_acquired]
            for bins in slices:
                own = [_around(far, bins) for far in rates]
                if partition and rates:
                    highest = HighestWindow(at_fmr or own)
                    own.append(_between(highest.bottom, highest.top, bins))
                open_ended = [window.pairs for window in own if window.top == math.inf]  # these are nested
                held += sum(window.pairs for window in own) - sum(open_ended) + max(open_ended, default=0)
                guesses[system, partition].append([common, *own])
            if held * pilot.weight > tally.KEPT_PAIRS:
                return None
    return guesses


def confirm(guesses: Windows, plans: Plans) -> bool:
    """Whether each true window lies within its guess. If so, the plans take on the guesses they lack."""
    matched = [
        (plan, window, guess)
        for key, slices in plans.items()
        for plan, own in zip(slices, guesses[key], strict=True)
        for window, guess in zip([plan.common, *plan.at_far.values(), plan.worst_group], own, strict=False)
    ]
    if not all(guess.bottom <= true.bottom and true.top <= guess.top for _, true, guess in matched if true):
        return False
    for plan, true, guess in matched:
        if true is None:
            plan.unused.append(ScoreWindow(guess.top, guess.top))
    return True


def _around(far: float, bins: Histogram) -> ScoreWindow:
    impostors = bins.impostor_acquired
    root = math.sqrt(far * impostors)  # on this scale a count has a deviation of a half
    first = math.floor(max(0, root - _DEVIATIONS / 2) ** 2) - 1
    last = math.ceil((root + _DEVIATIONS / 2) ** 2) + 1
    top = ScoreWindow.holding(first, bins).top if first >= 0 else math.inf
    bottom = ScoreWindow.holding(last, bins).bottom if last < impostors else -math.inf
    return _between(bottom, top, bins)


def _between(bottom: float, top: float, bins: Histogram) -> ScoreWindow:
    inside = (bins.bottoms >= bottom) & (bins.tops <= top)
    return ScoreWindow(bottom, top, pairs=int(np.sum(bins.impostor + bins.genuine, where=inside)))
