"""Cropping a face to a network's template."""

import numpy as np

from facecov import _core
from facecov._util.arrays import Doubles, Floats, Pixels
from facecov.errors import PhotoError
from facecov.faces.image import geometry
from facecov.faces.image.photo import Photo, render
from facecov.models.card import Crop

# Far beyond any real face, and within what the warp takes.
_MAGNIFICATIONS = (1e-4, 1e3)


def crop_source(photo: Photo, landmarks: Floats | Doubles, crop: Crop) -> tuple[Pixels, Doubles]:
    """What `render` needs to draw the face with these (5, 2) landmarks."""
    transform = np.eye(3)
    transform[:2] = _core.align.fit_similarity(landmarks[None], crop.template)[0]
    plausible = _MAGNIFICATIONS[0] < geometry.magnification(transform) < _MAGNIFICATIONS[1]
    if not (plausible and np.abs(landmarks).max() < geometry.FARTHEST):
        raise PhotoError("no-face", "the landmarks do not describe a face")
    return photo.source_for(transform)


def crop_face(photo: Photo, landmarks: Floats | Doubles, crop: Crop) -> Pixels:
    face: Pixels = render([crop_source(photo, landmarks, crop)], crop.size)[0]
    return face
