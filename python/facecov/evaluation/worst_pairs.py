"""The pairs on which the primary system errs most. No photo repeats, or one bad label would fill them."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from facecov._util.arrays import Indices
from facecov.evaluation.results import ErrorPair, WorstPairs
from facecov.evaluation.roc.blocks import Block

_Entry = tuple[float, int, int]  # lower is worse: a genuine score, or an impostor score negated

# Worst first, a list yields at least half as many pairs that share no photo as any part of it could. Each
# false match that is shown can also rule out two false non-matches.
_SPARE = 2 * 3


class WorstFinder:
    def __init__(self, count: int, system: int) -> None:
        self._count, self._system = count, system
        self._entries: dict[bool, list[_Entry]] = {False: [], True: []}  # by whether they are genuine
        self._cutoffs = {False: np.inf, True: np.inf}  # no better pair can be shown

    def add(self, block: Block) -> None:
        if block.rows is None:
            raise ValueError("the block names no faces")
        a, b = block.rows
        for genuine, cutoff in list(self._cutoffs.items()):
            signed = block.scores[self._system] * (1 if genuine else -1)
            rows = np.flatnonzero((block.genuine == genuine) & (signed <= cutoff))
            rows = rows[np.lexsort((b[rows], a[rows], signed[rows]))]
            entries = zip(signed[rows].tolist(), a[rows].tolist(), b[rows].tolist(), strict=True)
            self._merge(genuine, self._needed(entries)[0])

    def __iadd__(self, other: WorstFinder) -> WorstFinder:
        for genuine, entries in other._entries.items():
            self._merge(genuine, entries)
        return self

    def errors(self, threshold: float, faces: Indices) -> WorstPairs:
        """`faces` gives the face that stands for each scored row."""
        shown: set[int] = set()

        def worst(errors: list[_Entry], sign: int) -> tuple[ErrorPair, ...]:
            # Among very few photos, a repeat is better than a list that says there are no errors.
            chosen = list(islice(_apart(errors, shown), self._count)) or errors[:1]
            return tuple(ErrorPair(int(faces[a]), int(faces[b]), sign * signed) for signed, a, b in chosen)

        return WorstPairs(
            worst([entry for entry in self._entries[False] if -entry[0] >= threshold], -1),
            worst([entry for entry in self._entries[True] if entry[0] < threshold], 1),
        )

    def _merge(self, genuine: bool, entries: list[_Entry]) -> None:
        if entries:
            with _MERGING:
                merged = sorted(self._entries[genuine] + entries)
                self._entries[genuine], self._cutoffs[genuine] = self._needed(merged)

    def _needed(self, entries: Iterable[_Entry]) -> tuple[list[_Entry], float]:
        """The start of sorted `entries` that could be shown whatever is added, and where it was cut."""
        needed: list[_Entry] = []
        used: set[int] = set()
        apart = 0
        for entry in entries:
            needed.append(entry)
            apart += _take(entry, used)
            if apart == _SPARE * self._count:
                return needed, entry[0]
        return needed, np.inf


def _apart(entries: Iterable[_Entry], used: set[int]) -> Iterator[_Entry]:
    return (entry for entry in entries if _take(entry, used))


def _take(entry: _Entry, used: set[int]) -> bool:
    """Mark the pair's rows as used, unless one already is."""
    if free := used.isdisjoint(entry[1:]):
        used.update(entry[1:])
    return free


_MERGING = threading.Lock()  # not an attribute, since finders are pickled
