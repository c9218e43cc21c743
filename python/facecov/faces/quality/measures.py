"""Covariates estimated from the photo, for data that has no labels. Each has an entry in `covariates.py`."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from facecov import _core
from facecov._util.arrays import Doubles, Floats, Pixels
from facecov.models.card import ARCFACE_CROP

COEFFICIENTS = Path(__file__).with_suffix(".npz")  # written by benchmarks/fit_quality.py
LEARNED = ("quality", "blur", "eyes_covered", "mouth_covered", "distortion")

_YAW_GAIN = 1.67
_TEMPLATE = np.array(ARCFACE_CROP.template)
# Points of the crop from the brows to the chin.
_INNER_FACE = np.array([(x, y, 1) for x in np.linspace(28, 84, 8) for y in np.linspace(40, 104, 8)]).T


def pose(landmarks: Floats) -> dict[str, Doubles]:
    """Roll, yaw and a sign of pitch, from (faces, 5, 2) landmarks."""
    to_template = _core.align.fit_similarity(landmarks, ARCFACE_CROP.template)
    points = landmarks[..., 0] + 1j * landmarks[..., 1].astype(np.float64)
    eyes, mouth = points[:, :2].mean(axis=1), points[:, 3:].mean(axis=1)
    nose_offset = ((points[:, 2] - eyes) * np.exp(-1j * np.angle(mouth - eyes))).imag
    yaw = _YAW_GAIN * np.degrees(np.arctan2(nose_offset, abs(points[:, 1] - points[:, 0])))
    return {
        "roll": np.degrees(np.arctan2(to_template[:, 0, 1], to_template[:, 0, 0])),
        "yaw": yaw.clip(-90, 90),
        "nose_height": ((mouth - points[:, 2]) / (mouth - eyes)).real,
    }


def texture(crops: Pixels) -> dict[str, Doubles]:
    """Brightness (0 to 1) and sharpness of the middle of aligned crops. Sharpness is NaN for a blank one."""
    sharpness, brightness = _core.quality.texture(crops)
    return {"sharpness": sharpness, "brightness": brightness}


def framing(sources: Sequence[tuple[Pixels, Doubles]]) -> dict[str, Doubles]:
    """The share of each face beyond its photo's edge. `sources` are `crop_source`'s, for the ArcFace crop."""
    points = np.linalg.inv([transform for _, transform in sources])[:, :2] @ _INNER_FACE + 0.5
    sizes = np.array([pixels.shape[1::-1] for pixels, _ in sources])[..., None]
    return {"cut_off": ((points < 0) | (points > sizes)).any(axis=1).mean(axis=1)}


def describe(crops: Pixels, landmarks: Floats) -> Floats:
    """The network's input: the appearance of ArcFace crops, and where the landmarks lie in them."""
    maps = _core.align.fit_similarity(landmarks, _TEMPLATE)
    aligned = landmarks @ maps[:, :, :2].transpose(0, 2, 1) + maps[:, None, :, 2]
    return np.concatenate(
        [_core.quality.appearance(crops), aligned.reshape(-1, 10)], axis=1, dtype=np.float32
    )


def appearance(crops: Pixels, landmarks: Floats) -> dict[str, Doubles]:
    """Exposure and the learned measures of ArcFace crops. They do not depend on a pack's networks."""
    features = describe(crops, landmarks)
    values = features[:, None]  # a product for each face, so that its batch cannot change its last bits
    for index, (weights, bias) in enumerate(_layers()):
        values = (np.maximum(values, 0) if index else values) @ weights + bias
    shares = (1 + np.tanh(values[:, 0].T.astype(np.float64) / 2)) / 2
    highlights, washed_out = features[:, :2].T.astype(np.float64)
    return {"highlights": highlights, "washed_out": washed_out, **dict(zip(LEARNED, shares, strict=True))}


@cache
def _layers() -> list[tuple[Floats, Floats]]:
    with np.load(COEFFICIENTS) as stored:
        layers = [(stored[f"weights{i}"].astype(np.float32), stored[f"bias{i}"]) for i in range(3)]
        first = layers[0][0] / stored["deviation"][:, None]
        return [(first, layers[0][1] - stored["mean"] @ first), *layers[1:]]
