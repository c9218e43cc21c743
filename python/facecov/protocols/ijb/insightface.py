"""IJB-B and IJB-C as InsightFace repackaged them: loose crops, landmarks, and labelled pairs."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from facecov._util.arrays import Codes, Flags, Floats
from facecov.errors import InputError
from facecov.faces.detection.policy import FaceRule
from facecov.faces.table import FaceTable
from facecov.protocols.linking import link
from facecov.protocols.pair_files import TemplateIndex
from facecov.protocols.protocol import ListedPairs, PairBlock, Protocol, Templates
from facecov.tables.rows import Rows
from facecov.tables.text_table import TextTable

_PAIRS = "_template_pair_label.txt"
_PAIR_COLUMNS = ("first template", "second template", "label")
_POINTS = tuple(f"{axis}{point}" for point in range(1, 6) for axis in "xy")
_NOTE = "This layout names no subjects: templates that genuine pairs link count as one subject."


class _Labelled(NamedTuple):
    a: Codes
    b: Codes
    genuine: Flags


def is_present(root: Path) -> bool:
    return any(root.glob(f"meta/*{_PAIRS}"))


def read(root: Path) -> Protocol:
    pair_file, *others = sorted(root.glob(f"meta/*{_PAIRS}"))
    if others:
        raise InputError(f"{root / 'meta'}: both {pair_file.name} and {others[0].name} are here; keep one")
    prefix = pair_file.name.removesuffix(_PAIRS)
    face_file = pair_file.with_name(f"{prefix}_face_tid_mid.txt")
    rows = TextTable.headerless(face_file, ("name", "template", "medium")).read()
    ids, of_face = np.unique(rows.integers("template").astype(np.int64), return_inverse=True)
    landmark_file = pair_file.with_name(f"{prefix}_name_5pts_score.txt")
    landmarks, scores = _landmarks(landmark_file, rows)
    index = TemplateIndex(ids)

    file = TextTable.headerless(pair_file, _PAIR_COLUMNS)
    types = dict.fromkeys(_PAIR_COLUMNS, pa.int32())

    def labelled(pairs: Rows) -> _Labelled:
        labels = pairs.integers("label")
        pairs.refuse((labels != 0) & (labels != 1), "label", "is neither 0 nor 1")
        a, b = (index.find(pairs, name) for name in _PAIR_COLUMNS[:2])
        return _Labelled(a, b, genuine=labels == 1)

    subject_of = link(((a[same], b[same]) for a, b, same in file.stream(labelled, types)), len(ids))

    def checked(pairs: Rows) -> PairBlock:
        a, b, genuine = labelled(pairs)
        pairs.refuse(
            (subject_of[a] == subject_of[b]) != genuine, "label", "contradicts a chain of genuine pairs"
        )
        return PairBlock(a, b)

    subjects = np.array([f"template {number}" for number in ids], object)[subject_of[of_face]]
    given = {"landmarks": landmarks, "detection_scores": scores, "root": root / "loose_crop"}
    return Protocol(
        f"{prefix}-insightface",
        FaceTable.pending(np.asarray(rows.filled("name")), subjects, **given),
        ListedPairs(lambda: file.stream(checked, types)),
        Templates(of_face, rows.ids("medium")[0].astype(np.int64), len(ids)),
        FaceRule("center", assume_face=True),
        notes=(_NOTE,),
        files=(face_file, landmark_file, pair_file),
        linked=True,
    )


def _landmarks(path: Path, faces: Rows) -> tuple[Floats, Floats]:
    rows = TextTable.headerless(path, ("name", *_POINTS, "score")).read()
    names, listed = faces.filled("name"), rows.filled("name")
    if names.equals(listed):
        at = np.arange(len(rows))
    else:
        at = np.asarray(pc.index_in(names, listed).fill_null(-1))
    faces.refuse(at < 0, "name", f"is not in {path.name}")
    points = np.column_stack([rows.numbers(name) for name in _POINTS]).astype(np.float32)
    return points[at].reshape(-1, 5, 2), rows.numbers("score").astype(np.float32)[at]
