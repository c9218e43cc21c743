"""Recognising a data set of aligned crops."""

from __future__ import annotations

import logging
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from facecov import _core
from facecov._util.arrays import Doubles
from facecov.errors import PhotoError
from facecov.faces.aligned import template_in
from facecov.faces.detection.policy import FaceRule
from facecov.faces.image.decode import read_photo
from facecov.faces.table import ALIGNED_NOTE, FaceTable
from facecov.models.card import ARCFACE_CROP

if TYPE_CHECKING:
    from facecov.faces.pipeline import Pipeline
    from facecov.faces.pipeline.cluster import ClusterPipeline

_SAMPLE = 12
_LARGEST_SIDE = 224  # of a data set that is taken for crops unasked
# As a share of the crop's height. Aligned profiles lie about 0.03 off, and crops of a face's box 0.1.
_NEAR_TEMPLATE = 0.045

_log = logging.getLogger(__name__)


def settled_rule(pipeline: Pipeline | ClusterPipeline, table: FaceTable, rule: FaceRule) -> FaceRule:
    """`rule` with `aligned` decided: by the user, by the protocol, or else by the images."""
    rule = pipeline.rule_for(rule)
    if rule.aligned is not None:
        return rule
    aligned = table.is_aligned or _plainly_aligned(pipeline, table)
    if aligned:
        _log.warning("%s", ALIGNED_NOTE)
    return replace(rule, aligned=aligned)


def _plainly_aligned(pipeline: Pipeline | ClusterPipeline, table: FaceTable) -> bool:
    """A sample is small and of one size, and most of its faces already sit on the template."""
    if len(table) < 2 or np.isfinite(table.landmarks).any():
        return False
    rows, sizes = [], set()
    for row in np.unique(np.linspace(0, len(table) - 1, _SAMPLE).astype(int)).tolist():
        try:
            photo = read_photo(table.file(row))
        except PhotoError:
            continue
        rows.append(row)
        sizes.add((photo.width, photo.height))
        if len(sizes) > 1 or not photo.width <= photo.height <= _LARGEST_SIDE:
            return False
    if len(rows) < 2:
        return False
    [(width, height)] = sizes
    sample = FaceTable.pending(table.paths[rows], table.subjects[rows], root=table.root)
    detecting = FaceRule("center", assume_face=True, aligned=False)
    found = FaceTable.concatenate(list(pipeline.stream(sample, detecting)))
    networks = pipeline.pack.networks
    template = template_in(width, height, networks[0].card.face_crop if networks else ARCFACE_CROP)
    moves = [_move(landmarks, template) for landmarks in found.landmarks[found.acquired].astype(np.float64)]
    return 2 * sum(move < _NEAR_TEMPLATE * height for move in moves) > max(len(moves), len(rows) // 2)


def _move(landmarks: Doubles, template: Doubles) -> float:
    """How far aligning the face again would move its landmarks. A profile's never lie on the template."""
    transform = _core.align.fit_similarity(landmarks[None], template)[0]
    moved = landmarks @ transform[:, :2].T + transform[:, 2]
    return float(np.linalg.norm(moved - landmarks, axis=1).mean())
