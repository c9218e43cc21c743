"""From one slice's exact counts to its rates, with their intervals."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from facecov.evaluation.results import RELIABLE_ERRORS, AtThreshold, Distribution, Interval, Result, TarAtFar
from facecov.evaluation.roc.summary import ExactRoc, Point
from facecov.evaluation.stats.contrasts import TarEstimate
from facecov.evaluation.stats.folds import FoldMetrics
from facecov.evaluation.stats.intervals import Rate


class Estimates:
    def __init__(self, exact: ExactRoc, *, intervals: bool) -> None:
        self.exact = exact
        self._intervals = intervals

    @cached_property
    def fmr(self) -> Rate:
        return self._fmr(self.exact.at_threshold)

    @cached_property
    def fnmr(self) -> Rate:
        return self._fnmr(self.exact.at_threshold)

    def tar(self, far: float) -> TarEstimate | None:
        point, curve = self.exact.at_far[far], self.exact.roc.curve
        return TarEstimate(far, self._fmr(point), self._fnmr(point), curve) if point and curve else None

    def interval(self, rate: Rate) -> Interval | None:
        return rate.interval() if self._intervals and rate.pairs else None

    def tar_at_far(self) -> tuple[TarAtFar, ...]:
        rows = []
        for far, point in self.exact.at_far.items():
            if point is None:
                rows.append(TarAtFar(far, None, None, None, None, False))
                continue
            estimate = self.tar(far) if self._intervals else None
            interval = estimate.interval() if estimate else None
            errors = point.false_matches
            rows.append(
                TarAtFar(far, point.tar, interval, point.threshold, errors, errors >= RELIABLE_ERRORS)
            )
        return tuple(rows)

    def at_worst_group(self) -> AtThreshold:
        assert self.exact.worst_group is not None
        point = self.exact.worst_group.point
        return self._errors(point, self._fmr(point), self._fnmr(point))

    def _errors(self, point: Point, fmr: Rate, fnmr: Rate) -> AtThreshold:
        roc = self.exact.roc
        acquired = roc.genuine - roc.failed_genuine
        return AtThreshold(
            threshold=point.threshold,
            fmr=point.fmr,
            fmr_interval=self.interval(fmr),
            false_matches=point.false_matches,
            fmr_reliable=point.false_matches >= RELIABLE_ERRORS,
            fnmr=point.fnmr,
            fnmr_interval=self.interval(fnmr),
            false_non_matches=point.false_non_matches,
            fnmr_reliable=point.false_non_matches >= RELIABLE_ERRORS,
            fnmr_acquired=(point.false_non_matches - roc.failed_genuine) / acquired if acquired else None,
        )

    def result(self, folded: FoldMetrics) -> Result:
        roc = self.exact.roc
        return Result(
            genuine=roc.genuine,
            impostor=roc.impostor,
            impostor_acquired=roc.impostor_acquired,
            subjects=self.exact.subjects,
            failed_to_acquire=(roc.failed_genuine + roc.failed_impostor) / (roc.genuine + roc.impostor),
            auc=roc.auc,
            auc_bound=roc.auc_bound,
            eer=roc.eer,
            eer_bound=roc.eer_bound,
            tar_at_far=self.tar_at_far(),
            at_threshold=self._errors(self.exact.at_threshold, self.fmr, self.fnmr),
            accuracy=folded.accuracy,
            fold_auc=folded.auc,
            fold_eer=folded.eer,
            curve=roc.curve,
            distribution=self.exact.distribution,
        )

    def _fmr(self, point: Point) -> Rate:
        counts, sketches = (point.false_matches, self.exact.roc.impostor_acquired), self.exact.sketches
        if sketches is None:
            return Rate(*counts)
        cells = sketches.subject_cells
        errors = sketches.errors[point.bin_index : -1, cells:].sum(axis=0)
        failures = sketches.errors[-1, cells:]
        both = np.stack([errors, sketches.pairs[cells:] - failures])
        return Rate(*counts, both[:, :cells], both[:, cells:])

    def _fnmr(self, point: Point) -> Rate:
        counts, sketches = (point.false_non_matches, self.exact.roc.genuine), self.exact.sketches
        if sketches is None:
            return Rate(*counts)
        rows = sketches.errors[:, : sketches.subject_cells]
        errors = rows[: point.bin_index + 1].sum(axis=0) + rows[-1]
        return Rate(*counts, np.stack([errors, sketches.pairs[: sketches.subject_cells]]))


def as_distances(exact: ExactRoc) -> ExactRoc:
    """The same results where the scores were negated distances, in the distances' own terms."""

    def negated(point: Point) -> Point:
        return replace(point, threshold=-point.threshold)

    curve, shown, worst = exact.roc.curve, exact.distribution, exact.worst_group
    return replace(
        exact,
        roc=replace(exact.roc, curve=curve and replace(curve, threshold=-curve.threshold)),
        at_far={far: point and negated(point) for far, point in exact.at_far.items()},
        at_threshold=negated(exact.at_threshold),
        worst_group=worst and replace(worst, point=negated(worst.point)),
        distribution=Distribution(-shown.edges[::-1], shown.genuine[::-1], shown.impostor[::-1]),
    )
