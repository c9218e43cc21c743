"""The one threshold at which every group meets a false match rate: the strictest of the groups' own."""

from __future__ import annotations

from collections.abc import Sequence

from facecov._util.arrays import Codes, Doubles, Texts
from facecov.evaluation.pairs import BlockScorer, ScoredPairs
from facecov.evaluation.roc.exact import Targets, measure
from facecov.evaluation.roc.summary import Point
from facecov.evaluation.slicing import slices
from facecov.evaluation.slicing.factors import Column
from facecov.protocols.protocol import AllPairs, ListedPairs
from facecov.scoring.scorer import Scorer


def worst_group_points(
    scorer: Scorer,
    subjects: Codes,
    name: str,
    values: Texts | Doubles,
    fmrs: Sequence[float],
    pairs: ListedPairs | AllPairs | None = None,
) -> dict[float, tuple[str, Point]]:
    """For each FMR, the group that needs the highest threshold, and that group's errors there.

    The `pairs` of the scorer's rows, by default all, are grouped by the covariate `name`, which has one of
    `values` for each row. An FMR is left out where it is below 1 / impostor pairs of a group. Mixed and
    unknown pairs must meet it too, where they are enough to tell.
    """
    column = Column.of(name, values)
    slicing = slices.plan([(slices.Term(name),)], {name: column}, defaults=False)[0]
    blocks = BlockScorer((scorer,), subjects, (slicing,), {name: column.data})
    layout = slices.layout([slicing], blocks.systems)
    measured, _ = measure(
        ScoredPairs.of(blocks, pairs or AllPairs(), scorer.threads), layout, Targets(tuple(fmrs))
    )
    found = dict(zip(slicing.values, measured[-1][1], strict=True))
    groups = [
        exact
        for exact, group in zip(found.values(), slicing.groups, strict=True)
        if group and exact.roc.impostor_acquired
    ]
    return {
        fmr: max(
            ((value, point) for value, exact in found.items() if (point := exact.at_far[fmr])),
            key=lambda entry: entry[1].threshold,
        )
        for fmr in fmrs
        if groups and all(exact.at_far[fmr] for exact in groups)
    }
