"""Flaws that lie on a face or on its picture: print, overlays and occlusion."""

import string

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from facecov._util.arrays import Floats
from facecov.faces.quality.flaws.canvas import (
    EYE_OFFSET,
    EYE_ROW,
    MIDDLE,
    Canvas,
    Flaw,
    colour,
    log_uniform,
    oval,
)


def _halftone(face: Canvas, period: float, random: Generator) -> Floats:
    angle, step, crossed = random.uniform(0, np.pi), 2 * np.pi / period, random.random() < 0.7
    screen = np.sin(face.along(angle) * step) + np.sin(face.along(angle + crossed * np.pi / 2) * step)
    tones = face.gray[..., None] if random.random() < 0.5 else face.pixels
    inked = (tones - 128 + 55 * screen[..., None]) * log_uniform(random, 1, 8) + 128
    return np.broadcast_to(inked, face.pixels.shape)


def _dither(face: Canvas, dot: float, random: Generator) -> Image.Image:
    small = [max(1, round(side / max(1, dot * face.scale))) for side in face.image.size]
    dots = face.image.resize((small[0], small[1])).convert("1" if random.random() < 0.6 else "P")
    return dots.convert("RGB").resize(face.image.size, Image.Resampling.BILINEAR)


def _photocopy(face: Canvas, gain: float, random: Generator) -> Floats:
    local = random.random()
    level = local * face.blurred(log_uniform(random, 3, 15)).mean(axis=2) + (1 - local) * 120
    return np.asarray(128 + (face.gray - level + random.uniform(0, 15)) * gain)


def _outlines(face: Canvas, gain: float, random: Generator) -> Floats:
    edges = (face.blurred(log_uniform(random, 1, 4)) - face.pixels).mean(axis=2, keepdims=True)
    lines = np.abs(edges) if random.random() < 0.3 else edges.clip(0)
    return np.asarray(face.pixels + (255 - face.pixels) * random.random() - gain * lines)


def _smoothing(face: Canvas, sigma: float, random: Generator) -> Floats:
    """Skin is blurred and strong edges are kept, as by a beauty filter."""
    smooth = face.blurred(sigma)
    detail, limit = face.pixels - smooth, random.uniform(8, 35)
    return np.asarray(smooth + detail * (1 - np.exp(-((detail / limit) ** 2))))


def _ink_spread(face: Canvas, share: float, random: Generator) -> Floats:
    spread = [ImageFilter.MinFilter, ImageFilter.MaxFilter, ImageFilter.MedianFilter][random.integers(3)]
    coarse = [max(1, round(side / face.scale / random.uniform(1, 2))) for side in face.image.size]
    inked = face.image.resize((coarse[0], coarse[1])).filter(spread(3)).resize(face.image.size)
    return face.pixels + (np.asarray(inked, np.float32) - face.pixels) * share


def _watermark(face: Canvas, opacity: float, random: Generator) -> Floats:
    size = log_uniform(random, 9, 36)
    text = "".join(random.choice(list(string.ascii_letters + string.digits), random.integers(3, 9)))
    font, bold = ImageFont.load_default(size), int(random.integers(2))
    tile = Image.new("L", (int(font.getlength(text) + size), int(size * random.uniform(1.1, 2.5))))
    ImageDraw.Draw(tile).text((0, 0), text, 255, font, stroke_width=bold)
    angle, (right, down) = random.normal(0, 0.5), random.integers(0, 200, 2)
    columns, rows = face.along(angle) + 1000 + right, face.along(angle + np.pi / 2) + 1000 + down
    cover = np.asarray(tile, np.float32)[rows.astype(int) % tile.height, columns.astype(int) % tile.width]
    return face.painted(cover / 255, colour(random), opacity)


def _lines(face: Canvas, opacity: float, random: Generator) -> Floats:
    """Security lines, blinds, a fence or a net."""
    period, angle = log_uniform(random, 2.5, 24), random.integers(4) * np.pi / 4 + random.normal(0, 0.2)
    bend = face.waves(random, log_uniform(random, 25, 150)) * (4 * random.random() ** 2)
    turns = [0, np.pi / 2][: random.integers(1, 3)]
    crests = np.max([np.sin((face.along(angle + turn) + bend) * (2 * np.pi / period)) for turn in turns], 0)
    cover = ((crests - random.uniform(0, 0.85)) * log_uniform(random, 1, 8)).clip(0, 1)
    return face.painted(cover, colour(random), opacity)


def _texture(face: Canvas, sigma: float, random: Generator) -> Floats:
    field = face.waves(random, log_uniform(random, 3, 30))
    if random.random() < 0.3:
        field = np.sign(field)
    tint = (1 + random.normal(0, 1, 3) * random.random()).astype(np.float32)
    return np.asarray(face.pixels + field[..., None] * (sigma * tint / np.linalg.norm(tint) * 3**0.5))


def _scratches(face: Canvas, count: float, random: Generator) -> Floats:
    mask, draw = face.stencil()
    length, width = log_uniform(random, 2, 80), max(1, round(face.scale * log_uniform(random, 0.7, 3)))
    angle, scatter = random.uniform(0, np.pi), 2 * random.random() ** 2
    for _ in range(int(count * (20 / length) ** 0.7)):
        middle, turn = random.uniform(0, 112, 2), random.normal(angle, scatter)
        half = length / 2 * np.array([np.cos(turn), np.sin(turn)])
        draw.line(face.outline(np.array([middle - half, middle + half])), 255, width)
    return face.painted(mask, colour(random), random.uniform(0.5, 1))


def _reflection(face: Canvas, share: float, random: Generator) -> Floats:
    turned = face.image.rotate(random.uniform(60, 300), translate=tuple(random.normal(0, 25, 2) * face.scale))
    return face.pixels + (np.asarray(turned, np.float32) - face.pixels) * share


def _cloth(face: Canvas, random: Generator) -> Floats:
    folds = face.waves(random, log_uniform(random, 5, 80)) * (30 * random.random() ** 2)
    return np.asarray((colour(random) + folds[..., None]).clip(0, 255))


def _eyewear(face: Canvas, tint: float, random: Generator) -> Floats:
    (lenses, fill), (frames, stroke) = face.stencil(), face.stencil()
    width, height, squareness = random.uniform(12, 18), random.uniform(7, 15), random.uniform(1, 3)
    y, thickness = EYE_ROW + random.normal(1, 1.5), max(1, round(face.scale * random.uniform(1, 4)))
    for side in (-1, 1):
        rim = face.outline(oval(MIDDLE + side * (EYE_OFFSET + 1), y, width, height, squareness))
        fill.polygon(rim, 255)
        stroke.line(rim, 255, thickness)
    stroke.line(face.outline([(MIDDLE - 5, y - 3), (MIDDLE + 5, y - 3)]), 255, thickness)
    tinted = face.painted(lenses, _cloth(face, random) * random.random() ** 2, min(1, tint))
    return face.showing(tinted).painted(frames, colour(random) * random.random())


def _mask(face: Canvas, top: float, random: Generator) -> Floats:
    mask, draw = face.stencil()
    half, droop, chin = random.uniform(36, 50), random.uniform(0, 12), random.uniform(112, 130)
    right = np.array([(0, top), (half, top + droop), (half - 5, chin - 20), (15, chin)])
    both = np.concatenate([right, right[::-1] * (-1, 1)])
    draw.polygon(face.outline(both + np.array([MIDDLE, 0])), 255)
    return face.painted(mask, _cloth(face, random))


def _headwear(face: Canvas, brim: float, random: Generator) -> Floats:
    """A hat or a fringe; with the sides, a hood or a scarf."""
    x, y = face.places
    if random.random() < 0.5:
        covered = y < brim + random.normal(0, 0.003) * (x - MIDDLE) ** 2
    else:
        height = (random.uniform(108, 125) - brim) / 2 + 4
        covered = np.hypot((x - MIDDLE) / random.uniform(30, 42), (y - brim + 8 - height) / height) > 1
    return face.painted(covered.astype(np.float32), _cloth(face, random))


def _object(face: Canvas, size: float, random: Generator) -> Floats:
    mask, draw = face.stencil()
    for _ in range(random.integers(1, 3)):
        aspect, turn = log_uniform(random, 0.4, 2.5), np.exp(1j * random.normal(0, 0.4))
        shape = oval(0, 0, size * aspect, size / aspect, random.uniform(0.7, 6)) @ (1, 1j) * turn
        centre = random.uniform((25, 35), (87, 100))
        draw.polygon(face.outline(np.column_stack([shape.real, shape.imag]) + centre), 255)
    return face.painted(mask, _cloth(face, random) if random.random() < 0.8 else face.blurred(8))


def _cut_off(face: Canvas, distance: float, random: Generator) -> Floats:
    angle = random.integers(4) * np.pi / 2 + random.normal(0, 0.2)
    beyond = face.along(angle) - 10 * float(np.sin(angle)) > distance
    return face.painted(beyond.astype(np.float32), colour(random))


SURFACE_FLAWS = (
    Flaw("halftone", "print", _halftone, (2, 5.5)),
    Flaw("dither", "print", _dither, (0.8, 2)),
    Flaw("photocopy", "print", _photocopy, (2, 12)),
    Flaw("outlines", "print", _outlines, (2, 12)),
    Flaw("smoothing", "print", _smoothing, (1.5, 6)),
    Flaw("ink spread", "print", _ink_spread, (0.6, 1)),
    Flaw("watermark", "overlays", _watermark, (0.25, 0.9)),
    Flaw("lines", "overlays", _lines, (0.2, 0.9)),
    Flaw("texture", "overlays", _texture, (8, 32)),
    Flaw("scratches", "overlays", _scratches, (8, 60)),
    Flaw("reflection", "overlays", _reflection, (0.2, 0.55)),
    Flaw("eyewear", "occlusion", _eyewear, (0, 1.4)),
    Flaw("mask", "occlusion", _mask, (82, 58)),
    Flaw("headwear", "occlusion", _headwear, (30, 50)),
    Flaw("object", "occlusion", _object, (9, 24)),
    Flaw("cut off", "occlusion", _cut_off, (36, 12)),
)
