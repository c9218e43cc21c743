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

from facecov.errors import InputError
from facecov.faces.detection.policy import FaceRule
from facecov.faces.store.fingerprints import Fingerprints, fingerprint
from facecov.faces.table import FaceTable
from facecov.faces.table_io import is_face_table, read_signature, read_table, write_table
from facecov.models.signature import ModelSignature

CHECKPOINT_SECONDS = 5.0  # the most work that a killed run loses

RETRIED = "unreadable"  # the fault may have been the disk's

HOW_TO_REPLACE = "Choose another name, or let `facecov embed --replace` discard what it holds"

_NAME_DIGITS = 8  # of the digest in the name of a further table

_log = logging.getLogger(__name__)


class Stored(NamedTuple):
    faces: FaceTable
    prints: Fingerprints

    @classmethod
    def read(cls, path: Path) -> Stored:
        faces = read_table(path)
        if faces.signature and set(faces.embeddings) != set(
            faces.signature.networks
        ):  # names have no checksum
            raise InputError(f"{path}: the table is damaged (its embeddings are not those of its networks)")
        return cls(replace(faces, fingerprints={}), Fingerprints.from_columns(faces.fingerprints, len(faces)))

    def write(self, path: Path) -> None:
        write_table(replace(self.faces, fingerprints=self.prints.columns()), path)

    def holds(self, other: Stored) -> bool:
        """Whether each face of `other` is here, with the same labels."""
        labels = other.faces.covariates.keys()
        return labels <= self.faces.covariates.keys() and other._entries(labels) <= self._entries(labels)

    def _entries(self, labels: Iterable[str]) -> set[tuple[str, ...]]:
        faces = self.faces
        texts = [map(str, faces.covariates[name].tolist()) for name in labels]  # NaN equals no NaN
        return set(zip(faces.paths, faces.subjects, faces.statuses, self.prints.keys, *texts, strict=True))


def store_for(path: Path, signature: ModelSignature) -> Path:
    """`path`, or a table beside it where `path` holds other embeddings."""
    cause = _other_embeddings(path, signature)
    if not cause:
        return path
    beside = path.with_stem(f"{path.stem}.{signature.digest[:_NAME_DIGITS]}")
    if not beside.exists():
        _log.warning("%s was made with %s, and stays as it is. These faces go to %s.", path, cause, beside)
    return beside


def read_store(path: Path, signature: ModelSignature, *, replacing: bool) -> list[Stored]:
    """The table at `path`, if there is one whose faces can be reused."""
    if (cause := _other_embeddings(path, signature)) and not replacing:
        raise InputError(f"{path} was made with {cause}. {HOW_TO_REPLACE}")
    return [Stored.read(path)] if path.exists() and read_signature(path) == signature else []


def _other_embeddings(path: Path, signature: ModelSignature) -> str:
    """What made the embeddings at `path`, if there are any that `signature` would not make."""
    if not path.exists():
        return ""
    if not is_face_table(path):
        raise InputError(f"{path} exists and is not a face table of facecov's; choose another name")
    maker = read_signature(path)
    if maker is None:
        return "no pack of facecov's"
    return maker.difference(signature) if maker.networks else ""


def version_of(path: Path) -> tuple[int, int] | None:
    """Changes whenever the table is written."""
    return (path.stat().st_ino, path.stat().st_mtime_ns) if path.exists() else None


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
    boxed = ~now.replace_those_of(prints) & (now.keys != prints.keys)
    table.boxes[boxed] = old.boxes[boxed]
    return table


class Journal:
    """A folder beside the store. It holds what a run has embedded until the store itself is written."""

    def __init__(self, store: Path) -> None:
        self._folder = store.with_name(f".{store.name}.partial")
        self._earlier: dict[Path, Stored] = {}

    def read(self, signature: ModelSignature) -> list[Stored]:
        for file in sorted(self._folder.glob("*.parquet")):
            with suppress(InputError, FileNotFoundError):  # then its faces are embedded again
                self._earlier[file] = Stored.read(file)
        return [part for part in self._earlier.values() if part.faces.signature == signature]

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

    def discard(self, finished: Stored | None = None) -> None:
        """Given the run that has `finished`, this spares what a stopped run did on other photos."""
        spared = set() if finished is None else self._of_other_photos(finished)
        with suppress(OSError):  # the store is whole; what stays here only takes up room
            for file in set(self._folder.iterdir()) - spared:
                file.unlink(missing_ok=True)
            self._folder.rmdir()

    def _of_other_photos(self, finished: Stored) -> set[Path]:
        if not self._earlier:
            return set()
        files, contents = finished.faces.absolute_paths(), set(finished.prints.contents)
        done = set(files[finished.faces.acquired])
        return {
            name
            for name, (faces, prints) in self._earlier.items()
            for file, content in zip(faces.absolute_paths(), prints.contents, strict=True)
            if file not in done and content not in contents and os.path.exists(file)  # noqa: PTH110
        }
