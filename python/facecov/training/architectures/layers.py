"""The parts that the architectures share."""

from torch import Tensor, nn

from facecov.training.recipe import EMBEDDING_SIZE, Design

_CHANNEL_STEP = 8  # tensor cores and CPU vector kernels both want a multiple of it

Kernel = int | tuple[int, int]


def scaled(channels: int, design: Design) -> int:
    return _CHANNEL_STEP * max(1, round(channels * design.width / _CHANNEL_STEP))


def conv_bn(inputs: int, outputs: int, kernel: Kernel, stride: int = 1, *, pad: bool = True) -> nn.Sequential:
    rows, columns = (kernel, kernel) if isinstance(kernel, int) else kernel
    padding = (rows // 2, columns // 2) if pad else (0, 0)
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False), nn.BatchNorm2d(outputs)
    )


def conv_relu(
    inputs: int, outputs: int, kernel: Kernel, stride: int = 1, *, pad: bool = True
) -> nn.Sequential:
    return conv_bn(inputs, outputs, kernel, stride, pad=pad).append(nn.ReLU(inplace=True))


def conv_prelu(inputs: int, outputs: int, kernel: Kernel, stride: int = 1) -> nn.Sequential:
    return conv_bn(inputs, outputs, kernel, stride).append(nn.PReLU(outputs))


def dense(inputs: int, outputs: int = EMBEDDING_SIZE) -> nn.Sequential:
    return nn.Sequential(nn.Flatten(), nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs))


class Residual(nn.Module):
    """shortcut(x) + scale * branch(x)"""

    def __init__(self, branch: nn.Module, shortcut: nn.Module | None = None, scale: float = 1.0) -> None:
        super().__init__()
        self.branch = branch
        self.shortcut = nn.Identity() if shortcut is None else shortcut
        self.scale = scale

    def forward(self, x: Tensor) -> Tensor:
        change = self.branch(x)
        total: Tensor = self.shortcut(x) + (change if self.scale == 1 else self.scale * change)
        return total
