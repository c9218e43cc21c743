"""Training batches, cropped from the photos as they are needed. No crop is stored."""

import cmath
import logging
import math

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset, default_collate

from facecov import _core
from facecov.arrays import Doubles, Indices
from facecov.curation import gender
from facecov.errors import InputError
from facecov.faces.align import crop_face
from facecov.faces.decode import read_photo
from facecov.faces.failures import PhotoError
from facecov.faces.geometry import as_pairs
from facecov.faces.table import FaceTable
from facecov.models.card import Crop
from facecov.runtime.graph_spec import Normalisation
from facecov.training.losses import NO_CLASS, Batch
from facecov.training.recipe import NORMALISATION, Recipe

_MAX_ROLL = math.radians(8)
_MAX_ZOOM = 0.08
_MAX_SHIFT = 0.04  # of the crop's side
_MAX_GAIN = 0.25
_MAX_OFFSET = 25  # grey levels
_BACKGROUND_SHARE = 0.15
_BACKGROUND_SHIFT = (0.6, 0.9)  # of the crop's side: the overlap with the true crop is a quarter at most
_MIRRORED_LANDMARKS = [1, 0, 2, 4, 3]
_SUBSTITUTES = 20  # faces tried in place of one that has become unreadable

_log = logging.getLogger(__name__)


def as_inputs(crops: Tensor, normalisation: Normalisation = NORMALISATION) -> Tensor:
    """uint8 RGB (N, H, W, 3) as a network takes it. The result is channels-last, the fastest layout."""
    mean, std = (
        torch.tensor(values, device=crops.device) for values in (normalisation.mean, normalisation.std)
    )
    ordered = crops.flip(3) if normalisation.channels == "bgr" else crops
    return ((ordered.float() - mean) / std).permute(0, 3, 1, 2)


class Batches(Dataset[Batch | InputError]):
    """One process's share of each step. It depends only on the seed and the step, so a run can resume."""

    def __init__(self, faces: FaceTable, recipe: Recipe, rank: int = 0, processes: int = 1) -> None:
        self._faces, self._crop, self._seed = faces, recipe.design.crop, recipe.seed
        self._share = slice(rank, None, processes)
        self._batch_size = min(recipe.batch_size, len(faces))
        if self._batch_size < 2 * processes:
            raise InputError(
                f"a batch of {self._batch_size} does not give 2 faces to each of {processes} processes"
            )
        self.steps_per_epoch = len(faces) // self._batch_size
        people, self._people = np.unique(faces.subjects, return_inverse=True)
        self.classes = len(people)

        self._all_tasks = recipe.design.architecture == "cnn4"
        self._genders = self._gender_labels()
        self._yaws, self._pitches = self._angles("yaw"), self._angles("pitch")
        self._orders: dict[int, Indices] = {}
        self._unreadable: set[int] = set()

    @property
    def teaches_gender(self) -> bool:
        return bool((self._genders == 0).any() and (self._genders == 1).any())

    def __getitem__(self, step: int) -> Batch | InputError:
        """An error is returned: raised in a loader's worker, its message would become a traceback."""
        epoch, position = divmod(step, self.steps_per_epoch)
        if epoch not in self._orders:
            self._orders = {epoch: np.random.default_rng([self._seed, epoch]).permutation(len(self._faces))}
        rows = self._orders[epoch][position * self._batch_size :][: self._batch_size][self._share]
        try:
            batch: Batch = default_collate([self._readable_sample(epoch, int(row)) for row in rows])
        except InputError as error:
            return error
        return batch

    def _gender_labels(self) -> Indices:
        if not (self._all_tasks and "gender" in self._faces.covariates):
            return np.full(len(self._faces), NO_CLASS)
        male = gender.from_column(self._faces, "gender")
        return np.where(np.isnan(male), NO_CLASS, male > 0.5)

    def _angles(self, name: str) -> Doubles:
        if not (self._all_tasks and name in self._faces.covariates):
            return np.full(len(self._faces), np.nan)
        degrees = self._faces.covariates[name]
        try:
            return np.radians([float(cell if cell != "" else "nan") for cell in degrees])
        except ValueError as error:
            raise InputError(f"the column {name} must hold degrees: {error}") from None

    def _readable_sample(self, epoch: int, row: int) -> Batch:
        random = np.random.default_rng([self._seed, epoch, row + 1])
        for _ in range(_SUBSTITUTES):
            try:
                return self._sample(row, random)
            except PhotoError as error:
                failure = error
                if row not in self._unreadable:
                    self._unreadable.add(row)
                    _log.warning("%s; another face takes its place", error)
                row = int(random.integers(len(self._faces)))
        raise InputError(f"{_SUBSTITUTES} photos in a row could not be read, the last being {failure}")

    def _sample(self, row: int, random: np.random.Generator) -> Batch:
        background = self._all_tasks and random.random() < _BACKGROUND_SHARE
        roll = random.uniform(-_MAX_ROLL, _MAX_ROLL)
        template = self._moved_template(roll, background, random)
        landmarks = self._faces.landmarks[row]
        crop = Crop(self._crop.size, tuple(map(tuple, template)))
        pixels = crop_face(read_photo(self._faces.file(row)), landmarks, crop)

        transform = _core.align.fit_similarity(landmarks[None], template)[0]
        side = self._crop.size[0]
        points = (landmarks @ transform[:, :2].T + transform[:, 2] - (side - 1) / 2) / side
        pose = np.array([self._yaws[row], self._pitches[row], roll])
        if random.random() < 0.5:
            pixels, points, pose = pixels[:, ::-1], points[_MIRRORED_LANDMARKS] * (-1, 1), pose * (-1, 1, -1)

        gain, offset = 1 + random.uniform(-_MAX_GAIN, _MAX_GAIN), random.uniform(-_MAX_OFFSET, _MAX_OFFSET)
        tones = np.clip(np.arange(256) * gain + offset, 0, 255).astype(np.uint8)
        return Batch(
            crops=torch.from_numpy(tones.take(pixels)),
            person=torch.tensor(NO_CLASS if background else self._people[row]),
            gender=torch.tensor(NO_CLASS if background else self._genders[row]),
            landmarks=torch.tensor(points * np.nan if background else points, dtype=torch.float32),
            pose=torch.tensor(pose * np.nan if background else pose, dtype=torch.float32),
        )

    def _moved_template(self, roll: float, background: bool, random: np.random.Generator) -> Doubles:
        side = self._crop.size[0]
        centre = (side - 1) / 2 * (1 + 1j)
        turn = cmath.rect(1 + random.uniform(-_MAX_ZOOM, _MAX_ZOOM), roll)
        distance = random.uniform(*(_BACKGROUND_SHIFT if background else (0, _MAX_SHIFT)))
        shift = cmath.rect(side * distance, random.uniform(0, math.tau))
        return as_pairs((np.array(self._crop.template) @ (1, 1j) - centre) * turn + centre + shift)
