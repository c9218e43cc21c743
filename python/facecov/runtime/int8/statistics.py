"""What a float graph's tensors hold on the calibration crops."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from facecov._util.arrays import Pixels
from facecov.runtime.graph.editor import Array, Graph
from facecov.runtime.ort import session_options

_COVARIANCE_POSITIONS = 64  # of each crop
_BORDER_EVERY = 4
_BORDER_SHARES = (0.1, 0.4)  # of the side


@dataclass(frozen=True)
class Statistics:
    """Of one tensor. `low` and `high` are the values to represent in each channel, and zero lies between."""

    low: Array
    high: Array
    mean: Array  # (channels, positions), or (channels, 1)
    covariance: Array | None = None  # of the channels

    def range(self, *, per_channel: bool) -> tuple[Array, Array]:
        low, high = self.low, self.high
        return (low, high) if per_channel else (np.full_like(low, low.min()), np.full_like(high, high.max()))


@dataclass
class _Tally:
    low: Array | float = 0.0
    high: Array | float = 0.0
    total: Array | float = 0.0
    crops: int = 0
    samples: list[Array] = field(default_factory=list)

    def add(self, values: Array) -> None:
        self.low = np.minimum(self.low, values.min(axis=1))
        self.high = np.maximum(self.high, values.max(axis=1))
        self.total += values
        self.crops += 1

    def statistics(self, headroom: float) -> Statistics:
        low, high = np.asarray(self.low) * headroom, np.asarray(self.high) * headroom
        covariance = None
        if self.samples:
            covariance = np.atleast_2d(np.cov(np.concatenate(self.samples, axis=1), dtype=np.float32))
        return Statistics(low, high, np.asarray(self.total / self.crops), covariance)


def observe(
    graph: Graph, names: Sequence[str], sampled: Collection[str], crops: Pixels, threads: int, headroom: float
) -> dict[str, Statistics]:
    """Statistics of the tensors `names`. Only those in `sampled` have a covariance."""
    exposed = graph.copy()
    exposed.outputs = list(names)
    inference = exposed.on_cpu(session_options(threads))
    tallies = {name: _Tally() for name in names}
    random = np.random.default_rng(0)
    for crop in _with_borders(crops, random):
        for name, tensor in zip(names, inference.run(None, {graph.input.name: crop[None]}), strict=True):
            values = tensor.reshape(tensor.shape[1], -1)
            tallies[name].add(values)
            if name in sampled:
                tallies[name].samples.append(
                    values[:, random.permutation(values.shape[1])[:_COVARIANCE_POSITIONS]]
                )
    return {name: tally.statistics(headroom) for name, tally in tallies.items()}


def _with_borders(crops: Pixels, random: np.random.Generator) -> Iterator[Pixels]:
    """A face at a photo's edge gets a black border, which the user's crops may happen to lack."""
    yield from crops
    for turn, crop in enumerate(crops[::_BORDER_EVERY].copy()):
        side = np.rot90(crop, turn)
        side[: round(len(side) * random.uniform(*_BORDER_SHARES))] = 0
        yield crop
