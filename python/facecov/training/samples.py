"""Training samples, cropped from the photos as they are needed. No crop is stored."""

import cmath
import logging
import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset, default_collate

from facecov import _core
from facecov._util.arrays import Doubles, Indices
from facecov.errors import InputError, PhotoError
from facecov.faces.align import crop_face
from facecov.faces.image.geometry import as_pairs
from facecov.faces.store.photos import located_photo
from facecov.faces.table import FaceTable
from facecov.models.card import Crop
from facecov.runtime.graph_spec import Normalisation
from facecov.training.losses import NO_CLASS, Batch
from facecov.training.recipe import NORMALISATION, Recipe

LABELS = ("person", "gender", "yaw", "pitch")  # two classes, and two angles in radians

_MAX_ROLL = math.radians(8)
_MAX_ZOOM = 0.08
_MAX_SHIFT = 0.04  # of the crop's side
_MAX_GAIN = 0.25
_MAX_OFFSET = 25  # grey levels
_BACKGROUND_SHARE = 0.15
_BACKGROUND_SHIFT = (0.6, 0.9)  # of the crop's side: the overlap with the true crop is a quarter at most
_MIRRORED_LANDMARKS = [1, 0, 2, 4, 3]

_log = logging.getLogger(__name__)


def as_inputs(crops: Tensor, normalisation: Normalisation = NORMALISATION) -> Tensor:
    """uint8 RGB (N, H, W, 3) as a network takes it. The result is channels-last, the fastest layout."""
    mean, std = (
        torch.tensor(values, device=crops.device) for values in (normalisation.mean, normalisation.std)
    )
    ordered = crops.flip(3) if normalisation.channels == "bgr" else crops
    return ((ordered.float() - mean) / std).permute(0, 3, 1, 2)


@dataclass(frozen=True)
class Draw:
    """The faces of one step: all that a loader's process needs, so that it holds no copy of the table."""

    faces: FaceTable  # spares follow those of `rows`. Its covariates are the LABELS
    rows: Indices  # in the whole table
    epoch: int


class Cropper(Dataset[Batch | InputError]):
    def __init__(self, recipe: Recipe) -> None:
        self._crop, self._seed = recipe.design.crop, recipe.seed
        self._all_tasks = recipe.design.all_tasks
        self._unreadable: set[str] = set()

    def __getitem__(self, draw: Draw) -> Batch | InputError:
        """An error is returned: raised in a loader's process, its message would become a traceback."""
        try:
            batch: Batch = default_collate([self._readable_sample(draw, at) for at in range(len(draw.rows))])
        except InputError as error:
            return error
        return batch

    def _readable_sample(self, draw: Draw, place: int) -> Batch:
        random = np.random.default_rng([self._seed, draw.epoch, int(draw.rows[place]) + 1])
        faces, spares = draw.faces, np.arange(len(draw.rows), len(draw.faces))
        for row in (place, *np.roll(spares, place).tolist()):
            try:
                return self._sample(faces, row, random)
            except PhotoError as error:
                failure = error
                if faces.paths[row] not in self._unreadable:
                    self._unreadable.add(faces.paths[row])
                    _log.warning("%s; another face takes its place", error)
        raise InputError(f"{len(spares) + 1} photos in a row could not be read, the last being {failure}")

    def _sample(self, faces: FaceTable, row: int, random: np.random.Generator) -> Batch:
        background = self._all_tasks and random.random() < _BACKGROUND_SHARE
        roll = random.uniform(-_MAX_ROLL, _MAX_ROLL)
        template = self._moved_template(roll, background, random)
        landmarks = faces.landmarks[row]
        person, gender, yaw, pitch = (faces.covariates[name][row] for name in LABELS)
        crop = Crop(self._crop.size, tuple(map(tuple, template)))
        pixels = crop_face(located_photo(faces, row), landmarks, crop)

        transform = _core.align.fit_similarity(landmarks[None], template)[0]
        side = self._crop.size[0]
        points = (landmarks @ transform[:, :2].T + transform[:, 2] - (side - 1) / 2) / side
        pose = np.array([yaw, pitch, roll])
        if random.random() < 0.5:
            pixels, points, pose = pixels[:, ::-1], points[_MIRRORED_LANDMARKS] * (-1, 1), pose * (-1, 1, -1)

        gain, offset = 1 + random.uniform(-_MAX_GAIN, _MAX_GAIN), random.uniform(-_MAX_OFFSET, _MAX_OFFSET)
        tones = np.clip(np.arange(256) * gain + offset, 0, 255).astype(np.uint8)
        return Batch(
            crops=torch.from_numpy(tones.take(pixels)),
            person=torch.tensor(NO_CLASS if background else int(person)),
            gender=torch.tensor(NO_CLASS if background else int(gender)),
            landmarks=torch.tensor(points * np.nan if background else points, dtype=torch.float32),
            pose=torch.tensor(pose * np.nan if background else pose, dtype=torch.float32),
        )

    def _moved_template(self, roll: float, background: bool, random: np.random.Generator) -> Doubles:
        side = self._crop.size[0]
        centre = (side - 1) / 2 * (1 + 1j)
        turn = cmath.rect(1 + random.uniform(-_MAX_ZOOM, _MAX_ZOOM), roll)
        nearest, farthest = _BACKGROUND_SHIFT if background else (0, _MAX_SHIFT)
        distance = random.uniform(nearest, farthest)
        shift = cmath.rect(side * distance, random.uniform(0, math.tau))
        return as_pairs((np.array(self._crop.template) @ (1, 1j) - centre) * turn + centre + shift)
