"""One of IJB's metadata files: its columns under their several names, and its codes as words."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from facecov._util.arrays import Codes, Doubles, Texts
from facecov.covariates import describe
from facecov.faces.table import FaceTable
from facecov.protocols.ijb.annotations import BOX, annotated
from facecov.tables.rows import Rows
from facecov.tables.text_table import TextTable

IJBC_NOTE = "IJB-C's AGE and OCC columns are given as they stand: their meaning is unconfirmed."

_OTHER_NAMES = {"file": "filename", "face_yaw": "yaw", "indoor_outdoor": "indoor", "skintone": "skin_tone"}
_YES_NO = {0: "no", 1: "yes"}
_AGES = {0: "", 1: "0-19", 2: "20-34", 3: "35-49", 4: "50-64", 5: "65+"}
_WORDS = {
    "gender": {0: "female", 1: "male"},
    "skin_tone": {
        1: "1 light pink",
        2: "2 light yellow",
        3: "3 medium pink/brown",
        4: "4 medium yellow/brown",
        5: "5 medium dark brown",
        6: "6 dark brown",
    },
    "eyes_visible": _YES_NO,
    "nose_mouth_visible": _YES_NO,
    "forehead_visible": _YES_NO,
    "indoor": _YES_NO,
    "facial_hair": {0: "none", 1: "moustache", 2: "goatee", 3: "beard"},
}


def read_metadata(
    path: Path, annotations: Rows | None, *, age_is_coded: bool
) -> tuple[Rows, FaceTable, tuple[Codes, Texts]]:
    """The file's rows, their faces, and the id of each face's medium."""
    required = [("template_id", "subject_id", name) for name in ("filename", "file")]
    found = TextTable.with_header(path, *required).read()
    if annotations is not None:
        found = annotated(found, annotations)
    rows = replace(
        found, columns={_OTHER_NAMES.get(name, name): each for name, each in found.columns.items()}
    )

    covariates: dict[str, Texts | Doubles] = {}
    for name in rows.columns:
        if describe(name).kind == "number":
            covariates[name] = rows.numbers(name)
        elif name in _WORDS or name.startswith("occ"):
            covariates[name] = _as_words(rows, name, _WORDS.get(name, {}))
        elif name == "age":
            years = rows.numbers(name)
            if age_is_coded:
                covariates[name] = _as_words(rows, name, _AGES)
            elif (years > max(_AGES)).any():
                covariates[name] = years
            else:
                covariates[name] = _as_words(rows, name, {})
    given = {}
    if set(BOX) <= set(rows.columns):
        boxes = np.column_stack([rows.numbers(name) for name in BOX]).astype(np.float32)
        usable = (boxes[:, 2:] > 0).all(axis=1) & np.isfinite(boxes).all(axis=1)
        boxes[~usable] = np.nan
        given["boxes"] = boxes
    codes, subjects = rows.ids("subject_id")
    faces = FaceTable.pending(
        np.asarray(rows.filled("filename")), subjects[codes], covariates=covariates, **given
    )
    medium = next(name for name in ("media_id", "sighting_id", "filename") if name in rows.columns)
    return rows, faces, rows.ids(medium)


def _as_words(rows: Rows, name: str, words: Mapping[int, str]) -> Texts:
    """A code that has no word stands as it is."""
    encoded = rows.columns[name].dictionary_encode()
    codes = np.asarray(encoded.indices)
    distinct = replace(
        rows, columns={name: encoded.dictionary}, place=lambda code: rows.place(int((codes == code).argmax()))
    )
    values = ["" if np.isnan(code) else words.get(code, f"{code:g}") for code in distinct.numbers(name)]
    return np.array(values, object).take(codes)
