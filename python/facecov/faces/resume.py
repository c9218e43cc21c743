"""Embedding a whole table: with a progress bar, each face once, and only what a stored table lacks."""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from tqdm import tqdm

from facecov.arrays import Indices
from facecov.errors import InputError
from facecov.faces.columns import blank_like
from facecov.faces.fingerprints import Fingerprints, fingerprint
from facecov.faces.policy import FaceRule
from facecov.faces.table import PENDING, FaceTable
from facecov.faces.table_io import is_face_table, read_with_extras, write_table
from facecov.files import StrPath
from facecov.models.identity import Identity

if TYPE_CHECKING:
    from facecov.faces.cluster_pipeline import ClusterPipeline
    from facecov.faces.pipeline import Pipeline

CHECKPOINT_SECONDS = 5.0  # the most work that a killed run loses

_RETRIED = "unreadable"  # the fault may have been the disk's

_log = logging.getLogger(__name__)

_Stored = tuple[FaceTable, Fingerprints]


def embed_table(
    pipeline: Pipeline | ClusterPipeline,
    table: FaceTable,
    rule: FaceRule,
    store: StrPath | None = None,
    *,
    keep_others: bool = True,
) -> FaceTable:
    """`table`, embedded. Nothing is written without `store`, the face table to reuse and bring up to date.

    With `keep_others` the store keeps the faces that `table` lacks, as long as their photos exist.
    """
    if not any(os.path.isfile(table.file(row)) for row in range(len(table))):  # noqa: PTH113
        example = f", such as {table.file(0)}" if len(table) else ""
        raise InputError(f"none of the {len(table):,} photos exists{example}")
    table = _for_this_detector(table)
    if store is None:
        return _embed_missing(pipeline, table, rule, fingerprint(table, rule, None), [], None)

    path = Path(store)
    journal = _Journal(path)
    kept = _read_store(path, pipeline.identity)
    known = kept + journal.read(pipeline.identity)
    prints = fingerprint(table, rule, [stored for _, stored in known])
    result = _embed_missing(pipeline, table, rule, prints, known, journal)
    if not result.acquired.any():
        journal.discard()
        raise InputError(
            f"no photo gave a face, so {path} was not written ({result.paths[0]}: {result.messages[0]})"
        )
    if not keep_others or not kept:
        write_table(result, path, prints.columns())
    elif not _entries((result, prints)) <= _entries(kept[0]):
        whole, all_prints = _with_others((result, prints), kept[0])
        write_table(whole, path, all_prints.columns())
    journal.discard()
    return result


def _for_this_detector(table: FaceTable) -> FaceTable:
    """A pack's fusion and thresholds hold only for the scores of its own detector, as verifying has them.

    An earlier run's landmarks and scores go, though its boxes still say which face is meant. A user's
    scores become a covariate, unless they come with landmarks, which skip detection.
    """
    given, missing = table.statuses == PENDING, np.float32("nan")
    located = given & np.isfinite(table.landmarks).all(axis=(1, 2))
    scores, covariates = table.detection_scores, table.covariates
    if np.isfinite(scores[given & ~located]).any():
        covariates = {"detection_score": np.where(given, scores, missing).astype(np.float64)} | covariates
    return replace(
        table,
        landmarks=np.where(located[:, None, None], table.landmarks, missing),
        detection_scores=np.where(located, scores, missing),
        covariates=covariates,
    )


def _embed_missing(
    pipeline: Pipeline | ClusterPipeline,
    table: FaceTable,
    rule: FaceRule,
    prints: Fingerprints,
    known: list[_Stored],
    journal: _Journal | None,
) -> FaceTable:
    sources = [_unlabelled(faces) for faces, _ in known]
    position: dict[str, int] = {}
    count = 0
    for faces, stored in known:
        readable = np.flatnonzero(faces.statuses != _RETRIED)
        position.update(zip(stored.keys[readable], (count + readable).tolist(), strict=True))
        count += len(faces)
    missing: list[int] = []
    for row, key in enumerate(prints.keys):
        if key not in position:
            position[key] = count + len(missing)
            missing.append(row)
    if known:
        _log.info("Embedding %d of %d faces; the others are stored.", len(missing), len(table))
    if missing:
        rows = np.array(missing)
        pieces = _with_progress(pipeline.stream(_unlabelled(table.take(rows)), rule), len(rows))
        sources += pieces if journal is None else journal.record(pieces, prints.take(rows))
    sources = [FaceTable.concatenate(sources)]  # frees the pieces before the next copy
    found = sources[0].take(np.array([position[key] for key in prints.keys]))
    labels = {"subjects": table.subjects, "covariates": table.covariates}
    return replace(found, paths=table.paths, root=table.root, **labels)  # type: ignore[arg-type]


def _entries(stored: _Stored) -> set[tuple[str, ...]]:
    faces, prints = stored
    return set(zip(faces.paths, faces.subjects, faces.statuses, prints.keys, strict=True))


def _unlabelled(table: FaceTable) -> FaceTable:
    return replace(table, covariates={})


def _with_progress(pieces: Iterator[FaceTable], total: int) -> Iterator[FaceTable]:
    with tqdm(total=total, desc="Embedding", unit=" faces", disable=None, leave=False) as bar:
        for piece in pieces:
            yield piece
            bar.update(len(piece))


def _read_store(path: Path, identity: Identity) -> list[_Stored]:
    if not path.exists():
        return []
    if not is_face_table(path):
        raise InputError(f"{path} exists and is not a face table of facecov's; choose another name")
    faces, extras = read_with_extras(path)
    if faces.identity != identity:
        cause = faces.identity.difference(identity) if faces.identity else "no pack of facecov's"
        _log.warning(
            "%s was made with %s. It will be replaced once every face is embedded again.", path, cause
        )
        return []
    return [(faces, Fingerprints.from_columns(extras, len(faces)))]


def _with_others(current: _Stored, earlier: _Stored) -> _Stored:
    """Add the earlier faces whose photos still exist and are not in the current table."""
    (table, prints), (old, old_prints) = current, earlier
    root, old_root = table.root.resolve(), old.root.resolve()
    names = {os.path.normpath(root / path) for path in table.paths}
    files = [os.path.normpath(old_root / path) for path in old.paths]
    others: Indices = np.flatnonzero([file not in names and os.path.exists(file) for file in files])  # noqa: PTH110
    rest = old.take(others)
    if root != old_root:
        rest = replace(rest, paths=np.array(files, object)[others])
    covariates = {}
    for name, values in table.covariates.items():
        blank = blank_like(values, len(rest))
        stored = rest.covariates.get(name, blank)
        covariates[name] = stored if stored.dtype == values.dtype else blank
    whole = FaceTable.concatenate([table, replace(rest, covariates=covariates)])
    return whole, prints.followed_by(old_prints.take(others))


class _Journal:
    """A folder beside the store. It holds what a run has embedded until the store itself is written."""

    def __init__(self, store: Path) -> None:
        self._folder = store.with_name(f".{store.name}.partial")

    def read(self, identity: Identity) -> list[_Stored]:
        parts = []
        for file in sorted(self._folder.glob("*.parquet")):
            with suppress(InputError, FileNotFoundError):  # then its faces are embedded again
                faces, extras = read_with_extras(file)
                if faces.identity == identity:
                    parts.append((faces, Fingerprints.from_columns(extras, len(faces))))
        return parts

    def record(self, pieces: Iterator[FaceTable], prints: Fingerprints) -> list[FaceTable]:
        done: list[FaceTable] = []
        saved_pieces = saved_rows = 0

        def save() -> None:
            nonlocal saved_pieces, saved_rows
            part = FaceTable.concatenate(done[saved_pieces:])
            rows = np.arange(saved_rows, saved_rows + len(part))
            if (part.statuses != _RETRIED).any():
                self._write(part, prints.take(rows))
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

    def _write(self, part: FaceTable, prints: Fingerprints) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileNotFoundError):  # another run has just finished, and cleared the folder
            write_table(part, self._folder / f"{os.urandom(8).hex()}.parquet", prints.columns())

    def discard(self) -> None:
        with suppress(OSError):  # the store is whole; what stays here only takes up room
            for file in self._folder.iterdir():
                file.unlink(missing_ok=True)
            self._folder.rmdir()
