"""The cascade that finds a photo's face: a cheap pass first, and more only where evidence is weak."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from facecov.errors import PhotoError
from facecov.faces.detection.policy import SMALLEST_FACE, FaceRule
from facecov.faces.detection.roll import RefinedFace, estimate_roll, refine_again, same_face
from facecov.faces.detection.views import Detection, Search, detect_in_views
from facecov.faces.image.geometry import FARTHEST, View
from facecov.faces.image.photo import Photo
from facecov.runtime.graph_spec import STRIDES

# Each pass as its side and the photo's long side within it. The rest is padding, for faces at the edge.
_SCALES = ((160, 136), (384, 368), (800, 784))
_CLOSE_UP = (160, 80)
# The smallest face that a pass finds reliably, in its own pixels.
_SURE_SIZE = 30
_SURE_SIZE_UPSIDE_DOWN = 44
_SURE_SIZE_IN_EMPTY_PHOTO = 18
# A face this small in the first pass may be a portrait behind one that fills the frame.
_BACKGROUND_SIZE = 20
_BOX_CONTEXT = 2

_CANDIDATE_SCORE = 0.25
_MOST_REJECTED_PER_PASS = 6
# A first guess at a rolled face's size can be this much too small.
_SIZE_DOUBT = 0.75

_FACE_SCORE = 0.82
_FACE_DISAGREEMENT = 0.055
_ASSUMED_FACE_SCORE = 0.7
_LIKELY_SCORE = 0.7
_SECOND_LOOK_SCORE = 0.6
_FACE_SCORE_AGAIN = 0.85
_MOST_SECOND_LOOKS = 2


class Survey(NamedTuple):
    """What the cascade saw of a photo."""

    faces: list[Detection]  # those that it confirmed, largest first
    unclear: list[Detection]  # the other candidates: rejected, or too small to matter to the rule
    rule: FaceRule
    centre: complex

    def chosen(self) -> Detection:
        """Raises PhotoError where the rule gives no face."""
        return self.rule.choose(self.faces, self.unclear, self.centre)

    def face_count(self) -> int:
        """The faces, with the likely ones that were not worth confirming."""
        counted = list(self.faces)
        for candidate in self.unclear:
            if candidate.score >= _LIKELY_SCORE and not any(_overlap(candidate, each) for each in counted):
                counted.append(candidate)
        return len(counted)


def survey(photo: Photo, rule: FaceRule, box: Sequence[float] | None = None) -> Search[Survey]:
    """Seeks every face that could matter to `rule`. A `box` (x, y, width, height) points at the face."""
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
        rival = cascade.smallest_rival() * shrink
        if not cascade.faces or rule.policy == "only" or _SURE_SIZE <= rival < _SURE_SIZE_UPSIDE_DOWN:
            yield from cascade.scan(scale, [180, 270])
        if scale == _SCALES[0] and not cascade.faces:
            yield from cascade.scan(_CLOSE_UP, [0, 45, 135, 225, 315])
        elif scale == _SCALES[0] and cascade.largest() * shrink < _BACKGROUND_SIZE and not rule.assume_face:
            yield from cascade.scan(_CLOSE_UP, [0])
        if cascade.smallest_rival() * shrink >= (
            _SURE_SIZE_IN_EMPTY_PHOTO if cascade.is_empty() else _SURE_SIZE
        ):
            break
    if not rule.assume_face:
        yield from cascade.examine_again()
    return cascade.outcome()


def locate(photo: Photo, rule: FaceRule, box: Sequence[float] | None = None) -> Search[Detection]:
    """The face that `rule` takes. Raises PhotoError where there is none."""
    return (yield from survey(photo, rule, box)).chosen()


def is_face(found: RefinedFace) -> bool:
    """Searching rotations finds faces in cups and gravel too, but their views seldom agree."""
    return found.face.score >= _FACE_SCORE and found.disagreement <= _FACE_DISAGREEMENT


def _is_face_again(candidate: Detection, found: RefinedFace) -> bool:
    """A second look is a second chance for things too, so it must be surer, unless the scan was sure."""
    sure = found.face.score >= _FACE_SCORE_AGAIN or candidate.score >= _FACE_SCORE
    return sure and found.disagreement <= _FACE_DISAGREEMENT and found.face.size >= SMALLEST_FACE


def _overlap(one: Detection, other: Detection) -> bool:
    return abs(one.centre - other.centre) < max(one.size, other.size) / 2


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
        self._candidates: list[Detection] = []
        self._doubtful: list[Detection] = []
        self._rejected: list[Detection] = []

    def smallest_rival(self) -> float:
        if not self.faces:
            return SMALLEST_FACE
        return self.rule.smallest_rival(self.rule.leader(self.faces, self._centre), self._centre)

    def is_empty(self) -> bool:
        """Whether nothing so far has looked like a face."""
        seen = self._candidates + self._doubtful
        return not (self.faces or self.rule.assume_face or any(each.score >= _LIKELY_SCORE for each in seen))

    def largest(self) -> float:
        return max(face.size for face in self.faces)

    def outcome(self) -> Survey:
        faces = sorted(self.faces, key=lambda face: -face.area)
        if self.rule.assume_face and self._doubtful and not faces:
            faces = [max(self._doubtful, key=lambda face: face.score)]
        return Survey(faces, self._unclear(), self.rule, self._centre)

    def detect(self, scale: tuple[int, int], rolls: Sequence[int]) -> Search[list[list[Detection]]]:
        side, shrink = scale[0], scale[1] / self.extent
        if side == _SCALES[0][0]:
            views = [View(self._centre, shrink, roll, side) for roll in rolls]
            return (yield from detect_in_views(self._photo, views))
        # A large view of an oblong photo is much padding. Whole strides are cut, so that no anchor moves.
        cell, found = STRIDES[-1], []
        cuts = [
            int(scale[1] - length * shrink) // (2 * cell) * cell
            for length in (self._photo.width, self._photo.height)
        ]
        for roll in rolls:
            left, top = cuts[::-1] if roll % 180 else cuts
            centre = self._centre + complex(left, top) * cmath.rect(1 / shrink, math.radians(roll))
            view = View(centre, shrink, roll, side)
            found += yield from detect_in_views(self._photo, [view], (side - 2 * left, side - 2 * top))
        return found

    def scan(self, scale: tuple[int, int], rolls: Sequence[int]) -> Search[None]:
        found_in_views = yield from self.detect(scale, rolls)
        yield from self.examine(found_in_views)

    def examine(self, found_in_views: list[list[Detection]]) -> Search[None]:
        candidates = [face for faces in found_in_views for face in faces if face.score >= _CANDIDATE_SCORE]
        self._candidates += candidates
        limit = len(self._rejected) + _MOST_REJECTED_PER_PASS
        for candidate in sorted(candidates, key=self._priority):
            if len(self._rejected) < limit and self._could_matter(candidate):
                self._record(candidate, (yield from estimate_roll(self._photo, candidate)))

    def examine_again(self) -> Search[None]:
        """Gives a second look to strong candidates that failed, where the answer would be a refusal."""
        tried: list[Detection] = []
        for candidate in self._unclear():
            if candidate.score < _SECOND_LOOK_SCORE or len(tried) == _MOST_SECOND_LOOKS:
                break
            leader = self.rule.leader(self.faces, self._centre) if self.faces else None
            wanted = (
                leader is None
                or self.rule.policy == "only"
                or self.rule.overshadows(candidate, leader, self._centre)
            )
            if wanted and not any(same_face(candidate, each) for each in tried + self.faces):
                tried.append(candidate)
                found = yield from refine_again(self._photo, candidate)
                if found is not None and _is_face_again(candidate, found) and not self._is_known(found.face):
                    self.faces.append(found.face)

    def _unclear(self) -> list[Detection]:
        """Best first."""
        unclear = [
            each
            for each in self._candidates + self._doubtful
            if self._in_box(each) and not self._is_known(each)
        ]
        return sorted(unclear, key=lambda face: -face.score)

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
