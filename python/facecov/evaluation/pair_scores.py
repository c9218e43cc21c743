"""Every pair's scores as Arrow batches, in the protocol's order. They name people and photos."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from facecov._util.arrays import Codes, Texts
from facecov.evaluation.pairs import TILE, BlockScorer
from facecov.evaluation.roc.blocks import Block
from facecov.faces.table import FaceTable
from facecov.protocols.protocol import AllPairs, ListedPairs, PairBlock


@dataclass(frozen=True, eq=False)
class PairScores:
    """Scores the pairs again as it is iterated, so that memory stays bounded."""

    scorer: BlockScorer
    table: FaceTable  # the scorer's rows; a template has the path of its first acquired face
    pairs: ListedPairs | AllPairs
    rows_of: Callable[[Codes], Codes]  # from the indices of listed pairs
    systems: Sequence[str]
    primary: int

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        paths, subjects = _texts(self.table.paths), _texts(self.table.subjects)
        for a, b, folds in self._blocks():
            block = self.scorer.listed(a, b)
            columns = {
                "a": _taken(paths, a),
                "b": _taken(paths, b),
                "subject_a": _taken(subjects, a),
                "subject_b": _taken(subjects, b),
                "label": pa.array(block.genuine.astype(np.int8)),
                **self._scores(block),
                **({} if folds is None else {"fold": pa.array(folds + 1)}),
            }
            for slicing, labels in zip(self.scorer.slicings, block.labels, strict=True):
                if slicing.role == "slices" and len(slicing.factors) == 1:
                    codes = pa.array(labels.astype(np.int32), mask=labels == len(slicing.values))
                    columns.setdefault(slicing.name, pa.DictionaryArray.from_arrays(codes, slicing.values))
            yield pa.RecordBatch.from_pydict(columns)

    def _scores(self, block: Block) -> dict[str, pa.Array]:
        """In float64, in which thresholds are given. A failure to acquire is null."""
        names = {self.primary: "score"}
        names |= {at: f"score_{name}" for at, name in enumerate(self.systems) if at != self.primary}
        return {
            name: pa.array(block.scores[at].astype(np.float64), from_pandas=True)
            for at, name in names.items()
        }

    def _blocks(self) -> Iterator[PairBlock]:
        if isinstance(self.pairs, ListedPairs):
            for a, b, folds in self.pairs.blocks():
                for start in range(0, len(a), TILE**2):
                    part = slice(start, start + TILE**2)
                    yield PairBlock(
                        self.rows_of(a[part]), self.rows_of(b[part]), None if folds is None else folds[part]
                    )
            return
        rows = np.arange(len(self.scorer), dtype=np.int32)
        step = max(1, TILE**2 // len(rows))
        for start in range(0, len(rows) - 1, step):
            first, second = np.nonzero(rows[start : start + step, None] < rows)
            yield PairBlock(rows[start + first], rows[second])


def _texts(values: Texts) -> pa.DictionaryArray:
    """A file name that is not UTF-8 is escaped."""
    return pa.array(
        [value.encode(errors="backslashreplace") for value in values], pa.string()
    ).dictionary_encode()


def _taken(texts: pa.DictionaryArray, rows: Codes) -> pa.DictionaryArray:
    """With only the texts that occur, since Parquet stores a dictionary for each group of rows."""
    codes = texts.indices.take(rows).dictionary_encode()
    return pa.DictionaryArray.from_arrays(codes.indices, texts.dictionary.take(codes.dictionary))
