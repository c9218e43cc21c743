"""CNN-3: Inception-ResNet-v2 (Szegedy et al. 2017), in the layout of its authors' released model."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from facecov.training.architectures.layers import Kernel, Residual, conv_relu, dense, scaled
from facecov.training.recipe import Design


class _Conv(NamedTuple):
    channels: int
    kernel: Kernel = 1
    stride: int = 1
    pad: bool = True


class _Pool(NamedTuple):
    shrinks: bool  # a strided maximum, or else an average that keeps the size


def _shrink(channels: int) -> _Conv:
    return _Conv(channels, 3, stride=2, pad=False)


_Path = Sequence[_Conv | _Pool]

_STEM: _Path = (
    _shrink(32),
    _Conv(32, 3, pad=False),
    _Conv(64, 3),
    _Pool(shrinks=True),
    _Conv(80),
    _Conv(192, 3, pad=False),
    _Pool(shrinks=True),
)


class _Stage(NamedTuple):
    entry: Sequence[_Path]  # side by side
    block: Sequence[_Path]  # side by side, in each residual block
    depth: int
    scale: float  # of the residuals, for stable training


_STAGES = (
    _Stage(
        entry=(
            [_Conv(96)],
            [_Conv(48), _Conv(64, 5)],
            [_Conv(64), _Conv(96, 3), _Conv(96, 3)],
            [_Pool(shrinks=False), _Conv(64)],
        ),
        block=([_Conv(32)], [_Conv(32), _Conv(32, 3)], [_Conv(32), _Conv(48, 3), _Conv(64, 3)]),
        depth=10,
        scale=0.17,
    ),
    _Stage(
        entry=([_shrink(384)], [_Conv(256), _Conv(256, 3), _shrink(384)], [_Pool(shrinks=True)]),
        block=([_Conv(192)], [_Conv(128), _Conv(160, (1, 7)), _Conv(192, (7, 1))]),
        depth=20,
        scale=0.1,
    ),
    _Stage(
        entry=(
            [_Conv(256), _shrink(384)],
            [_Conv(256), _shrink(288)],
            [_Conv(256), _Conv(288, 3), _shrink(320)],
            [_Pool(shrinks=True)],
        ),
        block=([_Conv(192)], [_Conv(192), _Conv(224, (1, 3)), _Conv(256, (3, 1))]),
        depth=9,
        scale=0.2,
    ),
)
_TOP: _Path = (_Conv(1536),)


class _Chain(nn.Sequential):
    def __init__(self, inputs: int, path: _Path, design: Design) -> None:
        super().__init__()
        self.outputs = inputs
        for step in path:
            if isinstance(step, _Conv):
                channels = scaled(step.channels, design)
                self.append(conv_relu(self.outputs, channels, step.kernel, step.stride, pad=step.pad))
                self.outputs = channels
            else:
                self.append(
                    nn.MaxPool2d(3, 2) if step.shrinks else nn.AvgPool2d(3, 1, 1, count_include_pad=False)
                )


class _SideBySide(nn.Module):
    def __init__(self, inputs: int, paths: Sequence[_Path], design: Design) -> None:
        super().__init__()
        chains = [_Chain(inputs, path, design) for path in paths]
        self.chains = nn.ModuleList(chains)
        self.outputs = sum(chain.outputs for chain in chains)

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([chain(x) for chain in self.chains], dim=1)


def inception_resnet_v2(design: Design) -> nn.Sequential:
    stem = _Chain(3, _STEM, design)
    layers: list[nn.Module] = [stem]
    channels = stem.outputs
    for stage in _STAGES:
        entry = _SideBySide(channels, stage.entry, design)
        layers.append(entry)
        channels = entry.outputs
        for _ in range(stage.depth):
            layers += [_block(channels, stage.block, stage.scale, design), nn.ReLU(inplace=True)]
    unscaled = _block(channels, _STAGES[-1].block, 1.0, design)
    top = _Chain(channels, _TOP, design)
    return nn.Sequential(*layers, unscaled, top, nn.AdaptiveAvgPool2d(1), dense(top.outputs))


def _block(channels: int, paths: Sequence[_Path], scale: float, design: Design) -> Residual:
    branches = _SideBySide(channels, paths, design)
    return Residual(nn.Sequential(branches, nn.Conv2d(branches.outputs, channels, 1)), scale=scale)
