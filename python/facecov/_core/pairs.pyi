from enum import Enum

import numpy as np
from numpy.typing import NDArray

from facecov._util.arrays import Doubles

_Rows = NDArray[np.int32]
_Labels = NDArray[np.uint16]

class PairList:
    """Unordered pairs of rows, reordered for the cache. Only `read` may run on several threads."""

    def __init__(self, rows: int) -> None: ...
    def __len__(self) -> int: ...
    def add(self, a: _Rows, b: _Rows) -> None: ...
    def sort(self, threads: int) -> None: ...
    def read(self, start: int, stop: int) -> tuple[_Rows, _Rows]: ...

class PairValue(Enum):
    mean = 0
    difference = 1
    minimum = 2

def label_categories(codes: _Labels, table: _Labels, a: _Rows, b: _Rows) -> _Labels:
    """table[codes[a], codes[b]]"""

def label_numbers(
    values: Doubles, kind: PairValue, edges: Doubles, table: _Labels, a: _Rows, b: _Rows
) -> _Labels:
    """table[the number of edges at or below the pair's value], or table[-1] where it is NaN."""

def cross(first: _Labels, second: _Labels, table: _Labels) -> _Labels:
    """table[first, second]"""

def gather(values: _Rows, rows: _Rows) -> _Rows:
    """values[rows], without NumPy's copy of the rows as int64."""
