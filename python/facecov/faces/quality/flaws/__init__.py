"""Generated flaws of photos, for fitting and for the stress test.

Each varies at random beyond its amount, so that what is fitted on them learns the kind and not the drawing.
"""

from collections.abc import Collection

from numpy.random import Generator
from PIL import Image

from facecov._util.arrays import Doubles
from facecov.faces.quality.flaws.camera import CAMERA_FLAWS
from facecov.faces.quality.flaws.canvas import Flaw
from facecov.faces.quality.flaws.cosmetics import COSMETICS
from facecov.faces.quality.flaws.surface import SURFACE_FLAWS
from facecov.faces.quality.flaws.warps import WARPS

__all__ = ["FLAWS", "KINDS", "Flaw", "apply_flaws", "draw_flaws"]

FLAWS = {flaw.name: flaw for flaw in (*CAMERA_FLAWS, *SURFACE_FLAWS, *COSMETICS, *WARPS)}
# In the order in which they befall a photo.
KINDS = ("occlusion", "warps", "light", "optics", "colour", "print", "overlays", "noise", "compression")

_MIXTURE_SIZES = (0.6, 0.3, 0.1)  # how often a photo has one flaw, two and three
_MILDER_IN_MIXTURE = 0.7


def draw_flaws(random: Generator, flaws: Collection[Flaw] = FLAWS.values()) -> list[tuple[Flaw, float]]:
    """One flaw or a mixture, each with its amount."""
    count = 1 + int(random.choice(len(_MIXTURE_SIZES), p=_MIXTURE_SIZES))
    listed = list(flaws)
    chosen = sorted((listed[i] for i in random.choice(len(listed), count)), key=lambda f: KINDS.index(f.kind))
    return [(flaw, flaw.amount(random.random() * _MILDER_IN_MIXTURE ** (count - 1))) for flaw in chosen]


def apply_flaws(
    image: Image.Image, from_crop: Doubles, flaws: Collection[tuple[Flaw, float]], random: Generator
) -> Image.Image:
    """`from_crop` is the 3×3 map from the face's aligned 112-pixel crop onto `image`."""
    for flaw, amount in flaws:
        image = flaw.apply(image, from_crop, amount, random)
    return image
