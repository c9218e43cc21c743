"""Opening photos: files, their bytes, or arrays. The content decides the format, never the name."""

import os
import re
import struct
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from io import BytesIO
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile

from facecov._util.arrays import Pixels
from facecov._util.files import StrPath
from facecov.errors import InputError, PhotoError
from facecov.faces.image.colour import camera_colour, to_rgb
from facecov.faces.image.damage import screen, with_end_marker
from facecov.faces.image.heic import open_heic
from facecov.faces.image.photo import Photo
from facecov.faces.image.validation_pack import is_packed, packed_image

PhotoSource = StrPath | bytes | bytearray | memoryview | NDArray[Any]

MAX_PIXELS = 200_000_000
MAX_SIDE = 65_535  # as in a JPEG; decoders spend memory on each row, and hold whole rows
MAX_FILE_BYTES = 2 << 30
_ABOVE_MAX_PIXELS = f"above the limit of {MAX_PIXELS // 10**6} million"
_JPEG_REDUCTION = 8
_SIGNATURE_BYTES = 32
# Pillow's names for 16-bit colour end in its byte order: big, little or native.
_DEEP_COLOUR = re.compile(r"RGB[AX]?;16[BLN]")
_OTHER_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}

# Tried in order and imported on the way. Pillow's other formats stay shut: some run outside programs.
_PLUGINS = {
    "JPEG": "Jpeg",
    "PNG": "Png",
    "WEBP": "WebP",
    "TIFF": "Tiff",
    "BMP": "Bmp",
    "PPM": "Ppm",
    "GIF": "Gif",
    "JPEG2000": "Jpeg2K",
    "AVIF": "Avif",
}
_pillow_settings = threading.Lock()
# A child forked while another thread held it would wait for ever.
os.register_at_fork(
    before=_pillow_settings.acquire,
    after_in_parent=_pillow_settings.release,
    after_in_child=_pillow_settings.release,
)


def read_photo(source: PhotoSource) -> Photo:
    """Raises PhotoError for content that is no photo, and InputError for a source of the wrong type."""
    if isinstance(source, np.ndarray):
        return Photo.of_pixels(_array_pixels(source))
    if isinstance(source, bytes | bytearray | memoryview):
        return _decode(bytes(source))
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"a photo is a path, bytes or a uint8 RGB array, not {type(source).__name__}")
    try:
        return _decode(read_bytes(Path(source)))
    except PhotoError as error:
        raise PhotoError(error.code, error.cause, os.fspath(source)) from error


def read_pil_image(image: Image.Image) -> Photo:
    """As its file would be read. Raises PhotoError where it cannot be loaded."""
    with _as_unreadable():
        _check_size(*image.size)
        if not all(image.size):
            raise PhotoError("unreadable", "the image is empty")
        pixels = _load(image)
        return Photo(partial(_whole, pixels), image.size, _orientation(image))


def _array_pixels(array: NDArray[Any]) -> Pixels:
    if array.dtype != np.uint8:
        raise InputError(
            f"a photo array must be uint8 from 0 to 255, not {array.dtype}, whose range would be a guess; "
            "for values from 0 to 1, pass (array * 255).round().astype('uint8')"
        )
    channels = array[..., None] if array.ndim == 2 else array
    if channels.ndim != 3 or channels.shape[2] not in (1, 3, 4) or array.size == 0:
        raise InputError(
            f"a photo array must be (height, width) with 1, 3 or 4 channels last, not {array.shape}"
        )
    _check_size(array.shape[1], array.shape[0])
    if channels.shape[2] == 4:
        return to_rgb(Image.fromarray(channels))
    return np.broadcast_to(channels, (*channels.shape[:2], 3))


def read_bytes(path: Path) -> bytes:
    """The content of a file that starts like a photo."""
    with _as_unreadable():
        if is_packed(path):
            return packed_image(path)
    with _as_unreadable(), path.open("rb") as file:
        if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
            raise PhotoError("too-large", f"the file is larger than {MAX_FILE_BYTES >> 30} GiB")
        # A video or a device is refused before it is read whole.
        _format_of(file.peek(_SIGNATURE_BYTES))
        return file.read()


def _decode(data: bytes) -> Photo:
    try:
        return _decode_whole(data)
    except PhotoError as error:
        if error.code != "unreadable" or _format_of(data) != "JPEG":
            raise
        with suppress(PhotoError), _as_unreadable():
            if mended := with_end_marker(_open(data), data, lambda closed: _load(_open(closed))):
                return _decode_whole(mended)
        raise


def _decode_whole(data: bytes) -> Photo:
    with _as_unreadable():
        image = _open(data)
        _check_size(*image.size)
        screen(image, data)
        if image.format in ("JPEG", "MPO") and not _is_lossless_jpeg(image, data):
            size, read = image.size, partial(_read_jpeg, data, [image])
        else:
            # Some formats turn the picture, or reach its EXIF, only as they load.
            low_bytes = _low_byte_tiles(image)
            pixels = _load(image)
            if low_bytes:
                pixels = camera_colour(image, pixels, partial(_load_tiles, data, low_bytes))
            size, read = image.size, partial(_whole, pixels)
        return Photo(read, size, _orientation(image))


def _is_lossless_jpeg(image: ImageFile.ImageFile, data: bytes) -> bool:
    """libjpeg cannot reduce one, and Pillow would let it write past the smaller picture's memory."""
    # Opening stops after the first scan's header. Its third-last byte is zero unless it names a predictor.
    return image.fp is not None and data[image.fp.tell() - 3] != 0


def _low_byte_tiles(image: ImageFile.ImageFile) -> list[Any]:
    """Where `image` is 16-bit colour, how to read it in the wrong byte order, which gives its low bytes."""
    tiles = []
    for tile in image.tile:
        mode, *rest = tile.args if isinstance(tile.args, tuple) else (tile.args,)
        if not (isinstance(mode, str) and _DEEP_COLOUR.fullmatch(mode)):
            return []
        swapped = mode[:-1] + _OTHER_ORDER[mode[-1]]
        tiles.append(tile._replace(args=(swapped, *rest)))
    return tiles


def _load_tiles(data: bytes, tiles: list[Any]) -> Pixels:
    image = _open(data)
    image.tile = tiles
    return _load(image)


def _whole(pixels: Pixels, _: int) -> tuple[Pixels, int]:
    return pixels, 1


def _read_jpeg(data: bytes, unread: list[ImageFile.ImageFile], reduction: int) -> tuple[Pixels, int]:
    with _as_unreadable():
        image = unread.pop() if unread else _open(data)
        width, reduction = image.width, min(reduction, _JPEG_REDUCTION)
        drafted = image.draft(None, (max(1, width // reduction), max(1, image.height // reduction)))
        return _load(image), round(width / drafted[1][2]) if drafted else 1


def _orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, ValueError, TypeError, struct.error):
        return 1  # damaged EXIF does not spoil the picture


def _format_of(data: bytes) -> str:
    signature = data[:_SIGNATURE_BYTES]
    if (
        signature[4:8] == b"ftyp"
        and signature[8:11] in (b"hei", b"hev", b"mif", b"msf")
        and b"avif" not in signature
    ):
        return "HEIF"
    for name, plugin in _PLUGINS.items():
        import_module(f"PIL.{plugin}ImagePlugin")
        accepts = Image.OPEN[name][1]
        if accepts is not None and accepts(signature) is True:
            return name
    kinds = "JPEG, PNG, WebP, AVIF, HEIC, TIFF, BMP, PGM, GIF or JPEG 2000"
    raise PhotoError("unreadable", f"not a {kinds} image" if data else "the file is empty")


def _open(data: bytes) -> ImageFile.ImageFile:
    """Reads the header. `Image.open` would apply Pillow's pixel limit, which is below ours."""
    name = _format_of(data)
    stream: IO[bytes] = BytesIO(data)
    if name == "HEIF":
        return open_heic(stream)
    try:
        return Image.OPEN[name][0](stream, "")
    except Image.DecompressionBombError:  # the openers of WebP and GIF apply it themselves
        with _our_settings():
            return Image.OPEN[name][0](BytesIO(data), "")


def _load(image: Image.Image) -> Pixels:
    limit = Image.MAX_IMAGE_PIXELS or MAX_PIXELS
    if ImageFile.LOAD_TRUNCATED_IMAGES or _pillow_settings.locked() or image.width * image.height > limit:
        with _our_settings():
            image.load()
    else:
        image.load()
    return to_rgb(image)


@contextmanager
def _our_settings() -> Iterator[None]:
    """Pillow's belong to the whole process, so they change only when, and while, they must."""
    with _pillow_settings:
        lenient, limit = ImageFile.LOAD_TRUNCATED_IMAGES, Image.MAX_IMAGE_PIXELS
        ImageFile.LOAD_TRUNCATED_IMAGES, Image.MAX_IMAGE_PIXELS = False, limit and max(limit, MAX_PIXELS)
        try:
            yield
        except Image.DecompressionBombError as error:
            raise PhotoError("too-large", f"the number of pixels is {_ABOVE_MAX_PIXELS}") from error
        finally:
            ImageFile.LOAD_TRUNCATED_IMAGES, Image.MAX_IMAGE_PIXELS = lenient, limit


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise PhotoError("too-large", f"{width} × {height} pixels is {_ABOVE_MAX_PIXELS}")
    if max(width, height) > MAX_SIDE:
        raise PhotoError("too-large", f"{width} × {height} pixels is above the limit of {MAX_SIDE:,} a side")


@contextmanager
def _as_unreadable() -> Iterator[None]:
    try:
        yield
    except (PhotoError, MemoryError, ImportError):
        raise
    except Exception as error:  # decoders raise nearly every built-in type on damaged files
        cause = getattr(error, "strerror", None) or f"cannot be decoded: {str(error).strip()}"
        raise PhotoError("unreadable", cause) from error
