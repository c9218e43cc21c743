"""Covariates estimated from the photo, for data that has no labels. Each has an entry in `covariates.py`."""

import numpy as np

from facecov import _core
from facecov._util.arrays import Doubles, Floats, Pixels
from facecov.models.card import ARCFACE_CROP

_YAW_GAIN = 1.67
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def pose(landmarks: Floats) -> dict[str, Doubles]:
    """Roll and yaw from (faces, 5, 2) landmarks."""
    to_template = _core.align.fit_similarity(landmarks, ARCFACE_CROP.template)
    points = landmarks[..., 0] + 1j * landmarks[..., 1].astype(np.float64)
    eyes, mouth = points[:, :2].mean(axis=1), points[:, 3:].mean(axis=1)
    nose_offset = ((points[:, 2] - eyes) * np.exp(-1j * np.angle(mouth - eyes))).imag
    yaw = _YAW_GAIN * np.degrees(np.arctan2(nose_offset, abs(points[:, 1] - points[:, 0])))
    return {
        "roll": np.degrees(np.arctan2(to_template[:, 0, 1], to_template[:, 0, 0])),
        "yaw": yaw.clip(-90, 90),
    }


def middle_in_gray(crops: Pixels) -> Floats:
    """From the brows to the mouth of aligned crops."""
    height, width = crops.shape[1:3]
    return crops[:, height * 3 // 8 : height * 7 // 8, width // 4 : width * 3 // 4] @ _LUMA


def texture(crops: Pixels) -> dict[str, Doubles]:
    """Brightness (0 to 1) and sharpness of the middle of aligned crops. Sharpness is NaN for a blank one."""
    gray = middle_in_gray(crops)
    neighbours = gray[:, 2:, 1:-1] + gray[:, :-2, 1:-1] + gray[:, 1:-1, 2:] + gray[:, 1:-1, :-2]
    detail = np.abs(neighbours - 4 * gray[:, 1:-1, 1:-1]).mean(axis=(1, 2), dtype=np.float64)
    contrast = gray.std(axis=(1, 2), dtype=np.float64)
    return {
        "sharpness": detail / np.where(contrast > 0.5, contrast, np.nan),
        "brightness": gray.mean(axis=(1, 2), dtype=np.float64) / 255,
    }


def quality(measured: dict[str, Doubles]) -> Doubles:
    """From 0 to 1: lower for a blurred or turned face."""
    frontal = 1 - 0.35 * np.sin(np.radians(measured["yaw"])) ** 2
    return np.asarray(frontal * np.minimum(1, measured["sharpness"] / 0.15))
