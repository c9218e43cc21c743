"""Flaws that change the shape of a face: lenses, bent paper and filters."""

import numpy as np
from numpy.random import Generator

from facecov._util.arrays import Floats
from facecov.faces.quality.flaws.canvas import MIDDLE, Canvas, Flaw, feature, log_uniform

_FACE_ROW = 68.0  # midway between the eyes and the mouth
_MOUTH_ROW = 93.0
# Each as its distance from the middle, its row, and how far a drag reaches.
_CORNERS = np.array(
    [
        (9, 42, 10),  # a brow's inner end
        (27, 43, 12),  # and outer end
        (26, 52, 10),  # eye
        (10, 74, 8),  # nostril
        (15, 92, 11),  # mouth, twice as often
        (15, 92, 11),
        (30, 97, 20),  # jaw
        (0, 110, 18),  # chin
    ]
)


def _lens(face: Canvas, gain: float, random: Generator) -> Floats:
    """A positive gain enlarges the middle of the face, and a negative one shrinks it."""
    (x, y), (centre_x, centre_y) = face.places, random.normal((MIDDLE, _FACE_ROW), 4).tolist()
    pull = 1 - gain * np.exp(-((face.distance(centre_x, centre_y) / random.uniform(30, 65)) ** 2))
    return face.sampled(centre_x + (x - centre_x) * pull, centre_y + (y - centre_y) * pull)


def _stretch(face: Canvas, amount: float, random: Generator) -> Floats:
    x, y = face.places[0] - MIDDLE, face.places[1] - _FACE_ROW
    change = amount * np.exp(1j * (random.integers(2) * np.pi + random.normal(0, 0.6)))
    wider, shear = float(change.real), float(change.imag)
    across, down = np.array([x * (1 + wider) + y * shear, y * (1 - wider) + x * shear])
    return face.sampled(MIDDLE + across, _FACE_ROW + down)


def _perspective(face: Canvas, amount: float, random: Generator) -> Floats:
    x, y = face.places
    depth = (1 + amount * face.along(random.uniform(0, 7)) / MIDDLE).clip(0.3)
    return face.sampled(MIDDLE + (x - MIDDLE) / depth, MIDDLE + (y - MIDDLE) / depth)


def _displaced(face: Canvas, random: Generator, slope: float, length: float, *, symmetric: bool) -> Floats:
    x, y = face.places
    right, down = (face.waves(random, length, symmetric=symmetric) * (slope * length / 4) for _ in range(2))
    if symmetric:
        right = right * np.tanh((x - MIDDLE) / (length / 4))
    return face.sampled(x + right, y + down)


def _bend(face: Canvas, slope: float, random: Generator) -> Floats:
    return _displaced(face, random, slope, log_uniform(random, 35, 130), symmetric=random.random() < 0.6)


def _ripple(face: Canvas, slope: float, random: Generator) -> Floats:
    return _displaced(face, random, slope, log_uniform(random, 5, 30), symmetric=False)


def _reshape(face: Canvas, gain: float, random: Generator) -> Floats:
    """Random features of the face grow, shrink or move, the same on both sides."""
    x, y = face.places
    side, across = np.sign(x - MIDDLE), np.abs(x - MIDDLE)
    for _ in range(random.integers(1, 3)):
        offset, row = feature(random)
        reach, out, down = log_uniform(random, 8, 24), across - offset, y - row
        near = gain * np.exp(-(out**2 + down**2) / reach**2)
        wider, taller = (random.choice([-1, 1]) * random.uniform(0.5, 1) + random.normal(0, 0.25, 2)).tolist()
        sideways, upwards = random.normal(0, reach / 2 * random.random(), 2).tolist()
        across = across - near * (wider * out + sideways * np.tanh(across / reach))
        y = y - near * (taller * down + upwards)
    return face.sampled(MIDDLE + side * across, y)


def _dragged(
    across: Floats, y: Floats, spot: tuple[float, float, float], slope: float, random: Generator
) -> tuple[Floats, Floats]:
    """These places, after a spot (its distance from the middle, row and reach) moved in any direction."""
    (offset, row, reach), angle = spot, random.uniform(0, 2 * np.pi)
    near = slope * reach * np.exp(-((across - offset) ** 2 + (y - row) ** 2) / reach**2)
    return across - near * float(np.cos(angle)) * np.tanh(2 * across / reach), y - near * float(np.sin(angle))


def _push(face: Canvas, slope: float, random: Generator) -> Floats:
    """Any parts of the face are dragged, the same on both sides, as by a retoucher's brush."""
    x, y = face.places
    side, across = np.sign(x - MIDDLE), np.abs(x - MIDDLE)
    for _ in range(random.integers(1, 4)):
        offset, row = random.uniform((0, 32), (42, 112)).tolist()
        across, y = _dragged(across, y, (offset, row, log_uniform(random, 8, 26)), slope, random)
    return face.sampled(MIDDLE + side * across, y)


def _retouch(face: Canvas, slope: float, random: Generator) -> Floats:
    """Corners of the features are dragged and the lips resized, as by a beauty or expression filter."""
    x, y = face.places
    side, across = np.sign(x - MIDDLE), np.abs(x - MIDDLE)
    corners = random.permutation(_CORNERS)[: random.integers(1, 4)]
    for corner in random.normal(corners, 1.5).tolist():
        across, y = _dragged(across, y, corner, slope, random)
    if random.random() < 0.4:
        down, reach = y - random.normal(_MOUTH_ROW, 2), random.uniform(12, 22)
        near = slope * random.choice([1, 1, -1]) * np.exp(-(across**2 + down**2) / reach**2)
        across, y = across - near * across * random.random(), y - near * down
    return face.sampled(MIDDLE + side * across, y)


def _swirl(face: Canvas, radians: float, random: Generator) -> Floats:
    x, y = face.places[0] - MIDDLE, face.places[1] - _FACE_ROW
    turn = radians * int(random.choice([-1, 1])) * np.exp(-(x**2 + y**2) / random.uniform(20, 45) ** 2)
    cos, sin = np.cos(turn), np.sin(turn)
    return face.sampled(MIDDLE + x * cos - y * sin, _FACE_ROW + x * sin + y * cos)


def _tear(face: Canvas, shift: float, random: Generator) -> Floats:
    """Rows slip sideways, as in interlaced or damaged video."""
    x, y = face.places
    shifts = shift * random.standard_normal(256, np.float32)
    return face.sampled(x + shifts[(y / log_uniform(random, 1, 14)).astype(int) % len(shifts)], y)


WARPS = (
    Flaw("bulge", "warps", _lens, (0.12, 0.5)),
    Flaw("pinch", "warps", _lens, (-0.15, -0.7)),
    Flaw("stretch", "warps", _stretch, (0.07, 0.28)),
    Flaw("perspective", "warps", _perspective, (0.12, 0.45)),
    Flaw("bend", "warps", _bend, (0.08, 0.26)),
    Flaw("ripple", "warps", _ripple, (0.15, 0.5)),
    Flaw("reshaping", "warps", _reshape, (0.2, 0.6)),
    Flaw("pushing", "warps", _push, (0.2, 0.55)),
    Flaw("retouching", "warps", _retouch, (0.22, 0.55)),
    Flaw("swirl", "warps", _swirl, (0.2, 0.7)),
    Flaw("tearing", "warps", _tear, (1, 4)),
)
