"""From any of Pillow's pixel formats to the 8-bit sRGB that a viewer shows on a white page."""

from __future__ import annotations

from functools import lru_cache
from io import BytesIO
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from facecov.arrays import Pixels
from facecov.faces.failures import PhotoError

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

# Converting by strips keeps a large photo's temporary copies small.
_STRIP_PIXELS = 1 << 18
_TIFF_BITS_PER_SAMPLE = 258


def to_rgb(image: Image.Image) -> Pixels:
    if image.width * image.height <= _STRIP_PIXELS:
        return _convert(image, _white_level(image))
    pixels = np.empty((image.height, image.width, 3), np.uint8)
    rows, white = max(1, _STRIP_PIXELS // image.width), _white_level(image)
    for top in range(0, image.height, rows):
        strip = image.crop((0, top, image.width, min(top + rows, image.height)))
        pixels[top : top + rows] = _convert(strip, white)
    return pixels


def _white_level(image: Image.Image) -> int | None:
    """The value of white in gray of more than 8 bits, which Pillow's own conversion would clip."""
    if image.mode.startswith("I;16") or (image.mode == "I" and image.format == "PPM"):
        bits: int = getattr(image, "tag_v2", {}).get(_TIFF_BITS_PER_SAMPLE, (16,))[0]
        return (1 << bits) - 1
    if image.mode in ("I", "F"):
        raise PhotoError("unreadable", "signed, 32-bit and floating-point pixels have no known range")
    return None


def _convert(image: Image.Image, white: int | None) -> Pixels:
    profile = image.info.get("icc_profile")
    if white is not None:
        levels = np.asarray(image)
        gray = np.where(levels == image.info.get("transparency", -1), 255, np.rint(levels * (255 / white)))
        image = Image.fromarray(gray.astype(np.uint8))
    alpha = None
    if image.has_transparency_data:
        image = image.convert("RGBA")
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
        if "sRGB" in (source.profile.profile_description or ""):
            return None
        # Without its one-pixel cache a transform is safe to share between threads.
        return ImageCms.buildTransform(
            source, ImageCms.createProfile("sRGB"), mode, "RGB", flags=ImageCms.Flags.NOCACHE
        )
    except (OSError, ImageCms.PyCMSError):
        return None  # viewers, too, ignore a profile that is damaged or made for another kind of pixel
