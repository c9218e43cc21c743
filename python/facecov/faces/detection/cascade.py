"""The cascade that finds a photo's face: a cheap pass first, and more only where evidence is weak."""

import math
from collections.abc import Sequence
from dataclasses import replace

from facecov.errors import PhotoError
from facecov.faces.detection.policy import SMALLEST_FACE, FaceRule
from facecov.faces.detection.roll import RefinedFace, estimate_roll, same_face
from facecov.faces.detection.views import Detection, Search, detect_in_views
from facecov.faces.image.geometry import FARTHEST, View
from facecov.faces.image.photo import Photo

# Each pass as its side and the photo's long side within it. The rest is padding, for faces at the edge.
_SCALES = ((160, 136), (384, 368), (800, 784))
_CLOSE_UP = (160, 80)
# The smallest face that a pass finds reliably, in its own pixels.
_SURE_SIZE = 30
_SURE_SIZE_UPSIDE_DOWN = 44
_BOX_CONTEXT = 2

_CANDIDATE_SCORE = 0.25
_MOST_REJECTED_PER_PASS = 6
# A first guess at a rolled face's size can be this much too small.
_SIZE_DOUBT = 0.75

_FACE_SCORE = 0.82
_FACE_DISAGREEMENT = 0.055
_ASSUMED_FACE_SCORE = 0.7


def locate(photo: Photo, rule: FaceRule, box: Sequence[float] | None = None) -> Search[Detection]:
    """Raises PhotoError where `rule` gives no face. A `box` (x, y, width, height) points at the face."""
    if box is not None and not (min(box[2:]) >= 1 and max(map(abs, box)) < FARTHEST):
        raise PhotoError("no-face", "the box is empty or out of range")
    cascade = _Cascade(photo, rule, box)
    for scale in _SCALES if box is None else _SCALES[:1]:
        shrink = scale[1] / cascade.extent
        # Only a face in the middle can make the turned view needless, so other rules take both at once.
        found_in_views = yield from cascade.detect(scale, [0] if cascade.rule.policy == "center" else [0, 90])
        yield from cascade.examine(found_in_views[:1])
        if cascade.smallest_rival() < math.inf:
            if len(found_in_views) > 1:
                yield from cascade.examine(found_in_views[1:])
            else:
                yield from cascade.scan(scale, [90])
        if not cascade.faces or _SURE_SIZE <= cascade.smallest_rival() * shrink < _SURE_SIZE_UPSIDE_DOWN:
            yield from cascade.scan(scale, [180, 270])
        if not cascade.faces and scale == _SCALES[0]:
            yield from cascade.scan(_CLOSE_UP, [0, 45, 135, 225, 315])
        if cascade.smallest_rival() * shrink >= _SURE_SIZE:
            break
    return cascade.outcome()


def is_face(found: RefinedFace) -> bool:
    """Searching rotations finds faces in cups and gravel too, but their views seldom agree."""
    return found.face.score >= _FACE_SCORE and found.disagreement <= _FACE_DISAGREEMENT


class _Cascade:
    """What is known so far of one photo."""

    def __init__(self, photo: Photo, rule: FaceRule, box: Sequence[float] | None) -> None:
        self._photo, self.rule, self._box = photo, rule, box
        self._centre, self.extent = photo.centre, float(max(photo.width, photo.height))
        if box is not None:
            x, y, width, height = box
            self._centre = complex(x + width / 2, y + height / 2)
            self.extent = _BOX_CONTEXT * max(width, height)
            self.rule = replace(rule, policy="center")
        self.faces: list[Detection] = []
        self._doubtful: list[Detection] = []
        self._rejected: list[Detection] = []

    def smallest_rival(self) -> float:
        if not self.faces:
            return SMALLEST_FACE
        return self.rule.smallest_rival(self.rule.leader(self.faces, self._centre), self._centre)

    def outcome(self) -> Detection:
        if self.rule.assume_face and self._doubtful and not self.faces:
            return max(self._doubtful, key=lambda face: face.score)
        return self.rule.choose(self.faces, self._centre)

    def detect(self, scale: tuple[int, int], rolls: Sequence[int]) -> Search[list[list[Detection]]]:
        views = [View(self._centre, scale[1] / self.extent, roll, scale[0]) for roll in rolls]
        return detect_in_views(self._photo, views)

    def scan(self, scale: tuple[int, int], rolls: Sequence[int]) -> Search[None]:
        found_in_views = yield from self.detect(scale, rolls)
        yield from self.examine(found_in_views)

    def examine(self, found_in_views: list[list[Detection]]) -> Search[None]:
        candidates = [face for faces in found_in_views for face in faces if face.score >= _CANDIDATE_SCORE]
        limit = len(self._rejected) + _MOST_REJECTED_PER_PASS
        for candidate in sorted(candidates, key=self._priority):
            if len(self._rejected) < limit and self._could_matter(candidate):
                self._record(candidate, (yield from estimate_roll(self._photo, candidate)))

    def _priority(self, candidate: Detection) -> tuple[bool, float]:
        """Likely faces first, the rule's favourite leading, since each one rules others out."""
        likely = candidate.score >= _FACE_SCORE
        return not likely, self.rule.rank(candidate, self._centre) if likely else -candidate.score

    def _could_matter(self, candidate: Detection) -> bool:
        if not self._in_box(candidate) or self._is_known(candidate):
            return False
        if any(same_face(candidate, other) and candidate.score <= other.score for other in self._rejected):
            return False
        return not self.faces or candidate.size >= _SIZE_DOUBT * self.smallest_rival()

    def _record(self, candidate: Detection, found: RefinedFace | None) -> None:
        if found is not None and self._in_box(found.face):
            if is_face(found) or (self.rule.assume_face and found.face.score >= _ASSUMED_FACE_SCORE):
                if not self._is_known(found.face):
                    self.faces.append(found.face)
                return
            self._doubtful.append(found.face)
        self._rejected.append(candidate)

    def _is_known(self, detection: Detection) -> bool:
        return any(same_face(detection, face) for face in self.faces)

    def _in_box(self, detection: Detection) -> bool:
        if self._box is None:
            return True
        x, y, width, height = self._box
        return x <= detection.centre.real <= x + width and y <= detection.centre.imag <= y + height
