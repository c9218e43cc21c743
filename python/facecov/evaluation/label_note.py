"""The note that says when a result rests on a few photos or people whose labels are suspect."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from facecov._util.arrays import Codes, Doubles, Indices
from facecov.evaluation.label_errors import LabelCheck, LabelError
from facecov.evaluation.pairs import TILE, BlockScorer, PairBatches
from facecov.evaluation.results import RELIABLE_ERRORS, Result
from facecov.evaluation.stats.estimates import Estimates
from facecov.faces.table import FaceTable

_MATERIAL_SHARE = 0.2  # of one kind of error
_MATERIAL_TAR = 0.01
_FEW_PEOPLE, _FEW_SHARE = 8, 0.03  # at most so many, and this share of all
_MOST_ERRORS = 0.5
# The search compares all subjects with each other, and must not outlast the scoring of a short list.
_FREE_SUBJECTS, _SEARCHED_PER_PAIR = 10_000, 20


def notes_on_suspects(
    table: FaceTable,
    scorer: BlockScorer,
    batches: PairBatches | None,
    system: int,
    overall: Result,
    threads: int,
    *,
    linked: bool,
) -> Iterator[str]:
    """`table` holds the rows of `scorer`. Without `batches`, all of their pairs were scored."""
    subjects, pairs = int(scorer.subjects.max()) + 1, overall.genuine + overall.impostor
    if subjects > _FREE_SUBJECTS and subjects**2 > _SEARCHED_PER_PAIR * pairs:
        yield "With so many subjects, the labels are checked only by --label-errors."
        return
    errors = LabelCheck(table, threads).names(linked=linked)
    if not errors:
        return
    corrected = _corrected(scorer.subjects, errors)
    candidates = _listed(batches) if batches else _linked(scorer.subjects, corrected)
    genuine, impostor = _disputed_scores(scorer, system, corrected, candidates)
    at = overall.at_threshold
    shares = [
        f"{disputed:,} of the {total:,} {name}"
        for disputed, total, name in (
            (np.count_nonzero(impostor >= at.threshold), at.false_matches, "false matches"),
            (np.count_nonzero(genuine < at.threshold), at.false_non_matches, "false non-matches"),
        )
        if disputed and disputed >= _MATERIAL_SHARE * total
    ]
    effects = [f"They account for {' and '.join(shares)}."] if shares else []
    effects += _effect_on_tar(overall, genuine, impostor)
    if effects:
        yield (
            f"Some results rest on suspect labels: {_counted(errors)}. {' '.join(effects)} "
            "Some may only be hard photos or look-alikes: --label-errors lists them for you to check."
        )


def notes_on_few_people(overall: Estimates) -> Iterator[str]:
    """From the errors alone, so it serves for score files too."""
    people = overall.exact.subjects or 0
    for rate, name in ((overall.fmr, "false matches"), (overall.fnmr, "false non-matches")):
        if rate.by_subject is None or rate.errors < RELIABLE_ERRORS:
            continue
        errors, pairs = np.abs(rate.by_subject)  # a sketch gives each subject a sign
        worst = np.argsort(errors)[-min(_FEW_PEOPLE, math.ceil(_FEW_SHARE * people)) :]
        sides = 1 if rate.by_subject_pair is None else 2  # an impostor pair counts for both of its people
        share = errors[worst].sum() / (sides * rate.errors)
        if share >= _MOST_ERRORS and pairs[worst].sum() / (sides * rate.pairs) < _MATERIAL_SHARE * share:
            yield (
                f"{np.count_nonzero(errors[worst])} of the {people:,} people account for {share:.0%} of the "
                f"{name}. Check their labels and photos before you trust that rate."
            )


def _counted(errors: Sequence[LabelError]) -> str:
    kinds = Counter(error.kind for error in errors)
    photos, people = kinds["wrong-name"], kinds["two-names"] // 2
    parts = {
        f"{photos:,} {'photo' if photos == 1 else 'photos'} probably under the wrong name": photos,
        f"{people:,} {'person' if people == 1 else 'people'} probably under two names": people,
    }
    return " and ".join(text for text, count in parts.items() if count)


def _corrected(subjects: Codes, errors: Sequence[LabelError]) -> Codes:
    """Each row's subject if all the errors are real. A photo of nobody known gets a subject of its own."""
    person, moved = np.arange(subjects.max() + 1 + len(errors), dtype=np.int32), subjects.copy()
    for unused, error in enumerate(errors, subjects.max() + 1):
        other = unused if error.other_row is None else subjects[error.other_row]
        if error.kind == "two-names":
            person[person == person[subjects[error.row]]] = person[other]
        else:
            moved[error.row] = other
    return person[moved]


def _listed(batches: PairBatches) -> Iterator[tuple[Codes, Codes]]:
    for batch in batches:
        for start in range(0, len(batch), TILE**2):
            yield batch.read(start, min(start + TILE**2, len(batch)))


def _linked(subjects: Codes, corrected: Codes) -> Iterator[tuple[Codes, Codes]]:
    """Each pair, once, that has a changed row and is of one person by either set of labels."""
    changed = corrected != subjects
    near = np.isin(subjects, subjects[changed]) | np.isin(corrected, corrected[changed])
    rows = np.flatnonzero(near).astype(np.int32)
    step = max(1, TILE**2 // len(rows))
    for start in range(0, len(rows), step):
        a = rows[start : start + step][changed[rows[start : start + step]], None]
        linked = (subjects[a] == subjects[rows]) | (corrected[a] == corrected[rows])
        first, second = np.nonzero(linked & (~changed[rows] | (a < rows)))
        yield a[first, 0], rows[second]


def _disputed_scores(
    scorer: BlockScorer, system: int, corrected: Codes, pairs: Iterator[tuple[Codes, Codes]]
) -> tuple[Doubles, Doubles]:
    """Of the acquired pairs that the corrections move to the other class: genuine, then impostor."""
    changed, scores, classes = corrected != scorer.subjects, [], []
    for every_a, every_b in pairs:
        touched = np.flatnonzero(changed.take(every_a) | changed.take(every_b))
        a, b = every_a[touched], every_b[touched]
        genuine = scorer.subjects[a] == scorer.subjects[b]
        disputed = genuine != (corrected[a] == corrected[b])
        scores.append(scorer.score(a[disputed], b[disputed])[system])
        classes.append(genuine[disputed])
    score, genuine = np.concatenate(scores, dtype=np.float64), np.concatenate(classes)
    acquired = ~np.isnan(score)
    return np.sort(score[acquired & genuine]), np.sort(score[acquired & ~genuine])


def _effect_on_tar(overall: Result, genuine: Doubles, impostor: Doubles) -> list[str]:
    """Read from the points of the ROC, so the TAR without these pairs may be a little higher still."""
    curve, left = overall.curve, overall.genuine - len(genuine)
    if curve is None or not left:
        return []

    def matches(scores: Doubles) -> Indices:
        return len(scores) - np.searchsorted(scores, curve.threshold)

    false_matches = np.round(curve.far * overall.impostor_acquired) - matches(impostor)
    tar = (np.round(curve.tar * overall.genuine) - matches(genuine)) / left
    rises = []
    for point in overall.tar_at_far:
        if point.tar is not None:
            allowed = point.far * (overall.impostor_acquired - len(impostor))
            without = float(tar[false_matches <= allowed].max(initial=0))
            if without - point.tar >= max(_MATERIAL_TAR, _MATERIAL_SHARE * (1 - point.tar)):
                rise = without - point.tar if point.reliable else 0  # or else the loosest FAR is the surest
                rises.append((rise, point.far, point.tar, without))
    if not rises:
        return []
    _, far, found, without = max(rises)
    rate = np.format_float_scientific(far, trim="-", exp_digits=1)
    return [f"Without their disputed pairs, TAR at FAR {rate} would be about {without:.1%}, not {found:.1%}."]
