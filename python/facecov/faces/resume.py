"""Embedding a whole table: with a progress bar, each face once, and only what a stored table lacks."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from tqdm import tqdm

from facecov.errors import InputError
from facecov.faces.fingerprints import Fingerprints, fingerprint
from facecov.faces.policy import FaceRule
from facecov.faces.store import RETRIED, Journal, Stored, read_store, with_others
from facecov.faces.table import PENDING, FaceTable
from facecov.files import StrPath

if TYPE_CHECKING:
    from facecov.faces.cluster_pipeline import ClusterPipeline
    from facecov.faces.pipeline import Pipeline

_log = logging.getLogger(__name__)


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
    journal = Journal(path)
    kept = read_store(path, pipeline.identity)
    known = kept + journal.read(pipeline.identity)
    prints = fingerprint(table, rule, [stored.prints for stored in known])
    result = _embed_missing(pipeline, table, rule, prints, known, journal)
    if not result.acquired.any():
        journal.discard()
        raise InputError(
            f"no photo gave a face, so {path} was not written ({result.paths[0]}: {result.messages[0]})"
        )
    current = Stored(result, prints)
    if not keep_others or not kept:
        current.write(path)
    elif not kept[0].holds(current):
        with_others(current, kept[0]).write(path)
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
    known: list[Stored],
    journal: Journal | None,
) -> FaceTable:
    sources = [_unlabelled(faces) for faces, _ in known]
    position: dict[str, int] = {}
    count = 0
    for faces, stored in known:
        readable = np.flatnonzero(faces.statuses != RETRIED)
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
    return replace(
        found, paths=table.paths, root=table.root, subjects=table.subjects, covariates=table.covariates
    )


def _unlabelled(table: FaceTable) -> FaceTable:
    return replace(table, covariates={})


def _with_progress(pieces: Iterator[FaceTable], total: int) -> Iterator[FaceTable]:
    with tqdm(total=total, desc="Embedding", unit=" faces", disable=None, leave=False) as bar:
        for piece in pieces:
            yield piece
            bar.update(len(piece))
