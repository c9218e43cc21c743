"""The flaws that `fit_quality.py` learns from, each with what it should make a face's measures say.

A flaw takes a `Scene` and changes its pixels. It returns labels: 1 where a measure should be high, and NaN
where the flaw is too mild to say. All others stay 0. Lengths are pixels of the 112-pixel crop.
"""

import cv2
import numpy as np

EYES = ((38.3, 51.6), (73.5, 51.6))
UNSURE = np.nan


class Scene:
    def __init__(self, pixels, to_crop, other, rng):
        self.pixels = pixels.astype(np.float32)
        self.rng = rng
        self.other = other  # somebody else's photo, to cut patterns from
        self.scale = 1 / np.hypot(*to_crop[0, :2])
        self.from_crop = np.linalg.inv(np.vstack([to_crop[:2], (0, 0, 1)]))[:2].astype(np.float32)
        rows, columns = np.indices(pixels.shape[:2], np.float32)
        self.x, self.y = (a * columns + b * rows + c for a, b, c in to_crop[:2].astype(np.float32))

    def between(self, low, high):
        return float(self.rng.uniform(low, high))

    def chance(self, probability):
        return self.rng.random() < probability

    def field(self, wavelength):
        """Smooth noise of about unit size."""
        height, width = self.x.shape
        cells = [max(2, round(side / wavelength / self.scale)) for side in (height, width)]
        return cv2.resize(self.rng.normal(size=cells).astype(np.float32), (width, height), None, 0, 0, 2)

    def skin(self):
        return self.pixels[(abs(self.x - 56) < 22) & (abs(self.y - 66) < 6)].mean(axis=0)

    def paint(self, inside, colour, opacity=1.0):
        edge = self.between(0.4, 1.2) * self.scale
        weight = opacity * cv2.GaussianBlur(inside.astype(np.float32), None, edge)[..., None]
        self.pixels += weight * (colour - self.pixels)

    def move(self, x, y):
        """Each pixel takes what lay at these coordinates of the crop."""
        columns, rows = (a * x + b * y + c for a, b, c in self.from_crop)
        self.pixels = cv2.remap(self.pixels, columns, rows, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)

    def bytes(self):
        return self.pixels.clip(0, 255).round().astype(np.uint8)

    def compress(self, quality):
        file = cv2.imencode(".jpg", self.bytes(), [cv2.IMWRITE_JPEG_QUALITY, round(quality)])[1]
        self.pixels = cv2.imdecode(file, cv2.IMREAD_COLOR).astype(np.float32)

    def add_noise(self, sigma):
        shape = (*self.x.shape, 3 if self.chance(0.6) else 1)
        self.pixels += sigma * self.rng.standard_normal(shape, np.float32)


def grade(strength, harmless, harmful):
    return 0 if strength < harmless else 1 if strength > harmful else UNSURE


def defocus(scene):
    sigma = scene.between(0.5, 2.2) ** 2
    if scene.chance(0.6):
        scene.pixels = cv2.GaussianBlur(scene.pixels, None, sigma * scene.scale)
    else:
        radius = 2 * sigma * scene.scale
        offsets = np.arange(-int(radius) - 1, int(radius) + 2)
        disc = (radius + 0.5 - np.hypot(offsets, offsets[:, None])).clip(0, 1)
        scene.pixels = cv2.filter2D(scene.pixels, -1, disc / disc.sum())
    return {"blur": grade(sigma, 0.7, 1.4)}


def shake(scene):
    length = scene.between(1.6, 5.2) ** 2
    bend = scene.between(-1.5, 1.5) * scene.chance(0.4)
    angle = scene.between(0, np.pi) if scene.chance(0.8) else np.pi / 2 * scene.chance(0.3)
    path = np.cumsum(np.exp(1j * (angle + np.linspace(-bend, bend, 100)))) * length * scene.scale / 100
    path -= path.mean()
    reach = int(abs(path).max()) + 1
    edges = np.arange(-reach - 0.5, reach + 1)
    kernel = np.histogram2d(path.imag, path.real, (edges, edges))[0]
    scene.pixels = cv2.filter2D(scene.pixels, -1, kernel / kernel.sum())
    return {"blur": grade(length, 3, 6)}


def low_resolution(scene):
    block, size = scene.between(2.5, 8), scene.x.shape[::-1]
    small = cv2.resize(scene.pixels, None, None, *[1 / block / scene.scale] * 2, cv2.INTER_AREA)
    if scene.chance(0.5):
        scene.pixels = cv2.resize(small, size, interpolation=cv2.INTER_CUBIC)
        return {"blur": grade(block, 0, 3.5)}
    scene.pixels = cv2.resize(small, size, interpolation=cv2.INTER_NEAREST)
    return {"blur": UNSURE, "distortion": grade(block, 0, 3.5)}


def exposure(scene):
    if scene.chance(0.4):
        scene.pixels *= scene.between(0.05, 0.4)
        scene.add_noise(scene.between(0, 4))
    else:
        scene.pixels = (scene.pixels * scene.between(1.2, 4) + scene.between(0, 60) * scene.chance(0.4)).clip(
            0, 255
        )
    return {"blur": UNSURE, "distortion": UNSURE}


def cloth(scene):
    """White, black, pale blue, any colour or skin, with shading and sometimes pleats or a print."""
    colour = [
        scene.between(150, 255) + scene.rng.normal(0, 6, 3),
        scene.between(0, 60) + scene.rng.normal(0, 4, 3),
        np.array([0.65, 0.85, 1]) * scene.between(140, 250) + scene.rng.normal(0, 10, 3),
        scene.rng.uniform(0, 255, 3),
        np.full(3, scene.between(60, 180)),
        scene.skin() * scene.between(0.8, 1.2),
    ][scene.rng.choice(6, p=[0.25, 0.2, 0.2, 0.2, 0.1, 0.05])].astype(np.float32)
    if scene.chance(0.2):
        return colour
    shade = 1 + scene.between(0, 0.15) * scene.field(30) + scene.between(0, 0.06) * scene.field(7)
    shade -= scene.between(0, 0.5) * ((scene.x - scene.between(40, 72)) / 45).clip(-1, 1) ** 2
    if scene.chance(0.4):
        sag = scene.between(-0.01, 0.01) * (scene.x - 56) ** 2
        shade += scene.between(0, 0.1) * np.sin((scene.y + sag) * scene.between(0.4, 1) + scene.between(0, 7))
    fabric = shade[..., None] * colour
    if scene.chance(0.15):
        pattern = (
            cv2.resize(scene.other[:60], scene.x.shape[::-1]) if scene.chance(0.3) else colour[::-1] / 2 + 60
        )
        fabric = np.where(scene.field(scene.between(3, 14))[..., None] > scene.between(0, 1), pattern, fabric)
    elif scene.chance(0.15):
        fabric = fabric + scene.between(15, 60) * scene.field(scene.between(2, 8))[..., None]
    return fabric


def mask(scene):
    across = abs(scene.x - scene.between(50, 62))
    top = scene.between(57, 72) if scene.chance(0.8) else scene.between(72, 82)
    upper = top + scene.between(0, 0.35) * across * scene.chance(0.8)
    lower = scene.between(112, 135) - scene.between(0, 0.02) * across**2
    scene.paint((scene.y > upper) & (scene.y < lower) & (across < scene.between(34, 52)), cloth(scene))
    return {"mouth_covered": 1}


def sunglasses(scene):
    width, height, drop = scene.between(13, 20), scene.between(8, 15), scene.between(-1, 4)
    power, shift = scene.between(2, 4), scene.between(-2, 2)
    distance = np.minimum(
        *(
            abs((scene.x - x - shift) / width) ** power + abs((scene.y - y - drop) / height) ** power
            for x, y in EYES
        )
    )
    tint = (
        scene.between(0, 45) + scene.rng.normal(0, 8, 3)
        if scene.chance(0.85)
        else scene.rng.uniform(0, 220, 3)
    )
    lens = (
        tint + scene.between(0, 25) * scene.chance(0.6) * scene.field(scene.between(5, 20)).clip(0)[..., None]
    )
    frame = np.float32(scene.between(0, 40) if scene.chance(0.7) else scene.between(40, 230))
    bridge = (abs(scene.y - 48) < scene.between(0.7, 2.5)) & (abs(scene.x - 56) < scene.between(10, 46))
    scene.paint(bridge | (abs(distance - 1) < scene.between(0, 0.3)), frame)
    if scene.chance(0.25):  # clear lenses
        return {}
    scene.paint(distance < 1, lens.astype(np.float32), min(1, scene.between(0.8, 1.15)))
    return {"eyes_covered": 1}


def band(scene):
    """Over the eyes, as a blindfold or a low cap is, or over the forehead alone."""
    across = abs(scene.x - 56) < scene.between(32, 55)
    if scene.chance(0.25):
        scene.paint(across & (scene.y < scene.between(25, 42)), cloth(scene))
        return {}
    top = scene.between(36, 46) if scene.chance(0.75) else -10
    scene.paint(across & (scene.y > top) & (scene.y < scene.between(57, 67)), cloth(scene))
    return {"eyes_covered": 1}


def artefacts(scene):
    kind = scene.rng.integers(4)
    if kind == 0:
        sigma = scene.between(8, 60)
        scene.add_noise(sigma * scene.scale)
        return {"distortion": grade(sigma, 10, 20), "blur": UNSURE}
    if kind == 1:
        quality = scene.between(1, 12)
        scene.compress(quality)
        return {"distortion": grade(-quality * scene.scale, -14, -8), "blur": UNSURE}
    phase = scene.between(0.4, 2.2) * (np.exp(1j * scene.between(0, np.pi)) * (scene.x + 1j * scene.y)).real
    if kind == 2:
        depth = scene.between(0.1, 0.4)
        waves = np.sin(phase[..., None] + np.arange(3) * scene.between(0, 2) * scene.chance(0.6))
        scene.pixels *= 1 + depth * waves.astype(np.float32)
        return {"distortion": grade(depth, 0, 0.15), "blur": UNSURE}
    step, dots = scene.between(70, 255), np.sin(phase) * np.sin(scene.y * scene.between(1, 2)) / 2
    scene.pixels = (step * np.round(scene.pixels / step + dots[..., None] * scene.chance(0.6))).astype(
        np.float32
    )
    return {"distortion": 1, "blur": UNSURE}


def warp(scene):
    def swell(x, y, centre, reach, pull):
        weight = pull * (1 - ((x - centre[0]) ** 2 + (y - centre[1]) ** 2) / reach**2).clip(0)
        return x - (x - centre[0]) * weight, y - (y - centre[1]) * weight

    x, y, kind = scene.x, scene.y, scene.rng.integers(4)
    if kind == 0:  # a wrong aspect ratio
        ratio = scene.between(1.3, 1.9) ** float(scene.rng.choice([-1, 1]))
        x, y = 56 + (x - 56) * ratio**0.5, 66 + (y - 66) / ratio**0.5
    elif kind == 1:  # a beauty filter
        reach, pull = scene.between(14, 22), scene.between(0.25, 0.5)
        for eye in EYES:
            x, y = swell(x, y, eye, reach, pull)
    elif kind == 2:  # a wide lens up close, or its opposite
        pull = scene.between(0.25, 0.55) * (1 if scene.chance(0.8) else -1.5)
        x, y = swell(x, y, (scene.between(50, 62), scene.between(58, 76)), scene.between(40, 80), pull)
    else:
        size = scene.between(2.5, 4.5)
        x, y = x + size * scene.field(22), y + size * scene.field(22)
    scene.move(x, y)
    return {"distortion": 1, "blur": UNSURE}


def cut_off(scene):
    """As the pipeline draws what lies beyond a photo's edge."""
    outward = [scene.x - 56, 56 - scene.x, scene.y - 68, 68 - scene.y][side := scene.rng.integers(4)]
    scene.pixels[outward > (reach := scene.between(12, 50))] = 0
    hidden = {2: "mouth_covered", 3: "eyes_covered"}.get(side, "distortion")
    return {hidden: UNSURE} if reach < 30 else {}


def light(scene):
    """Harmless: another tone of skin, colour of light or direction of it, or a gray photo."""
    if scene.chance(0.4):
        scene.pixels = 255 * (scene.pixels.clip(0) / 255) ** scene.between(0.7, 2) * scene.between(0.6, 1.05)
    if scene.chance(0.3):
        scene.pixels *= scene.rng.uniform(0.8, 1.12, 3).astype(np.float32)
    if scene.chance(0.2):
        scene.pixels *= np.exp(scene.between(0, 0.25) * scene.field(70) - 0.1)[..., None]
    if scene.chance(0.2):
        gray = cv2.cvtColor(scene.pixels, cv2.COLOR_RGB2GRAY)[..., None]
        scene.pixels = gray + (scene.pixels - gray) * scene.between(0.2, 1.4) * scene.chance(0.5)


def camera(scene):
    """Harmless: a sensor's noise, and JPEG."""
    if scene.chance(0.35):
        scene.add_noise(scene.between(0, 6))
    if scene.chance(0.6):
        scene.compress(scene.between(45, 95))


# In the order in which they would happen to a photo, with how often each is drawn.
FLAWS = {
    mask: 5,
    sunglasses: 3,
    band: 2,
    warp: 5,
    defocus: 2,
    shake: 4,
    exposure: 3,
    low_resolution: 1,
    artefacts: 3,
    cut_off: 1,
}


def spoil(scene, count):
    """Apply `count` flaws, and return their labels."""
    shares = np.array(list(FLAWS.values())) / sum(FLAWS.values())
    labels = {}
    for index in sorted(scene.rng.choice(len(FLAWS), count, replace=False, p=shares)):
        for name, label in list(FLAWS)[index](scene).items():
            labels[name] = np.fmax(label, labels.get(name, 0) or UNSURE) if name in labels else label
    light(scene)
    camera(scene)
    return labels
