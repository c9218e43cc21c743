"""The graded changes that a stress test makes to a photo.

Lengths are pixels of the face's aligned 112-pixel crop, so a grade means the same for a face of any size.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from PIL import Image, ImageDraw

from facecov._util.arrays import Doubles
from facecov.faces.quality.flaws import FLAWS
from facecov.models.card import ARCFACE_CROP

# Takes a photo, the 3×3 map from its face's crop onto it, and a grade.
Change = Callable[[Image.Image, Doubles, float], Image.Image]

_CROP_SIDE = ARCFACE_CROP.size[0]
_GRAY = (128, 128, 128)
_COVER_SIDES = (8, 104)
_COVER_GRADES = (25, 50, 75, 100)


@dataclass(frozen=True)
class Condition:
    name: str
    unit: str
    grades: tuple[float, ...]  # mildest first
    change: Change


def _roll(image: Image.Image, from_crop: Doubles, degrees: float) -> Image.Image:
    x, y, _ = from_crop @ (_CROP_SIDE / 2, _CROP_SIDE / 2, 1)
    return image.rotate(-degrees, Image.Resampling.BICUBIC, center=(x, y), fillcolor=_GRAY)


def _flaw(name: str) -> Change:
    """One seed for all photos, so that they share the flaw as the photos of one camera would."""
    return lambda image, from_crop, grade: FLAWS[name].apply(
        image, from_crop, grade, np.random.default_rng(0)
    )


def _cover(
    image: Image.Image, from_crop: Doubles, percent: float, *, start: float, top: float, bottom: float
) -> Image.Image:
    """A band that grows from the crop's row `start` until it reaches from `top` to `bottom`."""
    upper, lower = (start + (edge - start) * percent / 100 for edge in (top, bottom))
    left, right = _COVER_SIDES
    corners = np.array([(left, upper, 1), (right, upper, 1), (right, lower, 1), (left, lower, 1)])
    covered = image.copy()
    ImageDraw.Draw(covered).polygon((corners @ from_crop[:2].T).ravel().tolist(), fill=_GRAY)
    return covered


# In the crop the brows are at row 42, the eyes at 52, the nose's tip at 72 and the mouth at 92.
CONDITIONS = (
    Condition("roll", "degrees", (15, 30, 45, 90, 180), _roll),
    Condition("blur", "sigma in pixels", (1, 2, 3, 4), _flaw("blur")),
    Condition("shake", "pixels", (8, 14, 20), _flaw("shake")),
    Condition("low resolution", "pixels across the face", (32, 24, 16, 12), _flaw("low resolution")),
    Condition("noise", "sigma in levels", (25, 50), _flaw("noise")),
    Condition("JPEG loss", "quality", (20, 10, 5, 2), _flaw("JPEG loss")),
    Condition("underexposure", "stops", (-4, -6, -8), _flaw("underexposure")),
    Condition("overexposure", "stops", (1, 2, 3, 4), _flaw("overexposure")),
    Condition("watermark", "opacity", (0.4, 0.8), _flaw("watermark")),
    Condition("bulge", "gain", (0.2, 0.4), _flaw("bulge")),
    Condition("covered forehead", "% covered", _COVER_GRADES, partial(_cover, start=0, top=0, bottom=45)),
    Condition("covered eyes", "% covered", _COVER_GRADES, partial(_cover, start=52, top=39, bottom=65)),
    Condition(
        "covered nose and mouth", "% covered", _COVER_GRADES, partial(_cover, start=120, top=62, bottom=120)
    ),
)
