"""IJB-C's release with `test1` and `test2`, which keeps its covariates apart from its templates."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from facecov.tables.rows import Rows
from facecov.tables.text_table import TextTable

BOX = ("face_x", "face_y", "face_width", "face_height")


def read_annotations(path: Path) -> Rows:
    return TextTable.with_header(path, ("subject_id", "filename", *BOX)).read()


def annotated(templates: Rows, annotations: Rows) -> Rows:
    """With the columns of the same subject, file and box. A face that has no annotation gets blanks."""
    if "filename" not in templates.columns:
        return templates
    box = [name for name in BOX if name in templates.columns]
    found = pc.index_in(_keys(templates, box), _keys(annotations, box))
    added = {name: cells.take(found).fill_null("") for name, cells in annotations.columns.items()}
    if "sighting_id" in added:  # then such a face is a medium of its own
        unknown = pc.equal(pc.utf8_trim_whitespace(added["sighting_id"]), "")
        added["sighting_id"] = pc.if_else(unknown, templates.text("filename"), added["sighting_id"])
    rows = np.asarray(found.fill_null(-1))

    def place(row: int) -> str:
        return templates.place(row) + (f", with {annotations.place(rows[row])}" if rows[row] >= 0 else "")

    return replace(templates, columns=added | templates.columns, place=place)


def _keys(rows: Rows, box: list[str]) -> pa.Array:
    """The box as numbers, since one file may write 12 and the other 12.0."""
    corners = [pa.array(rows.numbers(name)).cast(pa.string()) for name in box]
    return pc.binary_join_element_wise(rows.filled("subject_id"), rows.filled("filename"), *corners, "\n")
