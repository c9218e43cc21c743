"""Controlled experiments: one photo of each sampled pair is changed by grades, and compared again."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image
from tqdm import tqdm

from facecov import _core
from facecov.arrays import Doubles, Indices
from facecov.errors import InputError
from facecov.evaluation.conditions import CONDITIONS, Condition
from facecov.evaluation.intervals import Rate
from facecov.evaluation.results import Interval, Results
from facecov.evaluation.stress_sample import DEFAULT_PAIRS, MOST_PAIRS, sample_pairs
from facecov.faces import geometry
from facecov.faces.photo import Photo, render
from facecov.faces.table import FaceTable
from facecov.models.card import ARCFACE_CROP
from facecov.protocols.protocol import Protocol
from facecov.scoring.scorer import Scorer

if TYPE_CHECKING:
    from facecov.faces.pipeline import Pipeline

# A larger face is first reduced to this many pixels for each of its crop's. It saves time, and without it
# JPEG's 8-pixel blocks would be too small to matter in a phone's photo.
_MOST_DETAIL = 2.0


@dataclass(frozen=True)
class StressPoint:
    grade: float | None  # None: the photo is unchanged
    failed_to_acquire: float
    fnmr: float  # a failure to acquire is a false non-match
    fnmr_interval: Interval
    false_non_matches: int
    fmr: float | None  # of the changed photos against the unchanged ones of the other subjects
    fmr_interval: Interval | None
    false_matches: int
    impostor_acquired: int


@dataclass(frozen=True)
class StressCurve:
    condition: str
    unit: str
    points: tuple[StressPoint, ...]  # unchanged first, then by rising harshness


@dataclass(frozen=True)
class Stress:
    genuine: int
    subjects: int
    seed: int
    threshold: float
    curves: tuple[StressCurve, ...]


def stress_test(
    protocol: Protocol,
    results: Results,
    pipeline: Pipeline,
    *,
    pairs: int = DEFAULT_PAIRS,
    seed: int = 0,
    conditions: Sequence[Condition] = CONDITIONS,
) -> Stress:
    """At the common threshold of `results`, which must be of `protocol` and of the pipeline's pack."""
    faces = results.faces
    if faces is None or faces.identity != pipeline.identity:
        raise InputError("a stress test embeds photos again, so it needs the pack that made the embeddings")
    if not 0 < pairs <= MOST_PAIRS:
        raise InputError(f"a stress test takes 1 to {MOST_PAIRS:,} pairs, not {pairs:,}")
    kept, changed = sample_pairs(protocol, faces, pairs, seed)
    threshold = results.overall.at_threshold.threshold
    trial = _Trial(protocol, faces, kept, changed, pipeline, threshold)
    steps = 1 + sum(len(condition.grades) for condition in conditions)
    with tqdm(total=steps, desc="Stress test", unit="grade", leave=False, disable=None) as progress:

        def measure(condition: Condition | None, grade: float | None) -> StressPoint:
            point = trial.measure(condition, grade)
            progress.update()
            return point

        unchanged = measure(None, None)
        curves = tuple(
            StressCurve(each.name, each.unit, (unchanged, *(measure(each, grade) for grade in each.grades)))
            for each in conditions
        )
    return Stress(len(kept), len(set(faces.subjects[kept])), seed, threshold, curves)


class _Trial:
    def __init__(
        self,
        protocol: Protocol,
        faces: FaceTable,
        kept: Indices,
        changed: Indices,
        pipeline: Pipeline,
        threshold: float,
    ) -> None:
        self._pipeline, self._rule, self._threshold = pipeline, protocol.rule, threshold
        self._references = faces.take(kept)
        self._subjects = np.unique(faces.subjects[kept], return_inverse=True)[1]
        to_crop = np.tile(np.eye(3), (len(changed), 1, 1))
        to_crop[:, :2] = _core.align.fit_similarity(faces.landmarks[changed], ARCFACE_CROP.template)
        self._scales = np.minimum(1, [_MOST_DETAIL * geometry.magnification(each) for each in to_crop])
        self._from_crop: Doubles = np.array([*map(geometry.scaling, self._scales)]) @ np.linalg.inv(to_crop)
        # Only a box that the protocol gives may guide the detector, as in the run itself.
        self._probes = FaceTable.pending(
            faces.paths[changed],
            faces.subjects[changed],
            boxes=(protocol.faces.boxes[changed] * self._scales[:, None]).astype(np.float32),
            root=faces.root,
        )

    def measure(self, condition: Condition | None, grade: float | None) -> StressPoint:
        def edit(photo: Photo, row: int) -> Photo:
            image = _reduced(photo, self._scales[row])
            if condition is not None and grade is not None:
                image = condition.change(image, self._from_crop[row], grade)
            return Photo.of_pixels(np.asarray(image))

        probes = self._pipeline.embed(self._probes, self._rule, edit=edit)
        if grade is None:
            _require_photos(probes)
        count = len(probes)
        both = FaceTable.concatenate(
            [replace(each, covariates={}, measured={}) for each in (self._references, probes)]
        )
        scorer = Scorer.for_pack(self._pipeline.pack, both)
        scores = scorer.score_tile(range(count), range(count, 2 * count))[-1].reshape(count, count)
        matches = scores.astype(np.float64) >= self._threshold
        a, b = np.nonzero((self._subjects[:, None] != self._subjects) & probes.acquired)
        fnmr = Rate.of_genuine(self._subjects, ~matches.diagonal())
        fmr = Rate.of_impostors(self._subjects[a], self._subjects[b], matches[a, b])
        return StressPoint(
            grade=grade,
            failed_to_acquire=float(np.mean(~probes.acquired)),
            fnmr=fnmr.value,
            fnmr_interval=fnmr.interval(),
            false_non_matches=fnmr.errors,
            fmr=fmr.value if fmr.pairs else None,
            fmr_interval=fmr.interval() if fmr.pairs else None,
            false_matches=fmr.errors,
            impostor_acquired=fmr.pairs,
        )


def _reduced(photo: Photo, scale: float) -> Image.Image:
    if scale == 1:
        return Image.fromarray(photo.pixels())
    size = (math.ceil(photo.width * scale), math.ceil(photo.height * scale))
    return Image.fromarray(render([photo.source_for(geometry.scaling(scale))], size)[0])


def _require_photos(probes: FaceTable) -> None:
    """A stored face table outlives its photos. Their absence must not read as the effect of a condition."""
    for row in np.flatnonzero(~probes.acquired):
        if not probes.file(row).is_file():
            raise InputError(f"{probes.file(row)}: a stress test needs this photo, and it is missing")
