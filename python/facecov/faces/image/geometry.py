"""Plane geometry. Pixel centres have whole coordinates, y points down, and a point is x + yj."""

import cmath
import math
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from facecov._util.arrays import Doubles
from facecov.models.card import ARCFACE_CROP

Points = NDArray[np.complex128]
_Place = TypeVar("_Place", complex, Points)

# In pixels: beyond any real photo, and within what the warp takes.
FARTHEST = 1e7

_UPRIGHT_FACE = np.array([complex(*point) for point in ARCFACE_CROP.template])
_UPRIGHT_FACE -= _UPRIGHT_FACE.mean()


class View(NamedTuple):
    """A square view of a photo, with `centre` in its middle and a clockwise `roll` in degrees undone."""

    centre: complex
    scale: float
    roll: float
    side: int
    flip: bool = False

    def transform(self) -> Doubles:
        """The 3×3 map from the photo to the view."""
        down = cmath.rect(self.scale, -math.radians(self.roll))
        across = -down if self.flip else down
        middle = (self.side - 1) / 2
        return np.array(
            [
                [across.real, -across.imag, middle - (across * self.centre).real],
                [down.imag, down.real, middle - (down * self.centre).imag],
                [0, 0, 1],
            ]
        )

    def to_photo(self, place: _Place) -> _Place:
        offset = place - (self.side - 1) / 2 * (1 + 1j)
        unflipped = -offset.conjugate() if self.flip else offset
        return self.centre + unflipped * cmath.rect(1 / self.scale, math.radians(self.roll))


def scaling(factor: float) -> Doubles:
    """Enlarges a picture about its top left corner, which is half a pixel from the origin."""
    shift = (factor - 1) / 2
    return np.array([[factor, 0, shift], [0, factor, shift], [0, 0, 1]])


def magnification(transform: Doubles) -> float:
    return math.hypot(transform[0, 0], transform[0, 1])


def as_pairs(points: Points) -> Doubles:
    return np.column_stack([points.real, points.imag])


def roll_of(landmarks: Points) -> Doubles:
    """The clockwise turn, in radians, that takes an upright face nearest to each set of five landmarks."""
    return np.asarray(np.angle(landmarks @ _UPRIGHT_FACE.conj()))
