"""Which of a photo's faces is the one to compare. cpp/cascade/policy.cpp applies the rule."""

from dataclasses import dataclass
from typing import Literal, get_args

from facecov import _core
from facecov.errors import InputError

Policy = Literal["dominant", "largest", "center", "only"]

SMALLEST_FACE = _core.cascade.SMALLEST_FACE


@dataclass(frozen=True)
class FaceRule:
    policy: Policy = "largest"
    assume_face: bool = False  # each image is known to hold a face, so the best candidate is taken
    aligned: bool | None = None  # each image is an aligned crop. None: only if a data set plainly is such

    def __post_init__(self) -> None:
        if self.policy not in get_args(Policy):
            raise InputError(f"face must be one of {', '.join(get_args(Policy))}, not {self.policy!r}")
