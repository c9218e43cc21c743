"""Passive presentation attack detection: whether a face is a person or a picture of one."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from facecov._util.arrays import Doubles, Floats, Pixels
from facecov._util.files import StrPath
from facecov.faces.detection.policy import FaceRule
from facecov.faces.image.photo import Photo
from facecov.faces.pipeline.batch import BatchWorker
from facecov.faces.table import FaceTable
from facecov.models.card import Card
from facecov.models.card_io import load_card
from facecov.models.classifier import class_probabilities
from facecov.models.loading import open_model
from facecov.runtime.session import Session

LIVENESS = "liveness"  # its key in a face table's `measured`
CARDS = ("minifasnet-v2", "minifasnet-v1se")
THRESHOLD = 0.5

# The photo's short side, in faces. In a tighter crop the edges of a print are out of view, and some pass.
_LEAST_ROOM = 1.5
_SMALLEST_FACE = 48  # pixels; below it, the texture of a print is lost
_LEAST_COLOUR = (
    8  # levels between a pixel's channels. The networks know only colour, and pass some gray prints
)
_LEAST_LIVE_SHARE = 0.8  # of a clip's frames


@dataclass(frozen=True)
class LivenessCheck:
    models: tuple[tuple[Card, Session], ...]

    @classmethod
    def open(cls, folders: Sequence[StrPath] = ()) -> LivenessCheck:
        """On the CPU, since a GPU takes longer to start than these small networks take to run."""
        cards = map(load_card, CARDS)
        return cls(tuple((card, open_model(card, folders=folders, device="cpu")) for card in cards))

    def score(self, photo: Photo, box: Floats, roll: float) -> float:
        """The networks' mean probability that the face is live. NaN where they cannot judge."""
        x, y, width, height = box.tolist()
        # The networks learned on squarer boxes than YuNet's, and a stretched face looks false to them.
        face = math.sqrt(width * height)
        room = min(photo.width, photo.height)
        if not (face >= _SMALLEST_FACE and room >= _LEAST_ROOM * face):
            return math.nan
        pixels, centre, scores = photo.pixels(), (x + width / 2, y + height / 2), []
        for card, session in self.models:
            crop = card.face_crop
            assert crop.box_scale is not None
            square = _square(pixels, centre, min(crop.box_scale * face, room), crop.size[0])
            if np.ptp(square, axis=-1).max() < _LEAST_COLOUR:
                return math.nan
            upright = np.ascontiguousarray(np.rot90(square, round(roll / 90)))
            scores.append(class_probabilities(card, session, upright[None])[0, card.classes.index("live")])
        return float(np.mean(scores))


@dataclass(frozen=True)
class LivenessWorker(BatchWorker):
    """Also gives each face its liveness score."""

    check: LivenessCheck = field(kw_only=True)

    def process(self, rows: FaceTable, read: Callable[[int], Photo], rule: FaceRule) -> FaceTable:
        photo_of = cache(read)
        table = super().process(rows, photo_of, rule)
        scores = np.full(len(table), np.nan)
        for row in np.flatnonzero(table.acquired).tolist():
            scores[row] = self.check.score(photo_of(row), table.boxes[row], table.measured["roll"][row])
        return replace(table, measured=table.measured | {LIVENESS: scores})


def liveness_fault(scores: Sequence[float] | Doubles) -> str | None:
    """Why the frames with these scores do not pass, in words. A frame without a score counts as failed."""
    values = np.asarray(scores, np.float64)
    if len(values) and np.mean(values >= THRESHOLD) >= _LEAST_LIVE_SHARE:
        return None
    if np.isnan(values).all():
        return (
            "liveness cannot be checked: it needs a colour photo with room around the head and "
            f"a face of at least {_SMALLEST_FACE} pixels"
        )
    return "the face does not look live; show it to the camera in person, in even light"


def _square(pixels: Pixels, centre: tuple[float, float], side: float, size: int) -> Pixels:
    """Moved to lie within the photo. It is not anti-aliased, since the networks read the fine texture."""
    square: Pixels | Doubles = pixels
    for axis, middle in enumerate(centre[::-1]):
        length = pixels.shape[axis]
        start = min(max(middle - side / 2, 0), length - side)
        places = (start + (np.arange(size) + 0.5) * side / size - 0.5).clip(0, length - 1)
        before = np.minimum(places.astype(int), length - 2)
        weight = (places - before).reshape(-1, *[1] * (2 - axis))
        low, high = (square[(slice(None),) * axis + (index,)] for index in (before, before + 1))
        square = low * (1 - weight) + high * weight
    return np.rint(square).astype(np.uint8)
