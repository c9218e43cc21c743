"""Turns the raw outputs of YuNet or SCRFD into faces."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from facecov import _core
from facecov._util.arrays import Doubles, Floats, Indices, Pixels
from facecov.faces.image.geometry import Points, roll_of
from facecov.runtime.graph_spec import STRIDES

if TYPE_CHECKING:
    from facecov.runtime.session import Session

_LOWEST_SCORE = 0.2


class ViewDetection(NamedTuple):
    """In the pixels of the detector's input."""

    score: float
    centre: complex
    width: float
    height: float
    landmarks: Points  # the eyes, the nose and the mouth's corners, the picture's left first


class _Anchors(NamedTuple):
    """Those that fired, in the order of their images. Lengths are in strides, from the anchor's cell."""

    fired: tuple[Indices, ...]  # image, position
    scores: Floats
    centres: Floats
    sizes: Floats
    landmarks: Floats


class _Family(NamedTuple):
    decode: Callable[[Mapping[str, Floats]], _Anchors]
    anchors_per_cell: int
    missed_roll: float  # the roll that its landmarks lack, as a multiple of the roll that they show


@dataclass(frozen=True)
class Detector:
    session: Session
    decoder: str

    def detect(self, images: Pixels) -> list[list[ViewDetection]]:
        """The faces in each image, best first."""
        family, outputs = _FAMILIES[self.decoder], self.session.run(images)
        anchors = family.decode(outputs)
        grid, starts = _grid(images.shape[2], images.shape[1], family.anchors_per_cell)
        positions = anchors.fired[1]
        if "rows_8" in outputs:  # a GPU sends back only each stride's best rows, and their numbers
            kept = [outputs[f"rows_{stride}"] + start for stride, start in zip(STRIDES, starts, strict=True)]
            positions = np.concatenate(kept, axis=1)[anchors.fired].astype(np.int64)
        cells, strides = grid[positions, :2], grid[positions, 2:]
        parts: list[NDArray[Any]] = [
            anchors.centres + cells,
            anchors.sizes,
            anchors.landmarks + np.tile(cells, 5),
        ]
        shapes = np.concatenate(parts, axis=1) * strides
        owners, scores, merged = _core.align.merge_anchors(anchors.fired[0], anchors.scores, shapes)

        points = merged.view(complex)[:, 2:]
        middles = points.sum(axis=1, keepdims=True) / 5
        points = middles + (points - middles) * np.exp(1j * family.missed_roll * roll_of(points))[:, None]

        faces: list[list[ViewDetection]] = [[] for _ in images]
        rows = zip(owners.tolist(), scores.tolist(), merged[:, :4].tolist(), points, strict=True)
        for owner, score, (x, y, width, height), landmarks in rows:
            faces[owner].append(ViewDetection(score, complex(x, y), width, height, landmarks))
        return faces


def _yunet(outputs: Mapping[str, Floats]) -> _Anchors:
    cls, obj, bbox, kps = (
        np.concatenate([outputs[f"{name}_{stride}"] for stride in STRIDES], axis=1)
        for name in ("cls", "obj", "bbox", "kps")
    )
    squared = cls[..., 0] * obj[..., 0]
    fired = np.nonzero(squared > _LOWEST_SCORE**2)
    boxes = bbox[fired]
    return _Anchors(fired, np.sqrt(squared[fired]), boxes[:, :2], np.exp(boxes[:, 2:]), kps[fired])


def _scrfd(outputs: Mapping[str, Floats]) -> _Anchors:
    # Exports name these outputs differently, but keep their order.
    ordered = list(outputs.values())
    scores, sides, kps = (np.concatenate(ordered[first : first + 3], axis=1) for first in (0, 3, 6))
    # YuNet's score is a square root. Taking one here lets the cascade's limits serve both.
    fired = np.nonzero(scores[..., 0] > _LOWEST_SCORE**2)
    before, after = np.hsplit(sides[fired], 2)
    return _Anchors(fired, np.sqrt(scores[fired][:, 0]), (after - before) / 2, after + before, kps[fired])


_FAMILIES = {"yunet": _Family(_yunet, 1, 1.0), "scrfd": _Family(_scrfd, 2, 0.0)}


@lru_cache(maxsize=16)
def _grid(width: int, height: int, anchors: int) -> tuple[Doubles, list[int]]:
    """Each anchor's column, row and stride, and where each stride's anchors start."""
    levels = []
    for stride in STRIDES:
        rows, columns, _ = np.indices((height // stride, width // stride, anchors)).reshape(3, -1)
        levels.append(np.column_stack([columns, rows, np.full(len(rows), stride)]))
    return np.concatenate(levels, dtype=np.float64), [0, len(levels[0]), len(levels[0]) + len(levels[1])]
