"""All that is needed to turn pairs of rows into a block of scores, classes and labels."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from facecov import _core
from facecov.arrays import Doubles, Floats
from facecov.evaluation import slices
from facecov.evaluation.roc.blocks import Block, Labels
from facecov.evaluation.slices import Slicing
from facecov.models.pack import Fusion
from facecov.scoring.scorer import Rows, Scorer, tile_pairs


@dataclass(frozen=True, eq=False)
class Comparison:
    """One scorer gives all of its systems; several give the primary system of each."""

    scorers: tuple[Scorer, ...]
    subjects: Rows  # of each row, numbered from 0
    slicings: tuple[Slicing, ...] = ()
    columns: Mapping[str, Labels | Doubles] = field(default_factory=dict)
    fusions: tuple[Fusion, ...] = ()  # if any, the systems are the first scorer's networks, fused by each
    named: bool = False  # blocks say which rows each pair has

    def __len__(self) -> int:
        return len(self.subjects)

    @property
    def systems(self) -> int:
        return len(self.fusions) or (
            len(self.scorers) if len(self.scorers) > 1 else len(self.scorers[0].systems)
        )

    def score(self, a: Rows, b: Rows) -> Floats:
        return self._systems([scorer.score(a, b, threads=1) for scorer in self.scorers], a, b)

    def listed(self, a: Rows, b: Rows, scores: Floats | None = None) -> Block:
        """`scores` are those of an earlier block of the same pairs."""
        subjects = _core.pairs.gather(self.subjects, a), _core.pairs.gather(self.subjects, b)
        return self._block(self.score(a, b) if scores is None else scores, a, b, subjects)

    def tile(self, rows: range, columns: range, scores: Floats | None = None) -> Block:
        """Each row with each column; where the two are the same range, each pair of distinct rows once."""
        # Listing the pairs takes a sixth of the time of scoring them, so it is left out where it can be.
        needed = rows == columns or self.slicings or self.fusions or self.named
        a, b = tile_pairs(rows, columns) if needed else tile_pairs(range(0), range(0))
        if rows == columns:
            return self.listed(a[a < b], b[a < b], scores)
        if scores is None:
            scores = self._systems([scorer.score_tile(rows, columns) for scorer in self.scorers], a, b)
        down, across = self.subjects[rows.start : rows.stop], self.subjects[columns.start : columns.stop]
        return self._block(scores, a, b, (np.repeat(down, len(across)), np.tile(across, len(down))))

    def _block(self, scores: Floats, a: Rows, b: Rows, subjects: tuple[Rows, Rows]) -> Block:
        labels = slices.label(self.slicings, self.columns, a, b)
        rows = (a, b) if self.named else None
        return Block(scores, subjects[0] == subjects[1], labels, subjects, rows)

    def _systems(self, scored: list[Floats], a: Rows, b: Rows) -> Floats:
        if not self.fusions:
            return scored[0] if len(scored) == 1 else np.stack([scores[-1] for scores in scored])
        fused = np.empty((len(self.fusions), len(a)), np.float32)
        for fusion, out in zip(self.fusions, fused, strict=True):
            self.scorers[0].fuse(scored[0], a, b, fusion, out)
        return fused
