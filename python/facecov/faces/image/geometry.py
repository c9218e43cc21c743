"""Plane geometry. Pixel centres have whole coordinates, y points down, and a point is x + yj."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from facecov import _core
from facecov._util.arrays import Doubles

Points = NDArray[np.complex128]

# In pixels: beyond any real photo, and within what the warp takes.
FARTHEST = 1e7


class View(NamedTuple):
    """A square view of a photo, with `centre` in its middle and a clockwise `roll` in degrees undone."""

    centre: complex
    scale: float
    roll: float
    side: int
    flip: bool = False

    def transform(self) -> Doubles:
        """The 3×3 map from the photo to the view."""
        return _core.cascade.view_transform(*self)


def scaling(factor: float) -> Doubles:
    """Enlarges a picture about its top left corner, which is half a pixel from the origin."""
    shift = (factor - 1) / 2
    return np.array([[factor, 0, shift], [0, factor, shift], [0, 0, 1]])


def magnification(transform: Doubles) -> float:
    return math.hypot(transform[0, 0], transform[0, 1])


def as_pairs(points: Points) -> Doubles:
    return np.column_stack([points.real, points.imag])
