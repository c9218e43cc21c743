"""A training run and its folder."""

import csv
from collections.abc import Callable, Sequence
from dataclasses import astuple, fields
from pathlib import Path

import torch

from facecov._util.choices import Device
from facecov._util.files import StrPath, atomic_path
from facecov.errors import FacecovError, InputError
from facecov.faces.detection.policy import FaceRule
from facecov.faces.settings import Settings
from facecov.faces.store.current import with_faces
from facecov.faces.table import FaceTable
from facecov.protocols import open_faces
from facecov.protocols.face_lists import write_face_csv
from facecov.training.checkpoint import CHECKPOINT, Epoch, Progress
from facecov.training.processes import join_processes
from facecov.training.recipe import HOLDOUT, Recipe
from facecov.training.trainer import Trainer
from facecov.training.validation import TrainingData, split_people

HISTORY = "history.csv"
VALIDATION = "validation.csv"

_LANDMARKS = "landmarks.parquet"
_VALIDATION_LANDMARKS = "validation-landmarks.parquet"
_HISTORY_HEADER = ",".join(column.name for column in fields(Epoch)) + "\n"


def train(
    data: StrPath,
    out: StrPath,
    recipe: Recipe,
    *,
    validate: StrPath | None = None,
    holdout: float = HOLDOUT,
    model: StrPath = "default",
    face: FaceRule = FaceRule(),  # noqa: B008
    models: Sequence[StrPath] = (),
    device: Device = "auto",
    threads: int | None = None,
    on_epoch: Callable[[Epoch], None] = lambda epoch: None,
) -> tuple[Epoch, ...]:
    """Train on a folder of people or a face table, or resume the run in `out`. Returns its history.

    `model` is the pack whose detector finds the faces. `on_epoch` also gets the epochs done earlier.
    """
    folder = Path(out)
    if not 0 <= holdout < 1:
        raise InputError(f"the holdout must be a share from 0 to below 1, not {holdout:g}")

    def located(table: FaceTable, store: str) -> FaceTable:
        settings: Settings = {"models": models, "device": device, "threads": threads}
        return with_faces(table, model, face, folder / store, embeddings=False, **settings)

    def prepare() -> TrainingData:
        table, others = open_faces(data), None if validate is None else open_faces(validate)
        _claim_folder(folder, Path(data))
        validation = None if others is None else located(others, _VALIDATION_LANDMARKS)
        return split_people(located(table, _LANDMARKS), holdout, validation)

    def record(progress: Progress) -> None:
        _write_history(folder, progress.history)
        on_epoch(progress.history[-1])

    with join_processes(device, threads) as processes:
        split = processes.from_main(prepare)
        torch.set_num_threads(processes.cores)
        try:
            trainer = Trainer(split, recipe, processes, folder / CHECKPOINT)
            if processes.is_main:
                write_face_csv(split.validation, range(len(split.validation)), folder / VALIDATION)
                _write_history(folder, trainer.progress.history)
                for epoch in trainer.progress.history:
                    on_epoch(epoch)
            trainer.run(record)
        except torch.OutOfMemoryError:
            raise FacecovError("the GPU ran out of memory; try a smaller --batch-size") from None
    return trainer.progress.history


def _claim_folder(folder: Path, data: Path) -> None:
    """The history is written first, and shows that the other files are a run's and not the user's."""
    if data.resolve() in (folder.resolve() / name for name in (VALIDATION, _VALIDATION_LANDMARKS)):
        raise InputError(f"{data} would be replaced by this run; choose another --out")
    history = folder / HISTORY
    if history.is_file() and history.read_bytes().startswith(_HISTORY_HEADER.encode()):
        return
    for name in (HISTORY, VALIDATION, _LANDMARKS, _VALIDATION_LANDMARKS):
        if (folder / name).exists():
            raise InputError(f"{folder / name} was not written by `facecov train`; choose another --out")
    folder.mkdir(parents=True, exist_ok=True)
    _write_history(folder, ())


def _write_history(folder: Path, history: Sequence[Epoch]) -> None:
    with atomic_path(folder / HISTORY) as draft, draft.open("w", encoding="utf-8", newline="") as text:
        text.write(_HISTORY_HEADER)
        csv.writer(text, lineterminator="\n").writerows(map(astuple, history))
