"""Controlled experiments: one photo of each sampled pair is changed by grades, and compared again."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PIL import Image
from tqdm import tqdm

from facecov import _core
from facecov._util.arrays import Doubles, Indices
from facecov.errors import InputError
from facecov.evaluation.results import Results
from facecov.evaluation.stats.contrasts import difference_interval
from facecov.evaluation.stats.intervals import ALPHA, Rate
from facecov.evaluation.stress.conditions import CONDITIONS, Condition
from facecov.evaluation.stress.sample import DEFAULT_PAIRS, MOST_PAIRS, sample_pairs
from facecov.evaluation.stress_results import Stress, StressCurve, StressPoint
from facecov.faces.image import geometry
from facecov.faces.image.photo import Photo
from facecov.faces.quality.decision import DecisionRule, Outcome
from facecov.faces.store.fingerprints import replaced_photos
from facecov.faces.table import FaceTable
from facecov.models.card import ARCFACE_CROP
from facecov.protocols.protocol import Protocol
from facecov.scoring.scorer import Scorer

if TYPE_CHECKING:
    from facecov.faces.pipeline import Pipeline

# A larger face is first reduced to this many pixels for each of its crop's. It saves time, and without it
# JPEG's 8-pixel blocks would be too small to matter in a phone's photo.
_MOST_DETAIL = 2.0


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
    if faces is None or faces.signature != pipeline.signature:
        raise InputError("a stress test embeds photos again, so it needs the pack that made the embeddings")
    if not 0 < pairs <= MOST_PAIRS:
        raise InputError(f"a stress test takes 1 to {MOST_PAIRS:,} pairs, not {pairs:,}")
    kept, changed = sample_pairs(protocol, faces, pairs, seed)
    threshold = results.overall.at_threshold.threshold
    trial = _Trial(protocol, faces, kept, changed, pipeline, threshold)
    grades = sum(len(condition.grades) for condition in conditions)
    with tqdm(total=grades, desc="Stress test", unit="grade", leave=False, disable=None) as progress:
        unchanged = trial.run(None, None)

        def point(condition: Condition, grade: float) -> StressPoint:
            errors = trial.run(condition, grade)
            progress.update()
            least_rise = difference_interval(errors.fnmr, unchanged.fnmr, ALPHA / grades)[0]
            return errors.point(grade, worse=least_rise > 0)

        start = unchanged.point(None, worse=False)
        curves = tuple(
            StressCurve(each.name, each.unit, (start, *(point(each, grade) for grade in each.grades)))
            for each in conditions
        )
    return Stress(len(kept), len(set(faces.subjects[kept])), seed, threshold, curves)


class _SharedFlaw(NamedTuple):
    pairs: int
    over_threshold: int
    matches: int


@dataclass(frozen=True)
class _Errors:
    failed_to_acquire: float
    fnmr: Rate
    fmr: Rate
    shared: _SharedFlaw

    def point(self, grade: float | None, *, worse: bool) -> StressPoint:
        return StressPoint(
            grade=grade,
            failed_to_acquire=self.failed_to_acquire,
            fnmr=self.fnmr.value,
            fnmr_interval=self.fnmr.interval(),
            false_non_matches=self.fnmr.errors,
            worse=worse,
            fmr=self.fmr.value if self.fmr.pairs else None,
            fmr_interval=self.fmr.interval() if self.fmr.pairs else None,
            false_matches=self.fmr.errors,
            impostor_acquired=self.fmr.pairs,
            shared_pairs=self.shared.pairs,
            shared_over_threshold=self.shared.over_threshold,
            shared_matches=self.shared.matches,
        )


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
        self._pipeline, self._threshold = pipeline, threshold
        self._rule = replace(protocol.rule, aligned=faces.is_aligned)
        if (stale := changed[replaced_photos(faces.take(changed))]).size:
            raise InputError(
                f"{faces.file(stale[0])}: a stress test needs the photo that was embedded, and it has been "
                "replaced. `facecov embed TABLE --out TABLE` brings the table up to date"
            )
        self._references = faces.take(kept)
        self._subjects = np.unique(faces.subjects[kept], return_inverse=True)[1]
        to_crop = np.tile(np.eye(3), (len(changed), 1, 1))
        to_crop[:, :2] = _core.align.fit_similarity(faces.landmarks[changed], ARCFACE_CROP.template)
        self._scales = np.minimum(1, [_MOST_DETAIL * geometry.magnification(each) for each in to_crop])
        self._from_crop: Doubles = np.array([*map(geometry.scaling, self._scales)]) @ np.linalg.inv(to_crop)
        # Only a box that the protocol gives may guide the detector, as in the run itself.
        given = protocol.faces.take(changed)
        boxes = np.where(replaced_photos(given)[:, None], np.nan, given.boxes)
        self._probes = FaceTable.pending(
            faces.paths[changed],
            faces.subjects[changed],
            boxes=(boxes * self._scales[:, None]).astype(np.float32),
            root=faces.root,
        )

    def run(self, condition: Condition | None, grade: float | None) -> _Errors:
        def edit(photo: Photo, row: int) -> Photo:
            scale = self._scales[row]
            image = Image.fromarray(photo.pixels() if scale == 1 else photo.reduced(scale))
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
        return _Errors(
            float(np.mean(~probes.acquired)),
            Rate.of_genuine(self._subjects, ~matches.diagonal()),
            Rate.of_impostors(self._subjects[a], self._subjects[b], matches[a, b]),
            self._among_changed(probes),
        )

    def _among_changed(self, probes: FaceTable) -> _SharedFlaw:
        pack, count = self._pipeline.pack, len(probes)
        strangers = (self._subjects[:, None] < self._subjects) & probes.acquired & probes.acquired[:, None]
        scores = (
            Scorer.for_pack(pack, probes).score_tile(range(count), range(count))[-1].reshape(count, count)
        )
        a, b = np.nonzero(strangers & (scores.astype(np.float64) >= self._threshold))
        outcomes = DecisionRule(pack, probes, self._threshold).decide(a, b, scores[a, b])
        return _SharedFlaw(int(strangers.sum()), len(a), int((outcomes == Outcome.MATCH).sum()))


def _require_photos(probes: FaceTable) -> None:
    """A stored face table outlives its photos. Their absence must not read as the effect of a condition."""
    for row in np.flatnonzero(~probes.acquired).tolist():
        if not probes.file(row).is_file():
            raise InputError(f"{probes.file(row)}: a stress test needs this photo, and it is missing")
