"""Sentences that keep a reader from taking the results for more than they show."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from facecov.covariates import base_column
from facecov.evaluation.results import RELIABLE_ERRORS, Result, Results, Run
from facecov.evaluation.slicing.slices import Slicing
from facecov.faces.table import FaceTable

_FEW_SUBJECTS = 30
_CHANCE_AUC = 0.5
_NEARLY_CHANCE_AUC = 0.55
_TIED_SHARE = 0.9  # of the false matches that an FMR allows; only ties leave a threshold with fewer
_MOST_NAMED = 8  # columns in one sentence

_log = logging.getLogger(__name__)


def notes_on_results(results: Results) -> Iterator[str]:
    run, overall = results.run, results.overall
    if not overall.genuine:
        yield "There is no genuine pair, so nothing is known of FNMR or TAR."
    yield from _of_direction(run, overall)
    if overall.auc is not None and overall.auc >= _NEARLY_CHANCE_AUC:
        yield from _of_other_systems(results)
    if run.threshold_from == "given" and results.compared and _share_a_threshold(results):
        yield (
            "These systems share a threshold, though each has a scale of its own. "
            "Compare them by TAR, or give --threshold once for each."
        )
    yield from _of_threshold(run, overall)
    if run.intervals == "independent pairs":
        yield (
            "The scores name no subjects, so the intervals assume independent pairs. "
            "They are too narrow if people appear in several pairs."
        )
    elif run.intervals and (people := overall.subjects) is not None and people < _FEW_SUBJECTS:
        yield f"With only {people} subjects, the intervals are rough and say little of other people."


def notes_on_labels(labels: Iterable[str], slicings: Sequence[Slicing]) -> Iterator[str]:
    sliced = {factor.column for slicing in slicings for factor in slicing.factors}
    if unused := [name for name in labels if sliced.isdisjoint((name, base_column(name)))]:
        more = f" and {len(unused) - _MOST_NAMED} more" if len(unused) > _MOST_NAMED else ""
        named = ", ".join(unused[:_MOST_NAMED])
        yield f"These columns were not tested, since no --by names them: {named}{more}."


def notes_on_copies(table: FaceTable) -> Iterator[str]:
    """For all pairs of `table`, where each copy of a photo meets its original with the highest score."""
    vectors, rows = next(iter(table.embeddings.values())), np.flatnonzero(table.acquired)
    _, start, counts = np.unique(vectors[rows, 0], return_inverse=True, return_counts=True)
    originals: dict[bytes, int] = {}
    pairs = ((originals.setdefault(vectors[row].tobytes(), row), row) for row in rows[counts[start] > 1])
    copies = [(first, row) for first, row in pairs if first != row]
    if not copies:
        return
    same = Counter(table.subjects[first] == table.subjects[row] for first, row in copies)
    effects = {True: "the same subject, which lowers FNMR", False: "another subject, which raises FMR"}
    yield (
        f"{len(copies):,} of the faces repeat another's embedding exactly, as copies of a photo do: "
        + "; ".join(f"{count:,} under {effects[kind]}" for kind, count in same.items())
        + "."
    )
    # Paths name people, so the example stays out of the report.
    example = min(copies, key=lambda pair: table.subjects[pair[0]] == table.subjects[pair[1]])
    _log.warning("%s and %s have the same embedding.", *table.paths[list(example)])


def _of_direction(run: Run, overall: Result) -> Iterator[str]:
    if overall.auc is None:
        return
    if not run.sources and overall.auc < _CHANCE_AUC:
        fix = "are similarities, drop" if run.distances else "are distances, add"
        yield f"Impostor pairs look more alike than genuine ones. If these {fix} --distances."
    own = run.sources and run.sources[0].identity is None
    if own and overall.auc < _NEARLY_CHANCE_AUC and not overall.failed_to_acquire:
        yield "The embeddings do no better than chance. Are their rows in the order of --list-faces?"


def _of_other_systems(results: Results) -> Iterator[str]:
    cause = "Are its rows in the order of --list-faces?"
    if not results.run.sources:
        cause = f"Are its scores {'similarities' if results.run.distances else 'distances'}?"
    for name, system in results.systems.items():
        overall = system.overall
        if overall.auc is not None and overall.auc < _NEARLY_CHANCE_AUC and not overall.failed_to_acquire:
            yield f"{name} does no better than chance. {cause}"


def _share_a_threshold(results: Results) -> bool:
    return len({system.overall.at_threshold.threshold for system in results.systems.values()}) == 1


def _of_threshold(run: Run, overall: Result) -> Iterator[str]:
    if run.threshold_from != "data" or run.fmr is None:
        return
    allowed, matches = int(run.fmr * overall.impostor_acquired), overall.at_threshold.false_matches
    budget = (
        f"FMR {run.fmr:g} allows {allowed:,} of the {overall.impostor_acquired:,} impostor pairs to match"
    )
    if matches < _TIED_SHARE * allowed:
        yield f"Tied scores force a stricter threshold: {budget}, and it accepts {matches:,}."
    elif allowed < RELIABLE_ERRORS:
        yield f"The common threshold rests on few errors: {budget}."
