"""The three residual networks: CNN-1, CNN-2 and IResNet."""

import math
from collections.abc import Iterator, Sequence

from torch import nn

from facecov.training.architectures.layers import Residual, conv_bn, conv_prelu, conv_relu, dense, scaled
from facecov.training.recipe import EMBEDDING_SIZE, Design

_STAGE_CHANNELS = (64, 128, 256, 512)
_SHRINK = 2 ** len(_STAGE_CHANNELS)  # where every stage halves the side
_RESNET27_DEPTHS = (1, 2, 5, 3)
_RESNET101_DEPTHS = (3, 4, 23, 3)
_BOTTLENECK = 4


def resnet27(design: Design) -> nn.Sequential:
    """Wen et al. 2016: 27 convolutions and a dense layer. The paper adds the second dense layer."""
    inputs = scaled(_STAGE_CHANNELS[0] // 2, design)
    layers: list[nn.Module] = [conv_prelu(3, inputs, 3)]
    for channels, depth in _stages(design, _RESNET27_DEPTHS):
        layers += [conv_prelu(inputs, channels, 3), nn.MaxPool2d(2)]
        for _ in range(depth):
            layers.append(Residual(conv_prelu(channels, channels, 3) + conv_prelu(channels, channels, 3)))
        inputs = channels
    features = inputs * (design.size // _SHRINK) ** 2
    return nn.Sequential(*layers, dense(features), nn.PReLU(EMBEDDING_SIZE), dense(EMBEDDING_SIZE))


def resnet101(design: Design) -> nn.Sequential:
    """He et al. 2016, with each stride in the 3×3 convolution."""
    inputs = scaled(_STAGE_CHANNELS[0], design)
    layers: list[nn.Module] = [conv_relu(3, inputs, 7, 2), nn.MaxPool2d(3, 2, 1)]
    for stage, (channels, depth) in enumerate(_stages(design, _RESNET101_DEPTHS)):
        outputs = _BOTTLENECK * channels
        for block in range(depth):
            stride = 2 if stage > 0 and block == 0 else 1
            branch = nn.Sequential(
                conv_relu(inputs, channels, 1),
                conv_relu(channels, channels, 3, stride),
                conv_bn(channels, outputs, 1),
            )
            shortcut = conv_bn(inputs, outputs, 1, stride) if block == 0 else None
            layers += [Residual(branch, shortcut), nn.ReLU(inplace=True)]
            inputs = outputs
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), dense(inputs))


def iresnet(design: Design, depths: Sequence[int]) -> nn.Sequential:
    """The network of ArcFace, Deng et al. 2019."""
    inputs = scaled(_STAGE_CHANNELS[0], design)
    layers: list[nn.Module] = [conv_prelu(3, inputs, 3)]
    for channels, depth in _stages(design, depths):
        for block in range(depth):
            stride = 2 if block == 0 else 1
            branch = nn.Sequential(
                nn.BatchNorm2d(inputs),
                conv_prelu(inputs, channels, 3),
                conv_bn(channels, channels, 3, stride),
            )
            layers.append(Residual(branch, conv_bn(inputs, channels, 1, stride) if block == 0 else None))
            inputs = channels
    return nn.Sequential(
        *layers, nn.BatchNorm2d(inputs), dense(inputs * math.ceil(design.size / _SHRINK) ** 2)
    )


def _stages(design: Design, depths: Sequence[int]) -> Iterator[tuple[int, int]]:
    return zip((scaled(channels, design) for channels in _STAGE_CHANNELS), depths, strict=True)
