"""Each network maps normalised crops (N, 3, size, size) to embeddings (N, 512).

They are written here because timm needs torchvision, which does not import beside PyTorch's CPU build.
benchmarks/architectures.py counts a network's weights, and checks a training step and its export.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch import nn

from facecov.training.architectures.all_in_one import AllInOne
from facecov.training.architectures.inception_resnet import inception_resnet_v2
from facecov.training.architectures.resnets import iresnet, resnet27, resnet101
from facecov.training.recipe import Design

_BUILDERS: dict[str, Callable[[Design], nn.Module]] = {
    "cnn1": resnet27,
    "cnn2": resnet101,
    "cnn3": inception_resnet_v2,
    "cnn4": AllInOne,
    "iresnet18": partial(iresnet, depths=(2, 2, 2, 2)),
    "iresnet34": partial(iresnet, depths=(3, 4, 6, 3)),
    "iresnet50": partial(iresnet, depths=(3, 4, 14, 3)),
    "iresnet100": partial(iresnet, depths=(3, 13, 30, 3)),
}


def build_network(design: Design) -> nn.Module:
    return _BUILDERS[design.architecture](design)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """For initial weights that can be drawn again. The caller's random state is left as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield
