"""Finding a candidate's true roll, and then its landmarks.

A detector trained on upright faces draws nearly upright landmarks on a rolled one: YuNet's follow a
quarter of the roll. Its score, though, peaks when the face is level, so the roll is read from that.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from facecov.faces.detection.views import Detection, Search, look
from facecov.faces.image.geometry import Window, roll_of
from facecov.faces.image.photo import Photo

# Each view as its side and the face's size within it, in pixels.
_GLANCE = (64, 50)
_CLOSE_LOOK = ((96, 72),)
_SECOND_LOOK = ((128, 88), (128, 108))
_STEP = 30
_RING = range(0, 360, _STEP)
# An upside-down face can score nearly as well as a level one, so every peak this near the best is tried.
_RIVAL_MARGIN = 0.1
_MOST_RIVALS = 3
_CLEAR_SCORE = 0.88
_SETTLED_TURN = 20
_CLEAR_LEAD = 0.03
_HOPELESS_GLANCE = 0.3
_HOPELESS_LOOK = 0.5
_GLANCE_WEIGHT = 0.25


class Levelled(NamedTuple):
    face: Detection
    disagreement: float  # the mean distance of each view's landmarks from the face's, in face sizes


def level(photo: Photo, candidate: Detection) -> Search[Levelled | None]:
    """None where a closer look shows nothing."""
    best = yield from _turn_and_look(photo, candidate)
    if best is not None and best.face.score > _HOPELESS_LOOK and _is_unsettled(candidate, best.face):
        # A rolled face was framed badly for its glances, so they are taken again around what they found.
        again = yield from _turn_and_look(photo, best.face)
        best = again or best
    if best is not None and _HOPELESS_LOOK < best.face.score < _CLEAR_SCORE:
        # A face gains from being better framed, and a chance likeness falls apart.
        best = yield from _look_closely(photo, best.face, _SECOND_LOOK)
    return best if best is not None and best.face.score > 0 else None


def _is_unsettled(candidate: Detection, face: Detection) -> bool:
    return face.score < _CLEAR_SCORE or abs(math.remainder(face.roll - candidate.roll, 360)) > _SETTLED_TURN


def _turn_and_look(photo: Photo, candidate: Detection) -> Search[Levelled | None]:
    seen: dict[int, Detection] = {}

    def glance(turns: Sequence[int]) -> Search[None]:
        # Turns to the left are mirrored, so that a detector's preference for one side cancels.
        windows = [_window(candidate, _GLANCE, turn, flip=turn > 180) for turn in turns]
        seen.update(zip(turns, (yield from _follow(photo, candidate, windows)), strict=True))

    yield from glance([0, _STEP, 360 - _STEP, 180])
    peaks = [0]
    if not _clearly_level(seen):
        yield from glance([turn for turn in _RING if turn not in seen])
        peaks = _peaks(seen)
    outcomes = []
    for turn in peaks:
        before, peak, after = (seen[(turn + side) % 360] for side in (-_STEP, 0, _STEP))
        roll = peak.roll + _STEP * _vertex(before.score, peak.score, after.score)
        closer = yield from _look_closely(photo, peak._replace(roll=roll), _CLOSE_LOOK)
        outcomes.append((closer.face.score + _GLANCE_WEIGHT * peak.score, closer))
    return max(outcomes, key=lambda outcome: outcome[0])[1] if outcomes else None


def _clearly_level(seen: dict[int, Detection]) -> bool:
    best = seen[0].score
    return (
        best >= _CLEAR_SCORE
        and best >= max(seen[_STEP].score, seen[360 - _STEP].score)
        and best >= seen[180].score + _CLEAR_LEAD
    )


def _peaks(seen: dict[int, Detection]) -> list[int]:
    scores = {turn: face.score for turn, face in seen.items()}
    floor = max(max(scores.values()) - _RIVAL_MARGIN, _HOPELESS_GLANCE)
    peaks = [
        turn
        for turn in _RING
        if scores[turn] >= max(floor, scores[(turn - _STEP) % 360], scores[(turn + _STEP) % 360])
    ]
    return sorted(peaks, key=scores.__getitem__, reverse=True)[:_MOST_RIVALS]


def _vertex(*scores: float) -> float:
    """Where the parabola through three scores' logits peaks, in steps from the middle one."""
    before, middle, after = (math.log(p / (1 - p)) for p in (min(max(s, 0.05), 0.99) for s in scores))
    return (after - before) / (2 * max(2 * middle - before - after, 0.1))


def _look_closely(photo: Photo, face: Detection, framings: Sequence[tuple[int, int]]) -> Search[Levelled]:
    windows = [_window(face, framing, 0, flip) for framing in framings for flip in (False, True)]
    views = yield from _follow(photo, face, windows)
    mean = Detection._make(sum(values) / len(views) for values in zip(*views, strict=True))
    scatter = sum(float(abs(view.landmarks - mean.landmarks).sum()) for view in views)
    levelled = mean._replace(roll=math.degrees(roll_of(mean.landmarks)))
    return Levelled(levelled, scatter / (len(views) * len(mean.landmarks) * mean.size))


def _window(face: Detection, framing: tuple[int, int], turn: float, flip: bool) -> Window:
    return Window(face.centre, framing[1] / face.size, face.roll + turn, framing[0], flip)


def _follow(photo: Photo, face: Detection, windows: Sequence[Window]) -> Search[list[Detection]]:
    """`face` as each window shows it; with a score of 0 where it does not."""
    views = yield from look(photo, windows)
    return [
        next((seen for seen in view if same_face(seen, face)), face._replace(score=0.0, roll=window.roll))
        for window, view in zip(windows, views, strict=True)
    ]


def same_face(one: Detection, other: Detection) -> bool:
    small, large = sorted((one.size, other.size))
    return abs(one.centre - other.centre) < 0.35 * large and small > 0.45 * large
