"""Which faces each step takes, and the processes that crop them."""

import signal
from collections.abc import Iterable, Iterator
from dataclasses import replace
from multiprocessing import resource_tracker

import numpy as np
from torch.utils.data import DataLoader

from facecov._util.arrays import Doubles, Indices
from facecov.errors import InputError
from facecov.faces import gender
from facecov.faces.table import FaceTable
from facecov.training.losses import NO_CLASS, Batch
from facecov.training.recipe import Recipe
from facecov.training.samples import LABELS, Cropper, Draw

_SPARES = 20  # faces tried in place of one that has become unreadable


class Batches:
    """One process's share of each step. It depends only on the seed and the step, so a run can resume."""

    def __init__(self, faces: FaceTable, recipe: Recipe, rank: int = 0, processes: int = 1) -> None:
        self._recipe, self._share = recipe, slice(rank, None, processes)
        self._batch_size = min(recipe.batch_size, len(faces))
        if self._batch_size < 2 * processes:
            raise InputError(
                f"a batch of {self._batch_size} does not give 2 faces to each of {processes} processes"
            )
        self.steps_per_epoch = len(faces) // self._batch_size
        names, people = np.unique(faces.subjects, return_inverse=True)
        self.classes = len(names)

        taught = faces if recipe.design.all_tasks else replace(faces, covariates={})
        genders = _genders(taught)
        self.teaches_gender = bool((genders == 0).any() and (genders == 1).any())
        labels = np.array([people, genders, _angles(taught, "yaw"), _angles(taught, "pitch")])
        self._faces = replace(faces, covariates=dict(zip(LABELS, labels, strict=True)))

    def load(self, steps: Iterable[int], workers: int = 0, *, pinned: bool = False) -> Iterator[Batch]:
        """Processes and not threads, since much of the work on a small photo holds the GIL."""
        # A fork would copy the locks that other threads hold, and a fork server's children outlive a kill.
        context = "spawn" if workers else None
        loader = DataLoader(
            Cropper(self._recipe), None, sampler=self._draws(steps), num_workers=workers,
            pin_memory=pinned, multiprocessing_context=context,
        )  # fmt: skip
        for batch in _start_deaf(loader) if workers else loader:
            if isinstance(batch, InputError):
                raise batch
            yield batch

    def _draws(self, steps: Iterable[int]) -> Iterator[Draw]:
        shuffled, order = None, np.arange(0)
        for step in steps:
            epoch, position = divmod(step, self.steps_per_epoch)
            if epoch != shuffled:
                shuffled = epoch
                order = np.random.default_rng([self._recipe.seed, epoch]).permutation(len(self._faces))
            start, end = position * self._batch_size, (position + 1) * self._batch_size
            rows, spares = order[start:end][self._share], order.take(range(end, end + _SPARES), mode="wrap")
            yield Draw(self._faces.take(np.concatenate([rows, spares])), rows, epoch)


def _start_deaf(loader: DataLoader[Batch | InputError]) -> Iterator[Batch | InputError]:
    """The workers inherit a blocked Ctrl-C, or each that is still importing would print a traceback."""
    resource_tracker.ensure_running()  # its own start unblocks the signal
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        return iter(loader)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _genders(faces: FaceTable) -> Indices:
    if "gender" not in faces.covariates:
        return np.full(len(faces), NO_CLASS)
    male = gender.from_column(faces, "gender")
    return np.where(np.isnan(male), NO_CLASS, male > 0.5)


def _angles(faces: FaceTable, name: str) -> Doubles:
    if name not in faces.covariates:
        return np.full(len(faces), np.nan)
    try:
        return np.radians([float(cell if cell != "" else "nan") for cell in faces.covariates[name]])
    except ValueError as error:
        raise InputError(f"the column {name} must hold degrees: {error}") from None
