"""Going back to the photos of a table that has the landmarks of their faces."""

import logging
from dataclasses import replace

import numpy as np

from facecov._util.arrays import Pixels
from facecov.errors import PhotoError
from facecov.faces.align import crop_face
from facecov.faces.image.decode import read_photo
from facecov.faces.image.photo import Photo
from facecov.faces.store.fingerprints import is_replaced, replaced_photos
from facecov.faces.table import FaceTable
from facecov.models.card import Crop

_REPLACED = "the photo has been replaced since its face was found"

_log = logging.getLogger(__name__)


def located_photo(faces: FaceTable, row: int) -> Photo:
    """The photo to which a row's box and landmarks belong."""
    if is_replaced(faces, row):
        raise PhotoError("unreadable", _REPLACED, str(faces.file(row)))
    return read_photo(faces.file(row))


def aligned_crops(faces: FaceTable, crop: Crop) -> Pixels:
    return np.stack(
        [crop_face(located_photo(faces, row), faces.landmarks[row], crop) for row in range(len(faces))]
    )


def without_replaced(faces: FaceTable) -> FaceTable:
    """A stored table in which the faces of replaced photos count as not acquired."""
    stale = replaced_photos(faces) & faces.acquired
    if not stale.any():
        return faces
    _log.warning(
        "Leaving out %d faces whose photos have been replaced, such as %s. "
        "`facecov embed TABLE --out TABLE` brings the table up to date.",
        stale.sum(),
        faces.file(int(stale.argmax())),
    )
    return replace(
        faces,
        statuses=np.where(stale, "unreadable", faces.statuses),
        messages=np.where(stale, _REPLACED, faces.messages),
        embeddings={name: each * ~stale[:, None] for name, each in faces.embeddings.items()},
    )
