"""Running YuNet or SCRFD, and the faces that they find."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from facecov import _core
from facecov._util.arrays import Doubles, Indices, Pixels
from facecov.faces.image.geometry import Points
from facecov.runtime.graph_spec import STRIDES

if TYPE_CHECKING:
    from facecov.runtime.session import Session

# A GPU sends back only each stride's best rows, and their numbers.
_YUNET_OUTPUTS = [f"{kind}_{stride}" for kind in ("cls", "obj", "bbox", "kps", "rows") for stride in STRIDES]


class Detection(NamedTuple):
    """Width and height are those of the face turned upright."""

    score: float
    centre: complex
    width: float
    height: float
    roll: float
    landmarks: Points  # the eyes, the nose and the mouth's corners, the picture's left first

    @classmethod
    def of(cls, row: Doubles) -> Detection:
        """From the extension's form of a face: these fields in order, as 16 numbers."""
        score, x, y, width, height, roll = row[:6].tolist()
        return cls(score, complex(x, y), width, height, roll, row[6:].view(np.complex128))

    @property
    def size(self) -> float:
        return max(self.width, self.height)

    def box(self) -> tuple[float, float, float, float]:
        """x, y, width and height of the upright box around the face's oval."""
        cos, sin = math.cos(math.radians(self.roll)), math.sin(math.radians(self.roll))
        width = math.hypot(self.width * cos, self.height * sin)
        height = math.hypot(self.width * sin, self.height * cos)
        return self.centre.real - width / 2, self.centre.imag - height / 2, width, height

    def is_same_face(self, other: Detection) -> bool:
        return _core.cascade.same_face(self.centre, self.size, other.centre, other.size)


@dataclass(frozen=True)
class Detector:
    session: Session
    decoder: str

    def detect(self, images: Pixels) -> tuple[Indices, Doubles]:
        """How many faces each image has, and a row for each face, by image and then best first."""
        outputs = self.session.run(images)
        # Exports of SCRFD name their outputs differently, but keep their order.
        names = _YUNET_OUTPUTS if self.decoder == "yunet" else outputs
        ordered = [outputs[name] for name in names if name in outputs]
        return _core.cascade.decode(self.decoder, ordered, images.shape[2])
