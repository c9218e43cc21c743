"""What to train and how. Free of PyTorch, so that commands can describe their options without it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from facecov.errors import InputError
from facecov.models.card import ARCFACE_CROP, Crop
from facecov.runtime.graph_spec import Normalisation

EMBEDDING_SIZE = 512
NORMALISATION = Normalisation("rgb", (127.5, 127.5, 127.5), (127.5, 127.5, 127.5))
HOLDOUT = 0.1  # the share of people who are set aside for validation

_MAX_SIZE = 512
_MAX_WIDTH = 4


class Architecture(NamedTuple):
    title: str
    size: int  # the default side of its crop
    min_size: int = 32


ARCHITECTURES = {
    "cnn1": Architecture("ResNet-27", 128),
    "cnn2": Architecture("ResNet-101", 224),
    "cnn3": Architecture("Inception-ResNet-v2", 299, min_size=75),
    "cnn4": Architecture("All-in-one", 227),
    "iresnet18": Architecture("IResNet-18", 112),
    "iresnet34": Architecture("IResNet-34", 112),
    "iresnet50": Architecture("IResNet-50", 112),
    "iresnet100": Architecture("IResNet-100", 112),
}
# The networks of each pack that can be built on random weights. CNN-2 S and L differ only in their data.
RANDOM_PACKS = {name: {name: name} for name in ARCHITECTURES} | {
    "paper": {"cnn1": "cnn1", "cnn2-s": "cnn2", "cnn2-l": "cnn2", "cnn3": "cnn3", "cnn4": "cnn4"}
}


def square_crop(side: int) -> Crop:
    """The ArcFace framing at another resolution."""
    scale = side / ARCFACE_CROP.size[0]
    return Crop(
        (side, side), tuple((round(x * scale, 4), round(y * scale, 4)) for x, y in ARCFACE_CROP.template)
    )


@dataclass(frozen=True)
class Design:
    """All that is needed to build a network again."""

    architecture: str
    size: int
    width: float = 1.0  # multiplies the channels of every layer but the embedding

    def __post_init__(self) -> None:
        smallest = _architecture(self.architecture).min_size
        if not smallest <= self.size <= _MAX_SIZE:
            raise InputError(
                f"{self.architecture} takes sizes from {smallest} to {_MAX_SIZE}, not {self.size}"
            )
        if not 0 < self.width <= _MAX_WIDTH:
            raise InputError(f"the width must be above 0 and at most {_MAX_WIDTH}, not {self.width:g}")

    @classmethod
    def of(cls, architecture: str, size: int | None = None, width: float = 1.0) -> "Design":
        return cls(architecture, _architecture(architecture).size if size is None else size, width)

    @property
    def crop(self) -> Crop:
        return square_crop(self.size)

    @property
    def all_tasks(self) -> bool:
        """Whether it also learns gender, pose, landmarks and detection."""
        return self.architecture == "cnn4"

    @property
    def description(self) -> str:
        return f"{ARCHITECTURES[self.architecture].title} of width {self.width:g}"


@dataclass(frozen=True)
class Recipe:
    design: Design
    epochs: int = 20
    batch_size: int = 128  # over all processes
    learning_rate: float = 0.1  # at its peak
    alpha: float | None = None  # the radius of L2-softmax; None chooses it from the number of people
    seed: int = 0

    def __post_init__(self) -> None:
        rules = [
            (self.epochs >= 1, "epochs must be at least 1"),
            (self.batch_size >= 2, "the batch size must be at least 2"),
            (0 < self.learning_rate < math.inf, "the learning rate must be above 0"),
            (self.alpha is None or 0 < self.alpha < math.inf, "alpha must be above 0"),
            (0 <= self.seed < 2**32, "the seed must lie between 0 and 2^32 - 1"),
        ]
        for holds, fault in rules:
            if not holds:
                raise InputError(fault)


def _architecture(name: str) -> Architecture:
    if name not in ARCHITECTURES:
        raise InputError(f"no architecture is named {name}: choose from {', '.join(ARCHITECTURES)}")
    return ARCHITECTURES[name]
