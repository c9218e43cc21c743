"""Keeping only the pairs whose faces differ in a column, such as ID photos against selfies."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from facecov._util.arrays import Codes, Doubles, Texts
from facecov.errors import InputError
from facecov.faces.table import FaceTable
from facecov.protocols.protocol import BLOCK_PAIRS, ListedPairs, PairBlock, Protocol, ScoreProtocol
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


def only_across(protocol: Protocol | ScoreProtocol, column: str) -> Protocol:
    if isinstance(protocol, ScoreProtocol):
        raise InputError(f"--across needs the {column} of each face, and a score file has no faces: use --by")
    kinds, listed, items = kinds_of(protocol.faces, column), protocol.pairs, "faces"
    if templates := protocol.templates:
        shared = np.full(templates.count, NO_KIND, np.int32)
        shared[templates.of_face] = kinds
        shared[templates.of_face[kinds != shared[templates.of_face]]] = NO_KIND
        kinds, items = shared, "templates"
    pairs = _differing(listed, kinds) if isinstance(listed, ListedPairs) else pairs_across(kinds)
    if next(pairs.blocks(), None) is None:
        raise InputError(f"none of the protocol's pairs differs in {column}")
    note = f"Only pairs that differ in {column} are compared."
    if unknown := np.count_nonzero(kinds == NO_KIND):
        note += f" {unknown:,} {items} have no {column}, and are left out."
    return replace(protocol, pairs=pairs, notes=(*protocol.notes, note))


def _differing(listed: ListedPairs, kinds: Codes) -> ListedPairs:
    def blocks() -> Iterator[PairBlock]:
        for a, b, folds in listed.blocks():
            first, second = kinds[a], kinds[b]
            kept = (first != second) & (np.minimum(first, second) != NO_KIND)
            if kept.any():
                yield PairBlock(a[kept], b[kept], None if folds is None else folds[kept])

    return replace(listed, blocks=blocks)
