"""Images that are already aligned crops, and are only resized."""

from __future__ import annotations

import numpy as np

from facecov._util.arrays import Doubles
from facecov.errors import PhotoError
from facecov.faces.detection.policy import SMALLEST_FACE, FaceRule
from facecov.faces.detection.views import Detection, Search, detect_in_views
from facecov.faces.image.geometry import View
from facecov.faces.image.photo import Photo
from facecov.models.card import Crop

# The crop's height within a view of 160 pixels. The second is tried where the first shows no face.
_VIEW_SIDE, _VIEW_SPANS = 160, (100, 132)
# A data set should lose no profile. The policies of verifying and enrolling must refuse what is doubtful.
_FACE_SCORE, _SURE_FACE_SCORE = 0.4, 0.7
# As shares of the crop's height: the sizes of a face that fills it, and how far from its middle that lies.
_FACE_SIZES, _FARTHEST = (0.4, 1.35), 0.25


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
