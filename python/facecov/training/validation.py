"""Verification accuracy on people whom the network has not seen."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from facecov.curation.rule import rows_by_subject
from facecov.evaluation import evaluate
from facecov.faces.store.photos import aligned_crops
from facecov.faces.table import FaceTable
from facecov.models.card import Crop
from facecov.protocols import Protocol
from facecov.training.samples import as_inputs
from facecov.training.split import people_with_pairs

_MAX_FACES = 2000
_MAX_FACES_EACH = 10  # or a few much-photographed people would make most of the genuine pairs
_BATCH = 64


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
