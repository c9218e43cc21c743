"""Evaluating a protocol of faces and pairs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np

from facecov._util.arrays import Codes
from facecov.covariates import DETECTION_SCORE, MEASURED
from facecov.errors import InputError
from facecov.evaluation.decisions import DecidedErrors, DecisionCounts, pack_rules
from facecov.evaluation.label_note import notes_on_suspects
from facecov.evaluation.notes import notes_on_copies, notes_on_labels
from facecov.evaluation.pair_scores import PairScores
from facecov.evaluation.pairs import BlockScorer, PairBatches, ScoredPairs, ShardedPairs, pilot_of_all
from facecov.evaluation.request import Request
from facecov.evaluation.results import Results, SensitivityRow
from facecov.evaluation.roc.blocks import Accumulator, Layout, PairSource
from facecov.evaluation.roc.exact import Measured, measure, with_errors_of
from facecov.evaluation.roc.pilot import Pilot
from facecov.evaluation.slicing import slices
from facecov.evaluation.slicing.factors import column_names, face_columns
from facecov.evaluation.slicing.strata import sample_faces
from facecov.evaluation.stats.estimates import Estimates
from facecov.evaluation.stats.folds import Folds
from facecov.evaluation.systems import SystemUnderTest
from facecov.evaluation.templates import first_faces, pooled_table
from facecov.evaluation.worst_pairs import WorstFinder
from facecov.faces.table import ALIGNED_NOTE, FaceTable
from facecov.models.pack import PAPER_FUSION
from facecov.protocols.folds import MAX_FOLDED_PAIRS
from facecov.protocols.protocol import ListedPairs, Protocol

if TYPE_CHECKING:
    from facecov.cluster.client import Cluster

_SWEPT: dict[Literal["thr", "alpha"], tuple[float, ...]] = {
    "thr": (0.70, 0.75, 0.80, 0.85),
    "alpha": (0.75, 0.80, 0.85, 0.90, 0.95),
}


class FaceRun:
    """Making one reads the pairs and checks the slices, so that faults show before any embedding."""

    def __init__(self, protocol: Protocol, request: Request, cluster: Cluster | None) -> None:
        self._protocol, self._request, self._cluster = protocol, request, cluster
        table, templates, pairs = protocol.faces, protocol.templates, protocol.pairs
        slices.require_columns(
            request.by, list(dict.fromkeys([*table.covariates, *MEASURED, DETECTION_SCORE]))
        )

        # Templates of one face each need no pooling, which would copy the embeddings.
        single = templates is not None and templates.count == len(table)
        self._templates = None if single else templates
        row_of = np.argsort(templates.of_face).astype(np.int32) if templates and single else None
        self._rows = self._templates.count if self._templates else len(table)
        if self._templates is None:  # pooling may leave fewer slices
            _check_slice_counts(request, table)
        self._batches, self._fold_count = None, 0
        if isinstance(pairs, ListedPairs):
            self._batches, self._fold_count = (
                PairBatches(pairs, self._rows, request.threads, row_of),
                pairs.fold_count,
            )
            if self._fold_count and self._batches.count > MAX_FOLDED_PAIRS:
                raise InputError(f"a protocol with folds has at most {MAX_FOLDED_PAIRS:,} pairs")
        elif self._rows < 2:
            raise InputError("there are no pairs: the protocol has a single template")

    def results(
        self, systems: Sequence[SystemUnderTest], *, sensitivity: bool, worst: int, pair_scores: bool
    ) -> Results:
        protocol, request, faces = self._protocol, self._request, systems[0].table
        scorer, labelled = self._block_scorer(systems)
        if sensitivity and not np.isfinite(scorer.scorers[0].detection_scores).any():
            raise InputError("the sensitivity table needs detection scores, and these faces have none")
        names = [system.name for system in systems] if len(systems) > 1 else list(scorer.scorers[0].systems)
        primary = 0 if len(systems) > 1 else len(names) - 1
        layout, targets = slices.layout(scorer.slicings, len(names)), request.targets
        if targets.thresholds and len(targets.thresholds) == 1:
            targets = replace(targets, thresholds=targets.thresholds * len(names))

        # A template of many faces is scored as its protocol prescribes, not as a verifier would.
        rules = () if self._templates else pack_rules(systems, primary, targets.thresholds)
        scorer = replace(scorer, named=worst > 0 or bool(rules))
        extras: list[Callable[[], Accumulator]] = [
            partial(DecisionCounts, rule, scorer.slicings) for rule in rules
        ]
        sketching = request.sketching(int(scorer.subjects.max()) + 1, layout)
        if rules and targets.thresholds:
            extras.append(partial(DecidedErrors, rules, layout, targets, sketching))
        if worst > 0:
            extras.append(partial(WorstFinder, worst, primary))

        measured, extra_accumulators = measure(
            self._source(scorer),
            layout,
            targets,
            sketching=sketching,
            extra_accumulators=extras,
            pilot=self._pilot(scorer),
            sampled=request.sampled(primary, layout),
        )
        chosen_here = systems[0].pack is not None and not protocol.faces.is_embedded and not faces.is_aligned
        results = request.build_results(
            names=names,
            primary=names[primary],
            rocs=measured,
            slicings=scorer.slicings,
            samples=sample_faces(measured[primary][0][0], scorer.slicings, labelled),
            fold_scores=self._folds(scorer),
            notes=[*protocol.notes, *self._notes(systems, scorer)],
            protocol=protocol.name,
            sources=tuple(system.provenance() for system in systems),
            face_policy=protocol.rule.policy if chosen_here else None,
            folds=self._fold_count,
            synthetic=protocol.synthetic,
        )
        counts = [each for each in extra_accumulators if isinstance(each, DecisionCounts)]
        results = replace(results, decisions=tuple(each.decisions(names, measured) for each in counts))
        for errors in (each for each in extra_accumulators if isinstance(each, DecidedErrors)):
            if any(each.refused_matches for each in counts):
                decided = self._decided(with_errors_of(errors.tally, measured), results, scorer)
                results = replace(results, decided=decided)
        del measured  # its sketches are large
        suspects = notes_on_suspects(
            labelled, scorer, self._batches, primary, results.overall, request.threads, linked=protocol.linked
        )
        results = replace(results, run=replace(results.run, notes=(*suspects, *results.run.notes)))
        if pair_scores:
            rows_of = self._batches.rows if self._batches else np.asarray
            scores = PairScores(scorer, labelled, protocol.pairs, rows_of, names, primary)
            results = replace(results, pair_scores=scores)
        for finder in (each for each in extra_accumulators if isinstance(each, WorstFinder)):
            shown = first_faces(self._templates, faces.acquired) if self._templates else np.arange(len(faces))
            results = replace(results, worst=finder.errors(results.overall.at_threshold.threshold, shown))
        return replace(results, faces=faces, sensitivity=self._sensitivity(scorer) if sensitivity else ())

    def _decided(self, rocs: Measured, bare: Results, scorer: BlockScorer) -> Results:
        """The error rates at the threshold once more, with each refused match counted as no match."""
        return self._request.build_results(
            names=list(bare.systems),
            primary=bare.primary,
            rocs=rocs,
            slicings=scorer.slicings,
            samples={},
            notes=(),
            protocol=bare.run.protocol,
            sources=bare.run.sources,
        )

    def _block_scorer(self, systems: Sequence[SystemUnderTest]) -> tuple[BlockScorer, FaceTable]:
        """Also the table whose rows it scores."""
        request, templates = self._request, self._templates
        tables = [
            pooled_table(system.table, templates, request.threads) if templates else system.table
            for system in systems
        ]
        scorers = tuple(
            system.scorer(table, request.threads) for system, table in zip(systems, tables, strict=True)
        )
        available = column_names(tables[0])
        slices.require_columns(request.by, available)
        columns = face_columns(
            tables[0], slices.columns_needed(request.by, available, request.default_slices)
        )
        slicings = slices.plan(request.by, columns, request.default_slices)
        data = {name: column.data for name, column in columns.items()}
        return BlockScorer(scorers, _subject_codes(tables[0]), slicings, data), tables[0]

    def _source(self, scorer: BlockScorer) -> PairSource:
        if self._batches is not None:
            return ScoredPairs.listed(scorer, self._batches, self._request.threads)
        if self._cluster is not None:
            return ShardedPairs(scorer, self._cluster)
        return ScoredPairs.all(scorer, self._request.threads)

    def _pilot(self, scorer: BlockScorer) -> Pilot | None:
        return pilot_of_all(scorer, self._request.threads) if self._batches is None else None

    def _folds(self, scorer: BlockScorer) -> Folds | None:
        pairs = self._protocol.pairs
        if not self._fold_count or self._batches is None or not isinstance(pairs, ListedPairs):
            return None
        a, b, folds = (np.concatenate(parts) for parts in zip(*pairs.blocks(), strict=True))
        block = scorer.listed(self._batches.rows(a), self._batches.rows(b))
        return Folds(block, folds, pairs.threshold_step)

    def _sensitivity(self, scorer: BlockScorer) -> tuple[SensitivityRow, ...]:
        """One constant at a time, around the paper's values."""
        rows = [
            (name, replace(PAPER_FUSION, **{name: value}))
            for name, values in _SWEPT.items()
            for value in values
        ]
        fusions = tuple(dict.fromkeys(fusion for _, fusion in rows))
        swept = BlockScorer(scorer.scorers[:1], scorer.subjects, fusions=fusions)
        targets = replace(self._request.targets, thresholds=(0.0,) * len(fusions))  # which no row shows
        measured, _ = measure(self._source(swept), Layout(len(fusions)), targets, pilot=self._pilot(swept))
        found = {
            f: Estimates(m[0][0], intervals=False).tar_at_far()
            for f, m in zip(fusions, measured, strict=True)
        }
        return tuple(SensitivityRow(name, fusion.thr, fusion.alpha, found[fusion]) for name, fusion in rows)

    def _notes(self, systems: Sequence[SystemUnderTest], scorer: BlockScorer) -> list[str]:
        calibrated, table = self._request.threshold_from == "pack", systems[0].table
        notes = list(
            dict.fromkeys(note for each in systems for note in each.notes(pack_threshold=calibrated))
        )
        if self._request.default_slices:
            notes += notes_on_labels(table.covariates, scorer.slicings)
        if self._batches is None and self._templates is None:
            notes += notes_on_copies(table)
        if table.is_aligned:
            notes.append(ALIGNED_NOTE)
        elif self._protocol.rule.assume_face and systems[0].pack:
            notes.append(
                "The protocol assumes a face in each image, so the best candidate was taken "
                "even where verification would have refused the photo."
            )
        if len(systems) > 1 and systems[0].pack:
            notes.append(f"Estimated covariates are as {systems[0].name} measured them, for every pack.")
        return notes


def _subject_codes(table: FaceTable) -> Codes:
    """By sorted name, so that the order of the rows changes no result."""
    names = table.subjects.tolist()
    codes = {name: code for code, name in enumerate(sorted(set(names)))}
    return np.fromiter(map(codes.__getitem__, names), np.int32, len(names))


def _check_slice_counts(request: Request, table: FaceTable) -> None:
    """Of the slices that need only the table's own labels."""
    labels = table.covariates
    known = [by for by in request.by if all(term.name in labels for term in by)]
    columns = face_columns(table, slices.columns_needed(known, labels, defaults=False))
    slices.layout(slices.plan(known, columns, defaults=False), systems=1)
