"""From any of Pillow's pixel formats to the 8-bit sRGB that a viewer shows on a white page."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from io import BytesIO
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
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
_FULL_16_BITS = 0xFFFF
# Cameras write 10 or 12 bits into 16-bit files without saying so.
_CAMERA_DEPTHS = (10, 12)
_LEAST_CAMERA_SPAN = 512  # a photo spans half its range or more
# Editors write these, and use the whole range.
_EDITOR_KEYS = ("icc_profile", "srgb", "gamma")


def to_rgb(image: Image.Image) -> Pixels:
    if image.width * image.height <= _STRIP_PIXELS:
        return _convert(image, _deep_range(image))
    pixels = np.empty((image.height, image.width, 3), np.uint8)
    rows, deep_range = max(1, _STRIP_PIXELS // image.width), _deep_range(image)
    for top in range(0, image.height, rows):
        strip = image.crop((0, top, image.width, min(top + rows, image.height)))
        pixels[top : top + rows] = _convert(strip, deep_range)
    return pixels


def white_level(levels: NDArray[np.uint16], image: Image.Image) -> int:
    """White in the 16-bit `levels` of `image`: a camera's 1023 or 4095 where they fit one, or else 65535."""
    brightest = int(levels.max())
    if brightest >= 1 << _CAMERA_DEPTHS[-1] or brightest - int(levels.min()) < _LEAST_CAMERA_SPAN:
        return _FULL_16_BITS
    # No photo has fewer than 8 bits, so the step between its levels sets a least depth.
    least_white = max(brightest, 255 * int(np.gcd.reduce(levels, axis=None)))
    whites = [(1 << depth) - 1 for depth in _CAMERA_DEPTHS if least_white < 1 << depth]
    return whites[0] if whites and not any(key in image.info for key in _EDITOR_KEYS) else _FULL_16_BITS


def camera_colour(image: Image.Image, high: Pixels, read_low: Callable[[], Pixels]) -> Pixels:
    """Pillow keeps only the `high` bytes of 16-bit colour, which hold little of a camera's 10 or 12 bits."""
    if high.max() >> (_CAMERA_DEPTHS[-1] - 8) or image.info.get("icc_profile"):
        return high
    levels = high.astype(np.uint16)
    levels <<= 8
    levels |= read_low()
    white = white_level(levels, image)
    if white == _FULL_16_BITS:
        return high
    pixels: Pixels = np.rint(np.arange(white + 1) * (255 / white)).astype(np.uint8)[levels]
    return pixels


def _deep_range(image: Image.Image) -> tuple[int, int] | None:
    """Black and white in gray of more than 8 bits, which Pillow would clip, and may leave as a negative."""
    if image.mode.startswith("I;16") or (image.mode == "I" and image.format == "PPM"):
        top = (1 << tiff_tag(image, ExifTags.Base.BitsPerSample, 16)) - 1
        meaning = tiff_tag(image, ExifTags.Base.PhotometricInterpretation, _TIFF_BLACK_IS_ZERO)
        if meaning == _TIFF_WHITE_IS_ZERO:
            return top, 0
        return 0, white_level(np.asarray(image), image) if top == _FULL_16_BITS else top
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
