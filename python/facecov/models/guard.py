"""A network's guard: coefficients that tell how much of a score comes from what two photos share.

Whatever two photos share apart from the person, such as blur, a filter or childhood, moves both embeddings
the same way, so strangers score higher. The guard estimates that part, and asks that much more of a match.
"""

from __future__ import annotations

import hashlib
import io
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from facecov import _core
from facecov._util.arrays import Floats
from facecov.models.card import Card
from facecov.models.card_io import CATALOGUE
from facecov.models.records import read_toml
from facecov.models.signature import card_digest

SHIPPED = CATALOGUE / "guards"
INDEX = SHIPPED / "index.toml"  # the file for each digest of a card

_INT8_LIMIT = 127
# The product of two nuisances is the expected rise of the score. All of a margin beyond it is for doubt.
_MOST_DOUBT = 0.08


@dataclass(frozen=True)
class Ramp:
    """Nothing up to `start`, which spares clean pairs, and then a straight line."""

    start: float = 0.0
    slope: float = 0.0

    def __call__(self, values: Floats) -> Floats:
        return np.asarray(self.slope * np.maximum(values - self.start, 0))


@dataclass(frozen=True, eq=False)
class Perceptron:
    """Layers of (inputs, outputs) weights with Relu between them, on standardised inputs."""

    mean: Floats
    spread: Floats
    weights: tuple[Floats, ...]
    biases: tuple[Floats, ...]

    def __call__(self, inputs: Floats) -> Floats:
        # Not BLAS, whose rounding depends on the rows beside a face and on the number of threads.
        values = ((inputs - self.mean) / self.spread).astype(np.float32)
        for depth, (projection, bias) in enumerate(zip(self._projections, self.biases, strict=True)):
            values = _core.score.project(np.maximum(values, 0) if depth else values, projection) + bias
        return values

    @cached_property
    def _projections(self) -> list[Floats]:
        return [np.ascontiguousarray(weight.T, np.float32) for weight in self.weights]

    def arrays(self, name: str) -> dict[str, NDArray[Any]]:
        arrays: dict[str, NDArray[Any]] = {f"{name}.inputs": np.stack([self.mean, self.spread])}
        for depth, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            step = np.maximum(np.abs(weight).max(axis=0) / _INT8_LIMIT, np.finfo(np.float32).tiny)
            arrays[f"{name}.weight{depth}"] = (weight / step).round().astype(np.int8)
            arrays[f"{name}.outputs{depth}"] = np.stack([step, bias]).astype(np.float32)
        return arrays

    @classmethod
    def of(cls, arrays: Mapping[str, NDArray[Any]], name: str) -> Perceptron:
        depths = range(sum(key.startswith(f"{name}.weight") for key in arrays))
        outputs = [arrays[f"{name}.outputs{depth}"] for depth in depths]
        weights = tuple(arrays[f"{name}.weight{depth}"] * outputs[depth][0] for depth in depths)
        mean, spread = arrays[f"{name}.inputs"]
        return cls(mean, spread, weights, tuple(bias for _, bias in outputs))


@dataclass(frozen=True, eq=False)
class Guard:
    """A face's nuisance is its degradation, from 0 to 1, and then the part of its embedding due to flaws."""

    layers: tuple[str, ...]  # of the network, whose channel means `from_layers` reads
    from_layers: Perceptron  # gives the nuisance; see `inputs`
    from_embedding: Perceptron  # the same from the unit embedding alone, for faces stored without theirs
    youth: Perceptron | None  # from the unit embedding: 1 at birth, and 0 for an adult
    alike: Ramp  # the margin for the product of two nuisances
    degraded: Ramp  # for the lower of two degradations
    young: Ramp  # for the lower of two youths

    @staticmethod
    def inputs(features: Floats, channel_means: Floats | None) -> Floats:
        """Of `from_layers`. `features` is the embedding as the network gives it."""
        norms = np.linalg.norm(features, axis=1, keepdims=True)
        means = [] if channel_means is None else [channel_means]
        return np.concatenate([features / norms, np.log(norms), *means], axis=1, dtype=np.float32)

    def nuisances(self, features: Floats, channel_means: Floats | None) -> Floats:
        """Unknown for an int8 file that was made without this guard, and so gives no channel means."""
        if channel_means is None and self.layers:
            return self.unknown(len(features))
        return self.from_layers(self.inputs(features, channel_means))

    def unknown(self, faces: int) -> Floats:
        return np.full((faces, len(self.from_layers.biases[-1])), np.nan, np.float32)

    def flaw_margin(self, one: Floats, other: Floats) -> Floats:
        """What pairs with these nuisances must score above the threshold."""
        products = np.einsum("ij,ij->i", one[:, 1:], other[:, 1:])
        margins = self.alike(products) + self.degraded(np.minimum(one[:, 0], other[:, 0]))
        return np.asarray(np.minimum(margins, _MOST_DOUBT + products.clip(0)))

    @cached_property
    def content(self) -> bytes:
        """An .npz file. The weights are rounded to 8 bits."""
        ramps = np.array([astuple(ramp) for ramp in (self.alike, self.degraded, self.young)])
        arrays = self.from_layers.arrays("from_layers") | self.from_embedding.arrays("from_embedding")
        arrays |= self.youth.arrays("youth") if self.youth else {}
        file = io.BytesIO()
        np.savez_compressed(file, layers=np.array(self.layers, str), ramps=ramps, **arrays)  # type: ignore[arg-type]
        return file.getvalue()

    @cached_property
    def key(self) -> str:
        """Names its column of a face table. Another guard's nuisances mean something else."""
        return hashlib.sha256(self.from_layers.biases[0].tobytes()).hexdigest()[:12]

    @classmethod
    def from_content(cls, content: bytes) -> Guard:
        arrays = dict(np.load(io.BytesIO(content), allow_pickle=False))
        alike, degraded, young = (Ramp(*ramp) for ramp in arrays["ramps"].tolist())
        guard = cls(
            layers=tuple(arrays["layers"].tolist()),
            from_layers=Perceptron.of(arrays, "from_layers"),
            from_embedding=Perceptron.of(arrays, "from_embedding"),
            youth=Perceptron.of(arrays, "youth") if "youth.inputs" in arrays else None,
            alike=alike,
            degraded=degraded,
            young=young,
        )
        vars(guard)["content"] = content  # so that a pack is saved again with the same bytes
        return guard


@cache
def shipped_guard(card: Card) -> Guard | None:
    """For these weights and this preprocessing, whichever pack holds them."""
    name = read_toml(INDEX).get(card_digest(card))
    return Guard.from_content((SHIPPED / name).read_bytes()) if name else None
