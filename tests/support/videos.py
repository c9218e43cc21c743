"""Clips made from portraits, and a stand-in for a camera."""

import os

import cv2
import numpy as np

from support import portraits, scenes

CODECS = {".mp4": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG", ".webm": "VP80"}
WALL = np.full((240, 320, 3), 90, np.uint8)

# Found first as `cv2`, it loads the real one and replaces its cameras.
_CAMERAS = """
import itertools, os, sys, time
sys.path.remove(os.path.dirname(__file__))
del sys.modules["cv2"]
import cv2
real = cv2.VideoCapture

class Camera:
    '''0 shows camera.png, 1 a wall, 2 hangs, 3 is unplugged at its second frame, 4 crashes; no others.'''
    def __init__(self, number):
        os.write(2, b"[ WARN:0] noise\\n"), os.write(1, b"more noise\\n")
        self.number, self.count = number, itertools.count()
        self.frame = cv2.imread(os.path.join(os.path.dirname(__file__), "camera.png"))
    def isOpened(self):
        return self.number < 5
    def read(self):
        time.sleep(600 if self.number == 2 else 1 / 30)
        if self.number == 4:
            os.kill(os.getpid(), 9)
        if self.number == 3 and next(self.count):
            return False, None
        return True, self.frame * (self.number != 1)

cv2.VideoCapture = lambda source, *rest: Camera(source) if isinstance(source, int) else real(source, *rest)
"""


def frames_of(name, count):
    """A head that sways before a wall. Both people's are in the same place."""
    portrait, box = {
        "hopper": (portraits.hopper(), (175, 120, 180, 215)),
        "collins": (portraits.collins(), (178, 62, 92, 115)),
    }[name]
    head = scenes.head(portrait, box, 100)
    frames = [WALL.copy() for _ in range(count)]
    for at, frame in enumerate(frames):
        left = 100 + round(30 * np.sin(at / 8))
        frame[40 : 40 + head.shape[0], left : left + head.shape[1]] = head
    return frames


def write_clip(path, frames):
    codec = cv2.VideoWriter.fourcc(*CODECS[path.suffix])
    writer = cv2.VideoWriter(str(path), codec, 30, frames[0].shape[1::-1])
    for frame in frames:
        writer.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
    writer.release()
    return path


def cameras(folder):
    """The environment in which the stand-in's cameras exist."""
    folder.mkdir(exist_ok=True)
    (folder / "cv2.py").write_text(_CAMERAS)
    cv2.imwrite(str(folder / "camera.png"), frames_of("hopper", 1)[0][..., ::-1])
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))}
