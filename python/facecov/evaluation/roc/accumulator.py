"""The first stage: histograms of the scores, in one pass and in fixed memory."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from facecov import _core
from facecov._util.arrays import Doubles, Floats
from facecov.evaluation.roc.blocks import Block, Counts, Layout, Tables, power_of_two_within, zeros
from facecov.evaluation.roc.summary import Histogram, Roc, next_above, summarise

_OVERALL_BYTES, _SLICE_BYTES = 34e6, 200e6  # for all systems together
_BYTES_PER_BIN = 16  # at most
_FEWEST_BINS, _MOST_SLICE_BINS, _MOST_BINS = 1 << 10, 1 << 18, 1 << 20
_SAMPLED_SCORES = (1 << 18) - 1

_PLAIN = Layout()


class RocAccumulator:
    """Histograms for each system and slice. They add up with `+`, pickle, and take blocks from any thread.

    The bins divide [-1, 1] equally, which suits cosines. For other scores give the bins' `edges`.
    """

    def __init__(self, layout: Layout = _PLAIN, edges: ArrayLike | None = None) -> None:
        self.layout = layout
        self.score_type: type[np.floating] = np.float32  # float64 once any block was
        self._own_edges = None if edges is None else _padded(edges)
        if self._own_edges is None:
            room = _OVERALL_BYTES / _BYTES_PER_BIN / layout.systems
            self._bins = power_of_two_within(room, _FEWEST_BINS, _MOST_BINS)
        else:
            self._bins = len(self._own_edges)
        rows = sum(size + 1 for p, size in enumerate(layout.sizes) if p > 0 and p not in layout.rates_only)
        room = _SLICE_BYTES / _BYTES_PER_BIN / layout.systems / max(rows, 1)
        coarse = min(self._bins, power_of_two_within(room, _FEWEST_BINS, _MOST_SLICE_BINS))
        bins = [self._bins, *(1 if p in layout.rates_only else coarse for p in range(1, len(layout.sizes)))]
        self._shifts = [(self._bins // count).bit_length() - 1 for count in bins]
        self._counts = {
            (system, p): Counts(p, *_split_counts((size + (p > 0), 2, bins[p] + 1)))
            for system in range(layout.systems)
            for p, size in enumerate(layout.sizes)
        }

    def add(self, block: Block) -> None:
        if len(block.scores) != self.layout.systems or len(block.labels) != len(self.layout.slices):
            raise ValueError(
                f"a block needs the scores of {self.layout.systems} systems and the labels of "
                f"{len(self.layout.slices)} partitions, not {len(block.scores)} and {len(block.labels)}"
            )
        for given, size in zip(block.labels, self.layout.slices, strict=True):
            if given.shape != block.genuine.shape or given.max(initial=0) > size:
                raise ValueError(f"each pair needs a label from 0 to {size}")
        if block.scores.dtype == np.float64:
            self.score_type = np.float64
        # Where there are no bins, all systems that fail on the same pairs have the same counts.
        unbinned: dict[tuple[int, bytes], Counts] = {}
        for system, scores in enumerate(block.scores):
            places = self._places(scores, block)
            failures = np.packbits(np.isnan(scores)).tobytes() if self.layout.rates_only else b""
            for p, labels in enumerate(block.partitions):
                if p not in self.layout.rates_only:
                    with self._counts[system, p].writing() as tables:
                        _core.roc.count_places(places, labels, self._shifts[p], *tables)
                    continue
                if (p, failures) not in unbinned:
                    tables = _split_counts((self.layout.sizes[p] + 1, 2, 2))
                    _core.roc.count_places(places, labels, self._shifts[p], *tables)
                    unbinned[p, failures] = Counts(p, *tables)
                self._counts[system, p].absorb(unbinned[p, failures])

    def __iadd__(self, other: RocAccumulator) -> RocAccumulator:
        if other.layout != self.layout or not np.array_equal(other._edges, self._edges):
            raise ValueError("only accumulators of the same layout and edges add up")
        if other.score_type is np.float64:
            self.score_type = np.float64
        for key, counts in self._counts.items():
            counts.absorb(other._counts[key])
        return self

    def __add__(self, other: RocAccumulator) -> RocAccumulator:
        total = copy.deepcopy(self)
        total += other
        return total

    def roc(self, system: int = 0, partition: int = 0, index: int = 0) -> Roc:
        """The curve, AUC and EER of a slice, with the bounds of their errors."""
        return summarise(self.histogram(system, partition, index))

    def histogram(self, system: int = 0, partition: int = 0, index: int = 0) -> Histogram:
        low, high = (
            table[: self.layout.sizes[partition]][index] for table in self._counts[system, partition].total()
        )
        occupied = np.logical_or(*low)
        occupied |= np.logical_or(*high)
        occupied[-1] = True  # the failures to acquire
        cells = np.flatnonzero(occupied)[::-1]
        counts = (high.take(cells, axis=1).astype(np.int64) << 16) + low.take(cells, axis=1)
        edges, used = self._edges[:: 1 << self._shifts[partition]], cells[1:]
        following = edges[np.minimum(used + 1, len(edges) - 1)]
        tops = np.where(used + 1 < len(edges), -next_above(-following), np.inf)
        return Histogram(edges[used], tops, counts[0, 1:], counts[1, 1:], *counts[:, 0].tolist())

    @property
    def _edges(self) -> Doubles:
        return _cosine_edges(self._bins) if self._own_edges is None else self._own_edges

    def _places(self, scores: Floats | Doubles, block: Block) -> NDArray[np.uint32]:
        if self._own_edges is None and scores.dtype == np.float32:
            return _core.roc.place_cosines(scores, block.genuine, self._bins)
        return _core.roc.place_scores(scores, block.genuine, self._edges)


def fit_edges(scores: Iterable[Floats | Doubles]) -> Doubles:
    """Unsorted edges for scores of any range: each of a sample of the distinct scores gets a bin to itself.

    The sample is the scores of lowest hash, so it does not depend on their order.
    """
    kept, cutoff = np.empty(0), np.iinfo(np.uint64).max
    for block in scores:
        values = block[~np.isnan(block)].astype(np.float64) + 0.0  # -0.0 becomes 0.0
        kept = np.union1d(kept, values[scramble(values.view(np.uint64)) <= cutoff])
        if len(kept) > _SAMPLED_SCORES:
            hashes = scramble(kept.view(np.uint64))
            cutoff = np.partition(hashes, _SAMPLED_SCORES - 1)[_SAMPLED_SCORES - 1]
            kept = kept[hashes <= cutoff]
    return np.append(kept, next_above(kept))


def scramble(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """A fixed one-to-one hash: the output function of SplitMix64."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        values = (values ^ (values >> np.uint64(shift))) * np.uint64(factor)
    return values ^ (values >> np.uint64(31))


def _split_counts(shape: tuple[int, ...]) -> Tables:
    """The low 16 bits of each count, and the rest: see cpp/roc/histogram.hpp."""
    return [zeros(shape, np.uint16), zeros(shape, np.uint32)]


@cache
def _cosine_edges(bins: int) -> Doubles:
    edges = np.arange(bins) * (2 / bins) - 1
    edges[0] = -np.inf
    return edges


def _padded(edges: ArrayLike) -> Doubles:
    """The lower end of each bin, from -inf. Spare bins come first, and no score lands in them."""
    inner = np.unique(np.asarray(edges, np.float64))
    if np.isnan(inner).any() or len(inner) >= _MOST_BINS:
        raise ValueError(f"edges must be fewer than {_MOST_BINS:,} numbers, none of them NaN")
    return np.concatenate([np.full((1 << len(inner).bit_length()) - len(inner), -np.inf), inner])
