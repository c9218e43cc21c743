"""The photos to time: the user's own, or variations on a portrait."""

import random
from collections.abc import Iterator, Sequence
from pathlib import Path

from matplotlib import cbook
from PIL import Image, ImageEnhance, ImageOps

from facecov._util.files import StrPath
from facecov.errors import InputError
from facecov.protocols.paths import is_photo

GENERATED_SIZE = (640, 480)

_MOST_PHOTOS = 512
_GENERATED_PHOTOS = 64
_PORTRAIT_FACE = (265, 215)  # its centre, in the portrait's pixels
_BACKDROP = (40, 50, 90)
_SCALES, _ROLLS, _SHIFTS, _BRIGHTNESS = (0.8, 1.15), (-12, 12), (-0.08, 0.08), (0.8, 1.15)
_JPEG_QUALITY = 90


def sample_photos(places: Sequence[StrPath]) -> list[Path]:
    """Files, and the photos anywhere below folders. They are shuffled, so any first few stand for all."""
    files = sorted({file for place in places for file in _photos_in(Path(place))})
    if not files:
        raise InputError(f"no photos were found in {', '.join(map(str, places))}")
    return random.Random(0).sample(files, min(len(files), _MOST_PHOTOS))


def _photos_in(place: Path) -> Iterator[Path]:
    if not place.is_dir():
        yield place
        return
    for file in place.rglob("*"):
        if is_photo(file.name) and not any(part.startswith(".") for part in file.relative_to(place).parts):
            yield file


def generate_photos(folder: Path) -> list[Path]:
    """JPEG files like a webcam's, from the public-domain portrait of Grace Hopper that matplotlib ships.

    Noise would not do: a photo without a face takes the detector's longest search, and is never embedded.
    """
    with Image.open(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)) as opened:
        portrait = opened.convert("RGB")
    rng = random.Random(0)
    files = [folder / f"{number}.jpg" for number in range(_GENERATED_PHOTOS)]
    for file in files:
        _vary(portrait, rng).save(file, quality=_JPEG_QUALITY)
    return files


def _vary(portrait: Image.Image, rng: random.Random) -> Image.Image:
    turned = portrait.rotate(
        rng.uniform(*_ROLLS), Image.Resampling.BILINEAR, center=_PORTRAIT_FACE, fillcolor=_BACKDROP
    )
    scale = rng.uniform(*_SCALES)
    left, top = (
        round(side * (0.5 + rng.uniform(*_SHIFTS)) - centre * scale)
        for side, centre in zip(GENERATED_SIZE, _PORTRAIT_FACE, strict=True)
    )
    photo = Image.new("RGB", GENERATED_SIZE, _BACKDROP)
    photo.paste(ImageOps.scale(turned, scale), (left, top))
    photo = ImageEnhance.Brightness(photo).enhance(rng.uniform(*_BRIGHTNESS))
    return ImageOps.mirror(photo) if rng.random() < 0.5 else photo
