"""Showing the detector the views that the cascade asks for. The cascade itself is in cpp/cascade."""

from collections.abc import Generator, Sequence
from typing import NamedTuple

import numpy as np

from facecov import _core
from facecov._util.arrays import Doubles, Floats, Pixels
from facecov.errors import Code, PhotoError
from facecov.faces.detection.detector import Detection, Detector
from facecov.faces.detection.policy import SMALLEST_FACE, FaceRule
from facecov.faces.image.photo import Photo, warp

# Bounds the memory of one call to the detector.
_BATCH_PIXELS = 64 * 160 * 160
_BLANK = np.zeros((1, 1, 3), np.uint8), np.eye(3)

# The code and the cause of each of the cascade's verdicts.
_REFUSALS: dict[str, tuple[Code, str]] = {
    "no face": ("no-face", "no face was found"),
    "main face unclear": ("no-face", "what may be the main face is unclear, and the face found is smaller"),
    "several people": ("multiple-faces", "it shows more than one person"),
    "similar sizes": (
        "multiple-faces",
        "there are several faces of similar size; crop it, or choose with --face",
    ),
    "face too small": ("face-too-small", "the face is {face} pixels high, and {needed} are needed"),
    "bad box": ("no-face", "the box is empty or out of range"),
    "crop too small": ("face-too-small", "the crop is {photo} pixels high, and {needed} are needed"),
    "empty crop": ("no-face", "no face fills this crop; if it is a whole photo, give --no-aligned"),
}


class Survey(NamedTuple):
    """What the cascade saw of a photo."""

    chosen: Detection | PhotoError | None  # None: an aligned crop whose face is assumed, and was not seen
    face_count: int  # with the likely faces that were not worth confirming
    faces: list[Detection]  # of a refused photo: those that were confirmed, largest first


def survey(
    detector: Detector, photos: Sequence[Photo], rule: FaceRule, boxes: Floats | Doubles | None = None
) -> list[Survey]:
    """Seeks every face that could matter to `rule`. A finite box (x, y, width, height) points at the face."""
    on_cpu = detector.session.device == "cpu"  # a GPU pays more for a new shape than for padding
    search = _Search(detector, photos, rule, boxes, trim=on_cpu, most_pixels=_BATCH_PIXELS)
    while search.step():
        pass
    return search.surveys()


def survey_in_steps(detector: Detector, photo: Photo, rule: FaceRule) -> Generator[int, None, Survey]:
    """Pauses after each view, with its number of pixels."""
    search = _Search(detector, [photo], rule, None, trim=False, most_pixels=1)
    while pixels := search.step():
        yield pixels
    return search.surveys()[0]


class _Search:
    def __init__(
        self,
        detector: Detector,
        photos: Sequence[Photo],
        rule: FaceRule,
        boxes: Floats | Doubles | None,
        *,
        trim: bool,
        most_pixels: int,
    ) -> None:
        self._detector, self._photos = detector, photos
        self._unreadable: dict[int, PhotoError] = {}
        self._searches = _core.cascade.Searches(
            np.array([(photo.width, photo.height) for photo in photos], np.int32).reshape(-1, 2),
            np.full((len(photos), 4), np.nan) if boxes is None else boxes,
            rule.policy,
            assume_face=rule.assume_face,
            aligned=bool(rule.aligned),
            trim=trim,
            most_pixels=most_pixels,
        )

    def step(self) -> int:
        """Runs the detector once. Returns the pixels that it saw, which are none at the end."""
        owners, scales, transforms, size = self._searches.views()
        if owners:
            pixels, to_upright = zip(*map(self._copy_for, owners, scales), strict=True)
            images = warp(pixels, transforms @ np.array(to_upright), size)
            self._searches.answer(*self._detector.detect(images))
        return len(owners) * size[0] * size[1]

    def _copy_for(self, index: int, scale: float) -> tuple[Pixels, Doubles]:
        try:
            return _BLANK if index in self._unreadable else self._photos[index].copy_for(scale)
        except PhotoError as error:  # in decoding it again, at a larger size
            self._unreadable[index] = error.with_traceback(None)  # whose frames would keep the photo alive
            return _BLANK

    def surveys(self) -> list[Survey]:
        outcomes = zip(*self._searches.outcomes(), strict=True)
        return [self._survey(index, *outcome) for index, outcome in enumerate(outcomes)]

    def _survey(self, index: int, verdict: str, row: Doubles, count: int) -> Survey:
        if index in self._unreadable:
            return Survey(self._unreadable[index], 0, [])
        leader = Detection.of(row) if row[0] > 0 else None
        if verdict == "found":
            return Survey(leader, count, [])
        code, cause = _REFUSALS[verdict]
        sizes = {"face": leader and int(leader.size), "photo": self._photos[index].height}
        error = PhotoError(code, cause.format(**sizes, needed=SMALLEST_FACE))
        return Survey(error, count, [Detection.of(each) for each in self._searches.faces(index)])
