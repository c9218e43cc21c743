"""The process that `video.py` starts: `SECONDS CAMERA`, or with no camera a clip on standard input.

It writes frames to standard output, and imports nothing of facecov, so that it starts quickly.
"""

import io
import os
import re
import resource
import struct
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO

_MOST_PIXELS = 8192 * 4320
_MOST_MEMORY = 2 << 30
_HIGHEST_RATE = 240
_DAMAGED = "the clip is damaged or cut short"
# OpenCV passes on no error of FFmpeg's: it ends the clip early, or gives frames that are smeared.
_COMPLAINTS = re.compile(
    rb"ended prematurely|partial file|Packet corrupt|EBML|exceeds containing"
    rb"|error while decoding|concealing|Invalid NAL|Error parsing OBU"
)
_SETTINGS = {
    # OpenCV 4.11 ignores these limits, so `video.py` checks the first bytes too.
    "OPENCV_FFMPEG_CAPTURE_OPTIONS": "format_whitelist;mov,matroska,avi|protocol_whitelist;none",
    "OPENCV_FFMPEG_THREADS": "1",
    "OPENCV_FFMPEG_LOGLEVEL": "24",
    "OPENCV_FOR_THREADS_NUM": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


class _Fault(Exception):
    pass


class _Log:
    """Takes what OpenCV and FFmpeg print."""

    def __init__(self) -> None:
        self._reader, writer = os.pipe()
        for end in (self._reader, writer):
            os.set_blocking(end, False)
        for stream in (1, 2):
            os.dup2(writer, stream)

    def check(self) -> None:
        with suppress(BlockingIOError):
            if _COMPLAINTS.search(os.read(self._reader, 1 << 16)):
                raise _Fault(_DAMAGED)


def _camera_frames(cv2: Any, number: int, seconds: float) -> Iterator[Any]:
    camera = cv2.VideoCapture(number)
    if not camera.isOpened():
        raise _Fault("there is no such camera, or it is in use or not permitted")
    end = time.monotonic() + seconds
    while True:
        given, frame = camera.read()
        if not given:
            raise _Fault("the camera gives no more frames")
        yield frame
        if time.monotonic() > end:
            return


def _open_clip(cv2: Any, file: BinaryIO, settings: list[int]) -> Any:
    file.seek(0)
    clip = cv2.VideoCapture(file, cv2.CAP_FFMPEG, settings)
    if not clip.isOpened():
        raise _Fault("the clip is damaged, or holds no video that OpenCV decodes")
    width, height = clip.get(cv2.CAP_PROP_FRAME_WIDTH), clip.get(cv2.CAP_PROP_FRAME_HEIGHT)
    if width * height > _MOST_PIXELS:
        raise _Fault(f"its frames of {width:.0f} × {height:.0f} pixels are larger than 8K")
    return clip


def _clip_frames(cv2: Any, seconds: float, log: _Log) -> Iterator[Any]:
    file = sys.stdin.buffer if sys.stdin.seekable() else io.BytesIO(sys.stdin.buffer.read())

    def within_limit(clip: Any) -> Iterator[None]:
        count = 0
        while count <= seconds * _HIGHEST_RATE and clip.grab():
            log.check()
            if count and clip.get(cv2.CAP_PROP_POS_MSEC) > 1000 * seconds:
                return
            count += 1
            yield
        log.check()
        # OpenCV reports a frame that it cannot decode as the end, but then goes on.
        if not count or (count <= seconds * _HIGHEST_RATE and any(clip.grab() for _ in range(_HIGHEST_RATE))):
            raise _Fault(_DAMAGED)

    # Its packets first, undecoded, so that a clip that is cut short is refused however early it would decide.
    for _ in within_limit(_open_clip(cv2, file, [cv2.CAP_PROP_FORMAT, -1])):
        pass
    clip = _open_clip(cv2, file, [])
    clip.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
    for _ in within_limit(clip):
        given, frame = clip.retrieve()
        if not given:
            raise _Fault(_DAMAGED)
        yield frame


def _main(seconds: float, camera: str) -> None:
    with os.fdopen(os.dup(1), "wb") as out:
        log, message = _Log(), b""
        os.environ.update(_SETTINGS)
        with suppress(ValueError):  # a lower limit is in force
            resource.setrlimit(resource.RLIMIT_DATA, (_MOST_MEMORY, _MOST_MEMORY))
        try:
            import cv2

            frames = _camera_frames(cv2, int(camera), seconds) if camera else _clip_frames(cv2, seconds, log)
            for frame in frames:
                out.write(struct.pack("<II", *frame.shape[:2]))
                out.write(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB).data)
                out.flush()
        except _Fault as fault:
            message = str(fault).encode()
        except ImportError as error:
            message = f"OpenCV cannot be loaded ({error}); run `pip install 'facecov[video]'`".encode()
        out.write(struct.pack("<II", 0, len(message)) + message)


if __name__ == "__main__":
    _main(float(sys.argv[1]), sys.argv[2])
