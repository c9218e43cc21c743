"""Flaws of taking and storing a photo: optics, noise, compression, light and colour."""

import io

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageOps

from facecov._util.arrays import Doubles, Floats
from facecov.faces.quality.flaws.canvas import (
    EYE_OFFSET,
    EYE_ROW,
    GAMMA,
    MIDDLE,
    Canvas,
    Flaw,
    colour,
    feature,
    log_uniform,
)

_CROP_SIDE = 112
_MID_GRAY = 128.0


def _blur(face: Canvas, sigma: float, random: Generator) -> Floats:
    return face.blurred(sigma)


def _mean_of_shifts(face: Canvas, shifts: Doubles) -> Floats:
    steps = (shifts * face.scale).round().astype(int)
    reach = int(np.abs(steps).max())
    padded = np.pad(face.pixels, ((reach, reach), (reach, reach), (0, 0)), "edge")
    width, height = face.image.size
    copies = (padded[y : y + height, x : x + width] for x, y in (steps + reach).tolist())
    return np.asarray(sum(copies) / len(steps))


def _shake(face: Canvas, length: float, random: Generator) -> Floats:
    along, angle = np.linspace(-0.5, 0.5, 2 + int(length * face.scale)), random.uniform(0, np.pi)
    path = length * (along + 1j * random.normal(0, 0.4) * along**2) * np.exp(1j * angle)
    return _mean_of_shifts(face, np.column_stack([path.real, path.imag]))


def _defocus(face: Canvas, radius: float, random: Generator) -> Floats:
    turns = np.arange(32)
    disc = radius * np.sqrt(turns / 32) * np.exp(2.4j * turns)
    return _mean_of_shifts(face, np.column_stack([disc.real, disc.imag]))


def _ghost(face: Canvas, distance: float, random: Generator) -> Floats:
    copies = np.append(0, distance * np.exp(1j * random.uniform(0, 7, random.integers(1, 3))))
    return _mean_of_shifts(face, np.column_stack([copies.real, copies.imag]))


def _fringes(face: Canvas, distance: float, random: Generator) -> Floats:
    shifted = [_mean_of_shifts(face, random.normal(0, distance, (1, 2)))[..., band] for band in range(3)]
    return np.stack(shifted, axis=-1)


def _sharpen(face: Canvas, gain: float, random: Generator) -> Floats:
    return face.pixels + gain * (face.pixels - face.blurred(log_uniform(random, 0.7, 6)))


def _resized(face: Canvas, pixels: float, down: Image.Resampling, up: Image.Resampling) -> Image.Image:
    image, scale = face.image, min(1, pixels / (_CROP_SIDE * face.scale))
    small = (max(1, round(image.width * scale)), max(1, round(image.height * scale)))
    return image.resize(small, down).resize(image.size, up)


def _low_resolution(face: Canvas, pixels: float, random: Generator) -> Image.Image:
    return _resized(face, pixels, Image.Resampling.LANCZOS, Image.Resampling.BICUBIC)


def _pixelate(face: Canvas, pixels: float, random: Generator) -> Image.Image:
    down = Image.Resampling.BOX if random.random() < 0.6 else Image.Resampling.NEAREST
    return _resized(face, pixels, down, Image.Resampling.NEAREST)


def _white_noise(face: Canvas, random: Generator) -> Floats:
    bands = 1 if random.random() < 0.5 else 3
    return random.standard_normal((*face.pixels.shape[:2], bands), np.float32)


def _noise(face: Canvas, sigma: float, random: Generator) -> Floats:
    return face.pixels + sigma * _white_noise(face, random)


def _speckle(face: Canvas, share: float, random: Generator) -> Floats:
    dark, draws = random.random(), random.random(face.pixels.shape[:2])[..., None] / share
    return np.where(draws < dark, 0, np.where(draws < 1, 255, face.pixels)).astype(np.float32)


def _grain(face: Canvas, sigma: float, random: Generator) -> Floats:
    cells = [max(2, int(side / face.scale / log_uniform(random, 1, 9))) for side in face.image.size]
    tint = random.uniform(0, 1) ** 2
    coarse = random.normal(size=(cells[1], cells[0], 1)) + tint * random.normal(size=(cells[1], cells[0], 3))
    image = Image.fromarray((_MID_GRAY + 40 * coarse).clip(0, 255).astype(np.uint8))
    grain = np.asarray(image.resize(face.image.size, Image.Resampling.BICUBIC), np.float32)
    return face.pixels + (grain - _MID_GRAY) * (sigma / 40)


def _banding(face: Canvas, depth: float, random: Generator) -> Floats:
    lines = face.along(np.pi / 2 * (random.random() < 0.7)) / log_uniform(random, 0.7, 6)
    gains = 1 + depth * random.standard_normal(256, np.float32)
    return np.asarray(face.pixels * gains[lines.astype(int) % len(gains), None])


def _saved(image: Image.Image, format_name: str, **options: int) -> Image.Image:
    file = io.BytesIO()
    image.save(file, format_name, **options)
    return Image.open(file)


def _jpeg(face: Canvas, quality: float, random: Generator) -> Image.Image:
    return _saved(face.image, "JPEG", quality=int(quality))


def _video(face: Canvas, pixels: float, random: Generator) -> Image.Image:
    """A small frame, compressed hard."""
    small = ImageOps.scale(face.image, min(1, pixels / (_CROP_SIDE * face.scale)))
    if random.random() < 0.5:
        frame = _saved(small, "WEBP", quality=int(random.integers(0, 15)), method=0)
    else:
        frame = _saved(small, "JPEG", quality=int(random.integers(8, 40)))
    return frame.resize(face.image.size, Image.Resampling.BILINEAR)


def _posterise(face: Canvas, levels: float, random: Generator) -> Floats:
    step = 255 / levels
    return np.asarray((face.pixels / step).round() * step)


def _palette(face: Canvas, colours: float, random: Generator) -> Image.Image:
    return face.image.quantize(int(colours), Image.Quantize.FASTOCTREE)


def _expose(face: Canvas, stops: float, random: Generator) -> Floats:
    return np.asarray(face.pixels * 2 ** (stops / GAMMA))


def _low_light(face: Canvas, gain: float, random: Generator) -> Floats:
    dark = (face.blurred(random.uniform(0, 1.2)) + random.uniform(4, 30) * _white_noise(face, random)) * gain
    return np.asarray(dark.round() * log_uniform(random, 1, 1 / gain))


def _haze(face: Canvas, share: float, random: Generator) -> Floats:
    density = 1 + random.uniform(0, 0.25) * face.waves(random, log_uniform(random, 40, 200))
    return face.painted((share * density).clip(0, 0.95), 255 - (255 - colour(random)) * 0.4)


def _uneven_light(face: Canvas, stops: float, random: Generator) -> Floats:
    field = face.waves(random, log_uniform(random, 30, 250), symmetric=random.random() < 0.3)
    return np.asarray(face.pixels * np.exp2(field * (stops / GAMMA))[..., None])


def _shadow(face: Canvas, depth: float, random: Generator) -> Floats:
    field = face.waves(random, log_uniform(random, 20, 200)) - random.uniform(-0.5, 0.7)
    return face.painted((field * log_uniform(random, 1.5, 12)).clip(0, 1), 0.0, depth)


def _shading(face: Canvas, stops: float, random: Generator) -> Floats:
    """Features are darker or lighter, the same on both sides, as from a steep light or contouring."""
    across, y = np.abs(face.places[0] - MIDDLE), face.places[1]
    gains = np.zeros_like(face.pixels)
    for _ in range(random.integers(1, 5)):
        (offset, row), width = feature(random), log_uniform(random, 5, 20)
        far = ((across - offset) / width) ** 2 + ((y - row) / width / log_uniform(random, 0.4, 1.2)) ** 2
        tint = random.choice([-1.5, -1, 0.6]) + random.normal(0, 0.6, 3) * random.random() ** 2
        gains += np.exp(-(far ** random.uniform(1, 2)))[..., None] * tint
    return np.asarray(face.pixels * np.exp2(gains * (stops / GAMMA)))


def _stray_light(face: Canvas, share: float, random: Generator) -> Floats:
    field = face.waves(random, log_uniform(random, 25, 200)) * random.uniform(0.3, 1) + random.uniform(0, 0.5)
    return face.painted(field.clip(0, 1), 255 - (255 - colour(random)) * random.random() ** 2, share)


def _glare(face: Canvas, share: float, random: Generator) -> Floats:
    """Bright spots: a lamp's reflection on glass, or a flash on shiny skin."""
    count = random.integers(1, 5)
    brighter = face.showing(face.pixels * log_uniform(random, 1, 1.5))
    spots = np.zeros_like(face.gray)
    for _ in range(count):
        far = face.distance(*random.normal((MIDDLE, 62), 18)) / random.uniform(20, 45) * count**0.7
        spots = spots + np.exp(-(far**2))
    return brighter.painted(spots.clip(0, 1), 255.0, share)


def _relief(face: Canvas, gain: float, random: Generator) -> Floats:
    """Local contrast without the broad shading, as from heavy HDR."""
    broad = face.blurred(log_uniform(random, 2, 12))
    return np.asarray(_MID_GRAY + (face.pixels - broad) * gain + (broad - _MID_GRAY) * random.uniform(0, 0.6))


def _local_contrast(face: Canvas, gain: float, random: Generator) -> Floats:
    """Faint detail is raised more than strong edges, as by adaptive equalisation."""
    broad, limit = face.blurred(log_uniform(random, 1.5, 14)), log_uniform(random, 15, 70)
    detail = (face.pixels - broad).mean(axis=2, keepdims=True)
    return np.asarray(face.pixels + limit * np.tanh(detail * (gain / limit)))


def _kernel(face: Canvas, gain: float, random: Generator) -> Floats:
    """A random linear filter, which stands for any processing that treats all places alike."""
    shifts = random.normal(0, log_uniform(random, 0.8, 4), (4, 1, 2))
    changes = (float(random.normal(0, gain)) * (_mean_of_shifts(face, each) - face.pixels) for each in shifts)
    return np.asarray(face.pixels + sum(changes))


def _contrast(face: Canvas, gain: float, random: Generator) -> Floats:
    pivot = random.uniform(80, 170)
    return np.asarray(pivot + (face.pixels - pivot) * gain)


def _cast(face: Canvas, stops: float, random: Generator) -> Floats:
    return np.asarray(face.pixels * np.exp2(random.normal(-0.3, 1, 3) * stops / GAMMA).astype(np.float32))


def _monochrome(face: Canvas, stops: float, random: Generator) -> Floats:
    gray = face.pixels @ random.dirichlet([0.5] * 3).astype(np.float32) / 255
    tint = 255 - (255 - colour(random)) * random.random() ** 3
    return np.asarray(gray[..., None] ** float(2 ** random.uniform(-stops, stops)) * tint)


def _infrared(face: Canvas, share: float, random: Generator) -> Floats:
    """Skin is pale and waxy, and the lamp beside the lens lights the middle of the face and the pupils."""
    red = face.blurred(random.uniform(0, 1.3)) @ random.dirichlet([6, 2, 1]).astype(np.float32) / 255
    pale = 255 * red ** random.uniform(0.4, 0.8)
    pale *= np.exp(-((face.distance(MIDDLE, 64) / random.uniform(70, 200)) ** 2))
    flat = pale + (random.uniform(120, 200) - pale) * share
    eyes = np.minimum(*(face.distance(MIDDLE + side * EYE_OFFSET, EYE_ROW) for side in (-1, 1)))
    return np.asarray(flat + random.normal(0, 50) * np.exp(-((eyes / 2.5) ** 2)))


def _mix_colours(face: Canvas, spread: float, random: Generator) -> Floats:
    mixing = np.eye(3) + random.normal(0, spread, (3, 3))
    return np.asarray(face.pixels @ (mixing + (1 - mixing.sum(axis=0)) / 3).astype(np.float32))


def _tone_curve(face: Canvas, spread: float, random: Generator) -> Image.Image:
    knots = np.linspace(0, 255, random.integers(3, 7))
    curves = knots + random.normal(0, spread, len(knots)) + random.normal(0, spread / 3, (3, len(knots)))
    levels = np.concatenate([np.interp(np.arange(256), knots, curve) for curve in curves])
    return face.image.point(levels.clip(0, 255).astype(int).tolist())


def _vignette(face: Canvas, radius: float, random: Generator) -> Floats:
    far = face.distance(*random.normal((MIDDLE, 64), 10)) / radius
    return face.painted(1 - np.exp(-(far ** random.uniform(2, 6))), colour(random) * (random.random() < 0.3))


CAMERA_FLAWS = (
    Flaw("blur", "optics", _blur, (1, 4)),
    Flaw("shake", "optics", _shake, (5, 20)),
    Flaw("defocus", "optics", _defocus, (2, 7)),
    Flaw("ghost", "optics", _ghost, (2, 10)),
    Flaw("fringes", "optics", _fringes, (1, 4)),
    Flaw("sharpening", "optics", _sharpen, (1.5, 8)),
    Flaw("random filter", "optics", _kernel, (0.4, 1.5)),
    Flaw("low resolution", "optics", _low_resolution, (36, 13)),
    Flaw("noise", "noise", _noise, (10, 55)),
    Flaw("speckle", "noise", _speckle, (0.02, 0.2)),
    Flaw("grain", "noise", _grain, (8, 35)),
    Flaw("banding", "noise", _banding, (0.06, 0.3)),
    Flaw("low light", "noise", _low_light, (0.4, 0.06)),
    Flaw("JPEG loss", "compression", _jpeg, (16, 2)),
    Flaw("video", "compression", _video, (90, 32)),
    Flaw("pixelation", "compression", _pixelate, (48, 18)),
    Flaw("posterisation", "compression", _posterise, (7, 2)),
    Flaw("palette", "compression", _palette, (16, 4)),
    Flaw("underexposure", "light", _expose, (-4, -9)),
    Flaw("overexposure", "light", _expose, (1, 4)),
    Flaw("haze", "light", _haze, (0.4, 0.88)),
    Flaw("uneven light", "light", _uneven_light, (0.7, 2.5)),
    Flaw("shadow", "light", _shadow, (0.4, 0.9)),
    Flaw("shading", "light", _shading, (1, 3.5)),
    Flaw("stray light", "light", _stray_light, (0.4, 1)),
    Flaw("glare", "light", _glare, (0.5, 1)),
    Flaw("relief", "light", _relief, (1, 4)),
    Flaw("local contrast", "light", _local_contrast, (1.5, 7)),
    Flaw("vignette", "light", _vignette, (65, 32)),
    Flaw("contrast", "colour", _contrast, (1.6, 5)),
    Flaw("colour cast", "colour", _cast, (0.8, 3)),
    Flaw("monochrome", "colour", _monochrome, (0.5, 2)),
    Flaw("infrared", "colour", _infrared, (0, 0.6)),
    Flaw("mixed colours", "colour", _mix_colours, (0.4, 2)),
    Flaw("tone curve", "colour", _tone_curve, (25, 75)),
)
