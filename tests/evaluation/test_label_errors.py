"""Planted label errors are listed, and a note says when they carry a result."""

import re
from dataclasses import replace

import numpy as np
import pytest

import facecov
from facecov.evaluation.label_errors import LabelCheck
from facecov.protocols import ListedPairs, Protocol, ScoreProtocol
from facecov.protocols.protocol import ScoreBlock
from facecov.scoring import Scorer
from support.populations import pack_of, population

WRONG = [3, 101, 202, 303, 404]
SPLIT = [500, 501, 550, 551, 590, 591]


def people(each=5, common=0.0):
    """`common` gives strangers a high cosine, as some networks do."""
    table = population(pack_of("net"), each=each, noise=0.8)
    vectors = {"net": 7 * (table.embeddings["net"] + np.float32(common))}
    return replace(
        table, embeddings=vectors, signature=None, detection_scores=np.full(len(table), np.nan, "f")
    )


def spoiled(table):
    subjects = table.subjects.copy()
    subjects[WRONG] = table.subjects[np.add(WRONG, 20)]
    subjects[SPLIT] += " again"
    return replace(table, subjects=subjects)


def notes(protocol, **options):
    return " ".join(facecov.evaluate(protocol, default_slices=False, **options).run.notes)


@pytest.mark.parametrize("common", [0, 0.2])
def test_the_list_is_what_was_planted(common):
    clean = people(common=common)
    assert LabelCheck(clean).names() == []
    table = spoiled(clean)
    table.embeddings["net"][51] = table.embeddings["net"][50] + np.float32(0.01)
    check = LabelCheck(table)
    errors = check.names()
    wrong = {e.row: table.subjects[e.other_row] for e in errors if e.kind == "wrong-name"}
    assert wrong == {row: clean.subjects[row] for row in WRONG}
    aliases = {table.subjects[e.row] for e in errors if e.kind == "two-names"}
    assert aliases == {*table.subjects[SPLIT], *clean.subjects[SPLIT]}
    assert [(e.row, e.other_row) for e in check.duplicates(errors)] == [(51, 50)]


def test_of_two_unlike_photos_both_are_listed_unless_one_is_known_elsewhere():
    table = people(each=2)
    table.embeddings["net"][0] = np.random.default_rng(1).normal(size=128)
    table.embeddings["net"][10] = table.embeddings["net"][20]
    check = LabelCheck(table)
    errors = check.names()
    assert {error.row for error in errors} == {0, 1, 10}
    assert [(e.row, e.other_row) for e in check.duplicates(errors)] == [(20, 10)]


@pytest.mark.parametrize("table", [people(each=1), population(pack_of("net"), noise=50)])
def test_nothing_is_listed_without_a_scale(table):
    check = LabelCheck(table)
    assert (check.possible, check.names(), check.duplicates([])) == (False, [], [])


@pytest.mark.parametrize("listed", [False, True])
def test_the_note_counts_the_errors_of_suspects_and_gives_the_tar_without_them(listed):
    clean, table = people(), spoiled(people())
    a, b = np.triu_indices(len(table), 1)
    assert "suspect" not in notes(Protocol("clean", clean))
    protocol = Protocol("spoiled", table, ListedPairs.of(a, b)) if listed else Protocol("spoiled", table)
    note = notes(protocol, threshold=0.35, fars=[1e-4])

    scores = Scorer(table.embeddings).score(a, b)[0]
    genuine, truly = (each.subjects[a] == each.subjects[b] for each in (table, clean))
    assert "5 photos probably under the wrong name and 3 people probably under two names" in note
    for errors, name in (
        (~genuine & (scores >= 0.35), "matches"),
        (genuine & (scores < 0.35), "non-matches"),
    ):
        assert f"{(errors & (genuine != truly)).sum()} of the {errors.sum()} false {name}" in note
    impostors = np.sort(scores[~genuine & ~truly])[::-1]
    tar = (scores[genuine & truly] > impostors[len(impostors) // 10_000]).mean()
    assert float(re.search(r"about ([\d.]+)%", note)[1]) == pytest.approx(100 * tar, abs=0.3)
    assert not re.search(r"jpg|0-\d", note)


@pytest.mark.parametrize(("failing", "noted"), [(np.arange(40), True), (np.arange(40) * 50, False)])
def test_scores_get_a_note_when_a_few_people_hold_most_errors(failing, noted):
    person = np.repeat(np.arange(200, dtype=np.int32), 10)
    scores, genuine = np.repeat([0.9, 0.1], 2000), np.repeat([True, False], 2000)
    scores[failing] = 0.2
    block = ScoreBlock(scores, genuine, np.tile(person, 2), np.append(person, (person + 1) % 200))
    protocol = ScoreProtocol("scores", lambda: iter([block]), np.arange(200).astype(str))
    assert (
        "of the 200 people account for 100% of the false non-matches" in notes(protocol, threshold=0.5)
    ) == noted
