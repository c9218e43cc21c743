"""The pairs on which the primary system errs most."""

from __future__ import annotations

import heapq
import threading

import numpy as np

from facecov._util.arrays import Indices
from facecov.evaluation.results import ErrorPair, WorstPairs
from facecov.evaluation.roc.blocks import Block

_Entry = tuple[float, int, int]  # lower is worse: a genuine score, or an impostor score negated


class WorstFinder:
    def __init__(self, count: int, system: int) -> None:
        self._count, self._system = count, system
        self._entries: dict[bool, list[_Entry]] = {False: [], True: []}  # by whether they are genuine

    def add(self, block: Block) -> None:
        if block.rows is None:
            raise ValueError("the block names no faces")
        a, b = block.rows
        for genuine, kept in self._entries.items():
            signed = block.scores[self._system] * (1 if genuine else -1)
            cutoff = kept[-1][0] if len(kept) == self._count else np.inf
            rows = np.flatnonzero((block.genuine == genuine) & (signed <= cutoff))
            rows = rows[np.lexsort((b[rows], a[rows], signed[rows]))[: self._count]]
            entries = zip(signed[rows].tolist(), a[rows].tolist(), b[rows].tolist(), strict=True)
            self._merge(genuine, list(entries))

    def __iadd__(self, other: WorstFinder) -> WorstFinder:
        for genuine, entries in other._entries.items():
            self._merge(genuine, entries)
        return self

    def errors(self, threshold: float, faces: Indices) -> WorstPairs:
        """`faces` gives the face that stands for each scored row."""
        impostors = (
            ErrorPair(int(faces[a]), int(faces[b]), -signed) for signed, a, b in self._entries[False]
        )
        genuine = (ErrorPair(int(faces[a]), int(faces[b]), signed) for signed, a, b in self._entries[True])
        return WorstPairs(
            tuple(pair for pair in impostors if pair.score >= threshold),
            tuple(pair for pair in genuine if pair.score < threshold),
        )

    def _merge(self, genuine: bool, entries: list[_Entry]) -> None:
        with _MERGING:
            self._entries[genuine] = heapq.nsmallest(self._count, {*self._entries[genuine], *entries})


_MERGING = threading.Lock()  # not an attribute, since finders are pickled
