"""Flaws that follow the features of a face, the same on both sides: paint, make-up, hair and creases."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.random import Generator
from PIL import ImageFilter

from facecov._util.arrays import Doubles, Floats
from facecov.faces.quality.flaws.canvas import (
    EYE_OFFSET,
    EYE_ROW,
    MIDDLE,
    Canvas,
    Flaw,
    colour,
    feature,
    log_uniform,
    oval,
)

# Curves through three points, each as its distance from the face's middle and its row.
_BROW = [(8, 43), (18, 40), (29, 43)]
_LID = [(10, 52), (18, 48), (28, 51)]
_MOUSTACHE = [(1, 83), (9, 84), (18, 88)]
_HAIR = [_BROW, _MOUSTACHE, [(0, 107), (7, 106), (14, 101)], [(0, 112), (25, 103), (36, 72)]]
_CREASES = [
    [[(0, row), (13, row - 1), (26, row + 2)] for row in (19, 25, 31)],  # forehead
    [[(4, 34), (3, 40), (4, 46)]],  # frown
    [[(10, 57), (18, 61), (27, 58)]],  # under the eye
    [[(28, 52), (31, 52 + down / 2), (35, 52 + down)] for down in (-5, 0, 5)],  # crow's feet
    [[(11, 72), (17, 81), (20, 93)]],  # nose to mouth
    [[(17, 94), (18, 100), (17, 106)]],  # mouth to chin
]


def _mirrored(face: Canvas, shapes: Iterable[Doubles], width: float | None, softness: float) -> Floats:
    """How much of each pixel the shapes cover: as lines of this width, or else filled."""
    mask, draw = face.stencil()
    for shape in shapes:
        for side in (-1, 1):
            points = face.outline(shape * (side, 1) + (MIDDLE, 0))
            if width is None:
                draw.polygon(points, 255)
            else:
                draw.line(points, 255, max(1, round(face.scale * width)), joint="curve")
    soft = mask.filter(ImageFilter.GaussianBlur(face.scale * softness))
    return np.asarray(soft, np.float32) / np.float32(255)


def _curve(points: Sequence[tuple[float, float]], random: Generator) -> Doubles:
    """A parabola near the three points."""
    moved = np.array(points) + random.normal(0, 1.2, 2) + random.normal(0, 1.2, (3, 2))
    return np.asarray(np.vander(np.linspace(0, 2, 9), 3) @ np.polyfit(range(3), moved, 2))


def _paint(face: Canvas, opacity: float, random: Generator) -> Floats:
    """Face paint or stickers, most often on a feature."""
    for _ in range(random.integers(1, 4)):
        (offset, y), width = feature(random), log_uniform(random, 3, 22)
        patch = oval(offset, y, width, width * log_uniform(random, 0.25, 1.2))
        cover = _mirrored(face, [patch], None, 3 * random.random() ** 2)
        face = face.showing(face.painted(cover, colour(random), opacity))
    return face.pixels


def _strokes(face: Canvas, opacity: float, random: Generator) -> Floats:
    """Arcs and rings around the features: rims or painted lines."""
    arcs = []
    for _ in range(random.integers(1, 5)):
        (offset, y), width = feature(random), log_uniform(random, 6, 24)
        ring = oval(offset, y, width, width * log_uniform(random, 0.3, 1.2))[1:]
        arcs.append(np.roll(ring, random.integers(len(ring)), axis=0)[: random.integers(6, 36)])
    cover = _mirrored(face, arcs, log_uniform(random, 1, 6), 2 * random.random() ** 2)
    return face.painted(cover, colour(random) * (random.random() < 0.6), opacity)


def _make_up(face: Canvas, opacity: float, random: Generator) -> Floats:
    """Some of foundation, blush, eye shadow, liner and lipstick, heavier than people wear them."""
    skin = oval(0, 70, random.uniform(30, 38), 44)
    cheek = oval(random.normal(23, 2), random.normal(72, 3), *random.uniform(6, 12, 2))
    eye = oval(EYE_OFFSET + 1, random.normal(EYE_ROW - 2, 1.5), *random.uniform((9, 3.5), (13, 8)))
    lips = oval(0, random.normal(93, 1.5), *random.uniform((13, 4), (19, 9)))
    red = random.uniform((60, 0, 10), (255, 70, 110)).astype(np.float32)
    # The chance of each, its shape, the width of its line if it is not filled, its softness and its paint.
    layers: list[tuple[float, Doubles, float | None, float, Floats | float]] = [
        (0.3, skin, None, 4, face.gray[..., None] * random.uniform(0.2, 0.8) + random.uniform(70, 150)),
        (0.3, cheek, None, 4, red + 50),
        (
            0.6,
            eye,
            (None, 4)[random.integers(2)],
            random.uniform(0.5, 2.5),
            colour(random) * random.random() ** 2,
        ),
        (0.5, _curve(_LID, random), random.uniform(1, 3), 0.4, 10.0),
        (0.7, lips, None, random.uniform(0.4, 1.5), red * log_uniform(random, 0.25, 1)),
    ]
    for chance, shape, width, softness, paint in layers:
        if random.random() < chance:
            face = face.showing(face.painted(_mirrored(face, [shape], width, softness), paint, opacity))
    return face.pixels


def _hair(face: Canvas, opacity: float, random: Generator) -> Floats:
    """Brows, a moustache or a beard."""
    shade = random.uniform(0, 60) if random.random() < 0.8 else random.uniform(150, 240)
    strands = shade + face.waves(random, 2)[..., None] * (25 * random.random())
    for index in random.choice(len(_HAIR), random.integers(1, 4), replace=False, p=(0.35, 0.35, 0.15, 0.15)):
        width = random.uniform(3, 7) * (1 if index < 2 else 2.5)
        cover = _mirrored(face, [_curve(_HAIR[index], random)], width, random.uniform(0.3, 1.5))
        face = face.showing(face.painted(cover, strands, opacity))
    return face.pixels


def _creases(face: Canvas, depth: float, random: Generator) -> Floats:
    """Where age leaves them, as by an ageing filter."""
    chosen = random.permutation(len(_CREASES))[: random.integers(2, len(_CREASES) + 1)]
    curves = [_curve(points, random) for index in chosen for points in _CREASES[index]]
    cover = _mirrored(face, curves, log_uniform(random, 0.8, 2.5), random.uniform(0.2, 1))
    rough = face.pixels + (face.pixels - face.blurred(2)) * random.random() ** 2
    return np.asarray(rough * (1 - depth * cover[..., None]))


COSMETICS = (
    Flaw("paint", "overlays", _paint, (0.35, 1)),
    Flaw("strokes", "overlays", _strokes, (0.4, 1)),
    Flaw("make-up", "overlays", _make_up, (0.55, 1)),
    Flaw("hair", "overlays", _hair, (0.6, 1)),
    Flaw("creases", "overlays", _creases, (0.3, 0.8)),
)
