"""Tables of counts that several threads fill, that add up, and that pickle."""

from __future__ import annotations

import math
import mmap
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Tables = list[NDArray[Any]]

# Every pair passes through partition 0, so threads would queue for a single copy of its tables.
_COPIES_OF_OVERALL = 4
_SMALL_BYTES = 600_000  # below it, fresh pages cost more time than they save memory


def zeros(shape: tuple[int, ...], dtype: DTypeLike = np.int64) -> NDArray[Any]:
    """A table that takes memory only where it is written to, and gives it back when it is dropped.

    The heap would keep the first stage's tables, and fill their gaps with those of the second.
    """
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size < _SMALL_BYTES:
        return np.zeros(shape, dtype)
    return np.ndarray(shape, dtype, mmap.mmap(-1, size, access=mmap.ACCESS_COPY))


class Counts:
    """The tables of one partition. Boolean tables add up by `or`."""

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
    for table, other in zip(tables, others, strict=True):
        table += other
