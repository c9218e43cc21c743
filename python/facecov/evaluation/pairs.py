"""Scoring a protocol's pairs block by block, as often as the accumulators need: listed pairs, or all."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations_with_replacement
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from tqdm import tqdm

from facecov import _core
from facecov._util.arrays import Codes, Doubles, Floats
from facecov.errors import InputError
from facecov.evaluation.roc.blocks import A, Block, Job, Labels, run_jobs
from facecov.evaluation.roc.pilot import Pilot
from facecov.evaluation.slicing import slices
from facecov.evaluation.slicing.slices import Slicing
from facecov.models.pack import Fusion
from facecov.protocols.protocol import AllPairs, ListedPairs
from facecov.scoring.scorer import Scorer, tile_pairs

if TYPE_CHECKING:
    from facecov.cluster.client import Cluster


@dataclass(frozen=True, eq=False)
class BlockScorer:
    """One scorer gives all of its systems; several give the primary system of each."""

    scorers: tuple[Scorer, ...]
    subjects: Codes  # of each row, numbered from 0
    slicings: tuple[Slicing, ...] = ()
    columns: Mapping[str, Labels | Doubles] = field(default_factory=dict)
    fusions: tuple[Fusion, ...] = ()  # if any, the systems are the first scorer's networks, fused by each
    named: bool = False  # blocks say which rows each pair has

    def __len__(self) -> int:
        return len(self.subjects)

    @property
    def systems(self) -> int:
        if self.fusions:
            return len(self.fusions)
        return len(self.scorers) if len(self.scorers) > 1 else len(self.scorers[0].systems)

    def score(self, a: Codes, b: Codes) -> Floats:
        return self._systems([scorer.score(a, b, threads=1) for scorer in self.scorers], a, b)

    def listed(self, a: Codes, b: Codes, scores: Floats | None = None) -> Block:
        """`scores` are those of an earlier block of the same pairs."""
        subjects = _core.pairs.gather(self.subjects, a), _core.pairs.gather(self.subjects, b)
        return self._block(self.score(a, b) if scores is None else scores, a, b, subjects)

    def tile(self, rows: range, columns: range, scores: Floats | None = None) -> Block:
        """Each row with each column; where the two are the same range, each pair of distinct rows once."""
        # Listing the pairs takes a sixth of the time of scoring them, so it is left out where it can be.
        needed = rows == columns or self.slicings or self.fusions or self.named
        a, b = tile_pairs(rows, columns) if needed else tile_pairs(range(0), range(0))
        once = np.flatnonzero(a < b) if rows == columns else None
        if scores is None:
            scores = self._systems([scorer.score_tile(rows, columns) for scorer in self.scorers], a, b)
            scores = scores if once is None else scores.take(once, axis=1)
        if once is not None:
            return self.listed(a[once], b[once], scores)
        down, across = self.subjects[rows.start : rows.stop], self.subjects[columns.start : columns.stop]
        return self._block(scores, a, b, (np.repeat(down, len(across)), np.tile(across, len(down))))

    def _block(self, scores: Floats, a: Codes, b: Codes, subjects: tuple[Codes, Codes]) -> Block:
        labels = slices.label(self.slicings, self.columns, a, b)
        rows = (a, b) if self.named or self.slicings else None
        return Block(scores, subjects[0] == subjects[1], labels, subjects, rows)

    def _systems(self, scored: list[Floats], a: Codes, b: Codes) -> Floats:
        if not self.fusions:
            return scored[0] if len(scored) == 1 else np.stack([scores[-1] for scores in scored])
        fused = np.empty((len(self.fusions), len(a)), np.float32)
        for fusion, out in zip(self.fusions, fused, strict=True):
            self.scorers[0].fuse(scored[0], a, b, fusion, out)
        return fused


HELD_PAIRS = 64_000_000  # four bytes each; a longer list is read again for each pass
KEPT_SCORES = 64_000_000  # four bytes each; more are computed again for each pass
TILE = 512  # rows; a block of listed pairs is as large as a tile

_LARGEST_SHARD = 128  # tiles across: large, since each shard sends back whole histograms
_SHARDS_PER_THREAD = 3
_LARGEST_PILOT, _PAIRS_PER_PILOT_PAIR = 8_000_000, 200
_QUIET_SECONDS = 3  # shorter passes show no progress bar

_Maker = Callable[[Floats | None], Block]  # takes the block's scores, where they are known


class PairBatches:
    """A list of pairs, in the order that suits the cache. Making one reads the list."""

    def __init__(self, pairs: ListedPairs, rows: int, threads: int, row_of: Codes | None = None) -> None:
        self._pairs, self._rows, self._threads, self._row_of = pairs, rows, threads, row_of
        self._held: list[_core.pairs.PairList] = []
        self.count = 0
        for batch in self._read(HELD_PAIRS):
            self._held = [batch] if len(batch) < HELD_PAIRS and not self.count else []
            self.count += len(batch)
            del batch
        pa.default_memory_pool().release_unused()  # the reader's buffers
        if not self.count:
            raise InputError("the protocol lists no pairs")

    def __iter__(self) -> Iterator[_core.pairs.PairList]:
        # A batch is still being scored while the next is read.
        return iter(self._held) if self._held else self._read(HELD_PAIRS // 2)

    def rows(self, indices: Codes) -> Codes:
        return indices if self._row_of is None else _core.pairs.gather(self._row_of, indices)

    def _read(self, size: int) -> Iterator[_core.pairs.PairList]:
        blocks = iter(self._pairs.blocks())
        while True:
            batch = _core.pairs.PairList(self._rows)
            while len(batch) < size and (block := next(blocks, None)) is not None:
                try:
                    batch.add(self.rows(block.a), self.rows(block.b))
                except IndexError as error:
                    raise InputError(
                        f"a listed pair is out of range: there are {self._rows:,} rows"
                    ) from error
            if not len(batch):
                return
            batch.sort(self._threads)
            yield batch


class ScoredPairs:
    """Scores on this machine's threads, and keeps the scores for later passes where they all fit."""

    def __init__(
        self, makers: Callable[[], Iterable[_Maker]], pairs: int, systems: int, threads: int
    ) -> None:
        self._makers, self._pairs, self._threads = makers, pairs, threads
        self._keep = pairs * systems <= KEPT_SCORES
        self._scores: dict[int, Floats] = {}

    @classmethod
    def listed(cls, block_scorer: BlockScorer, batches: PairBatches, threads: int) -> ScoredPairs:
        def block(batch: _core.pairs.PairList, start: int, scores: Floats | None) -> Block:
            return block_scorer.listed(*batch.read(start, min(start + TILE**2, len(batch))), scores)

        def makers() -> Iterator[_Maker]:
            return (
                partial(block, batch, start) for batch in batches for start in range(0, len(batch), TILE**2)
            )

        return cls(makers, batches.count, block_scorer.systems, threads)

    @classmethod
    def all(cls, block_scorer: BlockScorer, threads: int) -> ScoredPairs:
        def makers() -> Iterator[_Maker]:
            return (partial(block_scorer.tile, *tile) for tile in _triangle(range(len(block_scorer)), TILE))

        return cls(makers, _pairs_among(len(block_scorer)), block_scorer.systems, threads)

    @classmethod
    def of(cls, block_scorer: BlockScorer, pairs: ListedPairs | AllPairs, threads: int) -> ScoredPairs:
        if isinstance(pairs, AllPairs):
            return cls.all(block_scorer, threads)
        return cls.listed(block_scorer, PairBatches(pairs, len(block_scorer), threads), threads)

    def sweep(self, make: Callable[[], A]) -> A:
        with _progress(self._pairs) as bar:

            def job(index: int, maker: _Maker) -> Block:
                block = maker(self._scores.get(index))
                if self._keep:
                    self._scores[index] = np.asarray(block.scores, np.float32)
                bar.update(len(block.genuine))
                return block

            jobs: Iterator[Job] = (partial(job, *numbered) for numbered in enumerate(self._makers()))
            return run_jobs(jobs, make(), self._threads)


class ShardedPairs:
    """All pairs, in squares of tiles that a cluster scores. The embeddings are sent once, for all passes."""

    def __init__(self, block_scorer: BlockScorer, cluster: Cluster) -> None:
        self._rows, self._cluster, self._shared = len(block_scorer), cluster, cluster.share(block_scorer)

    def sweep(self, make: Callable[[], A]) -> A:
        across = math.sqrt(2 * _SHARDS_PER_THREAD * max(1, self._cluster.threads))  # of a triangle
        side = TILE * min(_LARGEST_SHARD, math.ceil(self._rows / TILE / across))
        squares = list(_triangle(range(self._rows), side))
        shards = (partial(_run_shard, make, *square) for square in squares)
        total = make()
        with _progress(_pairs_among(self._rows)) as bar:
            for number, part in self._cluster.run(shards, self._shared):
                total.__iadd__(part)  # mypy cannot type += on a type variable
                rows, columns = squares[number]
                bar.update(_pairs_among(len(rows)) if rows == columns else len(rows) * len(columns))
        return total


def pilot_of_all(block_scorer: BlockScorer, threads: int) -> Pilot | None:
    """Random pairs, where all pairs are too many to keep their scores for a second pass."""
    rows, pairs = len(block_scorer), _pairs_among(len(block_scorer))
    if pairs * block_scorer.systems <= KEPT_SCORES:
        return None
    random, size = np.random.default_rng(0), min(_LARGEST_PILOT, pairs // _PAIRS_PER_PILOT_PAIR + 1)
    a = random.integers(rows, size=size, dtype=np.int32)
    sample = ListedPairs.of(a, (a + random.integers(1, rows, size, np.int32)) % rows)
    return Pilot(ScoredPairs.listed(block_scorer, PairBatches(sample, rows, threads), threads), pairs / size)


def _run_shard(make: Callable[[], A], rows: range, columns: range, block_scorer: BlockScorer) -> A:
    across = ((down, along) for down in _spans(rows, TILE) for along in _spans(columns, TILE))
    tiles = _triangle(rows, TILE) if rows == columns else across
    return run_jobs((partial(block_scorer.tile, *tile) for tile in tiles), make(), threads=1)


def _spans(rows: range, side: int) -> list[range]:
    return [rows[start : start + side] for start in range(0, len(rows), side)]


def _triangle(rows: range, side: int) -> Iterator[tuple[range, range]]:
    return combinations_with_replacement(_spans(rows, side), 2)


def _pairs_among(rows: int) -> int:
    return rows * (rows - 1) // 2


def _progress(pairs: int) -> tqdm:  # type: ignore[type-arg]
    return tqdm(
        total=pairs,
        desc="Scoring",
        unit=" pairs",
        unit_scale=True,
        delay=_QUIET_SECONDS,
        disable=None,
        leave=False,
    )
