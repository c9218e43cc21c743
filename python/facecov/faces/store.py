"""What later runs resume from: the face table of `--out` or `--faces`, and the journal beside it."""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from facecov.arrays import Indices
from facecov.errors import InputError
from facecov.faces.columns import blank_like
from facecov.faces.fingerprints import Fingerprints, fingerprint
from facecov.faces.policy import FaceRule
from facecov.faces.table import FaceTable
from facecov.faces.table_io import is_face_table, read_with_extras, write_table
from facecov.models.identity import Identity

CHECKPOINT_SECONDS = 5.0  # the most work that a killed run loses

RETRIED = "unreadable"  # the fault may have been the disk's

_log = logging.getLogger(__name__)


class Stored(NamedTuple):
    faces: FaceTable
    prints: Fingerprints

    @classmethod
    def read(cls, path: Path) -> Stored:
        faces, extras = read_with_extras(path)
        return cls(faces, Fingerprints.from_columns(extras, len(faces)))

    def write(self, path: Path) -> None:
        write_table(self.faces, path, self.prints.columns())

    def holds(self, other: Stored) -> bool:
        """Whether each face of `other` is here, with the same labels."""
        labels = other.faces.covariates.keys()
        return labels <= self.faces.covariates.keys() and other._entries(labels) <= self._entries(labels)

    def _entries(self, labels: Iterable[str]) -> set[tuple[str, ...]]:
        faces = self.faces
        texts = [map(str, faces.covariates[name].tolist()) for name in labels]  # NaN equals no NaN
        return set(zip(faces.paths, faces.subjects, faces.statuses, self.prints.keys, *texts, strict=True))


def read_store(path: Path, identity: Identity) -> list[Stored]:
    if not path.exists():
        return []
    if not is_face_table(path):
        raise InputError(f"{path} exists and is not a face table of facecov's; choose another name")
    stored = Stored.read(path)
    if (maker := stored.faces.identity) != identity:
        cause = maker.difference(identity) if maker else "no pack of facecov's"
        _log.warning(
            "%s was made with %s. It will be replaced once every face is embedded again.", path, cause
        )
        return []
    return [stored]


def reopened(path: Path, rule: FaceRule, *, choose_again: bool) -> FaceTable:
    """A stored table's rows, to be embedded again.

    A box says which face is meant, and so overrides `rule`. It goes where the photo has changed, and where
    `rule` chose it, so that the row counts as current.
    """
    old, prints = Stored.read(path)
    table = FaceTable.pending(old.paths, old.subjects, covariates=old.covariates, root=old.root)
    if choose_again:
        return table
    now = fingerprint(table, rule, [prints])
    changed = (now.stamps != "") & (prints.stamps != "") & (now.contents != prints.contents)
    boxed = ~changed & (now.keys != prints.keys)
    table.boxes[boxed] = old.boxes[boxed]
    return table


def with_others(current: Stored, earlier: Stored) -> Stored:
    """Add the earlier faces whose photos still exist, and the columns of labels, that `current` lacks."""
    (table, prints), (old, old_prints) = current, earlier
    root, old_root = table.root.resolve(), old.root.resolve()
    listed = [os.path.normpath(root / path) for path in table.paths]
    names = set(listed)
    files = [os.path.normpath(old_root / path) for path in old.paths]
    others: Indices = np.flatnonzero([file not in names and os.path.exists(file) for file in files])  # noqa: PTH110
    rest = old.take(others)
    if root != old_root:
        rest = replace(rest, paths=np.array(files, object)[others])
    row_of = {face: row for row, face in enumerate(zip(files, old.subjects, strict=True))}
    rows = [row_of.get(face, len(old)) for face in zip(listed, table.subjects, strict=True)]
    carried = {name: np.append(each, blank_like(each, 1))[rows] for name, each in old.covariates.items()}
    table = replace(table, covariates=carried | table.covariates)
    covariates = {}
    for name, values in table.covariates.items():
        blank = blank_like(values, len(rest))
        stored = rest.covariates.get(name, blank)
        covariates[name] = stored if stored.dtype == values.dtype else blank
    whole = FaceTable.concatenate([table, replace(rest, covariates=covariates)])
    return Stored(whole, prints.followed_by(old_prints.take(others)))


class Journal:
    """A folder beside the store. It holds what a run has embedded until the store itself is written."""

    def __init__(self, store: Path) -> None:
        self._folder = store.with_name(f".{store.name}.partial")

    def read(self, identity: Identity) -> list[Stored]:
        parts = []
        for file in sorted(self._folder.glob("*.parquet")):
            with suppress(InputError, FileNotFoundError):  # then its faces are embedded again
                part = Stored.read(file)
                if part.faces.identity == identity:
                    parts.append(part)
        return parts

    def record(self, pieces: Iterator[FaceTable], prints: Fingerprints) -> list[FaceTable]:
        done: list[FaceTable] = []
        saved_pieces = saved_rows = 0

        def save() -> None:
            nonlocal saved_pieces, saved_rows
            part = FaceTable.concatenate(done[saved_pieces:])
            rows = np.arange(saved_rows, saved_rows + len(part))
            if (part.statuses != RETRIED).any():
                self._write(Stored(part, prints.take(rows)))
            saved_pieces, saved_rows = len(done), saved_rows + len(part)

        due = 0.0  # the first piece is saved at once, so that a full or read-only disk shows early
        try:
            for piece in pieces:
                done.append(piece)
                if time.monotonic() >= due:
                    save()
                    due = time.monotonic() + CHECKPOINT_SECONDS
        finally:
            if saved_pieces < len(done):
                save()
        return done

    def _write(self, part: Stored) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileNotFoundError):  # another run has just finished, and cleared the folder
            part.write(self._folder / f"{os.urandom(8).hex()}.parquet")

    def discard(self) -> None:
        with suppress(OSError):  # the store is whole; what stays here only takes up room
            for file in self._folder.iterdir():
                file.unlink(missing_ok=True)
            self._folder.rmdir()
