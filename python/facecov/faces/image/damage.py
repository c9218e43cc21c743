"""Files that the decoders would turn, without an error, into another picture than the photo.

Strangers' faces match more often in such pictures, because the same damage marks both.
"""

import hashlib
import re
from collections.abc import Callable

from PIL import ExifTags, Image

from facecov._util.arrays import Pixels
from facecov.errors import PhotoError

# The header of a progressive JPEG's scan that ends a component: up to frequency 63, down to the last bit.
_FINISHING_SCAN = re.compile(rb"\xff\xda\x00\x08\x01..[\x01-\x3f]\x3f[\x00\x10]", re.DOTALL)
# The same in any JPEG whose components have their own scans. The group is the component.
_LAST_SCAN_OF_COMPONENT = re.compile(rb"\xff\xda\x00\x08\x01(.).[\x00-\x3f]\x3f[\x00\x10]", re.DOTALL)
_END_MARKER = b"\xff\xd9"
_RESTART_MARKERS = [bytes([0xFF, 0xD0 + number]) for number in range(8)]
_FILLERS = (bytes(64), b"\xaa" * 64, b"\x7b\xde" * 32)
# These decode zeros as picture, and have no checksum or end marker.
_UNCHECKED_FORMATS = ("WEBP", "AVIF", "HEIF")
_PADDING_BYTES, _PADDING_SHARE = 1024, 1 / 16
_TIFF_PREVIEW, _TIFF_PLANES = 1, 2


def screen(image: Image.Image, data: bytes) -> None:
    """`image` is the header of the file `data`."""
    if image.info.get("progressive") and not _FINISHING_SCAN.search(data):
        raise PhotoError("unreadable", "the file is truncated: its last scans are missing")
    if image.format in _UNCHECKED_FORMATS and _ends_unwritten(image, data):
        raise PhotoError("unreadable", "the file ends in zeros, as an unfinished download or copy does")
    if image.format == "TIFF":
        _screen_tiff(image)


def with_end_marker(image: Image.Image, data: bytes, decode: Callable[[bytes], Pixels]) -> bytes | None:
    """The JPEG `data` with its end marker, if that is all it lacks.

    libjpeg paints whatever is missing before the marker gray, without an error. So fillers are put in that
    place: a whole picture reads none of them, and comes out the same with each.
    """
    body = data.removesuffix(b"\xff")
    finished = set(_LAST_SCAN_OF_COMPONENT.findall(body))
    lacks_scans = (finished or image.info.get("progressive")) and len(finished) < len(image.getbands())
    if lacks_scans or body.endswith((_END_MARKER, bytes(_PADDING_BYTES))):
        return None
    closed = (body + filler.join([b"", *_RESTART_MARKERS, _END_MARKER]) for filler in _FILLERS)
    pictures = {hashlib.sha256(decode(each).data).digest() for each in closed}
    return body + _END_MARKER if len(pictures) == 1 else None


def tiff_tag(image: Image.Image, tag: ExifTags.Base, default: int) -> int:
    """The tag's first value. Other formats have the default."""
    value = getattr(image, "tag_v2", {}).get(tag, default)
    return int(value[0] if isinstance(value, tuple) else value)


def _ends_unwritten(image: Image.Image, data: bytes) -> bool:
    exif = image.info.get("exif") or b""  # it may come last, and be padded
    padding = len(exif) + max(_PADDING_BYTES, int(len(data) * _PADDING_SHARE))
    return data.endswith(bytes(padding))


def _screen_tiff(image: Image.Image) -> None:
    if tiff_tag(image, ExifTags.Base.NewSubfileType, 0) & _TIFF_PREVIEW:
        raise PhotoError(
            "unreadable", "only a preview can be read, as in a camera's raw file; export it as JPEG or PNG"
        )
    # Pillow reads each byte of these as a pixel.
    if (
        image.info["compression"] == "raw"
        and tiff_tag(image, ExifTags.Base.PlanarConfiguration, 1) == _TIFF_PLANES
        and tiff_tag(image, ExifTags.Base.BitsPerSample, 8) > 8
    ):
        raise PhotoError(
            "unreadable", "a 16-bit TIFF in uncompressed planes cannot be read; save it with compression"
        )
