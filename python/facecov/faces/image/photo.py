"""A photo, held at no more resolution than the views taken of it need."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from facecov import _core
from facecov._util.arrays import Doubles, Pixels
from facecov.faces.image import geometry

# The first copy keeps this long side: enough for every pass over the whole photo.
_OVERVIEW_SIDE = 800
# A reduced copy serves a view only with this many pixels to each of the view's, or it would blur.
_OVERSAMPLING = 1.2
# Up to this size, a photo that needs more than its first copy is read whole, and so never a third time.
_WHOLE_PIXELS = 16_000_000

# What each EXIF orientation asks for, in order: swap the axes, flip left-right, flip top-bottom.
_ORIENTATIONS = {
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}
_AS_STORED = (False, False, False)

# Given a wished-for reduction, returns the stored pixels and the reduction that it could give.
Reader = Callable[[int], tuple[Pixels, int]]


class Photo:
    """Coordinates are full-size pixels of the upright picture, however it is stored or reduced."""

    def __init__(self, read: Reader, stored_size: tuple[int, int], orientation: int = 1) -> None:
        self._read = read
        self._swap, self._flip_x, self._flip_y = _ORIENTATIONS.get(orientation, _AS_STORED)
        self.width, self.height = stored_size[::-1] if self._swap else stored_size
        self._orientation = orientation
        self._copies: dict[int, Pixels] = {}
        overview = _power_of_two_below(max(stored_size) / _OVERVIEW_SIDE)
        pixels, reduction = self._copy(overview)
        if reduction < overview:
            self._copies[overview] = _reduce(pixels, overview // reduction)

    @classmethod
    def of_pixels(cls, pixels: Pixels) -> Photo:
        return cls(lambda _: (pixels, 1), (pixels.shape[1], pixels.shape[0]))

    @property
    def centre(self) -> complex:
        return complex(self.width - 1, self.height - 1) / 2

    def pixels(self) -> Pixels:
        """The upright picture at full size, as RGB."""
        stored = self._copy(1)[0]
        turned = stored.swapaxes(0, 1) if self._swap else stored
        return turned[:: -1 if self._flip_y else 1, :: -1 if self._flip_x else 1]

    def reduced(self, scale: float) -> Pixels:
        """The upright picture at `scale` times its size."""
        size = (math.ceil(self.width * scale), math.ceil(self.height * scale))
        pixels: Pixels = render([self.source_for(geometry.scaling(scale))], size)[0]
        return pixels

    def source_for(self, transform: Doubles) -> tuple[Pixels, Doubles]:
        """The smallest pixels that can serve the view `transform`, and their own map onto that view."""
        pixels, to_upright = self.copy_for(geometry.magnification(transform))
        return pixels, transform @ to_upright

    def copy_for(self, scale: float) -> tuple[Pixels, Doubles]:
        """The smallest pixels that can serve a view at `scale`, and their map onto the upright picture."""
        pixels, reduction = self._copy(_power_of_two_below(1 / (scale * _OVERSAMPLING)))
        return pixels, _to_upright(self._orientation, self.width, self.height, reduction)

    def _copy(self, most_reduction: int) -> tuple[Pixels, int]:
        reduction = most_reduction
        while reduction and reduction not in self._copies:
            reduction //= 2
        if not reduction:
            whole = self._copies and self.width * self.height <= _WHOLE_PIXELS
            pixels, reduction = self._read(1 if whole else most_reduction)
            self._copies[reduction] = pixels
        return self._copies[reduction], reduction


def render(
    sources: Sequence[tuple[Pixels, Doubles]], size: tuple[int, int], *, mirror: bool = False
) -> Pixels:
    """A network's batch of views, from `Photo.source_for`. With `mirror`, each is followed by its flip."""
    transforms = np.array([transform for _, transform in sources]).reshape(-1, 3, 3)
    return warp([pixels for pixels, _ in sources], transforms, size, mirror=mirror)


def warp(
    images: Sequence[Pixels], transforms: Doubles, size: tuple[int, int], *, mirror: bool = False
) -> Pixels:
    """As `render`, with the sources' 3×3 maps in one array."""
    batch = np.empty((len(images) * (2 if mirror else 1), size[1], size[0], 3), np.uint8)
    _core.align.warp(images, transforms[:, :2], batch, mirror=mirror)
    return batch


@lru_cache(maxsize=256)
def _to_upright(orientation: int, width: int, height: int, reduction: int) -> Doubles:
    swap, flip_x, flip_y = _ORIENTATIONS.get(orientation, _AS_STORED)
    turn = np.eye(3)[[1, 0, 2]] if swap else np.eye(3)
    for axis, flip, side in ((0, flip_x, width), (1, flip_y, height)):
        if flip:
            turn[axis] *= -1
            turn[axis, 2] = side - 1
    return turn @ geometry.scaling(reduction)


def _reduce(pixels: Pixels, factor: int) -> Pixels:
    size = (math.ceil(pixels.shape[1] / factor), math.ceil(pixels.shape[0] / factor))
    reduced: Pixels = render([(pixels, geometry.scaling(1 / factor))], size)[0]
    return reduced


def _power_of_two_below(limit: float) -> int:
    return 1 << max(0, int(limit).bit_length() - 1)
