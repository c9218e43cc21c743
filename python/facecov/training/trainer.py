"""The training loop."""

import math
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from torch import nn
from tqdm import tqdm

from facecov.errors import FacecovError, InputError
from facecov.training.architectures import build_network, seeded
from facecov.training.batches import Batches
from facecov.training.checkpoint import (
    Checkpoint,
    Epoch,
    Progress,
    load_checkpoint,
    load_weights,
    save_checkpoint,
)
from facecov.training.losses import Batch, Objective, default_alpha
from facecov.training.processes import Processes
from facecov.training.recipe import Recipe
from facecov.training.samples import as_inputs
from facecov.training.validation import TrainingData, Validator

CHECKPOINT_SECONDS = 300.0  # the most work that a killed run loses

_MOMENTUM = 0.9
_WEIGHT_DECAY = 5e-4
_WARM_UP_SHARE = 0.05
_MAX_GRADIENT_NORM = 5.0
_CORES_PER_CPU_LOADER = 4


def learning_rate(peak: float, step: int, steps: int) -> float:
    """A linear warm-up under a cosine decay."""
    return peak * min(1, (step + 1) / (_WARM_UP_SHARE * steps)) * (1 + math.cos(math.pi * step / steps)) / 2


class Trainer:
    """Resumes from `file` where that exists."""

    def __init__(self, split: TrainingData, recipe: Recipe, processes: Processes, file: Path) -> None:
        self._processes, self._file, self._recipe = processes, file, recipe
        self._on_gpu = processes.device.type == "cuda"
        self._batches = Batches(split.training, recipe, processes.rank, processes.size)
        self._steps = recipe.epochs * self._batches.steps_per_epoch
        validates = processes.is_main and len(split.validation) > 0
        self._validator = Validator(split.validation, recipe.design.crop) if validates else None

        classes = self._batches.classes
        with seeded(recipe.seed):
            network = build_network(recipe.design)
            self._objective = Objective(network, classes, recipe.alpha or default_alpha(classes))
        self._objective.to(processes.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        weights = list(self._objective.parameters())
        # Decay would pull PReLU's slopes and the normalisations' scales to zero.
        groups: list[dict[str, Any]] = [
            {"params": [weight for weight in weights if weight.ndim > 1], "weight_decay": _WEIGHT_DECAY},
            {"params": [weight for weight in weights if weight.ndim == 1]},
        ]
        self._optimiser = torch.optim.SGD(groups, recipe.learning_rate, momentum=_MOMENTUM)
        self._scaler = torch.amp.GradScaler(enabled=self._on_gpu)
        self.progress = Progress(recipe, split.digest, self._batches.teaches_gender)
        if file.exists():
            self._resume(load_checkpoint(file))
        self._model: nn.Module = self._objective
        if processes.size > 1:
            self._model = nn.parallel.DistributedDataParallel(self._objective)

    def run(self, on_epoch: Callable[[Progress], None]) -> None:
        """Train to the last epoch. The leader calls `on_epoch` after it has saved each."""
        if not self.progress.history:
            self._end_epoch(on_epoch)
        workers = self._processes.cores if self._on_gpu else self._processes.cores // _CORES_PER_CPU_LOADER
        remaining = range(self.progress.step, self._steps)
        loader = self._batches.load(remaining, workers if remaining else 0, pinned=self._on_gpu)
        hidden = None if self._processes.is_main else True
        due = time.monotonic() + CHECKPOINT_SECONDS
        for batch in tqdm(
            loader, "Training", self._steps, initial=remaining.start, disable=hidden, leave=False
        ):
            self._step(batch)
            if self.progress.step % self._batches.steps_per_epoch == 0:
                self._end_epoch(on_epoch)
            elif time.monotonic() >= due:
                self._save()
                due = time.monotonic() + CHECKPOINT_SECONDS

    def _step(self, batch: Batch) -> None:
        done = self.progress
        for group in self._optimiser.param_groups:
            group["lr"] = learning_rate(self._recipe.learning_rate, done.step, self._steps)
        batch = Batch(*(part.to(self._processes.device, non_blocking=True) for part in batch))
        with torch.autocast(self._processes.device.type, torch.float16, enabled=self._on_gpu):
            loss = self._model(as_inputs(batch.crops), batch)
        self._optimiser.zero_grad()
        self._scaler.scale(loss).backward()
        self._scaler.unscale_(self._optimiser)
        nn.utils.clip_grad_norm_(self._objective.parameters(), _MAX_GRADIENT_NORM)
        self._scaler.step(self._optimiser)
        self._scaler.update()
        self.progress = replace(done, step=done.step + 1, loss_sum=done.loss_sum + loss.item())
        if not math.isfinite(self.progress.loss_sum):
            raise self._divergence()

    def _end_epoch(self, on_epoch: Callable[[Progress], None]) -> None:
        done, steps = self.progress, self._batches.steps_per_epoch
        epoch = Epoch(done.step // steps, done.loss_sum / steps if done.step else None)
        if self._validator:
            auc, eer = self._validator.measure(
                self._objective.network, self._processes.device, self._processes.cores
            )
            epoch = replace(epoch, auc=auc, eer=eer)
        self.progress = replace(done, loss_sum=0.0, history=(*done.history, epoch))
        if done.step:  # until then, a run that fails can be started again with other options
            self._save()
        if self._processes.is_main:
            on_epoch(self.progress)

    def _save(self) -> None:
        if not self._processes.is_main:
            return
        tensors = {f"model.{name}": value for name, value in self._objective.state_dict().items()}
        for name, weight in self._objective.named_parameters():
            if (momentum := self._optimiser.state[weight].get("momentum_buffer")) is not None:
                tensors[f"momentum.{name}"] = momentum
        if not all(value.isfinite().all() for value in tensors.values()):
            raise self._divergence()
        save_checkpoint(Checkpoint(self._file, self.progress, tensors))

    def _resume(self, checkpoint: Checkpoint) -> None:
        saved = checkpoint.progress
        then, now = _fixed_options(saved.recipe), _fixed_options(self._recipe)
        changes = [f"{name} {then[name]}, not {now[name]}" for name in now if then[name] != now[name]]
        if saved.data != self.progress.data:
            changes.append("other faces or labels")
        if changes:
            raise InputError(
                f"{self._file} was trained with {'; '.join(changes)}. Choose another --out to start anew"
            )
        load_weights(self._objective, checkpoint.part("model."), self._file)
        momenta = checkpoint.part("momentum.")
        for name, weight in self._objective.named_parameters():
            if name in momenta:
                self._optimiser.state[weight]["momentum_buffer"] = torch.empty_like(weight).copy_(
                    momenta[name]
                )
        self.progress = replace(saved, recipe=self._recipe)

    def _divergence(self) -> FacecovError:
        return FacecovError(f"training diverged at step {self.progress.step}; try a lower --learning-rate")


def _fixed_options(recipe: Recipe) -> dict[str, object]:
    """Those that a resumed run must repeat: all but the number of epochs."""
    options = asdict(recipe.design) | asdict(recipe)
    return {
        name.replace("_", " "): value for name, value in options.items() if name not in ("design", "epochs")
    }
