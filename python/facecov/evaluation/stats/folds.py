"""Accuracy, AUC and EER over a protocol's folds. Such protocols are small, so their scores are sorted."""

from dataclasses import dataclass

import numpy as np

from facecov._util.arrays import Codes, Doubles, Flags, Floats
from facecov.evaluation.results import MeanStd
from facecov.evaluation.roc.blocks import Block
from facecov.evaluation.roc.summary import Histogram, summarise


@dataclass(frozen=True)
class FoldMetrics:
    accuracy: MeanStd | None = None
    auc: MeanStd | None = None
    eer: MeanStd | None = None


class Folds:
    """Each fold's threshold is the most accurate one on the other folds, and serves all slices.

    With `step`, it is the strictest such cosine on a grid that starts at 1.
    """

    def __init__(self, block: Block, folds: Codes, step: float | None = None) -> None:
        self._block = block
        self._decisive = block.scores if step is None else -np.floor((1 - block.scores.astype(float)) / step)
        self._members = [folds == fold for fold in np.unique(folds)]
        self._thresholds = [
            [
                _most_accurate(_histogram(scores[~own], block.genuine[~own]), midway=step is None)
                for own in self._members
            ]
            for scores in self._decisive
        ]

    def metrics(self, system: int, partition: int, index: int) -> FoldMetrics:
        labels, scores = self._block.partitions[partition], self._block.scores[system].astype(np.float64)
        genuine = self._block.genuine
        counted = (genuine | ~np.isnan(scores)) & (True if labels is None else labels == index)
        accuracies, rocs = [], []
        for own, threshold in zip(self._members, self._thresholds[system], strict=True):
            rows = own & counted
            if rows.any() and threshold is not None:
                matches = self._decisive[system][rows].astype(np.float64) >= threshold
                accuracies.append(float(np.mean(matches == genuine[rows])))
            rocs.append(summarise(_histogram(scores[rows], genuine[rows])))
        aucs = [roc.auc for roc in rocs if roc.auc is not None]
        eers = [roc.eer for roc in rocs if roc.eer is not None]
        return FoldMetrics(_mean_std(accuracies), _mean_std(aucs), _mean_std(eers))


def _histogram(scores: Floats | Doubles, genuine: Flags) -> Histogram:
    """With a bin for each distinct score."""
    failed = np.isnan(scores)
    negated, bins = np.unique(-scores[~failed].astype(np.float64), return_inverse=True)
    return Histogram(
        bottoms=-negated,
        tops=-negated,
        impostor=np.bincount(bins[~genuine[~failed]], minlength=len(negated)),
        genuine=np.bincount(bins[genuine[~failed]], minlength=len(negated)),
        failed_impostor=int((failed & ~genuine).sum()),
        failed_genuine=int((failed & genuine).sum()),
    )


def _most_accurate(bins: Histogram, *, midway: bool) -> float | None:
    """Midway between two scores, or else the higher of them."""
    if len(bins.tops) == 0:
        return None
    accepted = int(np.argmax(np.append(0, np.cumsum(bins.genuine - bins.impostor))))
    around = np.concatenate([[np.inf], bins.tops, [-np.inf]])[accepted : accepted + 2]
    return float(around.mean() if midway else around[0])


def _mean_std(values: list[float]) -> MeanStd | None:
    return MeanStd(float(np.mean(values)), float(np.std(values))) if values else None
