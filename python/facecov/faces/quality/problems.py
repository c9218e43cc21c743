"""What is wrong with the photo of a face, and what the person can do about it."""

from collections.abc import Mapping
from typing import Literal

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

_TURNED = 45  # degrees
_SMALL = 48  # pixels


def find_problems(measured: Mapping[str, Doubles]) -> dict[Problem, Flags]:
    """Which faces have each problem. A measure that a stored table lacks shows none."""

    def measure(name: str) -> Doubles:
        return measured.get(name, np.array(np.nan))

    return {
        "dark": measure("brightness") < 0.1,
        "bright": measure("brightness") > 0.9,
        "small": measure("face_size") < _SMALL,
        "turned": np.abs(measure("yaw")) > _TURNED,
    }


def problems_of(table: FaceTable, row: int = 0) -> list[Problem]:
    found = find_problems({name: values[row] for name, values in table.measured.items()})
    return [problem for problem in ADVICE if found.get(problem)]
