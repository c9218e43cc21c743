"""Keeping only the pairs whose faces differ in a column, such as ID photos against selfies."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from facecov._util.arrays import Codes, Doubles, Texts
from facecov.covariates import DIFFERENCE
from facecov.errors import InputError
from facecov.faces.table import FaceTable
from facecov.protocols.pair_covariates import MIXED
from facecov.protocols.protocol import (
    BLOCK_PAIRS,
    ListedPairs,
    PairBlock,
    Protocol,
    ScoreBlock,
    ScoreProtocol,
)
from facecov.tables.rows import column_name

NO_KIND = -1


def label_column(faces: FaceTable, column: str) -> Texts | Doubles:
    if column_name(column) not in faces.covariates:
        labels = ", ".join(faces.covariates) or "none; --labels adds some"
        raise InputError(f"the faces have no column {column!r}. Their labels are: {labels}")
    return faces.covariates[column_name(column)]


def kinds_of(faces: FaceTable, column: str) -> Codes:
    """Each face's value of the column as a number from 0, or NO_KIND where it is missing."""
    values = label_column(faces, column)
    known = ~np.isin(values, ("", "unknown")) if values.dtype == object else ~np.isnan(values)
    kinds = np.full(len(values), NO_KIND, np.int32)
    kinds[known] = np.unique(values[known], return_inverse=True)[1]
    if kinds.max(initial=NO_KIND) < 1:
        raise InputError(f"no two faces differ in {column}, so there is no pair across it")
    return kinds


def pairs_across(kinds: Codes) -> ListedPairs:
    """Each unordered pair of rows of two kinds, a block at a time."""
    rows = np.argsort(kinds, kind="stable").astype(np.int32)[np.count_nonzero(kinds == NO_KIND) :]
    ends = np.cumsum(np.bincount(kinds[rows])).tolist()

    def blocks() -> Iterator[PairBlock]:
        for begin, end in zip([0, *ends], ends, strict=False):
            own, later = rows[begin:end], rows[end:]
            step = max(1, BLOCK_PAIRS // max(1, len(later)))
            for start in range(0, len(own) if len(later) else 0, step):
                some = own[start : start + step]
                yield PairBlock(np.repeat(some, len(later)), np.tile(later, len(some)))

    return ListedPairs(blocks)


def only_across(protocol: Protocol | ScoreProtocol, column: str) -> Protocol | ScoreProtocol:
    if isinstance(protocol, ScoreProtocol):
        return _scores_across(protocol, column_name(column))
    kinds, listed, items = kinds_of(protocol.faces, column), protocol.pairs, "faces"
    if templates := protocol.templates:
        shared = np.full(templates.count, NO_KIND, np.int32)
        shared[templates.of_face] = kinds
        shared[templates.of_face[kinds != shared[templates.of_face]]] = NO_KIND
        kinds, items = shared, "templates"
    pairs = _differing(listed, kinds) if isinstance(listed, ListedPairs) else pairs_across(kinds)
    if next(pairs.blocks(), None) is None:
        raise InputError(f"none of the protocol's pairs differs in {column}")
    note = _note(column, int(np.count_nonzero(kinds == NO_KIND)), items)
    return replace(protocol, pairs=pairs, notes=(*protocol.notes, note))


def _note(column: str, unknown: int, items: str) -> str:
    left_out = f" {unknown:,} {items} have no {column}, and are left out." if unknown else ""
    return f"Only pairs that differ in {column} are compared.{left_out}"


def _scores_across(protocol: ScoreProtocol, column: str) -> ScoreProtocol:
    if MIXED not in protocol.categories.get(column, ()) and column + DIFFERENCE not in protocol.numbers:
        raise InputError(
            f"--across needs the {column} of both faces: give the scores the columns {column}_a and "
            f"{column}_b, or a column {column} that says '{MIXED}' where they differ"
        )

    def differences(block: ScoreBlock) -> Doubles:
        """Above 0 where the faces differ, and NaN where that is unknown."""
        if column not in protocol.categories:
            return np.asarray(block.covariates[column + DIFFERENCE], np.float64)
        values = protocol.categories[column]
        return np.where(values == "", np.nan, values == MIXED)[np.asarray(block.covariates[column], np.intp)]

    def blocks() -> Iterator[ScoreBlock]:
        for block in protocol.blocks():
            if (kept := differences(block) > 0).any():
                a, b = (None if side is None else side[kept] for side in (block.subject_a, block.subject_b))
                covariates = {name: values[kept] for name, values in block.covariates.items()}
                yield ScoreBlock(block.scores[..., kept], block.genuine[kept], a, b, covariates)

    if next(blocks(), None) is None:
        raise InputError(f"none of the scored pairs differs in {column}")
    folds = protocol.folds
    if folds is not None:
        folds = folds[np.concatenate([differences(block) > 0 for block in protocol.blocks()])]
    unknown = sum(int(np.isnan(differences(block)).sum()) for block in protocol.blocks())
    notes = (*protocol.notes, _note(column, unknown, "pairs"))
    return replace(protocol, blocks=blocks, folds=folds, notes=notes)


def _differing(listed: ListedPairs, kinds: Codes) -> ListedPairs:
    def blocks() -> Iterator[PairBlock]:
        for a, b, folds in listed.blocks():
            first, second = kinds[a], kinds[b]
            kept = (first != second) & (np.minimum(first, second) != NO_KIND)
            if kept.any():
                yield PairBlock(a[kept], b[kept], None if folds is None else folds[kept])

    return replace(listed, blocks=blocks)
