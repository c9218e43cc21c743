"""Following one face from frame to frame, while the search of the whole picture is spread over many."""

import math
from collections.abc import Generator

from facecov.errors import PhotoError
from facecov.faces.detection.cascade import locate
from facecov.faces.detection.detector import Detector, ViewDetection
from facecov.faces.detection.policy import FaceRule
from facecov.faces.detection.roll import same_face
from facecov.faces.detection.views import Detection, run_searches
from facecov.faces.image.photo import Photo, render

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
        self._search: Generator[int, None, Detection] | None = None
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
            self._search = self._search_in_steps(Photo.of_pixels(frame.pixels().copy()))
            self._face_in_searched_frame = self._face
        try:
            while self._search is not None and self._credit > 0:
                self._credit -= next(self._search)
        except StopIteration as end:
            self._found(frame, end.value)
        except PhotoError as error:
            self._found(frame, error.with_traceback(None))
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
        if followed is None or not same_face(followed, outcome):
            self._face = self._follow(frame, outcome)
            if self._face is None:  # it has moved on
                self._credit = _SHARE_AFTER_A_LOSS

    def _follow(self, frame: Photo, face: Detection) -> Detection | None:
        [found] = run_searches(self._detector, [locate(frame, self._rule, face.box())])
        return None if isinstance(found, PhotoError) else found

    def _search_in_steps(self, frame: Photo) -> Generator[int, None, Detection]:
        """Pauses after each view, with its cost."""
        yield _COST_OF_A_COPY
        search = locate(frame, self._rule)
        request = next(search)
        while True:
            answer: list[list[ViewDetection]] = []
            for source in request.sources:
                answer += self._detector.detect(render([source], (request.side, request.side)))
                yield request.side**2 + _COST_OF_A_VIEW
            try:
                request = search.send(answer)
            except StopIteration as end:
                found: Detection = end.value
                return found
