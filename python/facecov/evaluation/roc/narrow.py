"""Further passes for windows that hold too many pairs to keep: heavy ties, or very many pairs."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from facecov._util.arrays import Doubles
from facecov.evaluation.roc.blocks import Counts, Source
from facecov.evaluation.roc.subjects import Sketching
from facecov.evaluation.roc.summary import Histogram
from facecov.evaluation.roc.tally import Kept, Key, Tally, Windows
from facecov.evaluation.roc.windows import ChangedPairsError, Window

KEPT_PAIRS = 4_000_000  # in all windows together
_PARTS = 512  # of a window; eight such steps single out any float64


def narrow(source: Source, windows: Windows, common: Sequence[Window]) -> None:
    """Shrink `windows`, in place, until their pairs fit. `common` ones, of partition 0, serve every slice."""
    partitions = len(windows) // len(common)
    while True:
        loads = {
            window: window.pairs * (partitions if window in common else 1)
            for slices in windows.values()
            for own in slices
            for window in own
            if not window.exact
        }
        if sum(loads.values()) <= KEPT_PAIRS:
            return
        crowded = {window for window, load in loads.items() if load * len(loads) > KEPT_PAIRS}
        chosen = {
            key: [[w for w in own if w in crowded and (key[1] == 0 or w not in common)] for own in slices]
            for key, slices in windows.items()
        }
        source.sweep(partial(_Zoom, {key: slices for key, slices in chosen.items() if any(slices)})).apply(
            chosen
        )


class _Zoom(Tally):
    """Counts the pairs of each window in finer parts, in place of keeping them."""

    def __init__(self, windows: Windows) -> None:
        super().__init__(windows, Sketching(0))
        self._windows = {key: _flat(slices) for key, slices in windows.items()}
        self._edges = {key: [_split(window) for _, window in flat] for key, flat in self._windows.items()}
        self._parts = {
            key: Counts(key[1], np.zeros((len(flat), 2, _PARTS), np.int64))
            for key, flat in self._windows.items()
        }

    def keep(self, key: Key, pairs: Kept) -> None:
        scores = pairs["score"]
        for row, (index, window) in enumerate(self._windows[key]):
            inside = (pairs["slice"] == index) & (scores >= window.bottom) & (scores <= window.top)
            parts = np.searchsorted(self._edges[key][row], scores[inside], side="right") - 1
            found = np.bincount(parts + _PARTS * pairs["genuine"][inside], minlength=2 * _PARTS)
            with self._parts[key].writing() as (counts,):
                counts[row] += found.reshape(2, _PARTS)

    def __iadd__(self, other: Any) -> _Zoom:
        for key, parts in self._parts.items():
            parts.absorb(other._parts[key])
        return self

    def apply(self, windows: Windows) -> None:
        """Shrink the caller's own `windows`: after a run elsewhere, those held here are copies."""
        for key, parts in self._parts.items():
            rows = zip(_flat(windows[key]), self._edges[key], parts.total()[0], strict=True)
            for (_, window), edges, (impostor, genuine) in rows:
                if impostor.sum() != window.impostors:
                    raise ChangedPairsError
                tops = np.append(np.nextafter(edges[1:], -np.inf), window.top)
                finer = Histogram(edges[::-1], tops[::-1], impostor[::-1], genuine[::-1], 0, 0)
                vars(window).update(vars(Window.holding(window.rank, finer)))


def _flat(slices: Sequence[Sequence[Window]]) -> list[tuple[int, Window]]:
    return [(index, window) for index, own in enumerate(slices) for window in own]


def _split(window: Window) -> Doubles:
    """Lower edges with equally many floats between them, whatever the window's range."""
    magnitudes = np.abs([window.bottom, window.top]).view(np.int64).tolist()
    low, high = (m if end > 0 else -m for m, end in zip(magnitudes, (window.bottom, window.top), strict=True))
    steps = np.array([low + (high - low + 1) * part // _PARTS for part in range(_PARTS)], np.int64)
    return np.asarray(np.copysign(np.abs(steps).view(np.float64), steps))
