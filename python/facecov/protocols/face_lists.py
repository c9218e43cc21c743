"""A user's own faces: a folder of people, or a table as CSV or Parquet."""

import logging
import math
import os
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from facecov._util.arrays import Texts
from facecov._util.files import StrPath, atomic_path
from facecov.errors import InputError, short_errors
from facecov.faces.table import FaceTable
from facecov.faces.table_io import is_face_table, read_table
from facecov.protocols.columns import Columns, first_names, headers, with_roles
from facecov.protocols.label_columns import NO_SUBJECT, read_covariates, subject_names
from facecov.protocols.pair_files import read_pairs
from facecov.protocols.paths import is_photo, plain_paths
from facecov.protocols.protocol import AllPairs, Protocol
from facecov.protocols.sources import Data, Source, files_among, open_source, path_of, with_header
from facecov.tables.frames import FrameTable
from facecov.tables.rows import Rows, encode, unescape_formulas
from facecov.tables.writing import write_csv

MAX_FACES = 20_000_000
_LONGEST_PATH = 1024  # a longer cell may be the photo itself, which tables and reports would repeat

_log = logging.getLogger(__name__)


@short_errors()
def folder(path: StrPath) -> Protocol:
    """All pairs of the photos in a folder that has one subfolder for each person."""
    return Protocol("folder", _read_folder(Path(path)))


@short_errors()
def table(path: Data, pairs: Data | None = None, *, columns: Columns = ()) -> Protocol:
    """The rows of a face table: all their pairs, or those of `pairs`. Either may be a data frame."""
    names = first_names(columns)
    faces = _read_table(path, names)
    listed = AllPairs() if pairs is None else read_pairs(open_source(pairs), faces, names)
    return Protocol("table", faces, listed, files=files_among(path, pairs))


@short_errors()
def open_faces(data: Data) -> FaceTable:
    """A folder of people or a table. Only a table that facecov wrote comes with embeddings."""
    if isinstance(data, str | os.PathLike) and Path(data).is_dir():
        return _read_folder(Path(data))
    return _read_table(data, {})


def read_rows(source: Source, *choices: Sequence[str], names: Mapping[str, str] = {}) -> Rows:
    """A whole table with all the columns of one of `choices`, perhaps under other `names`."""
    choices = tuple(dict.fromkeys([*headers(choices, names), *map(tuple, choices)]))
    if isinstance(source, FrameTable):
        _check_size(source.path, source.length)
    rows = with_header(source, *choices).read()
    _check_size(path_of(source), len(rows))
    renamed = zip(with_roles(list(rows.columns), names), rows.columns.values(), strict=True)
    return replace(rows, columns={name: cells for name, cells in renamed if name})


def _read_table(data: Data, columns: Mapping[str, str]) -> FaceTable:
    if isinstance(data, str | os.PathLike) and is_face_table(data):
        return read_table(data)
    source = open_source(data)
    path, rows = path_of(source), read_rows(source, ("path", "subject"), names=columns)
    if isinstance(source, Path):  # it may be one that `write_face_csv` wrote
        names = unescape_formulas(pa.array(rows.columns.keys(), pa.string())).to_pylist()
        cells = map(unescape_formulas, rows.columns.values())
        rows = replace(rows, columns=dict(zip(names, cells, strict=True)))
    codes, subjects = encode(subject_names(rows, "subject"))
    _warn_if_only_case_differs(path, subjects)
    paths = rows.filled("path")
    rows.refuse(pc.greater(pc.utf8_length(paths), _LONGEST_PATH), "path", "is too long to name a file")
    first_of = np.asarray(plain_paths(paths).dictionary_encode().indices)
    repeated = first_of != np.arange(len(rows))
    if repeated.any():
        rows.refuse(repeated, "path", f"is also in {rows.place(first_of[repeated.argmax()])}")
    given = {}
    if "detection_score" in rows.columns:
        scores = rows.numbers("detection_score")
        rows.refuse((scores < 0) | (scores > 1), "detection_score", "is not between 0 and 1")
        given["detection_scores"] = scores.astype(np.float32)
    covariates = read_covariates(rows, besides=("path", "subject", "detection_score"))
    return FaceTable.pending(
        np.asarray(paths), subjects[codes], covariates=covariates, root=path.parent, **given
    )


def _warn_if_only_case_differs(path: Path, subjects: Texts) -> None:
    seen: dict[str, str] = {}
    for subject in subjects:
        twin = seen.setdefault(subject.casefold(), subject)
        if twin != subject:
            _log.warning(
                "%s: subjects %.100r and %.100r differ only in case, and count as two people",
                path,
                twin,
                subject,
            )
            return


def _read_folder(root: Path) -> FaceTable:
    paths: list[str] = []
    subjects: list[str] = []
    loose = 0
    for entry in _visible(root):
        if entry.is_dir() and entry.name in NO_SUBJECT:
            _log.warning("%s: the subfolder %s names no person, and is left out", root, entry.name)
        elif entry.is_dir():
            photos = list(_photos(entry, frozenset()))
            paths += photos
            subjects += [unicodedata.normalize("NFC", entry.name)] * len(photos)
            _check_size(root, max(len(paths), 1))
        elif is_photo(entry.name):
            loose += 1
    if not paths:
        raise InputError(f"{root}: no photos were found; it must have one subfolder for each person")
    if loose:
        _log.warning("%s: %d photos lie outside any person's subfolder, and are left out", root, loose)
    return FaceTable.pending(paths, subjects, root=root)


def _photos(place: os.DirEntry[str], above: frozenset[tuple[int, int]]) -> Iterator[str]:
    """Paths that start with the name of `place`. Links are followed, but not in circles."""
    status = place.stat()
    here = status.st_dev, status.st_ino
    if here in above:
        return
    for entry in _visible(place):
        if entry.is_dir():
            yield from (f"{place.name}/{path}" for path in _photos(entry, above | {here}))
        elif is_photo(entry.name):
            yield f"{place.name}/{entry.name}"


def _visible(place: StrPath) -> list[os.DirEntry[str]]:
    with os.scandir(place) as entries:
        shown = [entry for entry in entries if not entry.name.startswith((".", "__MACOSX", "@eaDir"))]
    return sorted(shown, key=lambda entry: entry.name)


def _check_size(path: Path, rows: int) -> None:
    if not 0 < rows <= MAX_FACES:
        raise InputError(f"{path}: it has {rows:,} rows, and a table may have from 1 to {MAX_FACES:,}")


def write_face_csv(table: FaceTable, rows: Iterable[int], file: Path) -> None:
    """Rows of a face table with the user's own columns. Paths are absolute, so the file can be moved."""
    columns: dict[str, Any] = {"subject": table.subjects}
    if not all(map(math.isnan, table.detection_scores)):
        columns["detection_score"] = table.detection_scores
    columns |= table.covariates
    root = str(table.root.resolve())
    cells = (
        [
            os.path.join(root, table.paths[row]),  # noqa: PTH118 (a Path would double the time)
            *(_csv_cell(values[row]) for values in columns.values()),
        ]
        for row in rows
    )
    with atomic_path(file) as draft:
        write_csv(draft, chain([["path", *columns]], cells), errors="surrogateescape")


def _csv_cell(value: str | float) -> str | float:
    return "" if not isinstance(value, str) and math.isnan(value) else value
