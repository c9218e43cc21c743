"""The forms in which a caller may give a photo, and what results may repeat of them."""

import os
from contextlib import suppress
from inspect import iscoroutinefunction
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL.Image import Image

from facecov.errors import LONGEST_NAME, Code, InputError, PhotoError, short_name
from facecov.faces.image.decode import MAX_FILE_BYTES, PhotoSource, read_bytes, read_pil_image
from facecov.faces.image.video import Video, is_clip, name_of
from facecov.faces.table import FaceTable
from facecov.verifier.enrolment import EnrolledFace, is_enrolled_file

Photo = PhotoSource | Image | BinaryIO | Video | EnrolledFace  # an enrolled face stands in for its photo
Ready = FaceTable | Video  # a row that is finished, or frames that are still to be followed
Content = Ready | PhotoSource

_NOT_A_PATH = "no such file; a string is a path or a data: URI, so decode plain base64 and pass the bytes"
_CHUNK_BYTES = 1 << 24


def open_photo(source: Photo) -> Content | EnrolledFace:
    """A photo as bytes or an array, an enrolled face, a video, or the row of what cannot be read."""
    return _as_video(source) or _as_video(content := _read(source)) or content


def within_seconds(text: str, seconds: float) -> str | bytes | Video:
    """A path or a data: URI, of which only `seconds` are read if it is a clip."""
    source: str | bytes = text
    if _is_data_uri(text):
        with suppress(PhotoError):  # opening it will say why
            source = _read_data_uri(text)
    return Video(source, seconds) if is_clip(source) else source


def _as_video(source: object) -> Video | None:
    """A string is never a camera, since a service may be passing on a stranger's."""
    if isinstance(source, Video):
        return source
    if isinstance(source, bytes | bytearray | memoryview) and is_clip(source):
        return Video(bytes(source))
    return Video(source) if isinstance(source, str | os.PathLike) and is_clip(source) else None


def _read(source: Photo) -> Content | EnrolledFace:
    if isinstance(source, FaceTable):  # it would pass for a finished row, unchecked
        raise InputError("a photo is a path, bytes, a uint8 RGB array or an enrolled face, not FaceTable")
    try:
        if isinstance(source, str) and _is_data_uri(source):
            return _read_data_uri(source)
        if isinstance(source, str | os.PathLike):
            return _read_path(source)
        if isinstance(source, bytes | bytearray | memoryview | np.ndarray | EnrolledFace | Video):
            return source
        return read_pil_image(source).pixels() if isinstance(source, Image) else _read_file(source)
    except PhotoError as error:
        return failure(error.code, error.cause)


def _read_path(source: str | os.PathLike[str]) -> bytes | EnrolledFace:
    if _is_no_path(os.fspath(source)):
        raise PhotoError("unreadable", _NOT_A_PATH)
    path = Path(source)
    if not is_enrolled_file(path):
        return read_bytes(path)
    try:
        return EnrolledFace.load(path)
    except InputError as error:
        raise PhotoError("unreadable", str(error).removeprefix(f"{path}: ")) from None


def _is_data_uri(text: str) -> bool:
    return text[:5].lower() == "data:" and "," in text[:LONGEST_NAME] and not os.path.lexists(text)


def _read_data_uri(uri: str) -> bytes:
    from urllib.request import DataHandler, Request

    try:
        content: bytes = DataHandler().data_open(Request(uri)).read()
    except ValueError:
        raise PhotoError("unreadable", "the data: URI is not valid base64") from None
    return content


def _read_file(file: BinaryIO) -> bytes:
    """From its start, as Pillow does: an upload has often been read already."""
    if not hasattr(file, "read") or iscoroutinefunction(file.read):
        raise InputError(
            "a photo is a path, bytes, a uint8 RGB array, a PIL image or a binary file, "
            f"not {type(file).__name__}"
        )
    content = bytearray()
    try:
        with suppress(AttributeError, OSError):  # a pipe or a response has no start to return to
            file.seek(0)
        if isinstance(file.read(0), str):
            raise PhotoError("unreadable", "the file is open as text; open it with 'rb'")
        while chunk := file.read(_CHUNK_BYTES):
            content += chunk
            if len(content) > MAX_FILE_BYTES:
                raise PhotoError("too-large", f"the file is larger than {MAX_FILE_BYTES >> 30} GiB")
    except PhotoError:
        raise
    except (OSError, ValueError) as error:
        raise PhotoError("unreadable", f"cannot be read: {error}") from None
    return bytes(content)


def copied(content: Content) -> Content:
    if isinstance(content, np.ndarray):
        return content.copy()
    return bytes(content) if isinstance(content, bytearray | memoryview) else content


def path_of(source: Photo) -> str | None:
    if isinstance(source, Video):
        return name_of(source)
    if not isinstance(source, str | os.PathLike) or _is_data_uri(path := os.fspath(source)):
        return None
    return short_name(path) if _is_no_path(path) else path


def _is_no_path(text: str) -> bool:
    """Then it may be a photo in base64, which no result should repeat."""
    return len(text) > LONGEST_NAME and not os.path.lexists(text)


def failure(code: Code, cause: str) -> FaceTable:
    return FaceTable.pending(
        [""], [""], statuses=np.array([code], object), messages=np.array([cause], object)
    )
