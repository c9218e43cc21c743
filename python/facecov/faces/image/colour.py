"""From any of Pillow's pixel formats to the 8-bit sRGB that a viewer shows on a white page."""

from __future__ import annotations

from functools import lru_cache
from io import BytesIO
from typing import TYPE_CHECKING

import numpy as np
from PIL import ExifTags, Image

from facecov._util.arrays import Pixels
from facecov.errors import PhotoError
from facecov.faces.image.damage import tiff_tag

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

# Converting by strips keeps a large photo's temporary copies small.
_STRIP_PIXELS = 1 << 18
_TIFF_SIGNED = 2
_TIFF_WHITE_IS_ZERO, _TIFF_BLACK_IS_ZERO = 0, 1
# Another tone curve moves the gray, and another gamut the colours, by more than the tolerance.
_PROBES = ((128, 128, 128), (200, 80, 80), (80, 200, 80), (80, 80, 200))
_PROBE_TOLERANCE = 6


def to_rgb(image: Image.Image) -> Pixels:
    if image.width * image.height <= _STRIP_PIXELS:
        return _convert(image, _deep_range(image))
    pixels = np.empty((image.height, image.width, 3), np.uint8)
    rows, deep_range = max(1, _STRIP_PIXELS // image.width), _deep_range(image)
    for top in range(0, image.height, rows):
        strip = image.crop((0, top, image.width, min(top + rows, image.height)))
        pixels[top : top + rows] = _convert(strip, deep_range)
    return pixels


def _deep_range(image: Image.Image) -> tuple[int, int] | None:
    """Black and white in gray of more than 8 bits, which Pillow would clip, and may leave as a negative."""
    if image.mode.startswith("I;16") or (image.mode == "I" and image.format == "PPM"):
        top = (1 << tiff_tag(image, ExifTags.Base.BitsPerSample, 16)) - 1
        meaning = tiff_tag(image, ExifTags.Base.PhotometricInterpretation, _TIFF_BLACK_IS_ZERO)
        return (top, 0) if meaning == _TIFF_WHITE_IS_ZERO else (0, top)
    if image.mode in ("I", "F") or tiff_tag(image, ExifTags.Base.SampleFormat, 1) == _TIFF_SIGNED:
        raise PhotoError("unreadable", "signed, 32-bit and floating-point pixels have no known range")
    return None


def _convert(image: Image.Image, deep_range: tuple[int, int] | None) -> Pixels:
    profile = image.info.get("icc_profile")
    if deep_range is not None:
        levels, (black, white) = np.asarray(image), deep_range
        scaled = np.rint((levels.astype(float) - black) * (255 / (white - black)))
        gray = np.where(levels == image.info.get("transparency", -1), 255, scaled)
        image = Image.fromarray(gray.astype(np.uint8))
    alpha = None
    if image.has_transparency_data:
        image = (image.convert("LA") if image.mode == "La" else image).convert("RGBA")
        alpha = image.getchannel("A")
    if image.mode not in ("RGB", "CMYK"):
        image = image.convert("RGB")
    if profile and (transform := _transform_to_srgb(profile, image.mode)):
        image = transform.apply(image)
    if alpha is not None:
        image = Image.composite(image, Image.new("RGB", image.size, "white"), alpha)
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


@lru_cache(maxsize=8)
def _transform_to_srgb(profile: bytes, mode: str) -> ImageCmsTransform | None:
    from PIL import ImageCms

    try:
        source = ImageCms.ImageCmsProfile(BytesIO(profile))
        # Without its one-pixel cache a transform is safe to share between threads.
        transform = ImageCms.buildTransform(
            source, ImageCms.createProfile("sRGB"), mode, "RGB", flags=ImageCms.Flags.NOCACHE
        )
    except (OSError, ImageCms.PyCMSError):
        return None  # viewers, too, ignore a profile that is damaged or made for another kind of pixel
    # The name alone does not tell: editors write "Linear sRGB", and phones "P3 Gamut with sRGB Transfer".
    is_srgb = "sRGB" in (source.profile.profile_description or "") and _keeps_colours(transform, mode)
    return None if is_srgb else transform


def _keeps_colours(transform: ImageCmsTransform, mode: str) -> bool:
    shown = np.asarray(transform.apply(Image.fromarray(np.array([_PROBES], np.uint8)).convert(mode)), int)
    return bool(np.abs(shown - _PROBES).max() <= _PROBE_TOLERANCE)
