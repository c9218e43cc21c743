"""A photo with the place of its face: what every generated flaw is drawn on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFilter

from facecov._util.arrays import Doubles, Floats
from facecov.faces.image import geometry

# In the aligned crop the brows are at row 42, the eyes at 52, the nose's tip at 72 and the mouth at 92.
MIDDLE = 56.0
EYE_ROW, EYE_OFFSET = 52.0, 17.6
# How far from the middle, and in which row: the eyes (twice), brows, nose, cheeks, lip, mouth, jaw and chin.
_FEATURES = np.array(
    [(17.6, 52), (17.6, 52), (17.6, 41), (0, 70), (27, 72), (0, 83), (0, 92), (32, 95), (0, 108)]
)
GAMMA = 2.2
LUMA = np.array([0.299, 0.587, 0.114], np.float32)


class Canvas:
    """Lengths and places are in pixels of the face's aligned 112-pixel crop, whatever the photo's size."""

    def __init__(self, image: Image.Image, from_crop: Doubles) -> None:
        self.image, self.from_crop = image, from_crop
        self.scale = float(geometry.magnification(from_crop))  # pixels of the photo in one of the crop

    @cached_property
    def pixels(self) -> Floats:
        return np.asarray(self.image, np.float32)

    @property
    def gray(self) -> Floats:
        return np.asarray(self.pixels @ LUMA)

    @cached_property
    def places(self) -> tuple[Floats, Floats]:
        """The crop's x and y of each pixel."""
        rows, columns = np.indices((self.image.height, self.image.width), np.float32)
        x, y = (a * columns + b * rows + c for a, b, c in np.linalg.inv(self.from_crop)[:2].tolist())
        return x, y

    def showing(self, pixels: Floats) -> "Canvas":
        return Canvas(_image_of(pixels), self.from_crop)

    def blurred(self, sigma: float) -> Floats:
        return np.asarray(self.image.filter(ImageFilter.GaussianBlur(sigma * self.scale)), np.float32)

    def along(self, angle: float) -> Floats:
        """How far each pixel lies from the face's middle, in this direction."""
        x, y = self.places
        return (x - MIDDLE) * float(np.cos(angle)) + (y - MIDDLE) * float(np.sin(angle))

    def distance(self, x: float, y: float) -> Floats:
        return np.asarray(np.hypot(self.places[0] - float(x), self.places[1] - float(y)))

    def waves(self, random: Generator, length: float, *, symmetric: bool = False) -> Floats:
        """A smooth random field of unit variance, whose features are about `length` apart."""
        x, y = self.places
        across = np.abs(x - MIDDLE) if symmetric else x
        steps, phases = random.normal(0, 4 / length, (6, 2)).tolist(), random.uniform(0, 7, 6).tolist()
        waves = (np.sin(a * across + b * y + phase) for (a, b), phase in zip(steps, phases, strict=True))
        return np.asarray(sum(waves) / 3**0.5)

    def sampled(self, x: Floats, y: Floats) -> Floats:
        """The photo, each pixel taken from these places. Bilinear, with the border repeated."""
        height, width = x.shape
        columns, rows = (a * x + b * y + c for a, b, c in self.from_crop[:2].tolist())
        columns, rows = columns.clip(0, width - 1.001), rows.clip(0, height - 1.001)
        left, top = np.floor(columns), np.floor(rows)
        right, down = (columns - left)[..., None], (rows - top)[..., None]
        first, flat = top.astype(np.intp) * width + left.astype(np.intp), self.pixels.reshape(-1, 3)
        upper, lower = (
            flat.take(start, axis=0) * (1 - right) + flat.take(start + 1, axis=0) * right
            for start in (first, first + width)
        )
        return np.asarray(upper * (1 - down) + lower * down)

    def outline(self, points: Sequence[tuple[float, float]] | Doubles) -> list[float]:
        """Points of the crop, as Pillow's drawing takes them on the photo."""
        flat: list[float] = (
            (np.asarray(points) @ self.from_crop[:2, :2].T + self.from_crop[:2, 2]).ravel().tolist()
        )
        return flat

    def stencil(self) -> tuple[Image.Image, ImageDraw.ImageDraw]:
        mask = Image.new("L", self.image.size)
        return mask, ImageDraw.Draw(mask)

    def painted(self, cover: Image.Image | Floats, paint: Floats | float, opacity: float = 1.0) -> Floats:
        """With `paint` wherever `cover`, a stencil or shares from 0 to 1, lets it through."""
        shares = np.asarray(cover, np.float32) / 255 if isinstance(cover, Image.Image) else cover
        return np.asarray(self.pixels + (paint - self.pixels) * (shares * float(opacity))[..., None])


def _image_of(pixels: Floats) -> Image.Image:
    return Image.fromarray((pixels + 0.5).clip(0, 255).astype(np.uint8))


# Takes the canvas, an amount, and the source of whatever else varies. Gives RGB or gray, from 0 to 255.
Draw = Callable[[Canvas, float, Generator], Image.Image | Floats]


@dataclass(frozen=True)
class Flaw:
    name: str
    kind: str
    draw: Draw
    amounts: tuple[float, float]  # mild and harsh

    def apply(self, image: Image.Image, from_crop: Doubles, amount: float, random: Generator) -> Image.Image:
        """`from_crop` maps the face's crop onto `image`. Equal generators give two photos the same flaw."""
        drawn = self.draw(Canvas(image, from_crop), float(amount), random)
        if isinstance(drawn, np.ndarray):
            drawn = _image_of(drawn)
        return drawn.convert("RGB")

    def amount(self, strength: float) -> float:
        """From mild at 0 to harsh at 1."""
        mild, harsh = self.amounts
        return mild + (harsh - mild) * strength


def colour(random: Generator) -> Floats:
    """Black, white and grays are as likely as all other colours together."""
    if random.random() < 0.5:
        return np.full(3, np.clip(random.uniform(-120, 375), 0, 255), np.float32)
    return random.uniform(0, 255, 3).astype(np.float32)


def feature(random: Generator) -> tuple[float, float]:
    """About where one of the face's features lies: how far from the middle, and in which row."""
    offset, row = random.normal(random.choice(_FEATURES), 2).tolist()
    return max(0, offset), row


def oval(x: float, y: float, width: float, height: float, squareness: float = 1.0) -> Doubles:
    angles = np.linspace(0, 2 * np.pi, 25)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    return np.asarray(np.sign(circle) * np.abs(circle) ** (1 / squareness) * (width, height) + (x, y))


def log_uniform(random: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** random.random())
