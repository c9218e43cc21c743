"""Joining score files that hold the same pairs, so that their systems are compared pair by pair."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from facecov._util.arrays import Indices
from facecov.errors import InputError
from facecov.protocols.columns import SUBJECTS
from facecov.protocols.paths import plain_paths
from facecov.protocols.protocol import ScoreBlock, ScoreProtocol
from facecov.tables.rows import Rows, encode
from facecov.tables.text_table import TextTable

_Hashes = NDArray[np.int64]
_PHOTOS = ("a", "b")
_MIXER = 1_000_003


def joined(protocols: Sequence[ScoreProtocol], tables: Sequence[TextTable]) -> ScoreProtocol:
    """The first file gives the order and the covariates. The scores of the others are held in memory."""
    first = protocols[0]
    added = []
    for protocol, table in zip(protocols[1:], tables[1:], strict=True):
        order = _same_pairs(first, tables[0], protocol, table)
        added.append(np.hstack([np.atleast_2d(block.scores) for block in protocol.blocks()])[:, order])
    others = np.vstack(added)

    def blocks() -> Iterator[ScoreBlock]:
        start = 0
        for block in first.blocks():
            end = start + len(block.genuine)
            yield replace(block, scores=np.vstack([block.scores, others[:, start:end]]))
            start = end

    paths = [table.path for table in tables]
    systems = [
        f"{name}: {system}" if len(protocol.systems) > 1 else name
        for name, protocol in zip(file_names(paths), protocols, strict=True)
        for system in protocol.systems
    ]
    notes = [
        f"{name}: {note}"
        for name, each in zip(file_names(paths), protocols, strict=True)
        for note in each.notes
    ]
    files = tuple(file for protocol in protocols for file in protocol.files)
    return replace(first, blocks=blocks, systems=tuple(systems), notes=tuple(notes), files=files)


def file_names(paths: Sequence[Path]) -> list[str]:
    """The shortest endings that tell the files apart."""
    stems = [Path(path.name.removesuffix(".gz")).stem for path in paths]
    for names in (
        stems,
        [path.name for path in paths],
        [f"{path.resolve().parent.name}/{path.name}" for path in paths],
    ):
        if len(set(names)) == len(names):
            return names
    return [f"{stem} ({number})" for number, stem in enumerate(stems, 1)]


def _same_pairs(
    first: ScoreProtocol, first_table: TextTable, other: ScoreProtocol, table: TextTable
) -> Indices:
    """For each pair of the first file, its row in the other.

    A pair is known by its label, its subjects, its photos, and any column that has the same cells in both.
    """
    keys, other_keys = (
        np.concatenate([block.genuine for block in each.blocks()]).astype(np.int64) for each in (first, other)
    )
    advice = "Files that are compared hold the same pairs; --stack reads them as one longer list"
    if len(keys) != len(other_keys):
        raise InputError(
            f"{table.path} has {len(other_keys):,} pairs, and {first_table.path} has {len(keys):,}. {advice}"
        )
    shared = [
        name
        for name in first_table.names
        if name in table.names and name not in ("", "label", "score", *first.systems, *other.systems)
    ]
    hashes, other_hashes = _hashes(first_table, shared), _hashes(table, shared)
    for name in shared:
        if name in (*SUBJECTS, *_PHOTOS) or hashes[name].sum() == other_hashes[name].sum():
            keys, other_keys = keys * _MIXER + hashes[name], other_keys * _MIXER + other_hashes[name]
    if np.array_equal(keys, other_keys):
        return np.arange(len(keys))
    order, other_order = np.argsort(keys), np.argsort(other_keys)
    if not np.array_equal(keys[order], other_keys[other_order]):
        raise InputError(f"{table.path} holds other pairs than {first_table.path}. {advice}")
    if not np.diff(keys[order]).all():
        raise InputError(
            f"{table.path} has its pairs in another order than {first_table.path}, and no columns tell them "
            "apart. Sort the files alike, or name each pair's photos in the columns a and b"
        )
    rows = np.empty_like(order)
    rows[order] = other_order
    return rows


def _hashes(table: TextTable, names: Sequence[str]) -> dict[str, _Hashes]:
    def convert(rows: Rows) -> dict[str, _Hashes]:
        return {name: _hashed(plain_paths(rows.text(name))) for name in names}

    blocks = list(table.stream(convert, {})) if names else []
    return {name: np.concatenate([block[name] for block in blocks]) for name in names}


def _hashed(text: pa.Array) -> _Hashes:
    codes, values = encode(text)
    return np.fromiter(map(hash, values), np.int64, len(values))[codes]
