"""Setting people aside from training, and measuring a network on them."""

import hashlib
import logging
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from facecov.errors import InputError
from facecov.evaluation import evaluate
from facecov.faces.store.photos import aligned_crops
from facecov.faces.table import FaceTable, rows_by_subject
from facecov.models.card import Crop
from facecov.models.signature import digest_of
from facecov.protocols import Protocol
from facecov.training.samples import as_inputs

_MAX_FACES = 2000
_MAX_FACES_EACH = 10  # or a few much-photographed people would make most of the genuine pairs
_BATCH = 64
_MAX_HELD_PEOPLE = 1000

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingData:
    training: FaceTable
    validation: FaceTable  # may have no rows

    @property
    def digest(self) -> str:
        """Changes with the faces and their labels, and not when a folder of them moves."""
        faces = self.training
        labels = {name: values.tolist() for name, values in faces.covariates.items()}
        return digest_of([faces.paths.tolist(), faces.subjects.tolist(), labels])


def split_people(table: FaceTable, holdout: float, validation: FaceTable | None = None) -> TrainingData:
    """Validate on `validation`, or else on the share `holdout` of the people who have several photos."""
    table = _usable(table)
    if validation is None:
        candidates = people_with_pairs(table)
        held = set(
            candidates[: min(max(2, round(holdout * len(candidates))), _MAX_HELD_PEOPLE)] if holdout else ()
        )
        unseen = np.array([subject in held for subject in table.subjects], bool)
        validation, wanted = table.take(unseen), holdout > 0
    else:
        validation, wanted = _usable(validation), True
        held = set(validation.subjects)
        unseen = np.array([subject in held for subject in table.subjects], bool)
        if shared := len(set(table.subjects[unseen])):
            _log.warning("%d subjects are also in the validation set, and are not trained on", shared)
    training = table.take(~unseen)
    if wanted and len(people_with_pairs(validation)) < 2:
        raise InputError("validation needs 2 people with 2 faces each; --holdout 0 trains without it")
    if (people := len(set(training.subjects))) < 2:
        raise InputError(
            f"training needs 2 people or more, and has {people} beside the {len(held)} for validation"
        )
    return TrainingData(training, validation)


def people_with_pairs(table: FaceTable) -> list[str]:
    """In an order that depends on nothing but their names."""
    people = [subject for subject, rows in rows_by_subject(table).items() if len(rows) > 1]
    return sorted(
        people, key=lambda subject: hashlib.sha256(subject.encode(errors="surrogateescape")).digest()
    )


def _usable(table: FaceTable) -> FaceTable:
    usable = table.acquired & np.isfinite(table.landmarks).all(axis=(1, 2))
    if not usable.all():
        row = int(usable.argmin())
        _log.warning(
            "%d of %d photos have no face and are left out, such as %s (%s)",
            np.count_nonzero(~usable), len(table), table.paths[row], table.messages[row],
        )  # fmt: skip
    return replace(table, embeddings={}, signature=None).take(usable)


class Validator:
    def __init__(self, table: FaceTable, crop: Crop) -> None:
        groups = rows_by_subject(table)
        rows = np.concatenate([groups[subject][:_MAX_FACES_EACH] for subject in people_with_pairs(table)])
        rows = rows[:_MAX_FACES]
        self._protocol = Protocol("validation", FaceTable.pending(table.paths[rows], table.subjects[rows]))
        self._crops = torch.from_numpy(aligned_crops(table.take(rows), crop))

    @torch.no_grad()
    def measure(
        self, network: nn.Module, device: torch.device, threads: int
    ) -> tuple[float | None, float | None]:
        """AUC and EER, with mirror features."""
        network.eval()
        parts = []
        for crops in torch.split(self._crops, _BATCH):
            inputs = as_inputs(crops.to(device))
            parts.append(functional.normalize(network(inputs) + network(inputs.flip(3))).cpu())
        network.train()
        embeddings = [torch.cat(parts).numpy()]
        results = evaluate(
            self._protocol, embeddings=embeddings, intervals=False, default_slices=False, threads=threads
        )
        overall = results.systems[results.primary].overall
        return overall.auc, overall.eer
