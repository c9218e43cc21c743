"""The second stage: counting errors on a replay, and keeping the few pairs that lie within a window.

Windows that hold too many pairs to keep, through heavy ties or very many pairs, are narrowed first.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from facecov import _core
from facecov._util.arrays import Codes, Doubles, Flags, Floats
from facecov.evaluation.roc.blocks import Block, Counts, Labels, PairSource, Tables
from facecov.evaluation.roc.sample import ErrorSample
from facecov.evaluation.roc.subjects import Sketching
from facecov.evaluation.roc.summary import Histogram
from facecov.evaluation.roc.windows import ChangedPairsError, Key, ScoreWindow, ThresholdBins

Windows = Mapping[Key, Sequence[Sequence[ScoreWindow]]]  # for each slice
Kept = NDArray[np.void]

KEPT_PAIRS = 4_000_000  # in all windows together

_PARTS = 512  # of a window; eight such steps single out any float64
_KEPT = np.dtype([("score", "f8"), ("a", "i4"), ("b", "i4"), ("slice", "u2"), ("genuine", "?")])


class Tally:
    """Errors between each slice's windows. Pairs within a window go to `keep`."""

    def __init__(self, windows: Windows, sketching: Sketching, sampled: int | None = None) -> None:
        """`sampled` is the system to draw a sample of. The first window of each slice is the common one."""
        self.sample = None
        if sampled is not None:
            common = windows[sampled, 0][0][0]
            self.sample = ErrorSample(sampled, common.bottom, common.top)
        self._bins = {key: ThresholdBins.of(slices) for key, slices in windows.items()}
        self._sketching = sketching
        self._kept: dict[Key, list[Kept]] = {key: [] for key in windows}
        self._counts: dict[Key, Counts] = {}
        self._limits: dict[int, tuple[float, float]] = {}
        for (system, partition), bins in self._bins.items():
            errors = np.zeros((len(bins.tops), 2), np.int64)
            self._counts[system, partition] = Counts(partition, errors, sketching.table(len(bins.tops)))
            floor, ceiling = self._limits.get(system, (np.inf, -np.inf))
            self._limits[system] = min(floor, bins.floor), max(ceiling, bins.ceiling)

    def add(self, block: Block) -> None:
        if self.sample:
            self.sample.add(block)
        for system, limits in self._limits.items():
            scores = block.scores[system]
            candidates = self._candidates(scores, block.genuine, block.subjects, limits)
            for partition, labels in enumerate(block.partitions):
                key = system, partition
                if key in self._bins and len(within := self._count(key, candidates, labels)):
                    self.keep(key, _records(block, scores, labels, within))

    def keep(self, key: Key, pairs: Kept) -> None:
        self._kept[key].append(pairs)

    def __iadd__(self, other: Any) -> Tally:
        if self.sample:
            self.sample += other.sample
        for key, counts in self._counts.items():
            counts.absorb(other._counts[key])
            self._kept[key] += other._kept[key]
        return self

    def settle(self, key: Key, slices: Sequence[Sequence[ScoreWindow]]) -> None:
        """Make each window exact from the kept pairs, and then count those pairs too."""
        # np.concatenate is slow on many small arrays of records.
        kept = np.frombuffer(b"".join(part.tobytes() for part in self._kept.pop(key)), _KEPT)
        scores, genuine, labels = kept["score"].copy(), kept["genuine"].copy(), kept["slice"].copy()
        subjects = kept["a"].copy(), kept["b"].copy()
        for index, windows in enumerate(slices):
            impostor_scores = scores[(labels == index) & ~genuine]
            for window in windows:
                if not window.exact:
                    window.settle(impostor_scores)
        # A pair outside every window has as many exact thresholds below it as it had windows.
        self._bins[key] = ThresholdBins.of(slices)
        self._count(key, self._candidates(scores, genuine, subjects, (-np.inf, np.inf)), labels)

    def tables(self, key: Key, index: int) -> Tables:
        """A slice's rows of errors and of sketches."""
        return [table[self._bins[key].rows(index)] for table in self._counts[key].total()]

    def _candidates(
        self,
        scores: Floats | Doubles,
        genuine: Flags,
        subjects: tuple[Codes, Codes] | None,
        limits: tuple[float, float],
    ) -> _core.roc.CandidateErrors:
        sketched = self._sketching.of(subjects) if self._sketching.wanted else None
        return _core.roc.CandidateErrors(scores, genuine, *limits, sketched)

    def _count(self, key: Key, candidates: _core.roc.CandidateErrors, labels: Labels | None) -> Codes:
        bins, wanted = self._bins[key], self._sketching.wanted
        with self._counts[key].writing() as (errors, sketches):
            return candidates.count_errors(
                labels, bins.starts, bins.tops, bins.bottoms, errors, sketches if wanted else None
            )


def _records(block: Block, scores: Floats | Doubles, labels: Labels | None, rows: Codes) -> Kept:
    records = np.zeros(len(rows), _KEPT)
    records["score"], records["genuine"] = scores[rows], block.genuine[rows]
    if labels is not None:
        records["slice"] = labels[rows]
    if block.subjects is not None:
        records["a"], records["b"] = (subjects[rows] for subjects in block.subjects)
    return records


def narrow(source: PairSource, windows: Windows, common: Sequence[ScoreWindow]) -> None:
    """Shrink `windows`, in place, until their pairs fit. `common` ones, of partition 0, serve every slice."""
    partitions = len(windows) // len(common)
    while True:
        loads = {
            window: window.pairs * (partitions if window in common else 1)
            for slices in windows.values()
            for own in slices
            for window in own
            if not window.exact
        }
        if sum(loads.values()) <= KEPT_PAIRS:
            return
        crowded = {window for window, load in loads.items() if load * len(loads) > KEPT_PAIRS}
        chosen = {
            key: [[w for w in own if w in crowded and (key[1] == 0 or w not in common)] for own in slices]
            for key, slices in windows.items()
        }
        occupied = {key: slices for key, slices in chosen.items() if any(slices)}
        source.sweep(partial(_FinerHistograms, occupied)).apply(chosen)


class _FinerHistograms(Tally):
    """Counts the pairs of each window in finer parts, in place of keeping them."""

    def __init__(self, windows: Windows) -> None:
        super().__init__(windows, Sketching(0))
        self._windows = {key: _flat(slices) for key, slices in windows.items()}
        self._edges = {key: [_split(window) for _, window in flat] for key, flat in self._windows.items()}
        self._parts = {
            key: Counts(key[1], np.zeros((len(flat), 2, _PARTS), np.int64))
            for key, flat in self._windows.items()
        }

    def keep(self, key: Key, pairs: Kept) -> None:
        scores = pairs["score"]
        for row, (index, window) in enumerate(self._windows[key]):
            inside = (pairs["slice"] == index) & (scores >= window.bottom) & (scores <= window.top)
            parts = np.searchsorted(self._edges[key][row], scores[inside], side="right") - 1
            found = np.bincount(parts + _PARTS * pairs["genuine"][inside], minlength=2 * _PARTS)
            with self._parts[key].writing() as (counts,):
                counts[row] += found.reshape(2, _PARTS)

    def __iadd__(self, other: Any) -> _FinerHistograms:
        for key, parts in self._parts.items():
            parts.absorb(other._parts[key])
        return self

    def apply(self, windows: Windows) -> None:
        """Shrink the caller's own `windows`: after a run elsewhere, those held here are copies."""
        for key, parts in self._parts.items():
            rows = zip(_flat(windows[key]), self._edges[key], parts.total()[0], strict=True)
            for (_, window), edges, (impostor, genuine) in rows:
                if impostor.sum() != window.impostors:
                    raise ChangedPairsError
                tops = np.append(np.nextafter(edges[1:], -np.inf), window.top)
                finer = Histogram(edges[::-1], tops[::-1], impostor[::-1], genuine[::-1], 0, 0)
                vars(window).update(vars(ScoreWindow.holding(window.rank, finer)))


def _flat(slices: Sequence[Sequence[ScoreWindow]]) -> list[tuple[int, ScoreWindow]]:
    return [(index, window) for index, own in enumerate(slices) for window in own]


def _split(window: ScoreWindow) -> Doubles:
    """Lower edges with equally many floats between them, whatever the window's range."""
    magnitudes = np.abs([window.bottom, window.top]).view(np.int64).tolist()
    low, high = (m if end > 0 else -m for m, end in zip(magnitudes, (window.bottom, window.top), strict=True))
    steps = np.array([low + (high - low + 1) * part // _PARTS for part in range(_PARTS)], np.int64)
    return np.asarray(np.copysign(np.abs(steps).view(np.float64), steps))
