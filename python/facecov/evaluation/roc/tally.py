"""The second stage: counting errors on a replay, and keeping the few pairs that lie within a window."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from facecov import _core
from facecov._util.arrays import Doubles, Flags, Floats
from facecov.evaluation.roc.blocks import Block, Counts, Labels, Tables
from facecov.evaluation.roc.subjects import Sketching
from facecov.evaluation.roc.windows import ThresholdBins, Window
from facecov.scoring.scorer import Rows

Key = tuple[int, int]  # a system and a partition
Windows = Mapping[Key, Sequence[Sequence[Window]]]  # for each slice
Kept = NDArray[np.void]

_KEPT = np.dtype([("score", "f8"), ("a", "i4"), ("b", "i4"), ("slice", "u2"), ("genuine", "?")])


class Tally:
    """Errors between each slice's windows. Pairs within a window go to `keep`."""

    def __init__(self, windows: Windows, sketching: Sketching) -> None:
        self._threshold_bins = {key: ThresholdBins.of(slices) for key, slices in windows.items()}
        self._sketching = sketching
        self._kept: dict[Key, list[Kept]] = {key: [] for key in windows}
        self._counts = {
            key: Counts(
                key[1],
                np.zeros((len(threshold_bins.tops), 2), np.int64),
                sketching.table(len(threshold_bins.tops)),
            )
            for key, threshold_bins in self._threshold_bins.items()
        }
        self._limits: dict[int, tuple[float, float]] = {}
        for (system, _), threshold_bins in self._threshold_bins.items():
            floor, ceiling = self._limits.get(system, (np.inf, -np.inf))
            self._limits[system] = min(floor, threshold_bins.floor), max(ceiling, threshold_bins.ceiling)

    def add(self, block: Block) -> None:
        for system, limits in self._limits.items():
            scores = block.scores[system]
            candidates = self._candidates(scores, block.genuine, block.subjects, limits)
            for partition, labels in enumerate(block.partitions):
                key = system, partition
                if key in self._threshold_bins and len(within := self._count(key, candidates, labels)):
                    self.keep(key, _records(block, scores, labels, within))

    def keep(self, key: Key, pairs: Kept) -> None:
        self._kept[key].append(pairs)

    def __iadd__(self, other: Any) -> Tally:
        for key, counts in self._counts.items():
            counts.absorb(other._counts[key])
            self._kept[key] += other._kept[key]
        return self

    def settle(self, key: Key, slices: Sequence[Sequence[Window]]) -> None:
        """Make each window exact from the kept pairs, and then count those pairs too."""
        # np.concatenate is slow on many small arrays of records.
        kept = np.frombuffer(b"".join(part.tobytes() for part in self._kept.pop(key)), _KEPT)
        scores, genuine, labels, a, b = (
            kept[name].copy() for name in ("score", "genuine", "slice", "a", "b")
        )
        for index, windows in enumerate(slices):
            impostor_scores = scores[(labels == index) & ~genuine]
            for window in windows:
                if not window.exact:
                    window.settle(impostor_scores)
        # A pair outside every window has as many exact thresholds below it as it had windows.
        self._threshold_bins[key] = ThresholdBins.of(slices)
        self._count(key, self._candidates(scores, genuine, (a, b), (-np.inf, np.inf)), labels)

    def tables(self, key: Key, index: int) -> Tables:
        """A slice's rows of errors and of sketches."""
        return [table[self._threshold_bins[key].rows(index)] for table in self._counts[key].total()]

    def _candidates(
        self,
        scores: Floats | Doubles,
        genuine: Flags,
        subjects: tuple[Rows, Rows] | None,
        limits: tuple[float, float],
    ) -> _core.roc.CandidateErrors:
        sketched = self._sketching.of(subjects) if self._sketching.wanted else None
        return _core.roc.CandidateErrors(scores, genuine, *limits, sketched)

    def _count(self, key: Key, candidates: _core.roc.CandidateErrors, labels: Labels | None) -> Rows:
        threshold_bins, wanted = self._threshold_bins[key], self._sketching.wanted
        with self._counts[key].writing() as (errors, sketches):
            return candidates.count_errors(
                labels,
                threshold_bins.starts,
                threshold_bins.tops,
                threshold_bins.bottoms,
                errors,
                sketches if wanted else None,
            )


def _records(block: Block, scores: Floats | Doubles, labels: Labels | None, rows: Rows) -> Kept:
    records = np.zeros(len(rows), _KEPT)
    records["score"], records["genuine"] = scores[rows], block.genuine[rows]
    if labels is not None:
        records["slice"] = labels[rows]
    if block.subjects is not None:
        records["a"], records["b"] = (subjects[rows] for subjects in block.subjects)
    return records
