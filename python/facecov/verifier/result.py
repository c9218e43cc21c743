"""The answer for one pair."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

import numpy as np

from facecov._util.arrays import Floats
from facecov.errors import Code
from facecov.faces.quality.problems import ADVICE, Problem, problems_of
from facecov.faces.table import DETECTIONS, OTHER_FACES, FaceTable

Decision = Literal["match", "no-match", "cannot-compare"]
Reason = Literal[Code, "low-quality", "indistinct", "not-live", "bad-line"]
Status = Literal["ok", Code]


@dataclass(frozen=True)
class FaceReport:
    """Coordinates are full-size pixels after EXIF rotation."""

    path: str | None  # None for bytes and arrays
    status: Status
    box: list[float] | None = None  # x, y, width, height
    landmarks: list[list[float]] | None = None
    detection_score: float | None = None
    quality: float | None = None  # from 0 to 1. None without a face, and for one that 0.1.0 enrolled
    problems: list[Problem] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)  # a sentence for each problem, for the person to read
    other_faces: int | None = None  # how many more were seen. None where that is unknown
    boxes: list[list[float]] | None = None  # for "multiple-faces": those of all its faces, largest first

    @classmethod
    def of(cls, path: str | None, row: FaceTable) -> FaceReport:
        box, landmarks = _listed(row.boxes[0], 2), _listed(row.landmarks[0], 2)
        problems = problems_of(row)
        others, boxes = row.measured.get(OTHER_FACES, [np.nan])[0], None
        if row.statuses[0] == "multiple-faces" and row.transient:
            boxes = _listed(np.array([face.box() for face in row.transient[DETECTIONS][0]]), 2)
            others = len(boxes) - 1
        return cls(
            path,
            row.statuses[0],
            box,
            landmarks,
            _rounded(row.detection_scores[0], 4),
            quality=_rounded(row.measured["quality"][0], 3) if "quality" in row.measured else None,
            problems=problems,
            advice=[ADVICE[problem] for problem in problems],
            other_faces=None if math.isnan(others) else int(others),
            boxes=boxes,
        )


@dataclass(frozen=True)
class Verification:
    """What `Verifier.verify` gives. It is true only for a match.

    Attributes:
        decision: "match", "no-match" or "cannot-compare".
        score: A cosine, not a probability. None where the pair cannot be compared.
        threshold: The lowest score that matches.
        fmr: The false match rate that the threshold stands for. None for the caller's own threshold.
        reason: Why the pair cannot be compared: the code of the first failure.
        message: The same in words, naming the photo.
        device: Where the networks ran.
        faces: What was found in each photo.
        pack: The name of the pack that decided.
        version: That of facecov.
        same_picture: Whether both faces come from one picture, perhaps resized or saved again.
        precision: The form in which the embedders ran: "float", "float16" or "int8".

    Example:
        result = facecov.Verifier().verify("passport.jpg", "selfie.jpg")
        print(result.message if result.reason else result.score)
    """

    decision: Decision
    score: float | None
    threshold: float
    fmr: float | None
    reason: Reason | None
    message: str | None
    device: str
    faces: tuple[FaceReport, ...]
    pack: str = ""
    version: str = ""
    same_picture: bool = False
    precision: str = "float"

    def __bool__(self) -> bool:
        return self.decision == "match"

    def to_json(self) -> dict[str, Any]:
        """What `facecov-verify --json` prints."""
        return asdict(replace(self, faces=())) | {"faces": [asdict(face) for face in self.faces]}


def _listed(values: Floats, decimals: int) -> Any:
    rounded = values.astype(np.float64).round(decimals)
    return rounded.tolist() if all(map(math.isfinite, rounded.flat)) else None


def _rounded(value: float, decimals: int) -> float | None:
    return round(float(value), decimals) if math.isfinite(value) else None
