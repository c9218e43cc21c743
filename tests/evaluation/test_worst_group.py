"""The one threshold at which every group meets the FMR, against a full sort."""

from dataclasses import replace

import numpy as np
import pytest

import facecov
from facecov.evaluation import pairs
from facecov.evaluation.roc import tally
from facecov.evaluation.worst_group import worst_group_points
from facecov.protocols.protocol import Protocol, ScoreBlock, ScoreProtocol
from facecov.scoring import Scorer
from support.populations import pack_of, population


@pytest.fixture(scope="module")
def table():
    """Those of site b resemble each other, and site c has too few pairs for an FMR of 1e-3."""
    plain = population(pack_of("net"), people=150, each=4, noise=1.6)
    site = np.repeat(np.array(["a"] * 80 + ["b"] * 65 + ["c"] * 5, object), 4)
    vectors = plain.embeddings["net"] + np.float32(0.03) * (site == "b")[:, None]
    return replace(plain, embeddings={"net": vectors}, covariates={"site": site}, signature=None)


def sorted_scores(table):
    """By site: its genuine scores, and its impostor scores from the top."""
    a, b = np.triu_indices(len(table), 1)
    scores, site = Scorer(table.embeddings).score(a, b)[0], table.covariates["site"]
    labels, genuine = np.where(site[a] == site[b], site[a], "mixed"), table.subjects[a] == table.subjects[b]
    return {
        value: (scores[(labels == value) & genuine], -np.sort(-scores[(labels == value) & ~genuine]))
        for value in set(labels)
    }


@pytest.mark.parametrize("fmr", [1e-3, 2.5e-2])
@pytest.mark.parametrize("way", ["plain", "pilot", "narrowed"])
def test_the_threshold_and_its_costs_are_those_of_a_full_sort(table, fmr, way, monkeypatch):
    if way == "pilot":
        monkeypatch.setattr(pairs, "KEPT_SCORES", 0)
    if way == "narrowed":
        monkeypatch.setattr(tally, "KEPT_PAIRS", 5)
    results = facecov.evaluate(Protocol("made-up", table), by="site", fmr=fmr, default_slices=False)
    (found,) = results.systems["net"].worst_group_thresholds
    groups = sorted_scores(table)
    rejected = max(impostor[int(fmr * len(impostor))] for _, impostor in groups.values())
    assert (found.worst, found.fmr) == ("b", fmr)
    assert found.threshold == np.nextafter(rejected, np.float32(2))
    assert found.threshold > results.overall.at_threshold.threshold
    for group in found.groups:
        (genuine, impostor), at = groups[group.value], group.at_threshold
        assert at.false_matches == (impostor > rejected).sum() <= fmr * len(impostor)
        assert at.false_non_matches == (genuine <= rejected).sum()
        assert at.fnmr is None or at.fnmr_interval[0] <= at.fnmr <= at.fnmr_interval[1]


@pytest.mark.parametrize("distances", [False, True])
def test_a_group_too_small_for_the_fmr_may_have_no_false_match(distances):
    scores = np.array([*np.linspace(0, 0.5, 2000), 0.9, 0.1, 0.7, 0.6])
    genuine, site = np.isin(scores, (0.9, 0.6)), np.repeat(np.int32([0, 1]), [2001, 3])
    block = ScoreBlock(scores, genuine, covariates={"site": site})
    names = {"site": np.array(["large", "small"], object)}
    protocol = ScoreProtocol("scores", lambda: iter([block]), None, names, distances=distances)
    (found,) = facecov.evaluate(protocol, by="site").systems["scores"].worst_group_thresholds
    assert (found.worst, found.reliable) == ("small", False)
    assert found.threshold == np.nextafter(0.7, 1) * (-1 if distances else 1)
    assert [group.at_threshold.fnmr for group in found.groups] == [0, 1]


def test_points_for_a_pack_leave_out_an_fmr_that_a_group_cannot_support(table):
    subjects = np.repeat(np.arange(150, dtype=np.int32), 4)
    site = table.covariates["site"]
    found = worst_group_points(Scorer(table.embeddings), subjects, "site", site, (1e-2, 1e-3))
    rejected = max(impostor[len(impostor) // 100] for _, impostor in sorted_scores(table).values())
    assert list(found) == [1e-2]
    assert found[1e-2][1].threshold == np.nextafter(rejected, np.float32(2))
