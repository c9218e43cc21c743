"""The frames of a clip or a camera.

OpenCV runs in a process of its own, `video_decoder.py`: its calls can hang or crash, and it prints as it
likes. That process is given an open file or a camera's number, never a name, which could be a URL.
"""

from __future__ import annotations

import os
import struct
import subprocess
import sys
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from io import BufferedReader
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from facecov._util.arrays import Pixels
from facecov._util.files import StrPath
from facecov.errors import InputError, PhotoError

if TYPE_CHECKING:
    import socket

SECONDS = 15.0

_HEADER = struct.Struct("<II")  # a frame's height and width; or 0, and the length of a last message
_FIRST_FRAME_WAIT = 20
_FRAME_WAIT = 10
_DECODING_ALLOWANCE = 4  # times the clip's own seconds
_SIGNATURE_BYTES = 32
_STILL_BRANDS = (b"avi", b"hei", b"hev", b"mif", b"msf", b"crx")


@dataclass(frozen=True)
class Video:
    """A clip or a camera, which `verify` takes in place of a photo. Iterating gives its frames, as RGB.

    Args:
        source: A clip's path or bytes (MP4, MOV, WebM, MKV or AVI), or a camera's number.
        seconds: How much of it to read at most. `math.inf` keeps a camera open.

    Raises:
        PhotoError: While iterating: the clip is damaged, or the camera is missing or stops.

    Example:
        result = facecov.Verifier().verify("passport.jpg", facecov.Video(0, seconds=5))
    """

    source: StrPath | bytes | int = field(repr=False)
    seconds: float = SECONDS

    def __post_init__(self) -> None:
        source = self.source
        is_camera = type(source) is int and 0 <= source < 100  # OpenCV reads hundreds as another backend
        if not (is_camera or isinstance(source, str | os.PathLike | bytes)):
            raise InputError("a video is a clip's path or bytes, or a camera's number from 0 to 99")
        if not self.seconds > 0:
            raise InputError(f"seconds must be above 0, not {self.seconds:g}")

    def __iter__(self) -> Generator[Pixels, None, None]:
        name = name_of(self)
        if "cv2" not in sys.modules and find_spec("cv2") is None:
            raise PhotoError("unreadable", "clips and cameras need `pip install 'facecov[video]'`", name)
        try:
            with self._decoder() as channel, channel.makefile("rb") as stream:
                yield from self._frames(channel, stream)
        except TimeoutError:
            raise PhotoError("unreadable", "its frames stopped coming, or come too slowly", name) from None
        except OSError as error:
            raise PhotoError("unreadable", error.strerror or str(error), name) from None

    def _frames(self, channel: socket.socket, stream: BufferedReader) -> Iterator[Pixels]:
        patience = _FIRST_FRAME_WAIT + _DECODING_ALLOWANCE * self.seconds
        channel.settimeout(_FIRST_FRAME_WAIT)
        while patience > 0:
            start = time.monotonic()
            header = stream.read(_HEADER.size)
            if len(header) < _HEADER.size:
                raise OSError("the video decoder failed on it")
            height, width = _HEADER.unpack(header)
            if not height:
                if width:
                    raise OSError(stream.read(width).decode())
                return
            frame = np.empty((height, width, 3), np.uint8)
            if stream.readinto(frame.data) == frame.nbytes:
                patience -= time.monotonic() - start
                channel.settimeout(_FRAME_WAIT)
                yield frame
        raise TimeoutError

    @contextmanager
    def _decoder(self) -> Iterator[socket.socket]:
        import socket

        source = self.source
        with ExitStack() as stack:
            clip: BufferedReader | int = subprocess.PIPE
            if isinstance(source, str | os.PathLike):
                if Path(source).exists() and not Path(source).is_file():  # opening a pipe could wait for ever
                    raise OSError("a clip must be a regular file")
                clip = stack.enter_context(Path(source).open("rb"))
            # A playlist would have FFmpeg open other files and addresses.
            if not (isinstance(source, int) or is_clip(source)):
                raise OSError("it is no MP4, MOV, WebM, MKV or AVI clip")
            ours, theirs = map(stack.enter_context, socket.socketpair())
            script = Path(__file__).with_name("video_decoder.py")
            camera = str(source) if isinstance(source, int) else ""
            process = subprocess.Popen(
                # Unbuffered, or FFmpeg's complaints would wait in C's stdout, unseen.
                [sys.executable, "-u", script, str(float(self.seconds)), camera],
                stdin=clip,
                stdout=theirs.fileno(),
                stderr=subprocess.DEVNULL,
                bufsize=0,
            )
            theirs.close()
            stack.callback(process.wait)
            stack.callback(process.kill)
            feed = source if isinstance(source, bytes) else None
            threading.Thread(target=process.communicate, args=(feed,), daemon=True).start()
            yield ours


def name_of(video: Video) -> str | None:
    if isinstance(video.source, int):
        return f"camera:{video.source}"
    return None if isinstance(video.source, bytes) else os.fspath(video.source)


def is_clip(source: object) -> bool:
    """Whether these bytes, or the file at this path, start as a clip does."""
    start = b""
    if isinstance(source, bytes | bytearray | memoryview):
        start = bytes(source[:_SIGNATURE_BYTES])
    elif isinstance(source, str | os.PathLike) and os.path.isfile(source):  # noqa: PTH113
        with suppress(OSError), Path(source).open("rb") as file:
            start = file.read(_SIGNATURE_BYTES)
    if start[:1] == b"\0" and start[4:8] in (b"ftyp", b"moov", b"wide"):
        return start[8:11] not in _STILL_BRANDS and b"avif" not in start
    return start[:4] == b"\x1a\x45\xdf\xa3" or start[:4] + start[8:12] == b"RIFFAVI "
