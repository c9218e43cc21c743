"""What a guard learns from: faces, and copies of them with generated flaws, as one network sees them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.random import Generator
from PIL import Image

from facecov._util.arrays import Doubles, Flags, Floats, Indices, Pixels
from facecov._util.threads import map_in_order
from facecov.faces.align import crop_face
from facecov.faces.detection.policy import FaceRule
from facecov.faces.image.photo import Photo
from facecov.faces.quality.flaws import FLAWS, KINDS, apply_flaws, draw_flaws
from facecov.faces.store.photos import located_photo
from facecov.faces.table import FaceTable
from facecov.models.card import ARCFACE_CROP, Card, Crop
from facecov.models.guard import Guard
from facecov.models.loading import open_model
from facecov.models.weights import obtain_weights
from facecov.runtime.graph_spec import channel_means_output

if TYPE_CHECKING:
    from facecov.faces.pipeline import Pipeline

# Of the layers that a guard reads. Early ones show texture; late ones show shape, and are quick to pool.
_DEPTHS = (0.31, 0.62, 0.85, 0.92, 1.0)
_MARGIN = 20  # around the aligned crop, in its pixels: enough for the detector
_SCALES = (0.85, 1.3)  # pixels of the portrait for each of the crop
_ROLL = 0.07  # radians
_JITTER = 2.5  # the most by which a flaw is taken to scatter the landmarks, in pixels of the crop
# A network takes a warp, or marks on the features, for another person's face, so these need most examples.
_REPEATS = {"reshaping": 20, "pushing": 16, "retouching": 11, "bend": 6, "bulge": 3, "pinch": 2, "stretch": 3}
_REPEATS |= {"paint": 6, "strokes": 6, "make-up": 6, "hair": 5, "creases": 5}
_REPEATS |= {"shading": 7, "stray light": 2, "local contrast": 2, "glare": 2, "infrared": 2}
_FLAWS = [flaw for name, flaw in FLAWS.items() for _ in range(_REPEATS.get(name, 1))]


@dataclass(frozen=True)
class Examples:
    rows: Indices  # of the table
    kinds: Flags  # (examples, len(KINDS)); none for a clean photo
    inputs: Floats  # see `Guard.inputs`
    clean: Floats  # the unit embedding of the clean photo

    @classmethod
    def concatenate(cls, parts: Sequence[Examples]) -> Examples:
        return cls(*(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(cls)))

    def take(self, chosen: Flags) -> Examples:
        return Examples(*(getattr(self, each.name)[chosen] for each in fields(self)))

    @property
    def flawed(self) -> Flags:
        return np.asarray(self.kinds.any(axis=1))


class ExampleMaker:
    """For one network of a pipeline's pack: in float, or with `fastest` as the precision "auto" runs it."""

    def __init__(self, pipeline: Pipeline, card: Card, *, fastest: bool = False) -> None:
        from facecov.runtime.graph.channel_means import activations
        from facecov.runtime.graph.source import read_graph

        found = activations(read_graph(obtain_weights(card, pipeline.folders)))
        chosen = (found[round(depth * (len(found) - 1))] for depth in _DEPTHS if found)
        self.layers = tuple(dict.fromkeys(chosen))
        device = "auto" if pipeline.on_gpu else "cpu"
        self._session = open_model(
            card, folders=pipeline.folders, device=device, layers=self.layers, fastest=fastest
        )
        self._card, self._threads = card, pipeline.threads
        self._finder = replace(pipeline.worker(), embedders=())

    def make(
        self, faces: FaceTable, rows: Indices, copies: int, seed: int, *, clean: bool = True
    ) -> Examples:
        """For each of `rows`, so many flawed copies, and with `clean` the photo and its mirror image."""

        def of_row(row: int) -> Examples:
            random, photo = np.random.default_rng([seed, row]), located_photo(faces, row)
            mixtures = [draw_flaws(random, _FLAWS) for _ in range(copies)]
            kinds = [{flaw.kind for flaw, _ in mixture} for mixture in mixtures]
            image, from_crop = portrait(photo, faces.landmarks[row], random)
            crops = [
                self._crop(apply_flaws(image, from_crop, mixture, random), from_crop, "warps" in its, random)
                for mixture, its in zip(mixtures, kinds, strict=True)
            ]
            crops = [crop[:, :: random.choice([1, -1])] for crop in crops]
            if clean:
                crop = crop_face(photo, faces.landmarks[row], self._card.face_crop)
                crops += [crop, crop[:, ::-1]]
                kinds += [set(), set()]
            return Examples(
                np.full(len(crops), row),
                np.array([[kind in its for kind in KINDS] for its in kinds]),
                self.inputs(np.stack(crops)),
                np.tile(faces.embeddings[self._card.name][row], (len(crops), 1)),
            )

        made = Examples.concatenate(list(map_in_order(of_row, rows.tolist(), self._threads)))
        return made.take(np.asarray(np.isfinite(made.inputs).all(axis=1)))

    def inputs(self, crops: Pixels) -> Floats:
        outputs = self._session.run(crops)
        features = list(outputs.values())[self._card.output].reshape(len(crops), -1)
        with np.errstate(all="ignore"):
            return Guard.inputs(features, outputs.get(channel_means_output(self.layers)))

    def _crop(self, image: Image.Image, from_crop: Doubles, warped: bool, random: Generator) -> Pixels:
        """A warp moves the landmarks, so they are found again. For other flaws, scattering them is faster."""
        photo = Photo.of_pixels(np.asarray(image))
        landmarks = _template_on(from_crop) + random.normal(0, _JITTER * random.random(), (5, 2))
        if warped:
            found = self._finder.process(FaceTable.pending([""], [""]), lambda _: photo, FaceRule("center"))
            landmarks = found.landmarks[0].astype(np.float64) if found.acquired[0] else landmarks
        return crop_face(photo, landmarks, self._card.face_crop)


def portrait(photo: Photo, landmarks: Floats, random: Generator) -> tuple[Image.Image, Doubles]:
    """The face with its surroundings, and the map from its aligned crop onto that picture."""
    scale, roll = random.uniform(*_SCALES), random.normal(0, _ROLL)
    side, middle = round((ARCFACE_CROP.size[0] + 2 * _MARGIN) * scale), ARCFACE_CROP.size[0] / 2
    from_crop = np.eye(3)
    from_crop[:2, :2] = scale * np.array([[np.cos(roll), -np.sin(roll)], [np.sin(roll), np.cos(roll)]])
    from_crop[:2, 2] = side / 2 - from_crop[:2, :2] @ (middle, middle)
    template = tuple((x, y) for x, y in _template_on(from_crop).tolist())
    return Image.fromarray(crop_face(photo, landmarks, Crop((side, side), template))), from_crop


def _template_on(from_crop: Doubles) -> Doubles:
    return np.asarray(np.array(ARCFACE_CROP.template) @ from_crop[:2, :2].T + from_crop[:2, 2])
