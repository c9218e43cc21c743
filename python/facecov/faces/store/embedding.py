"""Embedding a whole table: with a progress bar, each face once, and only what a stored table lacks."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
from tqdm import tqdm

from facecov._util.files import StrPath, locked
from facecov.errors import InputError
from facecov.faces.detection.policy import FaceRule
from facecov.faces.image.validation_pack import is_packed
from facecov.faces.store.aligned_sets import settled_rule
from facecov.faces.store.fingerprints import Fingerprints, fingerprint, replaced_photos
from facecov.faces.store.merging import merge
from facecov.faces.store.remeasuring import check_dimensions, predates_quality, unmeasured, with_measures
from facecov.faces.store.stored_table import (
    HOW_TO_REPLACE,
    RETRIED,
    Journal,
    Stored,
    read_store,
    store_for,
    version_of,
)
from facecov.faces.table import PENDING, FaceTable

if TYPE_CHECKING:
    from facecov.faces.pipeline import Pipeline
    from facecov.faces.pipeline.cluster import ClusterPipeline

# add: the store is a cache, so what it cannot take without a loss goes beside it, or is not stored.
# update: the store is the result, so that is an error. rechoose: the same, but a photo's face may change.
# replace: the store becomes exactly this run's rows. No other mode loses an embedding.
Mode = Literal["add", "update", "rechoose", "replace"]

_log = logging.getLogger(__name__)


def embed_table(
    pipeline: Pipeline | ClusterPipeline,
    table: FaceTable,
    rule: FaceRule,
    store: StrPath | None = None,
    *,
    mode: Mode = "add",
) -> FaceTable:
    """`table`, embedded. Nothing is written without `store`, the face table to reuse and bring up to date."""
    if len(table) and not any(table.paths):
        raise InputError("this enrolled face names no photo to embed again; enrol its photos or clip instead")
    files = map(table.file, range(len(table)))
    if not any(os.path.isfile(file) or is_packed(file) for file in files):  # noqa: PTH113
        example = f", such as {table.file(0)}" if len(table) else ""
        raise InputError(f"none of the {len(table):,} photos exists{example}")
    table = _for_this_detector(table)
    rule = settled_rule(pipeline, table, rule)
    if rule.aligned:  # a stored box would make the row look new
        table = replace(table, boxes=np.where(np.isnan(table.landmarks[:, :1, 0]), np.nan, table.boxes))
    if store is None:
        return _embed_missing(pipeline, table, rule, fingerprint(table, rule, None), [], None)

    signature, replacing = pipeline.signature, mode == "replace"
    path = store_for(Path(store), signature) if mode == "add" else Path(store)
    journal, version = Journal(path), version_of(path)
    kept, unfinished = read_store(path, signature, replacing=replacing), journal.read(signature)
    for stored in kept:
        check_dimensions(stored.faces, pipeline.pack, str(path))
    prints = fingerprint(table, rule, [stored.prints for stored in kept + unfinished])
    result = _embed_missing(pipeline, table, rule, prints, kept + unfinished, journal, replacing=replacing)
    if len(outdated := unmeasured(result, pipeline)):
        again = _with_progress(pipeline.stream(_unlabelled(result.take(outdated)), rule), len(outdated))
        result = with_measures(result, outdated, FaceTable.concatenate(list(again)))
    current = Stored(result, prints)
    if not result.acquired.any():
        journal.discard(current)
        raise InputError(
            f"no photo gave a face, so {path} was not written ({result.paths[0]}: {result.messages[0]})"
        )
    with locked(path.parent):  # not the file, which writing replaces
        if version_of(path) != version:  # another run has written it meanwhile
            kept = read_store(path, signature, replacing=replacing)
        if replacing or not kept or not result.embeddings:
            current.write(path)
        elif mode != "add" or len(outdated) or not kept[0].holds(current):
            try:
                _merged(current, kept[0], path, mode).write(path)
            except InputError:
                if len(current.faces) == 1:  # longer work is worth resuming with --replace
                    journal.discard(current)
                raise
    journal.discard(None if replacing else current)
    return replace(result, fingerprints=prints.columns())


def _merged(current: Stored, earlier: Stored, path: Path, mode: Mode) -> Stored:
    old = earlier.faces
    merged = merge(current, earlier, exact=mode != "add", choose_again=mode == "rechoose")
    if merged.unlisted and len(old) == 1:
        # An enrolled face is a table of one row: a second row would end that.
        raise InputError(f"{path} holds the face of another photo. {HOW_TO_REPLACE}")
    if merged.contested and mode != "add":
        raise InputError(f"{path} holds another face of {old.paths[merged.contested[0]]}. {HOW_TO_REPLACE}")
    absent = [row for row in merged.unlisted if mode != "add" or not os.path.exists(old.file(row))]  # noqa: PTH110
    for rows, which in (
        (absent, "are not in this run"),
        (merged.failed, "are now missing, or give no face"),
        (merged.contested, "gave this run another face"),
    ):
        if rows:
            _log.warning(
                "%s keeps %d stored faces whose photos %s, such as %s. `facecov embed --replace` drops them.",
                path,
                len(rows),
                which,
                old.paths[rows[0]],
            )
    return merged.whole


def _for_this_detector(table: FaceTable) -> FaceTable:
    """A pack's fusion and thresholds hold only for the scores of its own detector, as verifying has them.

    An earlier run's landmarks and scores go, though its boxes still say which face is meant, unless the
    photo has been replaced. A user's scores become a covariate, unless they come with landmarks, which
    skip detection.
    """
    given, missing = table.statuses == PENDING, np.float32("nan")
    located = given & np.isfinite(table.landmarks).all(axis=(1, 2))
    scores, covariates = table.detection_scores, table.covariates
    if np.isfinite(scores[given & ~located]).any():
        covariates = {"detection_score": np.where(given, scores, missing).astype(np.float64)} | covariates
    return replace(
        table,
        boxes=np.where(replaced_photos(table)[:, None], missing, table.boxes),
        fingerprints={},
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
    *,
    replacing: bool = False,
) -> FaceTable:
    sources = [_unlabelled(faces) for faces, _ in known]
    position: dict[str, int] = {}
    count = 0
    for faces, stored in known:
        too_coarse = (faces.precisions == "int8") & (pipeline.requested_precision == "float")
        # Today's detector finds faces that 0.1.0 missed, and refuses wrong ones that it took.
        sought_again = predates_quality(faces) & (replacing | ~faces.acquired)
        usable = np.flatnonzero((faces.statuses != RETRIED) & ~too_coarse & ~sought_again)
        position.update(zip(stored.keys[usable], (count + usable).tolist(), strict=True))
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
