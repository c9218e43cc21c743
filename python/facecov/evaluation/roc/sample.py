"""A bounded sample of one system's errors, and another of its other pairs, for adjusted effects.

Each holds the pairs of lowest hash, so it depends on neither their order nor the threads.
"""

from __future__ import annotations

import threading
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from facecov._util.arrays import Flags, Indices
from facecov.evaluation.roc.blocks import Block

SAMPLED_PAIRS = 30_000  # of each class: so many that may be errors, and so many of any score

_MOST_PARTS = 64
_NO_CUTOFF = np.iinfo(np.uint32).max
_ODD = (np.uint32(0x9E3779B1), np.uint32(0x85EBCA6B))

Fields = dict[tuple[str, str | int], NDArray[Any]]  # a value for each pair, by a field of Block and its key


@dataclass(frozen=True, eq=False)
class Drawn:
    """Pairs of one class: errors first, then right decisions in random order."""

    wrong: Flags
    fields: Fields

    @property
    def failed(self) -> Flags:
        return np.isnan(self.fields["scores", 0])


class ErrorSample:
    """The threshold need only be known to lie above `bottom`, and no further than just above `top`."""

    def __init__(self, system: int, bottom: float, top: float) -> None:
        self._system, self._bottom, self._top = system, bottom, top
        self._lowest = {(genuine, wrong): _Lowest() for genuine in (False, True) for wrong in (False, True)}

    def add(self, block: Block) -> None:
        scores = block.scores[self._system]
        hashes = _hashes(scores, block)
        fields: Fields = {("scores", 0): scores, ("hashes", 0): hashes}
        fields |= {("covariates", name): values for name, values in block.covariates.items()}
        for name in ("labels", "subjects", "rows"):
            fields |= {(name, place): values for place, values in enumerate(getattr(block, name) or ())}

        with np.errstate(over="ignore"):  # the bounds may lie beyond float32
            high = np.flatnonzero(scores >= self._bottom)
            genuine = np.flatnonzero(block.genuine)
            self._lowest[True, True].add(fields, genuine[~(scores[genuine] > self._top)])
        self._lowest[True, False].add(fields, genuine)
        self._lowest[False, True].add(fields, high[~block.genuine[high]])
        others = np.flatnonzero(hashes < self._lowest[False, False].cutoff)
        self._lowest[False, False].add(fields, others[~block.genuine[others]])

    def __iadd__(self, other: ErrorSample) -> ErrorSample:
        for key, lowest in self._lowest.items():
            lowest.absorb(other._lowest[key])
        return self

    def drawn(self, genuine: bool, threshold: float) -> Drawn:
        parts = []
        for wrong in (True, False):
            fields = self._lowest[genuine, wrong].in_order()
            scores = fields["scores", 0].astype(np.float64)
            matches = scores >= threshold
            kept = ((matches != genuine) == wrong) & (genuine | ~np.isnan(scores))
            parts.append({key: values[kept] for key, values in fields.items()})
        return Drawn(np.repeat([True, False], [len(part["scores", 0]) for part in parts]), _joined(parts))


class _Lowest:
    def __init__(self) -> None:
        self.cutoff = _NO_CUTOFF  # every pair of a lower hash is kept
        self._parts: list[Fields] = []
        self._lock = threading.Lock()

    def add(self, fields: Fields, rows: Indices) -> None:
        hashes = fields["hashes", 0][rows]
        cutoff = min(self.cutoff, _cutoff(hashes))
        rows = rows[hashes < cutoff]
        if len(rows) or cutoff < self.cutoff or not self._parts:
            self._keep([{key: values[rows] for key, values in fields.items()}], cutoff)

    def absorb(self, other: _Lowest) -> None:
        self._keep(other._parts, other.cutoff)

    def in_order(self) -> Fields:
        self._trim()
        (fields,) = self._parts
        order = np.argsort(fields["hashes", 0])
        return {key: values[order] for key, values in fields.items()}

    def _keep(self, parts: list[Fields], cutoff: int) -> None:
        with self._lock:
            self._parts += parts
            self.cutoff = min(self.cutoff, cutoff)
            held = sum(len(part["hashes", 0]) for part in self._parts)
            if held > 2 * SAMPLED_PAIRS or len(self._parts) > _MOST_PARTS:
                self._trim()

    def _trim(self) -> None:
        fields = _joined(self._parts)
        self.cutoff = min(self.cutoff, _cutoff(fields["hashes", 0]))
        kept = np.flatnonzero(fields["hashes", 0] < self.cutoff)
        self._parts = [{key: values[kept] for key, values in fields.items()}]

    def __getstate__(self) -> tuple[int, list[Fields]]:
        return self.cutoff, self._parts

    def __setstate__(self, state: tuple[int, list[Fields]]) -> None:
        self.cutoff, self._parts = state
        self._lock = threading.Lock()


def _cutoff(hashes: NDArray[np.uint32]) -> int:
    if len(hashes) <= SAMPLED_PAIRS:
        return _NO_CUTOFF
    return int(np.partition(hashes, SAMPLED_PAIRS)[SAMPLED_PAIRS])


def _joined(parts: list[Fields]) -> Fields:
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}


def _hashes(scores: NDArray[np.floating], block: Block) -> NDArray[np.uint32]:
    """Of the score and the two subjects, or, since scores may tie, of the score and the pair's place."""
    with np.errstate(over="ignore"):
        hashes = scores.astype(np.float32, copy=False).view(np.uint32) * _ODD[0]
    if block.subjects is None:
        hashes += np.arange(len(scores), dtype=np.uint32)
    else:
        a, b = (side.view(np.uint32) for side in block.subjects)
        hashes += (a + _ODD[1]) * (b + _ODD[1])
    hashes *= _ODD[0]
    return hashes
