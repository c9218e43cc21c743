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


def crop_transforms(landmarks: Floats | Doubles, crop: Crop) -> Doubles:
    """The 3×3 maps onto `crop` of (faces, 5, 2) landmarks. NaN for those that lie beyond any photo."""
    transforms = np.tile(np.eye(3), (len(landmarks), 1, 1))
    transforms[:, :2] = _core.align.fit_similarity(landmarks, crop.template)
    transforms[np.abs(landmarks).max(axis=(1, 2)) >= geometry.FARTHEST] = np.nan
    return transforms


def source_of(photo: Photo, transform: Doubles) -> tuple[Pixels, Doubles]:
    """What `render` needs to draw the face with this one of `crop_transforms`."""
    if not _MAGNIFICATIONS[0] < geometry.magnification(transform) < _MAGNIFICATIONS[1]:
        raise PhotoError("no-face", "the landmarks do not describe a face")
    return photo.source_for(transform)


def crop_source(photo: Photo, landmarks: Floats | Doubles, crop: Crop) -> tuple[Pixels, Doubles]:
    """The same for one face's (5, 2) landmarks."""
    return source_of(photo, crop_transforms(landmarks[None], crop)[0])


def crop_face(photo: Photo, landmarks: Floats | Doubles, crop: Crop) -> Pixels:
    face: Pixels = render([crop_source(photo, landmarks, crop)], crop.size)[0]
    return face
