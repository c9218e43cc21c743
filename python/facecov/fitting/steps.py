"""The steps that learn: a TPE for each network, then the fusion. Each is kept only where it helps."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Literal

import numpy as np

from facecov import _core
from facecov._util.arrays import Doubles
from facecov.faces.table import FaceTable
from facecov.fitting.people import People
from facecov.fitting.tpe import cross_validate_tpe, fit_tpe
from facecov.fitting.validation import Gain, MetricByPerson, ValidationPairs
from facecov.fitting.whitening import CrossValidation
from facecov.models.pack import PAPER_FUSION, Fusion, Network, Pack
from facecov.scoring import Scorer

NO_DISCOUNT = Fusion()

_SHARES = np.linspace(0, 0.9, 10)  # that one network may take from the others
_ROUNDS = 3
_ALPHAS = (0.95, 0.9, 0.8, 0.7)
# Detectors have scales of their own, so `thr` is sought among the quantiles of this one's scores.
_DOUBTFUL_SHARES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5)
_DECIMALS = 3


class FusionSearch:
    """Scores the validation pairs once for each network, and fuses them in many ways."""

    def __init__(self, scorer: Scorer, validation: ValidationPairs) -> None:
        self._validation = validation
        self._scores = validation.scores(scorer)[: len(scorer.networks)]
        self._detection_scores = scorer.detection_scores

    def mean_tar(self, weights: Doubles, rule: Fusion = NO_DISCOUNT) -> MetricByPerson:
        validation, shares = self._validation, (weights / weights.sum()).astype(np.float32)
        fused = np.empty(len(validation.a), np.float32)
        _core.score.fuse(
            self._scores,
            shares,
            self._detection_scores,
            validation.a,
            validation.b,
            rule.thr,
            rule.alpha,
            fused,
        )
        return validation.mean_tar(fused)

    def best_alone(self) -> Doubles:
        """The weights that give everything to the best network."""

        def rank(weights: Doubles) -> tuple[float, float]:
            separation = self._validation.separation(self._scores[weights.argmax()])
            return self.mean_tar(weights).mean, separation.mean

        best: Doubles = max(np.eye(len(self._scores)), key=rank)
        return best

    def best_weights(self) -> Doubles:
        """Coordinate ascent from equal weights. A tie leaves them as they are."""
        weights = np.full(len(self._scores), 1 / len(self._scores)).round(_DECIMALS)
        best = self.mean_tar(weights).mean
        for _ in range(_ROUNDS):
            before = best
            for alone, share in product(np.eye(len(weights)), _SHARES):
                others = weights * (1 - alone)
                if others.any():
                    trial = (share * alone + (1 - share) * others / others.sum()).round(_DECIMALS)
                    if (found := self.mean_tar(trial).mean) > best:
                        weights, best = trial, found
            if best == before:
                break
        return weights

    def best_rule(self, weights: Doubles) -> Fusion:
        known = self._detection_scores[np.isfinite(self._detection_scores)].astype(np.float64)
        quantiles = np.quantile(known, _DOUBTFUL_SHARES).round(_DECIMALS).tolist() if len(known) else []
        rules = [Fusion(thr, alpha) for alpha in _ALPHAS for thr in sorted({PAPER_FUSION.thr, *quantiles})]
        return max(rules, key=lambda rule: self.mean_tar(weights, rule).mean)


StepOutcome = Literal["baseline", "kept", "dropped"]


@dataclass(frozen=True)
class FitStep:
    name: str
    pack: Pack  # what it gives, kept or not; for one network's step, that network alone
    verdict: StepOutcome = "baseline"
    gain: Gain | None = None  # in mean TAR on the validation people, over what was kept before
    tar: float | None = None  # on the people of the thresholds, whom no step has seen

    @classmethod
    def judged(cls, name: str, pack: Pack, gain: Gain) -> "FitStep":
        return cls(name, pack, "kept" if gain.clear else "dropped", gain)


def learn(
    pack: Pack,
    table: FaceTable,
    people: People | CrossValidation,
    validation: ValidationPairs,
    random: np.random.Generator,
    threads: int | None,
) -> tuple[Pack, list[FitStep]]:
    """Starts again from the pack's bare networks, and leaves it without thresholds."""
    pack = replace(pack, fusion=NO_DISCOUNT, calibrations=(), fitted_subjects=frozenset())
    steps, networks, judged = [], [], []
    for network in pack.networks:
        name, plain = network.card.name, Network(network.card, own_guard=network.own_guard)
        if isinstance(people, CrossValidation):
            tpe = cross_validate_tpe(name, people, validation)
        else:
            tpe = fit_tpe(table.embeddings[name], people, validation, random, threads)
        projected = replace(plain, tpe=tpe.matrix)
        described = f"{name} + TPE ({len(tpe.matrix)}-d, whitening {tpe.whitening:g}, {tpe.steps} steps)"
        steps.append(FitStep(name, replace(pack, networks=(plain,))))
        steps.append(FitStep.judged(described, replace(pack, networks=(projected,)), tpe.gain))
        networks.append(projected if tpe.gain.clear else plain)
        judged.append(replace(plain, tpe=tpe.judged) if tpe.gain.clear else plain)
    unseen = replace(pack, networks=tuple(judged))
    if isinstance(people, CrossValidation):
        scorer = people.scorer(unseen, validation.rows)
    else:
        if len(networks) > 1 and all(network.tpe is None for network in networks):
            # Nothing has learnt from the others, and weights from few people are noisy.
            validation = ValidationPairs(people.joined(validation.people), random)
        scorer = Scorer.for_pack(unseen, table.take(validation.rows), threads=threads)
    pack, fusing = _fuse(replace(pack, networks=tuple(networks)), FusionSearch(scorer, validation))
    return pack, steps + fusing


def _fuse(pack: Pack, search: FusionSearch) -> tuple[Pack, list[FitStep]]:
    """A mean with a weak network does harm, so any fusion must beat the best network alone."""
    weights = search.best_alone()

    def fused(shares: Doubles, rule: Fusion) -> Pack:
        networks = (
            replace(each, weight=float(share)) for each, share in zip(pack.networks, shares, strict=True)
        )
        return replace(pack, networks=tuple(networks), fusion=rule)

    def step(name: str, shares: Doubles, rule: Fusion) -> FitStep:
        return FitStep.judged(
            name, fused(shares, rule), search.mean_tar(shares, rule).gain_over(search.mean_tar(weights))
        )

    steps = [
        replace(step("the paper's fusion rule", np.ones_like(weights), PAPER_FUSION), verdict="baseline")
    ]
    if len(weights) > 1:
        shares = search.best_weights()
        steps.append(step(f"weights {' : '.join(f'{share:g}' for share in shares)}", shares, NO_DISCOUNT))
        if (gain := steps[-1].gain) and gain.mean > 0:  # each network runs anyway, so any gain is free
            steps[-1], weights = replace(steps[-1], verdict="kept"), shares
    rule = search.best_rule(weights)
    steps.append(step(f"thr {rule.thr:g}, alpha {rule.alpha:g}", weights, rule))
    return fused(weights, rule if steps[-1].verdict == "kept" else NO_DISCOUNT), steps
