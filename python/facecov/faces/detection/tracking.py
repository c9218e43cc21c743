"""Following one face from frame to frame, while the search of the whole picture is spread over many."""

import math
from collections.abc import Generator

import numpy as np

from facecov.errors import PhotoError
from facecov.faces.detection.cascade import Survey, survey, survey_in_steps
from facecov.faces.detection.detector import Detection, Detector
from facecov.faces.detection.policy import FaceRule
from facecov.faces.image.photo import Photo

# The search's share of a frame, in pixels of the detector's input, so that a clip's result does not
# depend on the machine. 25,000 take about a millisecond.
_SHARE_WITH_A_FACE = 100_000
_SHARE_WITHOUT = 250_000
_SHARE_AFTER_A_LOSS = 600_000
_COST_OF_A_VIEW = 12_000
_COST_OF_A_COPY = 100_000
_RETRIES = 10  # frames in which a lost face is sought where it was, as after a hand has passed


class Tracker:
    def __init__(self, detector: Detector, rule: FaceRule) -> None:
        self._detector, self._rule = detector, rule
        self._face: Detection | None = None
        self._last_seen: Detection | None = None
        self._retries = 0
        self._fault = PhotoError("no-face", "no face was found")
        self._search: Generator[int, None, Survey] | None = None
        self._face_in_searched_frame: Detection | None = None
        self._credit = math.inf  # the first frame is searched at once

    def find(self, frame: Photo) -> Detection | PhotoError:
        """The rule's face. A newcomer or a rival is noticed when the search next ends."""
        if self._face is not None:
            self._last_seen, self._face = self._face, self._follow(frame, self._face)
            if self._face is None:
                self._search, self._credit, self._retries = None, _SHARE_AFTER_A_LOSS, _RETRIES
        elif self._retries and self._last_seen is not None:
            self._face = self._follow(frame, self._last_seen)
            self._retries -= 1
        self._credit += _SHARE_WITHOUT if self._face is None else _SHARE_WITH_A_FACE
        if self._search is None and self._credit > 0:
            # A camera may reuse the frame's buffer.
            self._search = survey_in_steps(self._detector, Photo.of_pixels(frame.pixels().copy()), self._rule)
            self._credit -= _COST_OF_A_COPY
            self._face_in_searched_frame = self._face
        try:
            while self._search is not None and self._credit > 0:
                self._credit -= next(self._search) + _COST_OF_A_VIEW
        except StopIteration as end:
            self._found(frame, end.value.chosen)
        return self._fault if self._face is None else self._face

    def _found(self, frame: Photo, outcome: Detection | PhotoError) -> None:
        self._search, self._credit = None, min(self._credit, 0)
        if isinstance(outcome, PhotoError):
            self._fault = outcome
            if outcome.code != "no-face":  # the closer look of following may see what the search does not
                self._face, self._retries = None, 0
            return
        self._fault = PhotoError("no-face", "no face was found")
        followed = self._face_in_searched_frame
        if followed is None or not followed.is_same_face(outcome):
            self._face = self._follow(frame, outcome)
            if self._face is None:  # it has moved on
                self._credit = _SHARE_AFTER_A_LOSS

    def _follow(self, frame: Photo, face: Detection) -> Detection | None:
        [found] = survey(self._detector, [frame], self._rule, np.array([face.box()]))
        return found.chosen if isinstance(found.chosen, Detection) else None
