"""Affine maps as 3×3 matrices. Pixel centres have whole coordinates, and y points down."""

import math

import numpy as np

from facecov.arrays import Doubles, Floats


def scaling(factor: float) -> Doubles:
    """Enlarges a picture about its top left corner, which is half a pixel from the origin."""
    shift = (factor - 1) / 2
    return np.array([[factor, 0, shift], [0, factor, shift], [0, 0, 1]])


def window(
    centre: Doubles, scale: float, roll: float, size: tuple[int, int], *, flip: bool = False
) -> Doubles:
    """Puts `centre` in the middle of a canvas of `size`, undoing a clockwise `roll` in degrees."""
    cos, sin = scale * math.cos(math.radians(roll)), scale * math.sin(math.radians(roll))
    xx, xy = (-cos, -sin) if flip else (cos, sin)
    x, y = centre
    return np.array(
        [
            [xx, xy, (size[0] - 1) / 2 - xx * x - xy * y],
            [-sin, cos, (size[1] - 1) / 2 + sin * x - cos * y],
            [0, 0, 1],
        ]
    )


def magnification(transform: Doubles) -> float:
    return math.hypot(transform[0, 0], transform[0, 1])


def apply(transform: Doubles, points: Doubles | Floats) -> Doubles:
    return np.asarray(points @ transform[:2, :2].T + transform[:2, 2])
