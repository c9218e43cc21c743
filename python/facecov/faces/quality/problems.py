"""What is wrong with the photo of a face, and what the person can do about it."""

from collections.abc import Mapping
from functools import reduce
from operator import or_
from typing import Literal, cast

import numpy as np

from facecov._util.arrays import Doubles, Flags
from facecov.faces.table import FaceTable

Problem = Literal[
    "dark",
    "bright",
    "small",
    "blur",
    "cut-off",
    "turned",
    "tilted",
    "eyes-covered",
    "mouth-covered",
    "distorted",
]

# Causes come before their effects: a small or dark face is often blurred too.
ADVICE: dict[Problem, str] = {
    "dark": "The photo is too dark. Face a light.",
    "bright": "The face is overexposed. Move out of direct light.",
    "small": "The face is too small. Move closer.",
    "blur": "The photo is blurred. Hold still, and let the camera focus.",
    "cut-off": "Part of the face is outside the photo. Move to the middle.",
    "turned": "The head is turned. Look straight at the camera.",
    "tilted": "The head is tilted. Hold it upright, level with the camera.",
    "eyes-covered": "The eyes are covered. Take off dark glasses, and move hair aside.",
    "mouth-covered": "The mouth is covered. Take off any mask or scarf.",
    "distorted": "The picture is distorted. Turn off filters, and use the original photo.",
}

_DARK = 0.25  # of the highlights, which dark skin in good light has too
_WASHED_OUT = 0.2
_SMALL = 48  # pixels
_CUT_OFF = 0.1
_TURNED = 35  # degrees, as estimated: five landmarks understate a profile's yaw
_ROLLED = 25  # degrees from a quarter turn, since a camera on its side is no problem
_NOSE_HEIGHTS = (0.365, 0.52)
_LIKELY = {"blur": 0.5, "eyes_covered": 0.5, "mouth_covered": 0.5, "distortion": 0.9}
# A lower quality or a higher degradation is a problem, even where no measure names its cause.
_POOR, _DEGRADED = 0.55, 0.29
# The right person rarely scores below the threshold times this line, in the pair's quality.
_SLOPE, _QUALITY_AT_ZERO = 1.5, 0.38
_UNKNOWN = cast(Doubles, np.float64(np.nan))  # a scalar is many times faster than an array of one


def find_problems(measured: Mapping[str, Doubles]) -> dict[Problem, Flags]:
    """Which faces have each problem. A measure that a stored table lacks shows none."""

    def measure(name: str) -> Doubles:
        return measured.get(name, _UNKNOWN)

    def likely(name: str) -> Flags:
        return measure(name) > _LIKELY[name]

    turned, nose = abs(measure("yaw")) > _TURNED, measure("nose_height")
    pitched = ~(turned | likely("mouth_covered")) & ((nose < _NOSE_HEIGHTS[0]) | (nose > _NOSE_HEIGHTS[1]))
    found: dict[Problem, Flags] = {
        "dark": measure("highlights") < _DARK,
        "bright": (measure("washed_out") > _WASHED_OUT) & ~likely("mouth_covered"),  # masks are often white
        "small": measure("face_size") < _SMALL,
        "blur": likely("blur"),
        "cut-off": ~turned & (measure("cut_off") > _CUT_OFF),  # a profile leaves half of its crop empty
        "turned": turned,
        "tilted": pitched | (abs((measure("roll") + 45) % 90 - 45) > _ROLLED),
        "eyes-covered": likely("eyes_covered"),
        "mouth-covered": likely("mouth_covered"),
    }
    poor = (measure("quality") < _POOR) | (measure("degradation") > _DEGRADED)
    unexplained = poor & ~reduce(or_, found.values())
    return found | {"distorted": (likely("distortion") & ~found["bright"]) | unexplained}


def problems_of(table: FaceTable, row: int = 0) -> list[Problem]:
    found = find_problems({name: values[row] for name, values in table.measured.items()})
    return [problem for problem in ADVICE if found[problem]]


def flawed_quality(table: FaceTable) -> Doubles:
    """The quality of each face that has a problem, and 1 for the others: a retake must have a reason."""
    flawed = reduce(or_, find_problems(table.measured).values())
    quality = table.measured.get("quality", np.ones(len(table)))
    # The guard's estimate of the same share. It sees warps, which hardly change a face's appearance.
    quality = np.minimum(quality, np.sqrt(1 - np.nan_to_num(table.measured.get("degradation", 0)).clip(0, 1)))
    return np.where(flawed & ~np.isnan(quality), quality, 1)


def lowest_genuine_score(threshold: float, quality: Doubles) -> Doubles:
    """What the right person rarely scores below, where the two faces' qualities have this product."""
    return threshold - abs(threshold) * (1 - _SLOPE * (quality - _QUALITY_AT_ZERO))
