"""What a float graph's tensors hold on the calibration crops."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import numpy as np

from facecov._util.arrays import Pixels
from facecov.runtime.graph.editor import Array, Graph
from facecov.runtime.ort import session_options

_HEADROOM = 1.15  # for faces unlike the calibration's: saturating costs more than coarser steps
_COVARIANCE_POSITIONS = 64  # of each crop
_BORDER_EVERY = 4
_BORDER_SHARES = (0.1, 0.4)  # of the side


@dataclass
class Statistics:
    """Of one tensor, gathered crop by crop."""

    low: Array | float = 0.0
    high: Array | float = 0.0
    total: Array | float = 0.0
    crops: int = 0
    samples: list[Array] = field(default_factory=list)

    def add(self, values: Array) -> None:
        """`values` is (channels, positions)."""
        self.low = np.minimum(self.low, values.min(axis=1))
        self.high = np.maximum(self.high, values.max(axis=1))
        self.total += values
        self.crops += 1

    def range(self, *, per_channel: bool) -> tuple[Array, Array]:
        """The lowest and highest value to represent, for each channel. Zero always lies within."""
        low, high = np.asarray(self.low) * _HEADROOM, np.asarray(self.high) * _HEADROOM
        return (low, high) if per_channel else (np.full_like(low, low.min()), np.full_like(high, high.max()))

    def mean(self) -> Array:
        """(channels, positions)"""
        return np.asarray(self.total / self.crops)

    def covariance(self) -> Array:
        return np.atleast_2d(np.cov(np.concatenate(self.samples, axis=1), dtype=np.float32))


def observe(
    graph: Graph, names: Collection[str], sampled: Collection[str], crops: Pixels, threads: int
) -> dict[str, Statistics]:
    """Statistics of the tensors `names`. Only those in `sampled` have a covariance."""
    exposed = graph.copy()
    exposed.outputs = sorted(names)
    inference = exposed.on_cpu(session_options(threads))
    statistics = {name: Statistics() for name in exposed.outputs}
    random = np.random.default_rng(0)
    for crop in _with_borders(crops, random):
        for name, tensor in zip(
            exposed.outputs, inference.run(None, {graph.input.name: crop[None]}), strict=True
        ):
            values = tensor.reshape(tensor.shape[1], -1)
            statistics[name].add(values)
            if name in sampled:
                statistics[name].samples.append(
                    values[:, random.permutation(values.shape[1])[:_COVARIANCE_POSITIONS]]
                )
    return statistics


def _with_borders(crops: Pixels, random: np.random.Generator) -> Iterator[Pixels]:
    """A face at a photo's edge gets a black border, which the user's crops may happen to lack."""
    yield from crops
    for turn, crop in enumerate(crops[::_BORDER_EVERY].copy()):
        side = np.rot90(crop, turn)
        side[: round(len(side) * random.uniform(*_BORDER_SHARES))] = 0
        yield crop
