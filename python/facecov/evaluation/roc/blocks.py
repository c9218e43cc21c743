"""Blocks of scored pairs, and passing a stream of them to accumulators on several threads."""

from __future__ import annotations

import math
import mmap
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, islice
from operator import length_hint
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from facecov._util.arrays import Codes, Doubles, Flags, Floats

Labels = NDArray[np.uint16]


@dataclass(frozen=True)
class Layout:
    """The systems, and the ways in which pairs are divided. Partition 0 is one slice of all pairs."""

    systems: int = 1
    slices: tuple[int, ...] = ()  # how many there are in each partition from 1 on
    rates_only: frozenset[int] = frozenset()  # partitions that need no ROC, only the common threshold

    @property
    def sizes(self) -> tuple[int, ...]:
        return (1, *self.slices)


@dataclass(frozen=True)
class Block:
    scores: Floats | Doubles  # (systems, pairs); NaN is a failure to acquire
    genuine: Flags
    labels: tuple[Labels, ...] = ()  # each pair's slice in each partition; the number of slices means none
    subjects: tuple[Codes, Codes] | None = None
    rows: tuple[Codes, Codes] | None = None  # the faces or templates
    covariates: Mapping[str, Codes | Doubles] = field(default_factory=dict)  # a score file's, of each pair

    @classmethod
    def of(cls, scores: ArrayLike, genuine: ArrayLike, labels: Iterable[ArrayLike] = ()) -> Block:
        """From any arrays. Scores stay in float32 if they are, and become float64 otherwise."""
        values, classes = np.atleast_2d(scores), np.asarray(genuine)
        if classes.dtype != bool and not np.isin(classes, (0, 1)).all():
            raise ValueError("genuine must hold booleans, or 0 and 1")
        given = [np.asarray(column) for column in labels]
        narrow = tuple(column.astype(np.uint16) for column in given)
        if not all(np.array_equal(*both) for both in zip(given, narrow, strict=True)):
            raise ValueError("labels must be whole numbers from 0 to the partition's number of slices")
        kept = values if values.dtype == np.float32 else values.astype(np.float64, copy=False)
        return cls(np.ascontiguousarray(kept), classes.astype(bool), narrow)

    @property
    def partitions(self) -> tuple[Labels | None, ...]:
        return (None, *self.labels)


class Accumulator(Protocol):
    """`add` may run on several threads at once."""

    def add(self, block: Block, /) -> None: ...
    def __iadd__(self: A, other: A, /) -> A: ...


A = TypeVar("A", bound=Accumulator)
Job = Callable[[], Block]


class PairSource(Protocol):
    """Scored pairs that can be replayed."""

    def sweep(self, make: Callable[[], A], /) -> A:
        """An accumulator from `make`, which can be pickled, that has seen each pair once."""


def run_jobs(jobs: Iterable[Job], accumulator: A, threads: int) -> A:
    """Each thread makes a block and adds it while it is still in the cache."""
    rest = iter(jobs)
    first = iter(list(islice(rest, threads)))
    workers = length_hint(first)
    pending, turn, stop = chain(first, rest), threading.Lock(), threading.Event()

    def work() -> None:
        try:
            while not stop.is_set():
                with turn:
                    job = next(pending, None)
                if job is not None:
                    accumulator.add(job())
                else:
                    stop.set()
        finally:
            stop.set()

    if workers <= 1:  # starting a thread takes longer than a small job
        work()
        return accumulator
    # This thread only waits: Ctrl-C could catch it holding a table that the others need.
    with ThreadPoolExecutor(workers) as pool:
        try:
            for future in [pool.submit(work) for _ in range(workers)]:
                future.result()
        finally:
            stop.set()
    return accumulator


@dataclass(frozen=True)
class Replay:
    """A source whose blocks are already scored."""

    blocks: Callable[[], Iterable[Block]]
    threads: int = 1

    def sweep(self, make: Callable[[], A]) -> A:
        def ready(block: Block) -> Job:
            return lambda: block

        return run_jobs(map(ready, self.blocks()), make(), self.threads)


def power_of_two_within(limit: float, lowest: int, highest: int) -> int:
    """The largest power of two up to `limit`, held between two other powers of two."""
    return min(highest, 1 << (max(int(limit), lowest).bit_length() - 1))


Tables = list[NDArray[Any]]

# Every pair passes through partition 0, so threads would queue for a single copy of its tables.
_COPIES_OF_OVERALL = 4
_FEW_CELLS = 75_000  # below it, fresh pages cost more time than they save memory


def zeros(shape: tuple[int, ...], dtype: DTypeLike = np.int64) -> NDArray[Any]:
    """A table that takes memory only where it is written to, and gives it back when it is dropped.

    The heap would keep the first stage's tables, and fill their gaps with those of the second.
    """
    if math.prod(shape) < _FEW_CELLS:
        return np.zeros(shape, dtype)
    size = math.prod(shape) * np.dtype(dtype).itemsize
    return np.ndarray(shape, dtype, mmap.mmap(-1, size, access=mmap.ACCESS_COPY))


class Counts:
    """The tables of one partition. Boolean tables add up by `or`, and one of uint16 carries into the next."""

    def __init__(self, partition: int, *tables: NDArray[Any]) -> None:
        self._partition = partition
        self._copies = [list(tables)]
        self._idle = list(self._copies)
        self._changed = threading.Condition()

    @contextmanager
    def writing(self) -> Iterator[Tables]:
        """Tables that no other thread is writing to."""
        with self._changed:
            if not self._idle and self._partition == 0 and len(self._copies) < _COPIES_OF_OVERALL:
                self._copies.append([zeros(table.shape, table.dtype) for table in self._copies[0]])
                self._idle.append(self._copies[-1])
            self._changed.wait_for(lambda: self._idle)
            tables = self._idle.pop()
        try:
            yield tables
        finally:
            with self._changed:
                self._idle.append(tables)
                self._changed.notify_all()

    def total(self) -> Tables:
        with self._changed:
            self._changed.wait_for(lambda: len(self._idle) == len(self._copies))
            while len(self._copies) > 1:
                _add(self._copies[0], self._copies.pop())
            self._idle = list(self._copies)
            return self._copies[0]

    def absorb(self, other: Counts) -> None:
        others = other.total()
        with self.writing() as tables:
            _add(tables, others)

    def __reduce__(self) -> tuple[Any, ...]:
        return Counts, (self._partition, *self.total())


def _add(tables: Tables, others: Tables) -> None:
    for at, (table, other) in enumerate(zip(tables, others, strict=True)):
        if table.dtype == np.uint32:  # carries are few, and their other pages stay untouched
            np.add(table, other, out=table, where=other != 0)
        else:
            table += other
        if table.dtype == np.uint16:
            tables[at + 1][table < other] += 1
