"""The worst pairs, with names and faces. They are personal data, and are shown only on request."""

import base64
import io
from dataclasses import dataclass

import numpy as np

from facecov.errors import PhotoError
from facecov.evaluation.results import ErrorPair
from facecov.faces.table import FaceTable
from facecov.report.section import Contents, Section, Variables

_JPEG_QUALITY = 85


@dataclass(frozen=True)
class Portrait:
    subject: str
    path: str
    picture: str | None  # a data URI; None where the photo cannot be read


@dataclass(frozen=True)
class ShownPair:
    score: float
    portraits: tuple[Portrait, ...]


def show_pair(pair: ErrorPair, faces: FaceTable) -> ShownPair:
    rows = (pair.a, pair.b)
    return ShownPair(
        pair.score, tuple(Portrait(faces.subjects[r], faces.paths[r], _picture(faces, r)) for r in rows)
    )


def _picture(faces: FaceTable, row: int) -> str | None:
    """The aligned crop; without landmarks the face's box, or else the whole photo."""
    # Only a page with faces needs the image libraries.
    from PIL import Image

    from facecov.faces.align import crop_face
    from facecov.faces.image import geometry
    from facecov.faces.image.photo import render
    from facecov.faces.store.photos import located_photo
    from facecov.models.card import ARCFACE_CROP

    try:
        photo = located_photo(faces, row)
        if np.isfinite(faces.landmarks[row]).all():
            pixels = crop_face(photo, faces.landmarks[row], ARCFACE_CROP)
        else:
            box = faces.boxes[row]
            x, y, width, height = box.tolist() if (box[2:] > 0).all() else (0, 0, photo.width, photo.height)
            side = ARCFACE_CROP.size[0]
            view = geometry.View(complex(x + width / 2, y + height / 2), side / max(width, height), 0, side)
            pixels = render([photo.source_for(view.transform())], ARCFACE_CROP.size)[0]
    except PhotoError:
        return None
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=_JPEG_QUALITY)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"


def _page(audit: Contents) -> Variables | None:
    worst, faces = audit.results.worst, audit.results.faces
    if not (worst and faces):
        return None
    kinds = {"False matches": worst.false_matches, "False non-matches": worst.false_non_matches}
    return {"kinds": {title: [show_pair(pair, faces) for pair in pairs] for title, pairs in kinds.items()}}


SECTION = Section(name="worst", title="Worst pairs", page=_page)
