"""From two finished rows, each a face or a template, to their score and the answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from facecov import __version__
from facecov._util.arrays import Doubles
from facecov.errors import short_name
from facecov.faces.image.likeness import same_hash
from facecov.faces.pipeline.liveness import LIVENESS, liveness_fault
from facecov.faces.quality.decision import REFUSALS, DecisionRule, Outcome
from facecov.faces.table import PICTURE_HASH, RESULTANT_LENGTH, FaceTable
from facecov.models.pack import VERIFYING_FMR, Pack
from facecov.models.signature import ModelSignature
from facecov.scoring.pooling import corrected_for_pooling, impostor_mean
from facecov.scoring.scorer import Scorer
from facecov.verifier.result import Decision, FaceReport, Reason, Verification

_PLACES = ("the first photo", "the second photo")
ONE_PERSON = (Outcome.MATCH, Outcome.CHILDREN)  # or no child's photos could be pooled
_SAME_PERSON_MARGIN = 0.2  # frames share a camera and a light, which makes strangers more alike
_SAME_PICTURE_SCORE = 0.99  # an enrolled face has no hash


def same_picture(a: FaceTable, b: FaceTable, score: float, threshold: float) -> bool:
    """A template has the hash of its best face, so a clip that shows only a still is found too."""
    if not (a.transient and b.transient):
        return score >= _SAME_PICTURE_SCORE
    return score >= threshold and same_hash(a.transient[PICTURE_HASH][0], b.transient[PICTURE_HASH][0])


@dataclass(frozen=True)
class Comparer:
    pack: Pack
    signature: ModelSignature
    threshold: float
    fmr: float | None
    device: str
    live: bool = False  # whether the second row must pass the liveness check
    precision: str = "float"

    @cached_property
    def impostor_mean(self) -> float | None:
        calibration = self.pack.calibration(self.signature)
        return impostor_mean(calibration.thresholds) if calibration else None

    @cached_property
    def _usual_threshold(self) -> float:
        """The pack's own where it has one, since a caller's loose FMR is no reason to mix people."""
        calibration = self.pack.calibration(self.signature)
        rates = calibration.thresholds if calibration else {}
        return max((each for rate, each in rates.items() if rate >= VERIFYING_FMR), default=self.threshold)

    def margin(self, threshold: float, share: float) -> float:
        """A share of the way from strangers' mean score to `threshold`, but at most half the way on to 1."""
        return min(share * abs(threshold - (self.impostor_mean or 0)), (1 - threshold) / 2)

    def same_person(self, a: FaceTable, b: FaceTable) -> bool:
        """For frames of one stream."""
        both = FaceTable.concatenate([a, b])
        score, usual = self._score(both), self._usual_threshold
        clear = score >= usual + self.margin(usual, _SAME_PERSON_MARGIN)
        return clear and self._outcome(both, score, usual) in ONE_PERSON

    def score(self, a: FaceTable, b: FaceTable) -> float:
        return self._score(FaceTable.concatenate([a, b]))

    def scores_with_first(self, faces: FaceTable) -> Doubles:
        """Of the first row with each of the others."""
        others = np.arange(1, len(faces), dtype=np.int32)
        scorer = Scorer.for_pack(self.pack, faces, threads=1)
        cosines: Doubles = scorer.score(np.zeros(len(others), np.int32), others)[-1].astype(np.float64)
        if RESULTANT_LENGTH not in faces.measured:
            return cosines
        lengths = np.fmin(faces.measured[RESULTANT_LENGTH], 1)  # a photo has NaN
        return corrected_for_pooling(cosines, lengths[0] * lengths[1:], self.impostor_mean)

    def _score(self, both: FaceTable) -> float:
        return float(self.scores_with_first(both)[0])

    def outcome(self, a: FaceTable, b: FaceTable, score: float, threshold: float) -> Outcome:
        return self._outcome(FaceTable.concatenate([a, b]), score, threshold)

    def _outcome(self, both: FaceTable, score: float, threshold: float) -> Outcome:
        rule = DecisionRule(self.pack, both, threshold)
        return Outcome(rule.decide(np.array([0]), np.array([1]), np.array([score]))[0])

    def decide(self, paths: Sequence[str | None], rows: Sequence[FaceTable]) -> Verification:
        faces = tuple(FaceReport.of(path, row) for path, row in zip(paths, rows, strict=True))
        failures: list[tuple[Reason, str]] = [
            (face.status, f"{short_name(face.path or place)}: {row.messages[0]}")
            for face, row, place in zip(faces, rows, _PLACES, strict=True)
            if face.status != "ok"
        ]
        if not failures and self.live and (fault := liveness_fault(rows[1].measured.get(LIVENESS, []))):
            failures = [("not-live", f"{short_name(paths[1] or _PLACES[1])}: {fault}")]
        copied = False
        if not failures:
            both = FaceTable.concatenate(rows)
            score = self._score(both)
            outcome = self._outcome(both, score, self.threshold)
            copied = same_picture(rows[0], rows[1], score, self.threshold)
            if outcome == Outcome.NOT_ACQUIRED:
                failures = [("bad-embedding", f"pack {self.pack.name} gave a score that is not finite")]
            elif outcome in REFUSALS:
                failures = [REFUSALS[outcome]]
                failures += [
                    (failures[0][0], f"{short_name(face.path or place)}: {' '.join(face.advice)}")
                    for face, place in zip(faces, _PLACES, strict=True)
                    if face.advice and outcome != Outcome.CHILDREN
                ]
            else:
                return self._answer(
                    "match" if outcome == Outcome.MATCH else "no-match", faces, copied, score=score
                )
        message = "; ".join(dict.fromkeys(words for _, words in failures))
        return self._answer("cannot-compare", faces, copied, reason=failures[0][0], message=message)

    def _answer(
        self,
        decision: Decision,
        faces: tuple[FaceReport, ...],
        copied: bool,
        *,
        score: float | None = None,
        reason: Reason | None = None,
        message: str | None = None,
    ) -> Verification:
        return Verification(
            decision=decision,
            score=score,
            threshold=self.threshold,
            fmr=self.fmr,
            reason=reason,
            message=message,
            device=self.device,
            faces=faces,
            pack=self.pack.name,
            version=__version__,
            same_picture=copied,
            precision=self.precision,
        )
