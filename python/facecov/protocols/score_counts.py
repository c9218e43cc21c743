"""Files of one class of scores that hold counts: pyeer's histogram, or a score and its count a line."""

from collections.abc import Iterator

import numpy as np

from facecov._util.arrays import Doubles, Indices
from facecov.errors import InputError
from facecov.protocols.protocol import BLOCK_PAIRS
from facecov.tables.rows import Rows
from facecov.tables.text_table import TextTable

COUNT_NAMES = ("count", "counts", "frequency")
MAX_COUNTED = 2_000_000_000

_FEWEST_BINS = 8
_SMOOTH = 0.8  # the correlation of neighbouring bins. That of scores in the order of their pairs is near 0


def expand(table: TextTable) -> Iterator[Doubles]:
    """Each score as often as it was counted. Without a column of scores, the lines stand for 0, 1, 2..."""
    rows = table.read()
    counts = rows.integers("count").astype(np.int64)
    rows.refuse(counts < 0, "count", "is negative")
    if counts.sum(dtype=np.float64) > MAX_COUNTED:
        raise InputError(f"{table.path}: it counts more than the limit of {MAX_COUNTED:,} scores")
    scores = rows.numbers("score") if "score" in rows.columns else np.arange(len(rows), dtype=np.float64)
    ends: Indices = np.cumsum(counts)
    for start in range(0, int(ends[-1]), BLOCK_PAIRS):
        yield np.repeat(scores, np.diff(ends.clip(start, start + BLOCK_PAIRS), prepend=start))


def may_be_counts(rows: Rows, highest_genuine: float) -> bool:
    """Whether a file that could be read either way looks like a histogram.

    Args:
        rows: Its first rows, named as those of a histogram.
        highest_genuine: Counts of impostors tend to exceed it, and their scores do not.
    """
    try:
        counts = rows.integers("count").astype(np.int64)
        scores = rows.numbers("score") if "score" in rows.columns else None
    except InputError:
        return False
    if counts.min() < 0 or len(counts) < 2:
        return False
    if scores is not None and _is_sorted(scores) and not np.array_equal(scores, np.floor(scores)):
        return True
    if len(counts) < _FEWEST_BINS:
        return False
    levels = np.log1p(counts) - np.log1p(counts).mean()
    smooth = levels[1:] @ levels[:-1] > _SMOOTH * (levels @ levels) and not _is_sorted(counts)
    return bool(smooth or counts.max() > 2 * highest_genuine)


def _is_sorted(values: Doubles | Indices) -> bool:
    steps = np.diff(values)
    return bool((steps >= 0).all() or (steps <= 0).all())
