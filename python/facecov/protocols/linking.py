"""Subjects for a protocol that only says which pairs are genuine."""

from collections.abc import Iterable

import numpy as np

from facecov._util.arrays import Codes


def link(genuine_pairs: Iterable[tuple[Codes, Codes]], count: int) -> Codes:
    """For each of `count` items, the lowest one that a chain of genuine pairs joins it to."""
    lowest = np.arange(count, dtype=np.int32)
    for first, second in genuine_pairs:
        a, b = lowest[first], lowest[second]
        while (apart := a != b).any():
            a, b = a[apart], b[apart]
            np.minimum.at(lowest, np.maximum(a, b), np.minimum(a, b))
            while (lowest[lowest] != lowest).any():
                lowest = lowest[lowest]
            a, b = lowest[a], lowest[b]
    return lowest
