"""Finding a candidate's true roll, and then its landmarks.

A detector trained on upright faces draws nearly upright landmarks on a rolled one: YuNet's follow a
quarter of the roll. Its score, though, peaks when the face is level, so the roll is read from that.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from facecov.faces.geometry import Window
from facecov.faces.photo import Photo
from facecov.faces.sighting import Search, Sighting, look

# Each view as its side and the face's size within it, in pixels.
_GLANCE = (64, 50)
_CLOSE_LOOK = (128, 88)
_STEP = 30
_RING = range(0, 360, _STEP)
# An upside-down face can score nearly as well as a level one, so every peak this near the best is tried.
_RIVAL_MARGIN = 0.1
_MOST_RIVALS = 3
_CLEAR_GLANCE = 0.88
_CLEAR_LEAD = 0.03
_HOPELESS_GLANCE = 0.3


class Levelled(NamedTuple):
    face: Sighting
    glance: float  # the score of a small view, in which textures do badly
    disagreement: float  # between the landmarks of the view and of its mirror image, in face sizes


def level(photo: Photo, candidate: Sighting) -> Search[Levelled | None]:
    """None where a closer look shows nothing."""
    seen: dict[int, Sighting] = {}

    def glance(turns: Sequence[int]) -> Search[None]:
        windows = [_window(candidate, _GLANCE, candidate.roll + turn) for turn in turns]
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
        outcomes.append((yield from _look_closely(photo, peak._replace(roll=roll))))
    found = [outcome for outcome in outcomes if outcome.face.score > 0]
    return max(found, key=lambda outcome: outcome.face.score + outcome.glance / 4, default=None)


def _clearly_level(seen: dict[int, Sighting]) -> bool:
    best = seen[0].score
    return (
        best >= _CLEAR_GLANCE
        and best >= max(seen[_STEP].score, seen[360 - _STEP].score)
        and best >= seen[180].score + _CLEAR_LEAD
    )


def _peaks(seen: dict[int, Sighting]) -> list[int]:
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


def _look_closely(photo: Photo, glanced: Sighting) -> Search[Levelled]:
    window = _window(glanced, _CLOSE_LOOK, glanced.roll)
    plain, mirrored = yield from _follow(photo, glanced, [window, window._replace(flip=True)])
    face = Sighting(
        (plain.score + mirrored.score) / 2,
        (plain.centre + mirrored.centre) / 2,
        (plain.width + mirrored.width) / 2,
        (plain.height + mirrored.height) / 2,
        glanced.roll,
        (plain.landmarks + mirrored.landmarks) / 2,
    )
    return Levelled(face, glanced.score, float(abs(plain.landmarks - mirrored.landmarks).mean()) / face.size)


def _window(face: Sighting, view: tuple[int, int], roll: float) -> Window:
    return Window(face.centre, view[1] / face.size, roll, view[0])


def _follow(photo: Photo, face: Sighting, windows: Sequence[Window]) -> Search[list[Sighting]]:
    """`face` as each window shows it; with a score of 0 where it does not."""
    views = yield from look(photo, windows)
    return [
        next((seen for seen in view if same_face(seen, face)), face._replace(score=0.0, roll=window.roll))
        for window, view in zip(windows, views, strict=True)
    ]


def same_face(one: Sighting, other: Sighting) -> bool:
    small, large = sorted((one.size, other.size))
    return abs(one.centre - other.centre) < 0.35 * large and small > 0.45 * large
