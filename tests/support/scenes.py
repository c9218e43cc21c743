"""Hard photos made from easy ones, and pictures without people. All are RGB arrays."""

from functools import cache
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
import skimage
from PIL import Image

TWELVE_MEGAPIXELS = (4000, 3000)


def jpeg(pixels, **options):
    stream = BytesIO()
    Image.fromarray(pixels).save(stream, "JPEG", quality=90, **options)
    return stream.getvalue()


def rolled(pixels, clockwise):
    return np.asarray(Image.fromarray(pixels).rotate(-clockwise, Image.Resampling.BICUBIC, expand=True))


def scaled(pixels, factor):
    return cv2.resize(
        pixels, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    )


def close_up(pixels, box, size=TWELVE_MEGAPIXELS):
    """The face, from forehead to chin, spans the frame's height."""
    x, y, width, height = box
    scale = size[1] / height
    to_frame = np.array([[scale, 0, size[0] / 2 - scale * (x + width / 2)], [0, scale, -scale * y]])
    return cv2.warpAffine(pixels, to_frame, size, borderMode=cv2.BORDER_REPLICATE)


def head(pixels, box, face_height):
    """The face with a little around it, at the given height."""
    x, y, width, height = box
    left, top = max(0, round(x - width / 4)), max(0, round(y - height / 4))
    return scaled(
        pixels[top : round(y + height * 1.25), left : round(x + width * 1.25)], face_height / height
    )


def in_corner(picture, corner=0):
    """`picture` in one of the four corners of a 12-megapixel scene."""
    scene = _backdrop().copy()
    height, width = picture.shape[:2]
    rows = slice(-height, None) if corner & 1 else slice(height)
    scene[rows, slice(-width, None) if corner & 2 else slice(width)] = picture
    return scene


@cache
def _backdrop():
    return cv2.resize(skimage.data.rocket(), TWELVE_MEGAPIXELS, interpolation=cv2.INTER_CUBIC)


def without_people():
    """scikit-image's own pictures, blanks and noise, by name."""
    folder = Path(skimage.__file__).parent / "data"
    files = [file for file in sorted(folder.iterdir()) if file.suffix in (".png", ".jpg")]
    pictures = {
        file.stem: np.asarray(Image.open(file).convert("RGB"))
        for file in files
        if file.stem not in ("astronaut", "camera")
    }
    rng = np.random.default_rng(0)
    for level in (0, 128, 255):
        pictures[f"blank {level}"] = np.full((300, 300, 3), level, np.uint8)
    for side in (10, 20, 40, 80, 160, 320):
        pictures[f"noise {side}"] = scaled(rng.integers(0, 256, (side, side, 3), np.uint8), 320 / side)
    return pictures


def masked(pixels, landmarks, seed):
    """With a plain mask drawn from the nose to below the chin."""
    rng = np.random.default_rng(seed)
    eyes = landmarks[:2].mean(axis=0)
    down = landmarks[3:].mean(axis=0) - eyes
    top = rng.uniform(0.2, 0.45)
    half = [(top + 0.15, 0.95), (1.2, 0.8), (1.7, 0.3)]
    outline = np.array([(top, 0), *half, *((y, -x) for y, x in half[::-1])])
    colour = [(140, 190, 230), (245, 245, 245), (20, 20, 20), rng.integers(0, 255, 3).tolist()][seed % 4]
    corners = eyes + outline @ [down, (down[1], -down[0])]
    return cv2.fillPoly(pixels.copy(), [corners.astype(np.int32)], colour, cv2.LINE_AA)


def under_lines(pixels, landmarks, seed):
    """With a mesh of wavy lines over it, as on an ID card."""
    rng = np.random.default_rng(seed)
    unit = np.linalg.norm(landmarks[:2].mean(axis=0) - landmarks[3:].mean(axis=0))
    gap, colour = max(4, unit * rng.uniform(0.1, 0.25)), rng.integers(40, 255, 3).tolist()
    x, lined = np.arange(pixels.shape[1]), pixels.copy()
    for y in np.arange(-unit, len(pixels) + unit, gap):
        wave = unit / 4 * np.sin((2.5 * x + y) / unit)
        curves = [(np.c_[x, y + side * wave] * 16).astype(np.int32) for side in (1, -1)]
        cv2.polylines(lined, curves, False, colour, max(1, round(unit / 60)), cv2.LINE_AA, 4)
    strength = rng.uniform(0.4, 0.85)
    return cv2.addWeighted(lined, strength, np.ascontiguousarray(pixels), 1 - strength, 0)
