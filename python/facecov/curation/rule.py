"""Which subjects hold photos of more than one person, going by gender and by embedding."""

import math
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from facecov._util.arrays import Doubles, Flags, Floats, Indices
from facecov.errors import InputError
from facecov.evaluation.label_errors import LabelCheck, LabelError, UnitVectors
from facecov.faces.table import FaceTable, rows_by_subject

Kind = Literal["default", "paper"]

_SIGNIFICANCE = 0.05
# Allowed for: this share of the faces that the classifier misreads are also unlike their own subject.
_STRAY_SHARE = 0.05
# A face is someone else's below this point on the way from strangers' similarity to one person's.
_APART = 0.4
_TURNED = 30  # degrees of estimated yaw, beyond which classifier and network often err together


@dataclass(frozen=True)
class Rule:
    kind: Kind = "default"
    male_above: float = 0.6
    female_below: float = 0.4
    minority: float = 0.03  # the share of a subject's faces that is tolerated
    error_rate: float = 0.03  # of the gender classifier; the paper's rule ignores it

    def __post_init__(self) -> None:
        rules = [
            (self.kind in get_args(Kind), f"the rule must be default or paper, not {self.kind!r}"),
            (0 < self.female_below <= self.male_above < 1, "0 < female-below <= male-above < 1 must hold"),
            (0 <= self.minority < 0.5, "the minority share must be from 0 to below 0.5: write 3% as 0.03"),
            (0 < self.error_rate < 0.5, "the error rate must be above 0 and below 0.5: write 3% as 0.03"),
        ]
        for holds, fault in rules:
            if not holds:
                raise InputError(fault)


@dataclass(frozen=True)
class Evidence:
    subject: str
    removed: bool
    reason: str
    rows: Indices
    male: int
    female: int
    suspects: Indices  # the rows that count against the subject
    similarity: float = math.nan  # the mean cosine between its minority and majority faces
    chance: float = math.nan  # that the classifier's errors alone give so many suspects


@dataclass(frozen=True)
class Curation:
    table: FaceTable
    subjects: tuple[Evidence, ...]
    apart_below: float  # the cosine below which a face is unlike its subject; NaN without embeddings
    label_errors: tuple[LabelError, ...] = ()  # none under the paper's rule

    @property
    def removed(self) -> Flags:
        flags = np.zeros(len(self.table), bool)
        for subject in self.subjects:
            flags[subject.rows] = subject.removed
        return flags


@dataclass(frozen=True)
class _Subject:
    name: str
    rows: Indices
    male: Indices
    female: Indices

    @property
    def majority(self) -> Indices:
        return self.male if len(self.male) >= len(self.female) else self.female

    @property
    def minority(self) -> Indices:
        return self.female if len(self.male) >= len(self.female) else self.male


def apply_rule(table: FaceTable, male_probabilities: Doubles, rule: Rule, threads: int = 1) -> Curation:
    """Judge each subject. A NaN probability counts for neither gender."""
    male, female = male_probabilities > rule.male_above, male_probabilities < rule.female_below
    subjects = [
        _Subject(name, rows, rows[male[rows]], rows[female[rows]])
        for name, rows in rows_by_subject(table).items()
    ]
    vectors, apart_below, errors = UnitVectors(table), math.nan, []
    if rule.kind == "default" and vectors.present.any():
        check = LabelCheck(table, threads)
        apart_below, errors = _apart_below(subjects, vectors), check.names()
        errors += check.duplicates(errors)
    others = np.zeros(len(table), bool)
    others[[error.row for error in errors if error.second_person]] = True
    turned = np.abs(table.measured.get("yaw", np.zeros(len(table)))) > _TURNED
    evidence = (
        _with_second_person(_judge(subject, vectors, apart_below, turned, rule), others, rule)
        for subject in subjects
    )
    return Curation(table, tuple(evidence), apart_below, tuple(errors))


def _with_second_person(evidence: Evidence, others: Flags, rule: Rule) -> Evidence:
    """`others` marks the photos that show someone else, whatever their gender."""
    suspects = evidence.rows[others[evidence.rows]]
    if evidence.removed or len(suspects) / len(evidence.rows) <= rule.minority:
        return evidence
    return replace(evidence, removed=True, reason="photos of a second person", suspects=suspects)


def _apart_below(subjects: list[_Subject], vectors: UnitVectors) -> float:
    """Read from the data, since each network has its own scale of cosines."""
    means, within = [], []
    for subject in subjects:
        rows = subject.majority[vectors.present[subject.majority]]
        if len(rows):
            faces = vectors.of(rows)
            means.append(faces.mean(axis=0))
            if len(rows) > 1:
                within.append(_mean_similarity(faces))
    if not within:
        return math.nan
    strangers = _mean_similarity(np.array(means)) if len(means) > 1 else 0.0
    return strangers + _APART * (float(np.median(within)) - strangers)


def _mean_similarity(vectors: Floats) -> float:
    """The mean dot product over all pairs of distinct rows, in linear time."""
    total = vectors.sum(axis=0, dtype=np.float64)
    return float(total @ total - np.square(vectors).sum(dtype=np.float64)) / math.perm(len(vectors), 2)


def _judge(
    subject: _Subject, vectors: UnitVectors, apart_below: float, turned: Flags, rule: Rule
) -> Evidence:
    suspects, similarity, chance = subject.minority, math.nan, math.nan

    def verdict(removed: bool, reason: str) -> Evidence:
        counts = len(subject.male), len(subject.female)
        return Evidence(subject.name, removed, reason, subject.rows, *counts, suspects, similarity, chance)

    def tolerated() -> bool:
        return len(suspects) / len(subject.rows) <= rule.minority

    if tolerated():
        return verdict(False, "minority within the tolerated share" if len(suspects) else "no minority")
    if rule.kind == "paper":
        return verdict(True, "minority above the tolerated share")

    rate, reason = rule.error_rate, "minority too large for classifier errors"
    minority, majority = (rows[vectors.present[rows]] for rows in (subject.minority, subject.majority))
    if len(minority) and len(majority) and not math.isnan(apart_below):
        similarities = vectors.of(minority) @ vectors.of(majority).mean(axis=0)
        suspects, similarity = minority[similarities < apart_below], float(similarities.mean())
        rate, reason = rate * _STRAY_SHARE, "minority differs in embedding"
        if tolerated():
            return verdict(False, "minority resembles the majority")
        suspects = suspects[~turned[suspects]]
        if tolerated():
            return verdict(False, "minority is turned away")
    chance = _binomial_tail(len(suspects), len(subject.male) + len(subject.female), rate)
    return verdict(True, reason) if chance < _SIGNIFICANCE else verdict(False, "could be classifier errors")


def _binomial_tail(least: int, trials: int, rate: float) -> float:
    """The probability of `least` or more successes."""
    counts = np.arange(1, trials + 1)
    log_ratios = np.log((trials - counts + 1) / counts * rate / (1 - rate))
    log_masses = trials * math.log1p(-rate) + np.cumsum(log_ratios)
    return float(np.exp(log_masses[least - 1 :]).sum())
