"""The worst pairs, with names and faces. They are personal data, and are shown only on request."""

import base64
import io
from dataclasses import dataclass

import numpy as np
from PIL import Image

from facecov.errors import PhotoError
from facecov.evaluation.results import ErrorPair
from facecov.faces.align import crop_face
from facecov.faces.image import geometry
from facecov.faces.image.photo import render
from facecov.faces.store.photos import located_photo
from facecov.faces.table import FaceTable
from facecov.models.card import ARCFACE_CROP

_JPEG_QUALITY = 85


@dataclass(frozen=True)
class Portrait:
    subject: str
    path: str
    picture: str | None  # a data URI; None where the photo cannot be read


@dataclass(frozen=True)
class Exhibit:
    score: float
    portraits: tuple[Portrait, ...]


def exhibit(pair: ErrorPair, faces: FaceTable) -> Exhibit:
    rows = (pair.a, pair.b)
    return Exhibit(
        pair.score, tuple(Portrait(faces.subjects[r], faces.paths[r], _picture(faces, r)) for r in rows)
    )


def _picture(faces: FaceTable, row: int) -> str | None:
    """The aligned crop; without landmarks the face's box, or else the whole photo."""
    try:
        photo = located_photo(faces, row)
        if np.isfinite(faces.landmarks[row]).all():
            pixels = crop_face(photo, faces.landmarks[row], ARCFACE_CROP)
        else:
            box = faces.boxes[row]
            x, y, width, height = box.tolist() if (box[2:] > 0).all() else (0, 0, photo.width, photo.height)
            side = ARCFACE_CROP.size[0]
            window = geometry.Window(
                complex(x + width / 2, y + height / 2), side / max(width, height), 0, side
            )
            pixels = render([photo.source_for(window.transform())], ARCFACE_CROP.size)[0]
    except PhotoError:
        return None
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=_JPEG_QUALITY)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
