"""Cropping the faces of a table that has their landmarks."""

import numpy as np

from facecov.arrays import Pixels
from facecov.faces.align import crop_face
from facecov.faces.decode import read_photo
from facecov.faces.table import FaceTable
from facecov.models.card import Crop


def aligned_crops(faces: FaceTable, crop: Crop) -> Pixels:
    return np.stack(
        [crop_face(read_photo(faces.file(row)), faces.landmarks[row], crop) for row in range(len(faces))]
    )
