"""Which subjects each slice holds, and sketches of how many pairs each has: see cpp/roc/sketch.hpp."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from facecov import _core
from facecov._util.arrays import Codes, Indices
from facecov.evaluation.roc.accumulator import scramble
from facecov.evaluation.roc.blocks import Block, Counts, Layout, power_of_two_within, zeros

_SKETCH_BYTES = 180e6  # for all systems and slices together
_BYTES_PER_CELL = 3 * 8  # a sketch has three parts
_FEWEST_CELLS, _MOST_PAIR_CELLS, _MOST_SUBJECT_CELLS = 1 << 8, 1 << 14, 1 << 16
_PAIRS_IN_32_BITS = 1 << 30  # a pair can add 2 to a cell
_SPARE_ROWS = 2  # beside those of the FARs: the common threshold, and failures to acquire


@dataclass(frozen=True)
class Sketching:
    subjects: int
    subject_cells: int = 1
    pair_cells: int = 1
    wanted: bool = False  # without sketches, subjects are only counted
    pairs: float = math.inf  # at most

    @classmethod
    def within_budget(cls, subjects: int, layout: Layout, fars: int) -> Sketching:
        rows = 0
        for partition, size in enumerate(layout.sizes):
            points = 0 if partition in layout.rates_only else fars + 1  # and the worst group's threshold
            rows += size * (1 + layout.systems * (_SPARE_ROWS + points))
        room = _SKETCH_BYTES / _BYTES_PER_CELL / rows

        def cells(needed: int, most: int) -> int:
            return min(1 << (needed - 1).bit_length(), power_of_two_within(room, _FEWEST_CELLS, most))

        pairs = subjects * (subjects + 1) // 2
        return cls(subjects, cells(subjects, _MOST_SUBJECT_CELLS), cells(pairs, _MOST_PAIR_CELLS), True)

    @cached_property
    def _salts(self) -> NDArray[np.uint32]:
        return scramble(np.arange(1, self.subjects + 1, dtype=np.uint64)).astype(np.uint32) | np.uint32(1)

    def table(self, rows: int) -> Indices:
        cells = 2 * self.subject_cells + self.pair_cells if self.wanted else 0
        return zeros((rows, cells), np.int32 if self.pairs < _PAIRS_IN_32_BITS else np.int64)

    def of(self, subjects: tuple[Codes, Codes] | None) -> tuple[Codes, Codes, NDArray[np.uint32], int, int]:
        """The `subjects` argument of the kernels."""
        if subjects is None:
            raise ValueError("the block names no subjects")
        return (*subjects, self._salts, self.subject_cells, self.pair_cells)


class SubjectCounts:
    """Counts pairs whatever their scores, so all systems share it."""

    def __init__(self, layout: Layout, sketching: Sketching) -> None:
        self._sketching = sketching
        self._counts = [
            Counts(partition, np.zeros((size + 1, sketching.subjects), bool), sketching.table(size + 1))
            for partition, size in enumerate(layout.sizes)
        ]

    def add(self, block: Block) -> None:
        subjects, wanted = self._sketching.of(block.subjects), self._sketching.wanted
        for counts, labels in zip(self._counts, block.partitions, strict=True):
            with counts.writing() as (seen, sketches):
                _core.roc.count_subjects(block.genuine, labels, subjects, seen, sketches if wanted else None)

    def __iadd__(self, other: SubjectCounts) -> SubjectCounts:
        for counts, others in zip(self._counts, other._counts, strict=True):
            counts.absorb(others)
        return self

    def subjects(self, partition: int, index: int) -> int:
        return int(np.count_nonzero(self._counts[partition].total()[0][index]))

    def sketch(self, partition: int, index: int) -> Indices:
        return np.asarray(self._counts[partition].total()[1][index])
