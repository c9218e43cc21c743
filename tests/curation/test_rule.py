import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from facecov.curation.rule import Rule, apply_rule
from facecov.errors import InputError
from facecov.faces.table import OK, FaceTable

MALE, FEMALE, UNSURE = 0.9, 0.1, 0.5
PAPER = Rule("paper")


def judge(probabilities, rule):
    """One subject, without embeddings."""
    table = FaceTable.pending([f"{row}.jpg" for row in range(len(probabilities))], ["x"] * len(probabilities))
    return apply_rule(table, np.array(probabilities), rule).subjects[0]


def population(own, other, common=0.0, error_rate=0.03):
    """400 subjects, of whom the first 100 hold `other` photos of a person of the other gender."""
    random = np.random.default_rng(0)
    subjects = np.repeat(np.arange(400), own + other)
    intruder = (subjects < 100) & (np.arange(len(subjects)) % (own + other) >= own)
    vectors = random.normal(size=(800, 128))[subjects + 400 * intruder] + 0.7 * random.normal(
        size=(len(subjects), 128)
    )
    vectors += common
    male = (subjects % 2 == 0) ^ intruder ^ (random.random(len(subjects)) < error_rate)
    table = FaceTable.pending([f"{row}.jpg" for row in range(len(subjects))], subjects.astype(str).tolist())
    unit = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)
    table = replace(table, statuses=np.full(len(table), OK, object), embeddings={"net": unit})
    return table, np.where(male, MALE, FEMALE), intruder


def removed_shares(curation):
    removed = np.array([subject.removed for subject in curation.subjects])
    return removed[:100].mean(), removed[100:].mean()


@pytest.mark.parametrize(
    ("probabilities", "removed"),
    [
        ([MALE] * 97 + [FEMALE] * 3, False),
        ([MALE] * 96 + [FEMALE] * 4, True),
        ([FEMALE] * 96 + [MALE] * 4, True),
        ([MALE] * 3 + [FEMALE] * 3 + [UNSURE] * 94, False),  # the share is of all faces
        ([MALE, 0.4], False),
        ([FEMALE, 0.6], False),
        ([0.61, 0.39], True),
        ([MALE, math.nan], False),
    ],
)
def test_the_papers_rule_at_its_edges(probabilities, removed):
    assert judge(probabilities, PAPER).removed == removed


def test_its_three_numbers_are_options():
    faces = [0.7] * 9 + [0.3]
    assert judge(faces, PAPER).removed
    for change in ({"male_above": 0.8}, {"female_below": 0.2}, {"minority": 0.1}):
        assert not judge(faces, replace(PAPER, **change)).removed


@given(st.integers(1, 40), st.integers(0, 1000), st.floats(0.001, 0.4))
def test_without_embeddings_the_default_is_a_binomial_test(minority, more, rate):
    evidence = judge([FEMALE] * minority + [MALE] * (minority + more), Rule(minority=0, error_rate=rate))
    expected = binom.sf(minority - 1, 2 * minority + more, rate)
    assert evidence.chance == pytest.approx(expected, rel=1e-6)
    assert evidence.removed == (expected < 0.05)


@pytest.mark.parametrize("common", [0, 1.5])  # some networks give strangers a high cosine
@pytest.mark.parametrize(("own", "other"), [(6, 3), (8, 1), (5, 5), (2, 2), (40, 4)])
def test_the_default_removes_the_mixed_and_keeps_the_clean(own, other, common):
    table, probabilities, _ = population(own, other, common)
    mixed, clean = removed_shares(apply_rule(table, probabilities, Rule()))
    assert mixed >= 0.9
    assert clean <= 0.01
    assert removed_shares(apply_rule(table, probabilities, PAPER))[1] > 0.05


def test_the_suspects_are_the_other_persons_photos():
    table, probabilities, intruder = population(6, 3, error_rate=0)
    curation = apply_rule(table, probabilities, Rule())
    assert (
        np.concatenate([subject.suspects for subject in curation.subjects]).tolist()
        == np.flatnonzero(intruder).tolist()
    )
    assert curation.removed.tolist() == [True] * 900 + [False] * 2700


def test_a_person_whom_the_classifier_often_misreads_is_kept():
    table, probabilities, _ = population(6, 3)
    probabilities[-9:] = [MALE] * 4 + [FEMALE] * 5
    evidence = apply_rule(table, probabilities, Rule()).subjects[-1]
    assert (evidence.removed, evidence.reason) == (False, "minority resembles the majority")


@pytest.mark.parametrize(("own", "other"), [(6, 3), (5, 5), (2, 2)])
def test_two_people_of_one_gender_are_found_by_their_embeddings(own, other):
    table, _, _ = population(own, other)
    curation = apply_rule(table, np.full(len(table), MALE), Rule())
    mixed, clean = removed_shares(curation)
    assert (mixed >= 0.9, clean) == (True, 0)
    assert {subject.reason for subject in curation.subjects if subject.removed} == {
        "photos of a second person"
    }


@pytest.mark.parametrize(("yaw", "removed"), [(5, True), (-70, False)])
def test_a_misread_profile_is_listed_but_removes_nobody(yaw, removed):
    table, probabilities, intruder = population(8, 1, error_rate=0)
    curation = apply_rule(replace(table, measured={"yaw": yaw * intruder}), probabilities, Rule())
    assert curation.subjects[0].removed == removed
    assert 8 in [error.row for error in curation.label_errors]


@pytest.mark.parametrize(
    "change", [{"minority": 3}, {"male_above": 0.3}, {"error_rate": 0}, {"kind": "x"}, {"minority": math.nan}]
)
def test_senseless_options_are_refused(change):
    with pytest.raises(InputError):
        Rule(**change)
