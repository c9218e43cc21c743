"""Images that are already aligned crops: taking them as they are, and recognising a data set of them."""

from __future__ import annotations

import logging
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from facecov import _core
from facecov._util.arrays import Doubles
from facecov.errors import PhotoError
from facecov.faces.detection.policy import SMALLEST_FACE, FaceRule
from facecov.faces.detection.views import Detection, Search, detect_in_views
from facecov.faces.image.decode import read_photo
from facecov.faces.image.geometry import View
from facecov.faces.image.photo import Photo
from facecov.faces.table import ALIGNED_NOTE, FaceTable
from facecov.models.card import ARCFACE_CROP, Crop

if TYPE_CHECKING:
    from facecov.faces.pipeline import Pipeline
    from facecov.faces.pipeline.cluster import ClusterPipeline

# The crop's height within a view of 160 pixels. The second is tried where the first shows no face.
_VIEW_SIDE, _VIEW_SPANS = 160, (100, 132)
# A data set should lose no profile. The policies of verifying and enrolling must refuse what is doubtful.
_FACE_SCORE, _SURE_FACE_SCORE = 0.4, 0.7
# As shares of the crop's height: the sizes of a face that fills it, and how far from its middle that lies.
_FACE_SIZES, _FARTHEST = (0.4, 1.35), 0.25

_SAMPLE = 12
_LARGEST_SIDE = 224  # of a data set that is taken for crops unasked
# As a share of the crop's height. Aligned profiles lie about 0.03 off, and crops of a face's box 0.1.
_NEAR_TEMPLATE = 0.045

_log = logging.getLogger(__name__)


def template_in(width: int, height: int, crop: Crop) -> Doubles:
    """The landmarks that resize an image to `crop`. A narrower one, such as 96 by 112, is centred."""
    middle = (np.array(crop.size) - 1) / 2
    scaled = (np.array(crop.template) - middle) * height / crop.size[1]
    return np.asarray(scaled + (np.array([width, height]) - 1) / 2)


def face_in_crop(photo: Photo, rule: FaceRule) -> Search[Detection | None]:
    """The face that fills the crop, for its pose and score. It never moves the crop.

    Crops without a face embed alike and would match, so they are refused unless the rule assumes a face.
    """
    if photo.height < SMALLEST_FACE and not rule.assume_face:
        raise PhotoError(
            "face-too-small", f"the crop is {photo.height} pixels high, and {SMALLEST_FACE} are needed"
        )
    least = _SURE_FACE_SCORE if rule.policy in ("dominant", "only") else _FACE_SCORE
    for span in _VIEW_SPANS:
        views = [View(photo.centre, span / photo.height, 0, _VIEW_SIDE)]
        [faces] = yield from detect_in_views(photo, views)
        for face in faces:
            fills = _FACE_SIZES[0] < face.size / photo.height < _FACE_SIZES[1]
            if face.score >= least and fills and abs(face.centre - photo.centre) < _FARTHEST * photo.height:
                return face
    if not rule.assume_face:
        raise PhotoError("no-face", "no face fills this crop; if it is a whole photo, give --no-aligned")
    return None


def settled_rule(pipeline: Pipeline | ClusterPipeline, table: FaceTable, rule: FaceRule) -> FaceRule:
    """`rule` with `aligned` decided: by the user, by the protocol, or else by the images."""
    rule = pipeline.rule_for(rule)
    if rule.aligned is not None:
        return rule
    aligned = table.is_aligned or _plainly_aligned(pipeline, table)
    if aligned:
        _log.warning("%s", ALIGNED_NOTE)
    return replace(rule, aligned=aligned)


def _plainly_aligned(pipeline: Pipeline | ClusterPipeline, table: FaceTable) -> bool:
    """A sample is small and of one size, and most of its faces already sit on the template."""
    if len(table) < 2 or np.isfinite(table.landmarks).any():
        return False
    rows, sizes = [], set()
    for row in np.unique(np.linspace(0, len(table) - 1, _SAMPLE).astype(int)).tolist():
        try:
            photo = read_photo(table.file(row))
        except PhotoError:
            continue
        rows.append(row)
        sizes.add((photo.width, photo.height))
        if len(sizes) > 1 or not photo.width <= photo.height <= _LARGEST_SIDE:
            return False
    if len(rows) < 2:
        return False
    [(width, height)] = sizes
    sample = FaceTable.pending(table.paths[rows], table.subjects[rows], root=table.root)
    detecting = FaceRule("center", assume_face=True, aligned=False)
    found = FaceTable.concatenate(list(pipeline.stream(sample, detecting)))
    networks = pipeline.pack.networks
    template = template_in(width, height, networks[0].card.face_crop if networks else ARCFACE_CROP)
    moves = [_move(landmarks, template) for landmarks in found.landmarks[found.acquired].astype(np.float64)]
    return 2 * sum(move < _NEAR_TEMPLATE * height for move in moves) > max(len(moves), len(rows) // 2)


def _move(landmarks: Doubles, template: Doubles) -> float:
    """How far aligning the face again would move its landmarks. A profile's never lie on the template."""
    transform = _core.align.fit_similarity(landmarks[None], template)[0]
    moved = landmarks @ transform[:, :2].T + transform[:, 2]
    return float(np.linalg.norm(moved - landmarks, axis=1).mean())
