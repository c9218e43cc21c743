"""Evaluating scores that were computed elsewhere."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from facecov._util.arrays import Doubles
from facecov.evaluation.notes import notes_on_labels
from facecov.evaluation.request import Request
from facecov.evaluation.results import Results
from facecov.evaluation.roc.accumulator import fit_edges
from facecov.evaluation.roc.blocks import Block, Labels, Layout, Replay
from facecov.evaluation.roc.exact import measure
from facecov.evaluation.slicing import slices
from facecov.evaluation.slicing.factors import Column, numbers, too_many_values
from facecov.evaluation.slicing.strata import sample_scores
from facecov.evaluation.stats.estimates import as_distances
from facecov.evaluation.stats.folds import Folds
from facecov.protocols.label_columns import MAX_CATEGORIES
from facecov.protocols.protocol import ScoreBlock, ScoreProtocol

_PAIR_GROUPS = 1 << 13
_SAMPLED_VALUES = 20_000  # of a numeric covariate in each block, to choose its bins


def evaluate_scores(protocol: ScoreProtocol, request: Request) -> Results:
    available = [*protocol.categories, *protocol.numbers]
    if crowded := slices.columns_needed(request.by, protocol.left_out, defaults=False):
        raise too_many_values(min(crowded), f"over {MAX_CATEGORIES:,}")
    slices.require_columns(request.by, available)
    needed = slices.columns_needed(request.by, available, request.default_slices)
    edges, columns = _survey(protocol, [name for name in available if name in needed])
    slicings = slices.plan(request.by, columns, request.default_slices)
    layout = slices.layout(slicings, systems=len(protocol.systems))
    labelled = [name for name in available if name != "fold" or protocol.folds is None]

    def blocks() -> Iterator[Block]:
        for block in protocol.blocks():
            # Each pair stands for both of its faces, so the labelling of faces serves here too.
            rows = np.arange(len(block.genuine), dtype=np.int32)
            labels = slices.label(slicings, _pair_data(block, columns), rows, rows)
            a, b = block.subject_a, block.subject_b
            subjects = None if a is None or b is None else (a, b)
            covariates = {name: block.covariates[name] for name in labelled}
            plain = Block.of(np.asarray(block.scores, np.float64), block.genuine)
            yield replace(plain, labels=labels, subjects=subjects, covariates=covariates)

    targets = request.targets
    if targets.thresholds:
        signed = tuple(-each if protocol.distances else each for each in targets.thresholds)
        targets = replace(targets, thresholds=signed * (len(protocol.systems) // len(signed)))
    sketching = None if protocol.subjects is None else request.sketching(len(protocol.subjects), layout)
    measured, _ = measure(
        Replay(blocks, request.threads),
        layout,
        targets,
        edges=edges,
        sketching=sketching,
        sampled=request.sampled(0, layout),
    )
    paired = None
    if protocol.subjects is None and layout.systems > 1 and request.intervals:
        overall = Layout(layout.systems)
        source = Replay(lambda: _with_stand_in_subjects(blocks()), request.threads)
        stand_ins = request.sketching(2 * _PAIR_GROUPS, overall)
        paired, _ = measure(source, overall, targets, edges=edges, sketching=stand_ins)
    if protocol.distances:
        measured = [[list(map(as_distances, partition)) for partition in system] for system in measured]
    notes = [*protocol.notes, *(notes_on_labels(labelled, slicings) if request.default_slices else ())]
    return request.build_results(
        names=protocol.systems,
        primary=protocol.systems[0],
        rocs=measured,
        paired_rocs=paired,
        slicings=slicings,
        fold_scores=None if protocol.folds is None else Folds(_whole(list(blocks())), protocol.folds),
        folds=0 if protocol.folds is None else int(protocol.folds.max()) + 1,
        samples=sample_scores(measured[0][0][0], slicings, protocol.categories),
        notes=notes,
        protocol=protocol.name,
        sources=(),
        distances=protocol.distances,
    )


def _with_stand_in_subjects(blocks: Iterator[Block]) -> Iterator[Block]:
    """A paired difference is estimated over subjects. Here each group of pairs gets its own."""
    start = 0
    for block in blocks:
        first = (2 * ((start + np.arange(len(block.genuine))) % _PAIR_GROUPS)).astype(np.int32)
        yield replace(block, labels=(), subjects=(first, first + ~block.genuine))
        start += len(first)


def _whole(blocks: list[Block]) -> Block:
    return Block.of(
        np.hstack([block.scores for block in blocks]),
        np.concatenate([block.genuine for block in blocks]),
        map(np.concatenate, zip(*(block.labels for block in blocks), strict=True)),
    )


def _survey(protocol: ScoreProtocol, names: list[str]) -> tuple[Doubles, dict[str, Column]]:
    """One pass to choose the bins, of the scores and of the numeric covariates."""
    samples: dict[str, list[Doubles]] = {name: [] for name in names if name in protocol.numbers}

    def scores() -> Iterator[Doubles]:
        for block in protocol.blocks():
            for name, sample in samples.items():
                values = np.sort(numbers(name, np.asarray(block.covariates[name], np.float64)))  # NaN last
                highest = np.searchsorted(values, np.inf) - 1
                sample += [values[:: len(values) // _SAMPLED_VALUES + 1].copy(), values[highest:][:2].copy()]
            yield block.scores

    edges = fit_edges(scores())
    values = {
        **protocol.categories,
        **{name: np.concatenate([[], *sample]) for name, sample in samples.items()},
    }
    return edges, {name: Column.of(name, values[name], of_pairs=True) for name in names}


def _pair_data(block: ScoreBlock, columns: Mapping[str, Column]) -> dict[str, Labels | Doubles]:
    return {
        name: numbers(name, np.asarray(block.covariates[name], np.float64))
        if column.categories is None
        else column.data[np.asarray(block.covariates[name], np.intp)]
        for name, column in columns.items()
    }
