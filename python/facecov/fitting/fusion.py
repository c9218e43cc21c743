"""Searching for the networks' weights, and for the rule that discounts doubtful detections."""

from itertools import product

import numpy as np

from facecov import _core
from facecov.arrays import Doubles
from facecov.fitting.judge import Judge, Merit
from facecov.models.pack import PAPER_FUSION, Fusion
from facecov.scoring import Scorer

NO_DISCOUNT = Fusion()

_SHARES = np.linspace(0, 0.9, 10)  # that one network may take from the others
_ROUNDS = 3
_ALPHAS = (0.95, 0.9, 0.8, 0.7)
# Detectors have scales of their own, so `thr` is sought among the quantiles of this one's scores.
_DOUBTFUL_SHARES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5)
_DECIMALS = 3


class FusionSearch:
    """Scores the judge's pairs once for each network, and fuses them in many ways."""

    def __init__(self, scorer: Scorer, judge: Judge) -> None:
        self._judge = judge
        self._scores = judge.scores(scorer)[: len(scorer.networks)]
        self._detection_scores = scorer.detection_scores

    def merit(self, weights: Doubles, rule: Fusion = NO_DISCOUNT) -> Merit:
        judge, shares = self._judge, (weights / weights.sum()).astype(np.float32)
        fused = np.empty(len(judge.a), np.float32)
        _core.score.fuse(
            self._scores, shares, self._detection_scores, judge.a, judge.b, rule.thr, rule.alpha, fused
        )
        return judge.mean_tar(fused)

    def best_alone(self) -> Doubles:
        """The weights that give everything to the best network."""

        def rank(weights: Doubles) -> tuple[float, float]:
            return self.merit(weights).mean, self._judge.separation(self._scores[weights.argmax()]).mean

        best: Doubles = max(np.eye(len(self._scores)), key=rank)
        return best

    def best_weights(self) -> Doubles:
        """Coordinate ascent from equal weights. A tie leaves them as they are."""
        weights = np.full(len(self._scores), 1 / len(self._scores)).round(_DECIMALS)
        best = self.merit(weights).mean
        for _ in range(_ROUNDS):
            before = best
            for alone, share in product(np.eye(len(weights)), _SHARES):
                others = weights * (1 - alone)
                if others.any():
                    trial = (share * alone + (1 - share) * others / others.sum()).round(_DECIMALS)
                    if (found := self.merit(trial).mean) > best:
                        weights, best = trial, found
            if best == before:
                break
        return weights

    def best_rule(self, weights: Doubles) -> Fusion:
        known = self._detection_scores[np.isfinite(self._detection_scores)].astype(np.float64)
        quantiles = np.quantile(known, _DOUBTFUL_SHARES).round(_DECIMALS).tolist() if len(known) else []
        rules = [Fusion(thr, alpha) for alpha in _ALPHAS for thr in sorted({PAPER_FUSION.thr, *quantiles})]
        return max(rules, key=lambda rule: self.merit(weights, rule).mean)
