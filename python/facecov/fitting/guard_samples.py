"""Flawed copies of labelled photos, found and aligned again as a user's would be."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from PIL import Image

from facecov._util.arrays import Doubles, Floats
from facecov.faces.align import crop_face
from facecov.faces.image.photo import Photo
from facecov.faces.pipeline.batch import BatchWorker
from facecov.faces.detection.policy import FaceRule
from facecov.faces.quality.flaws import Flaw, apply_flaws
from facecov.faces.table import FaceTable
from facecov.models.card import ARCFACE_CROP, Crop

_MARGIN = 20  # around the aligned crop, in its pixels: enough for the detector
_SCALES = (0.85, 1.4)  # pixels of the portrait for each of the crop
_ROLL = 0.07  # radians


def portrait(photo: Photo, landmarks: Floats, random: Generator) -> tuple[Image.Image, Doubles]:
    """The face with its surroundings, and the map from its aligned crop onto that picture."""
    scale, roll = random.uniform(*_SCALES), random.normal(0, _ROLL)
    side, middle = round((ARCFACE_CROP.size[0] + 2 * _MARGIN) * scale), ARCFACE_CROP.size[0] / 2
    from_crop = np.eye(3)
    from_crop[:2, :2] = scale * np.array([[np.cos(roll), -np.sin(roll)], [np.sin(roll), np.cos(roll)]])
    from_crop[:2, 2] = side / 2 - from_crop[:2, :2] @ (middle, middle)
    template = tuple((x, y) for x, y in _template_on(from_crop).tolist())
    return Image.fromarray(crop_face(photo, landmarks, Crop((side, side), template))), from_crop


def _template_on(from_crop: Doubles) -> Doubles:
    return np.asarray(np.array(ARCFACE_CROP.template) @ from_crop[:2, :2].T + from_crop[:2, 2])
