"""CNN-4: one trunk with a head for each task, after Ranjan et al. 2017."""

import math
from typing import NamedTuple

from torch import Tensor, nn

from facecov.training.architectures.layers import conv_prelu, dense, scaled
from facecov.training.recipe import Design

GENDERS = ("female", "male")

_TRUNK_SHRINK = 32
_IDENTITY_UNITS = 1024
_HEAD_UNITS = 512


class Predictions(NamedTuple):
    embedding: Tensor
    gender: Tensor  # logits of GENDERS
    detection: Tensor  # logits of background and face
    landmarks: Tensor  # (N, 5, 2), in crop sides from the crop's centre
    pose: Tensor  # yaw, pitch and roll in radians


class AllInOne(nn.Module):
    """Six shared convolutions; a seventh and two dense layers for identity; two dense layers for the rest."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        narrow, middle, wide = (scaled(channels, design) for channels in (96, 256, 384))
        self.trunk = nn.Sequential(
            conv_prelu(3, narrow, 11, stride=4),
            nn.MaxPool2d(3, 2, 1),
            conv_prelu(narrow, middle, 5),
            nn.MaxPool2d(3, 2, 1),
            conv_prelu(middle, wide, 3),
            conv_prelu(wide, wide, 3),
            conv_prelu(wide, middle, 3),
            conv_prelu(middle, middle, 3),
            nn.MaxPool2d(3, 2, 1),
        )
        features = middle * math.ceil(design.size / _TRUNK_SHRINK) ** 2
        units, head_units = scaled(_IDENTITY_UNITS, design), scaled(_HEAD_UNITS, design)

        def head(outputs: int) -> nn.Sequential:
            return nn.Sequential(
                dense(features, head_units), nn.PReLU(head_units), nn.Linear(head_units, outputs)
            )

        self.identity = nn.Sequential(
            conv_prelu(middle, middle, 3), dense(features, units), nn.PReLU(units), dense(units)
        )
        self.gender = head(len(GENDERS))
        self.detection = head(2)
        self.landmarks = head(5 * 2).append(nn.Unflatten(1, (5, 2)))
        self.pose = head(3)

    def forward(self, crops: Tensor) -> Tensor:
        embedding: Tensor = self.identity(self.trunk(crops))
        return embedding

    def predict(self, crops: Tensor) -> Predictions:
        shared = self.trunk(crops)
        heads = (self.identity, self.gender, self.detection, self.landmarks, self.pose)
        return Predictions(*(head(shared) for head in heads))


class IdentityAndGender(nn.Module):
    """The two heads that a pack uses."""

    def __init__(self, network: AllInOne) -> None:
        super().__init__()
        self.network = network

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        shared = self.network.trunk(crops)
        return self.network.identity(shared), self.network.gender(shared)
