"""--across, --worst-group and photos without a face, against a sort of the pairs' cosines."""

from dataclasses import replace

import numpy as np
import pytest

from facecov import InputError, evaluate, fit
from facecov.faces.table_io import write_table
from facecov.models.pack_io import load_pack
from facecov.protocols import ListedPairs, Protocol
from support.commands import run
from support.populations import population
from support.sorted_roc import threshold_at

PACK = load_pack("default")


@pytest.fixture(scope="module")
def table():
    """Cards resemble each other, and so do the people of one site."""
    table = population(PACK, 120, 5)
    rows = np.arange(len(table))
    kind = np.where(rows % 5 == 0, "card", np.where(rows % 35 == 1, "", "selfie")).astype(object)
    site = np.where(rows < 300, "north", "south").astype(object)
    vectors = table.embeddings["sface"]
    vectors[kind == "card", 0] += 0.8
    vectors[site == "south", 1] += 0.4
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    table.statuses[::31] = "no-face"
    return replace(table, covariates={"kind": kind, "site": site})


def pairs(table, across=True):
    a, b = np.triu_indices(len(table), 1)
    kind, vectors = table.covariates["kind"], table.embeddings["sface"]
    kept = (kind[a] != kind[b]) & (kind[a] != "") & (kind[b] != "") if across else slice(None)
    a, b = a[kept], b[kept]
    scores = np.where(table.acquired[a] & table.acquired[b], (vectors @ vectors.T)[a, b], np.nan)
    return a, b, scores, table.subjects[a] == table.subjects[b]


@pytest.mark.parametrize("across", ["kind", None])
def test_fit_takes_its_threshold_from_those_pairs_and_counts_failures(table, across):
    _, _, scores, genuine = pairs(table, across)
    found = fit(PACK, table, across=across, thresholds_only=True, threads=1).thresholds["float"]
    point = found.points[1e-3]
    assert point.threshold == pytest.approx(threshold_at(scores, genuine, 1e-3), abs=1e-6)
    assert point.tar == pytest.approx(np.mean(scores[genuine] >= point.threshold))
    assert found.calibration.impostor_pairs == np.count_nonzero(np.isfinite(scores[~genuine]))


@pytest.mark.parametrize("across", ["kind", None])
def test_the_worst_group_sets_the_threshold(table, across):
    a, b, scores, genuine = pairs(table, across)
    south = np.minimum(a, b) >= 300
    fitted = fit(PACK, table, across=across, worst_group="site", thresholds_only=True, threads=1)
    expected = threshold_at(scores[south], genuine[south], 1e-2)
    assert fitted.pack.threshold(table.signature, 1e-2) == pytest.approx(expected, abs=1e-6)
    assert fitted.thresholds["float"].worst_groups[1e-2] == "south"


@pytest.mark.parametrize("listed", [False, True])
def test_an_evaluation_has_only_those_pairs(table, listed):
    _, _, scores, genuine = pairs(table)
    protocol = Protocol("ours", table)
    if listed:
        protocol = replace(protocol, pairs=ListedPairs.of(*np.triu_indices(len(table), 1)))
    overall = evaluate(protocol, across="kind", threshold=0.25, threads=1).overall
    assert (overall.genuine, overall.impostor) == (genuine.sum(), (~genuine).sum())
    assert overall.at_threshold.false_matches == np.sum(scores[~genuine] >= 0.25)


def test_a_missing_column_and_too_small_a_group_are_named(table):
    with pytest.raises(InputError, match=r"no column 'source'.*kind, site"):
        fit(PACK, table, across="source")
    few = np.where(np.arange(len(table)) < 15, "east", "west").astype(object)
    with pytest.raises(InputError, match="site 'east' has 3 people"):
        fit(PACK, replace(table, covariates={"site": few}), worst_group="site")


def test_the_command_says_what_it_used(table, tmp_path):
    write_table(table, tmp_path / "faces.parquet")
    options = ["--across", "kind", "--worst-group", "site", "--thresholds-only", "--out", tmp_path / "ours"]
    done = run("facecov", "fit", tmp_path / "faces.parquet", *options)
    assert done.returncode == 0, done.stderr
    assert "20 of 600 photos have no usable face" in done.stdout
    assert "south" in done.stdout
    assert "across kind, worst site" in load_pack(tmp_path / "ours").description
