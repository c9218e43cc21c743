"""Joining a user's covariates to a protocol, by path or by subject."""

import os
import posixpath
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from facecov._util.arrays import Doubles, Indices, Texts
from facecov.covariates import CATEGORIES
from facecov.errors import InputError, short_errors
from facecov.faces.table import FaceTable, blank_like
from facecov.faces.table_io import text_array
from facecov.protocols.columns import Columns, first_names
from facecov.protocols.face_lists import read_rows
from facecov.protocols.label_columns import read_covariates
from facecov.protocols.pair_covariates import with_subject_covariates
from facecov.protocols.paths import plain_path, plain_paths
from facecov.protocols.protocol import Protocol, ScoreProtocol
from facecov.protocols.sources import (
    Data,
    files_among,
    open_source,
    path_of,
)
from facecov.tables.rows import Rows, column_name
from facecov.tables.text_file import read_lines

AnyProtocol = TypeVar("AnyProtocol", bound=Protocol | ScoreProtocol)

_NOWHERE, _SEVERAL = -1, -2


@short_errors()
def with_labels(protocol: AnyProtocol, labels: Data, *, columns: Columns = ()) -> AnyProtocol:
    """Add the covariates of `labels`, which may cover more or fewer faces than the protocol has.

    `labels` is a table with a column `path` or `subject`, or a folder with one list of photos for each
    value of a covariate. A column replaces the protocol's own of the same name. `columns` gives the
    table's own names, as in `{"subject": "Class_ID"}`.
    """
    source = open_source(labels)
    path = path_of(source)
    names = first_names(columns)
    rows = _read_lists(path) if path.is_dir() else read_rows(source, ("path",), ("subject",), names=names)
    key = "path" if "path" in rows.columns else "subject"
    covariates = read_covariates(rows, besides=("path", "subject"))
    if not covariates:
        raise InputError(f"{path}: there is no column of labels beside {key!r}")

    if isinstance(protocol, ScoreProtocol):
        if key == "path" or protocol.subjects is None:
            raise InputError(
                f"{path}: scores take labels by subject only, and the score file must name its subjects"
            )
        item_keys, row_keys = _match_subjects(protocol.subjects, rows)
    elif key == "path":
        item_keys, row_keys = _match_paths(protocol.faces, rows, path if path.is_dir() else path.parent)
    else:
        item_keys, row_keys = _match_subjects(protocol.faces.subjects, rows)
    covered = int(np.isin(item_keys, row_keys).sum())
    if not covered:
        raise rows.error(0, f"neither {key} {rows.text(key)[0].as_py()!r} nor any other is in the protocol")

    joined, notes = {}, []
    for name, values in covariates.items():
        merged, conflicts = _merge(values, row_keys, int(item_keys.max()) + 1)
        if len(conflicts) and not path.is_dir():
            row = int(conflicts[0])
            earlier = int(((row_keys == row_keys[row]) & (values == merged[row_keys[row]])).argmax())
            raise rows.error(row, f"{name} contradicts {rows.place(earlier)}, which has the same {key}")
        if len(conflicts):
            # Published lists cannot be mended by their users, and neither value can be trusted.
            merged[row_keys[conflicts]] = ""
            twice = len(set(row_keys[conflicts]))
            notes.append(f"{twice:,} photos are in two lists of {path.name}: their {name} is unknown.")
        joined[name] = merged[item_keys]
    if covered < len(item_keys):
        kind = "subjects" if isinstance(protocol, ScoreProtocol) else "faces"
        notes.append(
            f"{path.name} labels {covered:,} of {len(item_keys):,} {kind}; the others count as unknown."
        )

    labelled: Protocol | ScoreProtocol = protocol
    if isinstance(labelled, ScoreProtocol):
        labelled = with_subject_covariates(labelled, joined)
    else:
        faces = replace(labelled.faces, covariates=labelled.faces.covariates | joined)
        labelled = replace(labelled, faces=faces)
    files = (*protocol.files, *(_lists(path) if path.is_dir() else files_among(labels)))
    return cast(AnyProtocol, replace(labelled, notes=(*protocol.notes, *notes), files=files))


def _lists(folder: Path) -> list[Path]:
    return [
        file for file in sorted(folder.glob("*.txt")) if not file.name.lower().startswith((".", "readme"))
    ]


def _read_lists(folder: Path) -> Rows:
    """`lfw-gender/female_names.txt` lists the photos whose gender is female."""
    title = column_name(folder.resolve().name)
    name = next((known for known in (*CATEGORIES, "age") if title.endswith(f"_{known}")), title)
    entries = [(file, *line) for file in _lists(folder) for line in read_lines(file)]
    if not entries:
        raise InputError(f"{folder}: there is no list of photos here, such as female.txt")
    paths = pa.array([line for _, _, line in entries])
    values = pa.array([file.stem.removesuffix("_names") for file, _, _ in entries])
    return Rows({name: values, "path": paths}, lambda row: f"{entries[row][0]}, line {entries[row][1]}")


def _match_subjects(subjects: Texts, rows: Rows) -> tuple[Indices, Indices]:
    """Join keys for the protocol's items and for the rows. A row that names no item gets _NOWHERE."""
    numbers: dict[str, int] = {}
    item_keys = np.array([numbers.setdefault(subject, len(numbers)) for subject in subjects])
    codes, named = rows.ids("subject")
    return item_keys, np.array([numbers.get(subject, _NOWHERE) for subject in named])[codes]


def _match_paths(faces: FaceTable, rows: Rows, home: Path) -> tuple[Indices, Indices]:
    """A row names a photo as the protocol does, from the labels' own folder, or by the end of its path."""
    photos = plain_paths(text_array(faces.paths)).dictionary_encode()
    listed = plain_paths(rows.filled("path"))
    row_keys = np.array(pc.index_in(listed, photos.dictionary).fill_null(_NOWHERE), np.int64)
    unmatched = np.flatnonzero(row_keys == _NOWHERE)
    if len(unmatched):
        root, home_path = (plain_path(os.path.realpath(place)) for place in (faces.root, home))
        named, files = np.asarray(listed), np.asarray(photos.dictionary)
        whole = {posixpath.normpath(posixpath.join(root, path)): number for number, path in enumerate(files)}
        endings = _endings(whole, {named[row].count("/") + 1 for row in unmatched})
        for row in unmatched:
            from_home = posixpath.normpath(posixpath.join(home_path, named[row]))
            row_keys[row] = whole.get(from_home, endings.get(named[row], _NOWHERE))
        rows.refuse(row_keys == _SEVERAL, "path", "fits several photos; give more of the path")
    return np.asarray(photos.indices, np.int64), row_keys


def _endings(paths: dict[str, int], depths: set[int]) -> dict[str, int]:
    """The last few parts of each path, with and without the extension."""
    endings: dict[str, int] = {}
    for path, number in paths.items():
        parts = path.split("/")
        for depth in depths:
            ending = "/".join(parts[-depth:])
            for form in (ending, posixpath.splitext(ending)[0]):
                endings[form] = number if endings.get(form, number) == number else _SEVERAL
    return endings


def _merge(values: Texts | Doubles, row_keys: Indices, count: int) -> tuple[NDArray[Any], Indices]:
    """The first value that the rows give for each key, and the rows that give another."""
    is_text = values.dtype == object
    given = np.flatnonzero((row_keys >= 0) & (values != "" if is_text else ~np.isnan(values)))
    merged = blank_like(values, count)
    numbers, first = np.unique(row_keys[given], return_index=True)
    merged[numbers] = values[given[first]]
    return merged, given[merged[row_keys[given]] != values[given]]
