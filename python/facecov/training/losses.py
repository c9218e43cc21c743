"""L2-softmax, and the losses of CNN-4's other heads."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from facecov.training.architectures.all_in_one import AllInOne
from facecov.training.recipe import EMBEDDING_SIZE

NO_CLASS = -1

_TARGET_PROBABILITY = 0.9
_ALPHA_OVER_BOUND = 2.0
_GENDER_WEIGHT = 2.0
_REGRESSION_WEIGHT = 5.0  # its errors are fractions of a crop or of a radian


class Batch(NamedTuple):
    """One face, or a stack of them. A missing label is NO_CLASS or NaN."""

    crops: Tensor  # uint8 RGB (N, size, size, 3)
    person: Tensor  # NO_CLASS where the crop shows the background
    gender: Tensor
    landmarks: Tensor
    pose: Tensor


def alpha_bound(classes: int) -> float:
    """Below this radius no classifier can reach the target probability (Ranjan et al. 2017)."""
    return math.log(_TARGET_PROBABILITY * max(classes - 2, 1) / (1 - _TARGET_PROBABILITY))


def default_alpha(classes: int) -> float:
    return _ALPHA_OVER_BOUND * alpha_bound(classes)


class L2Softmax(nn.Module):
    """Cross-entropy of a linear classifier on features scaled to length `alpha`."""

    def __init__(self, classes: int, alpha: float) -> None:
        super().__init__()
        self.classifier = nn.Linear(EMBEDDING_SIZE, classes)
        self.alpha = alpha

    def forward(self, features: Tensor, labels: Tensor) -> Tensor:
        return _cross_entropy(self.classifier(self.alpha * functional.normalize(features.float())), labels)


class Objective(nn.Module):
    """A network with all that only training needs."""

    def __init__(self, network: nn.Module, classes: int, alpha: float) -> None:
        super().__init__()
        self.network = network
        self.identity = L2Softmax(classes, alpha)

    def forward(self, inputs: Tensor, batch: Batch) -> Tensor:
        return torch.stack(list(self.losses(inputs, batch).values())).sum()

    def losses(self, inputs: Tensor, batch: Batch) -> dict[str, Tensor]:
        if not isinstance(self.network, AllInOne):
            return {"identity": self.identity(self.network(inputs), batch.person)}
        predicted = self.network.predict(inputs)
        return {
            "identity": self.identity(predicted.embedding, batch.person),
            "gender": _GENDER_WEIGHT * _cross_entropy(predicted.gender, batch.gender),
            "detection": _cross_entropy(predicted.detection, (batch.person != NO_CLASS).long()),
            "landmarks": _REGRESSION_WEIGHT * _squared_error(predicted.landmarks, batch.landmarks),
            "pose": _REGRESSION_WEIGHT * _squared_error(predicted.pose, batch.pose),
        }


# Without any label both losses are a zero that still has a gradient, as distributed training requires.


def _cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    total = functional.cross_entropy(logits.float(), labels, ignore_index=NO_CLASS, reduction="sum")
    return total / (labels != NO_CLASS).sum().clamp(min=1)


def _squared_error(predicted: Tensor, labels: Tensor) -> Tensor:
    known = labels.isfinite()
    return ((predicted.float() - labels.nan_to_num()) * known).square().sum() / known.sum().clamp(min=1)
