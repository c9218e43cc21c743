"""The steps that learn: a TPE for each network, then the fusion. Each is kept only where it helps."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from facecov.arrays import Doubles
from facecov.faces.table import FaceTable
from facecov.fitting.fusion import NO_DISCOUNT, FusionSearch
from facecov.fitting.judge import Gain, Judge
from facecov.fitting.people import People
from facecov.fitting.tpe import fit_tpe
from facecov.models.pack import PAPER_FUSION, Fusion, Network, Pack
from facecov.scoring import Scorer

Verdict = Literal["baseline", "kept", "dropped"]


@dataclass(frozen=True)
class Step:
    name: str
    pack: Pack  # what it gives, kept or not; for one network's step, that network alone
    verdict: Verdict = "baseline"
    gain: Gain | None = None  # in mean TAR on the judge's people, over what was kept before
    tar: float | None = None  # on the people of the thresholds, whom no step has seen

    @classmethod
    def judged(cls, name: str, pack: Pack, gain: Gain) -> "Step":
        return cls(name, pack, "kept" if gain.clear else "dropped", gain)


def learn(
    pack: Pack,
    table: FaceTable,
    people: People,
    judge: Judge,
    random: np.random.Generator,
    threads: int | None,
) -> tuple[Pack, list[Step]]:
    """Starts again from the pack's bare networks, and leaves it without thresholds."""
    pack = replace(pack, fusion=NO_DISCOUNT, calibrations=(), fitted_subjects=frozenset())
    steps, networks, judged = [], [], []
    for name, card in ((network.card.name, network.card) for network in pack.networks):
        tpe = fit_tpe(table.embeddings[name], people, judge, random, threads)
        plain, projected = Network(card), Network(card, tpe.matrix)
        described = f"{name} + TPE ({len(tpe.matrix)}-d, {tpe.steps} steps)"
        steps.append(Step(name, replace(pack, networks=(plain,))))
        steps.append(Step.judged(described, replace(pack, networks=(projected,)), tpe.gain))
        networks.append(projected if tpe.gain.clear else plain)
        judged.append(Network(card, tpe.judged) if tpe.gain.clear else plain)
    scorer = Scorer.for_pack(replace(pack, networks=tuple(judged)), table.take(judge.rows), threads=threads)
    pack, fusing = _fuse(replace(pack, networks=tuple(networks)), FusionSearch(scorer, judge))
    return pack, steps + fusing


def _fuse(pack: Pack, search: FusionSearch) -> tuple[Pack, list[Step]]:
    """A mean with a weak network does harm, so any fusion must beat the best network alone."""
    weights = search.best_alone()

    def fused(shares: Doubles, rule: Fusion) -> Pack:
        networks = (
            replace(each, weight=float(share)) for each, share in zip(pack.networks, shares, strict=True)
        )
        return replace(pack, networks=tuple(networks), fusion=rule)

    def step(name: str, shares: Doubles, rule: Fusion) -> Step:
        return Step.judged(
            name, fused(shares, rule), search.merit(shares, rule).gain_over(search.merit(weights))
        )

    steps = [
        replace(step("the paper's fusion rule", np.ones_like(weights), PAPER_FUSION), verdict="baseline")
    ]
    if len(weights) > 1:
        shares = search.best_weights()
        steps.append(step(f"weights {' : '.join(f'{share:g}' for share in shares)}", shares, NO_DISCOUNT))
        weights = shares if steps[-1].verdict == "kept" else weights
    rule = search.best_rule(weights)
    steps.append(step(f"thr {rule.thr:g}, alpha {rule.alpha:g}", weights, rule))
    return fused(weights, rule if steps[-1].verdict == "kept" else NO_DISCOUNT), steps
