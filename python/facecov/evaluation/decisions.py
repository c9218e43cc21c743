"""What `facecov-verify` would decide on a protocol's pairs. ROC figures stay on the bare score."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from facecov._util.arrays import Indices
from facecov.errors import InputError
from facecov.evaluation.results import DecisionRates, Decisions, DecisionSlice
from facecov.evaluation.roc.blocks import Block, Layout
from facecov.evaluation.roc.exact import Measured, Targets, tally_at
from facecov.evaluation.roc.subjects import Sketching
from facecov.evaluation.slicing.slices import Slicing
from facecov.evaluation.systems import SystemUnderTest
from facecov.faces.quality.decision import DecisionRule, Outcome
from facecov.models.pack import VERIFYING_FMR

_ADDING = threading.Lock()  # not an attribute, since accumulators are pickled


@dataclass(frozen=True, eq=False)
class PackRule:
    """A pack's decision rule, and where its scores are in a block."""

    system: int
    threshold: float
    rule: DecisionRule


def pack_rules(
    systems: Sequence[SystemUnderTest], primary: int, thresholds: Sequence[float] | None
) -> tuple[PackRule, ...]:
    """At the run's fixed `thresholds`, or else at each pack's default one. A pack without one has no rule."""
    rules = []
    for index, system in zip(range(len(systems)) if len(systems) > 1 else [primary], systems, strict=True):
        pack, signature = system.pack, system.table.signature
        if pack is None or signature is None or pack.random_weights:
            continue
        try:
            threshold = thresholds[index] if thresholds else pack.threshold(signature, VERIFYING_FMR)
        except InputError:
            continue
        rules.append(PackRule(index, threshold, DecisionRule(pack, system.table, threshold)))
    return tuple(rules)


class DecisionCounts:
    """Counts matches and refusals by slice. No-matches, nearly all pairs, follow from the totals."""

    def __init__(self, pack: PackRule, slicings: Sequence[Slicing]) -> None:
        self.pack = pack
        self._slicings = {at: each for at, each in enumerate(slicings, 1) if each.role == "slices"}
        sizes = {0: 1} | {at: len(each.values) for at, each in self._slicings.items()}
        # By partition: slice (the last is none), then impostor or genuine, then refusal or match.
        self._counts = {at: np.zeros((size + 1, 2, 2), np.int64) for at, size in sizes.items()}
        self.refused_matches = 0

    def add(self, block: Block) -> None:
        assert block.rows is not None
        scores = block.scores[self.pack.system]
        outcomes = self.pack.rule.decide(*block.rows, scores)
        kept = np.flatnonzero(outcomes != Outcome.NO_MATCH)
        matched = outcomes[kept] == Outcome.MATCH
        cells = 2 * block.genuine[kept] + matched
        found: dict[int, Indices] = {}
        for partition, counts in self._counts.items():
            labels = block.partitions[partition]
            places = cells if labels is None else 4 * labels[kept].astype(np.int64) + cells
            found[partition] = np.bincount(places, minlength=counts.size).reshape(counts.shape)
        refused = np.count_nonzero(scores[kept[~matched]] >= np.float64(self.pack.threshold))
        self._absorb(found, int(refused))

    def __iadd__(self, other: DecisionCounts) -> DecisionCounts:
        self._absorb(other._counts, other.refused_matches)
        return self

    def _absorb(self, counts: dict[int, Indices], refused_matches: int) -> None:
        with _ADDING:
            for partition, each in counts.items():
                self._counts[partition] += each
            self.refused_matches += refused_matches

    def decisions(self, names: Sequence[str], rocs: Measured) -> Decisions:
        def rates(partition: int, place: int, covariate: str, value: str) -> DecisionSlice:
            roc = rocs[self.pack.system][partition][place].roc
            impostor, genuine = self._counts[partition][place].tolist()
            return DecisionSlice(
                covariate, value, _rates(roc.genuine, *genuine), _rates(roc.impostor, *impostor)
            )

        slices = (
            rates(partition, place, slicing.name, value)
            for partition, slicing in self._slicings.items()
            for place, value in enumerate(slicing.values)
        )
        return Decisions(
            system=names[self.pack.system],
            threshold=self.pack.threshold,
            overall=rates(0, 0, "all", "all"),
            slices=tuple(part for part in slices if part.genuine or part.impostor),
        )


def _rates(pairs: int, refusals: int, matches: int) -> DecisionRates | None:
    if not pairs:
        return None
    return DecisionRates(pairs, matches / pairs, (pairs - matches - refusals) / pairs, refusals / pairs)


class DecidedErrors:
    """Errors where a score reaches its threshold only if the pair would match, as a verifier's do."""

    def __init__(
        self, rules: Sequence[PackRule], layout: Layout, targets: Targets, sketching: Sketching
    ) -> None:
        self._rules = rules
        self.tally = tally_at(layout, targets, sketching)

    def add(self, block: Block) -> None:
        assert block.rows is not None
        (a, b), guarded = block.rows, block.scores.copy()
        for pack in self._rules:
            own = guarded[pack.system]
            high = np.flatnonzero(own >= np.float64(pack.threshold))
            own[high[pack.rule.decide(a[high], b[high], own[high]) != Outcome.MATCH]] = -np.inf
        self.tally.add(replace(block, scores=guarded))

    def __iadd__(self, other: DecidedErrors) -> DecidedErrors:
        self.tally += other.tally
        return self
