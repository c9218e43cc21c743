"""Every pair's scores as Arrow batches, in the protocol's order. They name people and photos."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from facecov._util.arrays import Codes, Flags, Texts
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
        shown = tuple(
            each for each in self.scorer.slicings if each.role == "slices" and len(each.factors) == 1
        )
        scorer = replace(self.scorer, slicings=shown)
        for a, b, folds in self._blocks():
            block = scorer.listed(a, b)
            columns = {
                "a": _taken(paths, a),
                "b": _taken(paths, b),
                "subject_a": _taken(subjects, a),
                "subject_b": _taken(subjects, b),
                "label": pa.array(block.genuine.astype(np.int8)),
                **self._scores(block),
                **({} if folds is None else {"fold": pa.array(folds + 1)}),
            }
            for slicing, labels in zip(shown, block.labels, strict=True):
                codes = _with_nulls(labels.view(np.int16), labels == len(slicing.values))
                columns.setdefault(
                    slicing.name, pa.DictionaryArray.from_arrays(codes, slicing.values, safe=False)
                )
            yield pa.RecordBatch.from_pydict(columns)

    def _scores(self, block: Block) -> dict[str, pa.Array]:
        """In float64, in which thresholds are given. A failure to acquire is null."""
        names = {self.primary: "score"}
        names |= {at: f"score_{name}" for at, name in enumerate(self.systems) if at != self.primary}
        return {
            name: _with_nulls(block.scores[at].astype(np.float64), np.isnan(block.scores[at]))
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
            first = rows[start : start + step]
            second = np.concatenate([rows[row + 1 :] for row in first.tolist()])
            yield PairBlock(np.repeat(first, len(rows) - 1 - first), second)


def _with_nulls(values: NDArray[np.number], null: Flags) -> pa.Array:
    """Arrow reads a mask one value at a time."""
    return pa.array(values, mask=null if null.any() else None)


def _texts(values: Texts) -> pa.DictionaryArray:
    """A file name that is not UTF-8 is escaped."""
    return pa.array(
        [value.encode(errors="backslashreplace") for value in values], pa.string()
    ).dictionary_encode()


def _taken(texts: pa.DictionaryArray, rows: Codes) -> pa.DictionaryArray:
    """With only the texts that occur, since Parquet stores a dictionary for each group of rows."""
    codes = texts.indices.take(rows).dictionary_encode()
    return pa.DictionaryArray.from_arrays(codes.indices, texts.dictionary.take(codes.dictionary), safe=False)
