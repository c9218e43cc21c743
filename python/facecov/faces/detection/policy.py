"""Which of a photo's faces is the one to compare."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from facecov.errors import InputError, PhotoError
from facecov.faces.detection.views import Detection

Policy = Literal["dominant", "largest", "center", "only"]

_RIVAL_AREA = 0.5
# In pixels. Below it too many genuine pairs would get "no match": see docs/accuracy.md.
SMALLEST_FACE = 32
_SMALLEST_BYSTANDER = 20
# Signs of a larger face than the one found: least size as a multiple, least score, most roll.
_LARGER_FACE = ((1.4, 0.78, 180), (2.0, 0.5, 40))
_SAME_HEAD = 0.6  # a candidate centred within this many face sizes is the face's own head


@dataclass(frozen=True)
class FaceRule:
    policy: Policy = "largest"
    assume_face: bool = False  # each image is known to hold a face, so the best candidate is taken
    aligned: bool | None = None  # each image is an aligned crop. None: only if a data set plainly is such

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
        if self.policy == "only":
            return _SMALLEST_BYSTANDER
        return leader.size * (math.sqrt(_RIVAL_AREA) if self.policy == "dominant" else 1)

    def overshadows(self, candidate: Detection, leader: Detection, centre: complex) -> bool:
        """Whether a candidate that failed as a face may yet be the subject, and `leader` the background."""
        roll = abs(math.remainder(candidate.roll, 360))
        return (
            any(
                candidate.size >= size * leader.size and candidate.score >= score and roll <= most_roll
                for size, score, most_roll in _LARGER_FACE
            )
            and abs(candidate.centre - leader.centre) > _SAME_HEAD * leader.size
            and self.rank(candidate, centre) < self.rank(leader, centre)
        )

    def choose(self, faces: Sequence[Detection], unclear: Sequence[Detection], centre: complex) -> Detection:
        """`unclear` are the candidates that were not confirmed as faces."""
        if not faces:
            raise PhotoError("no-face", "no face was found")
        leader = self.leader(faces, centre)
        if not self.assume_face and any(self.overshadows(each, leader, centre) for each in unclear):
            raise PhotoError("no-face", "what may be the main face is unclear, and the face found is smaller")
        rivals = [face for face in faces if face is not leader]
        if self.policy == "only" and rivals:
            raise PhotoError("multiple-faces", "it shows more than one person")
        if self.policy == "dominant" and any(face.area > _RIVAL_AREA * leader.area for face in rivals):
            raise PhotoError(
                "multiple-faces", "there are several faces of similar size; crop it, or choose with --face"
            )
        if leader.size < SMALLEST_FACE and not self.assume_face:
            raise PhotoError(
                "face-too-small",
                f"the face is {int(leader.size)} pixels high, and {SMALLEST_FACE} are needed",
            )
        return leader
