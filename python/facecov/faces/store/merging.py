"""Joining a run's faces to those of a stored table, so that no stored embedding is lost."""

import os
from collections import defaultdict
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from facecov.faces.store.stored_table import Stored
from facecov.faces.table import FaceTable, blank_like

_SAME_FACE = 0.45  # between unit vectors, a cosine of 0.9: one face of one photo, found twice


class Merge(NamedTuple):
    whole: Stored
    unlisted: list[int]  # rows of the stored table whose faces the run does not have
    failed: list[int]  # those whose photos gave the run no face
    contested: list[int]  # those in whose photos the run chose another face


def merge(current: Stored, earlier: Stored, *, exact: bool, choose_again: bool) -> Merge:
    """A stored embedding gives way only to the same face, or to the face of a new photo in its file.

    With `exact`, nothing else stays of `earlier` unless an embedding needs it. With `choose_again`, an
    embedding also gives way to another face of its photo.
    """
    (table, prints), (old, old_prints) = current, earlier
    files, old_files = table.absolute_paths(), old.absolute_paths()
    acquired, old_acquired = table.acquired, old.acquired
    rows_of = defaultdict(list)
    for row, file in enumerate(files):
        rows_of[file].append(row)
    stored_files = set(old_files[old_acquired])
    stored_faces = set(zip(old_files[old_acquired], old_prints.keys[old_acquired], strict=True))
    arrived = {prints.keys[row] for row in np.flatnonzero(acquired) if files[row] not in stored_files}

    def same_face(row: int, at: int) -> bool:
        gaps = (np.linalg.norm(new[row] - old.embeddings[name][at]) for name, new in table.embeddings.items())
        return bool(acquired[row] and (prints.keys[row] == old_prints.keys[at] or max(gaps) < _SAME_FACE))

    unlisted, failed, contested, faceless = [], [], [], []
    stand_ins: dict[int, int] = {}  # for rows of the run
    for at, file in enumerate(old_files):
        rows = rows_of.get(file, [])
        if not old_acquired[at]:
            if not rows and not exact:
                faceless.append(at)
            continue
        if any(same_face(row, at) for row in rows):
            continue
        rivals = [
            row
            for row in rows
            if table.subjects[row] == old.subjects[at] or not acquired[row]
            if row not in stand_ins and not (acquired[row] and (file, prints.keys[row]) in stored_faces)
        ]
        if not rivals:
            moved = old_prints.keys[at] in arrived and (exact or not os.path.exists(file))  # noqa: PTH110
            if not moved:
                unlisted.append(at)
        elif not acquired[row := rivals[0]]:
            failed.append(at)
            stand_ins[row] = at
        elif old_prints.contents[at] in ("", prints.contents[row]) and not choose_again:
            contested.append(at)
            stand_ins[row] = at
    if exact and not unlisted and not stand_ins:
        return Merge(current, [], [], [])
    whole = _joined(current, earlier, stand_ins, sorted(unlisted + faceless), exact=exact)
    return Merge(whole, unlisted, failed, contested)


def _joined(
    current: Stored, earlier: Stored, stand_ins: dict[int, int], others: list[int], *, exact: bool
) -> Stored:
    """The run's rows under the run's names and labels, and then `others`. Stored labels fill the gaps."""
    (table, prints), (old, old_prints) = current, earlier
    old_files, rest = old.absolute_paths(), np.array(others, int)
    kept = np.array([*stand_ins.values(), *others], int)
    order = np.concatenate([np.arange(len(table)), len(table) + len(stand_ins) + np.arange(len(rest))])
    order[list(stand_ins)] = len(table) + np.arange(len(stand_ins))
    faces = FaceTable.concatenate([replace(each, covariates={}) for each in (table, old.take(kept))])

    row_of = {face: row for row, face in enumerate(zip(old_files, old.subjects, strict=True))}
    rows = [row_of.get(face, len(old)) for face in zip(table.absolute_paths(), table.subjects, strict=True)]
    carried = {name: np.append(each, blank_like(each, 1))[rows] for name, each in old.covariates.items()}
    labels = carried | table.covariates
    for name in carried.keys() & table.covariates.keys() if not exact else ():
        new, stored = np.split(_stacked(labels[name], carried[name]), 2)
        missing = new == "" if new.dtype == object else np.isnan(new)
        labels[name] = np.where(missing, stored, new) if missing.any() else labels[name]
    covariates = {
        name: _stacked(values, old.covariates.get(name, blank_like(values, len(old)))[rest])
        for name, values in labels.items()
    }
    old_paths = old.paths if table.root.resolve() == old.root.resolve() else old_files
    whole = replace(
        faces.take(order),
        paths=np.concatenate([table.paths, old_paths[rest]]),
        subjects=np.concatenate([table.subjects, old.subjects[rest]]),
        covariates=covariates,
    )
    return Stored(whole, prints.followed_by(old_prints.take(kept)).take(order))


def _stacked(top: NDArray[Any], bottom: NDArray[Any]) -> NDArray[Any]:
    """Numbers become text where the other part is text."""
    if not len(bottom):
        return top
    parts = [top, bottom]
    if top.dtype != bottom.dtype:
        parts = [
            part if part.dtype == object else np.where(np.isnan(part), "", np.char.mod("%.15g", part))
            for part in parts
        ]
    return np.concatenate(parts, dtype=top.dtype if top.dtype == bottom.dtype else object)
