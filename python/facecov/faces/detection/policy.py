"""Which of a photo's faces is the one to compare."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from facecov.errors import InputError, PhotoError
from facecov.faces.detection.views import Detection

Policy = Literal["dominant", "largest", "center"]

_RIVAL_AREA = 0.5
# In pixels. Below it too many genuine pairs would get "no match": see docs/accuracy.md.
SMALLEST_FACE = 32


@dataclass(frozen=True)
class FaceRule:
    policy: Policy = "largest"
    assume_face: bool = False  # each image is known to hold a face, so the best candidate is taken

    def __post_init__(self) -> None:
        if self.policy not in get_args(Policy):
            raise InputError(f"face must be one of {', '.join(get_args(Policy))}, not {self.policy!r}")

    def rank(self, face: Detection, centre: complex) -> float:
        """Lowest for the face to take."""
        return abs(face.centre - centre) if self.policy == "center" else -face.area

    def leader(self, faces: Sequence[Detection], centre: complex) -> Detection:
        return min(faces, key=lambda face: self.rank(face, centre))

    def smallest_rival(self, leader: Detection, centre: complex) -> float:
        """The size of the smallest face that could change the outcome; infinite where none could."""
        if self.policy == "center":
            return math.inf if abs(leader.centre - centre) < leader.width / 2 else SMALLEST_FACE
        return leader.size * (math.sqrt(_RIVAL_AREA) if self.policy == "dominant" else 1)

    def choose(self, faces: Sequence[Detection], centre: complex) -> Detection:
        if not faces:
            raise PhotoError("no-face", "no face was found")
        leader = self.leader(faces, centre)
        rivals = sum(face is not leader and face.area > _RIVAL_AREA * leader.area for face in faces)
        if self.policy == "dominant" and rivals:
            raise PhotoError(
                "multiple-faces", "there are several faces of similar size; crop it, or choose with --face"
            )
        if leader.size < SMALLEST_FACE and not self.assume_face:
            raise PhotoError(
                "face-too-small",
                f"the face is {int(leader.size)} pixels high, and {SMALLEST_FACE} are needed",
            )
        return leader
