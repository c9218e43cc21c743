"""What a prepared graph is made from: the key of its place in the cache."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

FREE_AXES = ("batch", "height", "width")  # their names in a prepared graph
STRIDES = (8, 16, 32)  # of a detector's three feature maps, in pixels


@dataclass(frozen=True)
class Normalisation:
    """The network takes (x - mean) / std of 0-255 values. Both are in its own channel order."""

    channels: Literal["rgb", "bgr"]
    mean: tuple[float, float, float]
    std: tuple[float, float, float]


@dataclass(frozen=True)
class GraphSpec:
    sha256: str  # of the source file
    normalisation: Normalisation
    size: tuple[int, int] | None  # (width, height); None frees the size axes, as detectors need
    layers: tuple[str, ...] = ()  # whose channel means become one more output


def channel_means_output(layers: Sequence[str]) -> str:
    """Its name. An int8 file keeps it, and so tells which layers it was made with."""
    return f"channel means of {', '.join(layers)}"
