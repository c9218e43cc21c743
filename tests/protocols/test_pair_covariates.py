"""A scored pair's covariates from its two sides, and --across on scores, against plain counts."""

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

import facecov
from facecov import InputError, protocols
from support import commands

PAIRS, THRESHOLD = 4000, 0.3
RANDOM = np.random.default_rng(0)
GENUINE = RANDOM.random(PAIRS) < 0.5
SOURCES = RANDOM.choice(["id", "selfie", ""], (2, PAIRS), p=(0.45, 0.5, 0.05))
KNOWN = (SOURCES != "").all(axis=0)
ACROSS = KNOWN & (SOURCES[0] != SOURCES[1])
YAWS = RANDOM.uniform(-45, 45, (2, PAIRS))
SCORES = RANDOM.normal(GENUINE * np.where(ACROSS, 0.4, 0.6), 0.1)


def scores(**columns):
    return pa.table({"label": GENUINE, "score": SCORES, **columns})


def counts(pairs):
    return np.sum(pairs & GENUINE & (SCORES < THRESHOLD)), np.sum(pairs & GENUINE)


@pytest.mark.parametrize("names", [("source_a", "source_b"), ("bio_ref_source", "probe_source")])
def test_two_columns_make_one_covariate_and_do_not_explain_it(names):
    table = scores(**{names[0]: SOURCES[0], names[1]: np.char.upper(SOURCES[1])})
    report = facecov.audit(protocols.scores(table), by="source", threshold=THRESHOLD)
    found = {part.value: part.counts("fnmr") for part in report.results.systems["scores"].slices}
    shared = {value: counts((value == SOURCES).all(axis=0)) for value in ("id", "selfie")}
    assert found == {**shared, "mixed": counts(ACROSS), "unknown": counts(~KNOWN)}
    assert [(each.value, each.adjusted) for each in report.findings] == [("mixed", None)]
    assert not any("not tested" in note for note in report.results.run.notes)


def test_angles_lose_their_signs_before_they_are_joined():
    results = facecov.evaluate(protocols.scores(scores(yaw_a=YAWS[0], yaw_b=YAWS[1])), threshold=THRESHOLD)
    first = results.systems["scores"].covariates["yaw_difference"][0]
    assert first.counts("fnmr") == counts(np.ptp(np.abs(YAWS), axis=0) < 15)


def test_people_who_are_labelled_mixed_are_a_group_of_their_own():
    a = np.arange(PAIRS) % 200
    b = np.where(GENUINE, a, (a + 1 + np.arange(PAIRS) // 200) % 200)
    both = (a % 4 == 0) & (b % 4 == 0) & ~GENUINE
    table = pa.table({"subject_a": a, "subject_b": b, "score": np.where(GENUINE | both, 0.9, 0.1)})
    labels = pa.table({"subject": np.arange(200), "origin": ["mixed", "north", "south", "east"] * 50})
    report = facecov.audit(protocols.scores(table), labels=labels, threshold=0.5, require="fmr[origin]<=0.2")
    (check,) = report.verdict.checks
    assert (check.outcome, check.group, check.value) == ("fail", "origin is “mixed”", 1)
    assert report.findings[0].sentence.endswith("where origin is “mixed”.")


@pytest.mark.parametrize(
    "columns",
    [
        {"source_a": SOURCES[0], "source_b": SOURCES[1]},
        {"source": np.where(ACROSS, "mixed", np.where(KNOWN, SOURCES[0], ""))},
        {"source_a": np.where(KNOWN, 20, np.nan), "source_b": 20 + ACROSS},
    ],
)
def test_across_keeps_the_pairs_that_differ(columns):
    folds = np.arange(PAIRS) % 2
    results = facecov.evaluate(protocols.scores(scores(**columns, fold=folds)), across="Source")
    alone = facecov.evaluate(protocols.scores(scores(fold=folds).filter(ACROSS))).overall
    assert (results.overall.genuine, results.overall.impostor) == (
        counts(ACROSS)[1],
        np.sum(ACROSS & ~GENUINE),
    )
    assert (results.overall.tar_at_far, results.overall.accuracy) == (alone.tar_at_far, alone.accuracy)
    assert f"{np.sum(~KNOWN)} pairs have no source" in results.run.notes[0]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"source": SOURCES[0]}, "source_a and source_b"),
        ({"source_a": GENUINE, "source_b": GENUINE}, "none of"),
    ],
)
def test_across_needs_pairs_that_differ(columns, message):
    with pytest.raises(InputError, match=message):
        facecov.evaluate(protocols.scores(scores(**columns)), across="source")


def test_the_command_takes_across_and_a_threshold_for_each_system(tmp_path):
    pa.csv.write_csv(scores(new=SCORES + 1, source_a=SOURCES[0], source_b=SOURCES[1]), tmp_path / "s.csv")
    systems = "--column", "score=score", "--column", "score=new", "--threshold", 0.3, "--threshold", 1.3
    done = commands.run(
        "facecov-eval", "scores", tmp_path / "s.csv", "--across", "source", "--threads", 1, *systems
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("{:,}/{:,}".format(*counts(ACROSS))) == 2


def test_other_systems_scores_are_no_sides_and_no_causes():
    table = scores(score_a=RANDOM.random(PAIRS), score_b=ACROSS * 20, source=np.where(ACROSS, "mixed", "id"))
    protocol = protocols.scores(
        table.drop_columns("score").append_column("own", [SCORES]), columns="score=own"
    )
    assert protocol.numbers == ("score_a", "score_b")
    (finding,) = facecov.audit(protocol, by="source", threshold=THRESHOLD).findings
    assert finding.adjusted is None
