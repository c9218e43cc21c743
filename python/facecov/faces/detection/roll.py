"""Finding a candidate's true roll, and then its landmarks.

A detector trained on upright faces draws nearly upright landmarks on a rolled one: YuNet's follow a
quarter of the roll. Its score, though, peaks when the face is upright, so the roll is read from that.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from facecov.faces.detection.views import Detection, Search, detect_in_views
from facecov.faces.image.geometry import View, roll_of
from facecov.faces.image.photo import Photo

_Framing = tuple[int, int]  # a view's side and the face's size within it, in pixels
_COARSE_VIEW = (64, 50)
_FINE_VIEWS = ((96, 72),)
_FINEST_VIEWS = ((128, 88), (128, 108))
# A plain mask hides a face in small views, and fine lines over a portrait hide it in large ones.
_OTHER_VIEWS = ((224, 150), (160, 104), (96, 48), (64, 32))
_STEP = 30
_TURNS = range(0, 360, _STEP)
# An upside-down face can score nearly as well as an upright one, so every peak this near the best is tried.
_RIVAL_MARGIN = 0.1
_MOST_RIVALS = 3
_CLEAR_SCORE = 0.88
_SETTLED_TURN = 20
_CLEAR_LEAD = 0.03
_LEAST_COARSE_SCORE = 0.3
_LEAST_FINE_SCORE = 0.5
_LEAST_SCORE_AGAIN = 0.75
_COARSE_WEIGHT = 0.25


class RefinedFace(NamedTuple):
    face: Detection
    disagreement: float  # the mean distance of each view's landmarks from the face's, in face sizes


def estimate_roll(photo: Photo, candidate: Detection) -> Search[RefinedFace | None]:
    """The candidate with its roll and landmarks, or None where finer views show no face."""
    best = yield from _search_rolls(photo, candidate)
    if best is not None and best.face.score > _LEAST_FINE_SCORE and _is_unsettled(candidate, best.face):
        # A rolled face was framed badly in the coarse views, so they are taken again around what they found.
        again = yield from _search_rolls(photo, best.face)
        best = again or best
    if best is not None and _LEAST_FINE_SCORE < best.face.score < _CLEAR_SCORE:
        # A face gains from being better framed, and a chance likeness falls apart.
        best = yield from _refine(photo, best.face, _FINEST_VIEWS)
    return best if best is not None and best.face.score > 0 else None


def refine_again(photo: Photo, candidate: Detection) -> Search[RefinedFace | None]:
    """The candidate in whichever other framing shows it best, unless it scores better at another roll."""
    tried = []
    for framing in _OTHER_VIEWS:
        tried.append(((yield from _refine(photo, candidate, [framing])), framing))
    best, framing = max(tried, key=lambda each: each[0].face.score - each[0].disagreement)
    if best.face.score < _LEAST_SCORE_AGAIN:
        return None
    turns = range(2 * _STEP, 360 - _STEP, _STEP)
    turned = yield from _track(
        photo, best.face, [_view_of(best.face, framing, turn, False) for turn in turns]
    )
    return best if all(each.score < best.face.score for each in turned) else None


def _is_unsettled(candidate: Detection, face: Detection) -> bool:
    return face.score < _CLEAR_SCORE or abs(math.remainder(face.roll - candidate.roll, 360)) > _SETTLED_TURN


def _search_rolls(photo: Photo, candidate: Detection) -> Search[RefinedFace | None]:
    by_turn: dict[int, Detection] = {}

    def detect_at(turns: Sequence[int]) -> Search[None]:
        # Turns to the left are mirrored, so that a detector's preference for one side cancels.
        views = [_view_of(candidate, _COARSE_VIEW, turn, flip=turn > 180) for turn in turns]
        by_turn.update(zip(turns, (yield from _track(photo, candidate, views)), strict=True))

    yield from detect_at([0, _STEP, 360 - _STEP, 180])
    peaks = [0]
    if not _clearly_upright(by_turn):
        yield from detect_at([turn for turn in _TURNS if turn not in by_turn])
        peaks = _peaks(by_turn)
    outcomes = []
    for turn in peaks:
        before, peak, after = (by_turn[(turn + side) % 360] for side in (-_STEP, 0, _STEP))
        roll = peak.roll + _STEP * _vertex(before.score, peak.score, after.score)
        refined = yield from _refine(photo, peak._replace(roll=roll), _FINE_VIEWS)
        outcomes.append((refined.face.score + _COARSE_WEIGHT * peak.score, refined))
    return max(outcomes, key=lambda outcome: outcome[0])[1] if outcomes else None


def _clearly_upright(by_turn: dict[int, Detection]) -> bool:
    best = by_turn[0].score
    return (
        best >= _CLEAR_SCORE
        and best >= max(by_turn[_STEP].score, by_turn[360 - _STEP].score)
        and best >= by_turn[180].score + _CLEAR_LEAD
    )


def _peaks(by_turn: dict[int, Detection]) -> list[int]:
    scores = {turn: face.score for turn, face in by_turn.items()}
    floor = max(max(scores.values()) - _RIVAL_MARGIN, _LEAST_COARSE_SCORE)
    peaks = [
        turn
        for turn in _TURNS
        if scores[turn] >= max(floor, scores[(turn - _STEP) % 360], scores[(turn + _STEP) % 360])
    ]
    return sorted(peaks, key=scores.__getitem__, reverse=True)[:_MOST_RIVALS]


def _vertex(*scores: float) -> float:
    """Where the parabola through three scores' logits peaks, in steps from the middle one."""
    before, middle, after = (math.log(p / (1 - p)) for p in (min(max(s, 0.05), 0.99) for s in scores))
    return (after - before) / (2 * max(2 * middle - before - after, 0.1))


def _refine(photo: Photo, face: Detection, framings: Sequence[_Framing]) -> Search[RefinedFace]:
    views = [_view_of(face, framing, 0, flip) for framing in framings for flip in (False, True)]
    detections = yield from _track(photo, face, views)
    mean = Detection._make(sum(values) / len(detections) for values in zip(*detections, strict=True))
    scatter = sum(float(abs(each.landmarks - mean.landmarks).sum()) for each in detections)
    upright = mean._replace(roll=math.degrees(roll_of(mean.landmarks)))
    return RefinedFace(upright, scatter / (len(detections) * len(mean.landmarks) * mean.size))


def _view_of(face: Detection, framing: _Framing, turn: float, flip: bool) -> View:
    return View(face.centre, framing[1] / face.size, face.roll + turn, framing[0], flip)


def _track(photo: Photo, face: Detection, views: Sequence[View]) -> Search[list[Detection]]:
    """`face` as each view shows it; with a score of 0 where it does not."""
    found = yield from detect_in_views(photo, views)
    return [
        next((each for each in faces if same_face(each, face)), face._replace(score=0.0, roll=view.roll))
        for view, faces in zip(views, found, strict=True)
    ]


def same_face(one: Detection, other: Detection) -> bool:
    small, large = sorted((one.size, other.size))
    return abs(one.centre - other.centre) < 0.35 * large and small > 0.45 * large
