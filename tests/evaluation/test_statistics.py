import math
import runpy
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from facecov import evaluate, protocols
from facecov.evaluation.roc import accumulator, subjects
from facecov.evaluation.stats.contrasts import ratio_interval
from facecov.evaluation.stats.differentials import differential
from facecov.evaluation.stats.intervals import Rate, _clopper_pearson_lower, critical_value
from facecov.faces.table import FaceTable
from facecov.protocols.protocol import Protocol

SIMULATION = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/evaluation_coverage.py"))


def sample(seed, people=100, photos=5):
    subject = np.arange(people * photos) // photos
    vectors = SIMULATION["networks"](np.random.default_rng(seed), subject)["weak"]
    a, b = np.triu_indices(len(subject), 1)
    return subject, vectors, subject[a], subject[b], (vectors @ vectors.T)[a, b]


def rates(a, b, scores, threshold):
    same = a == b
    return Rate.of_impostors(a[~same], b[~same], scores[~same] >= threshold), Rate.of_genuine(
        a[same], scores[same] < threshold
    )


def evaluated(subject, vectors, **keywords):
    names = [f"{person:04d}" for person in subject]
    return evaluate(Protocol("test", FaceTable.pending(names, names)), embeddings=vectors, **keywords).overall


def test_variances_follow_the_formulas():
    _, _, a, b, scores = sample(0)
    fmr, fnmr = rates(a, b, scores, 0.5)
    errors, pairs = np.zeros((2, 100, 100))
    np.add.at(errors, (a, b), (scores >= 0.5) != (a == b))
    np.add.at(pairs, (a, b), 1)
    own = np.diag(errors) - fnmr.value * np.diag(pairs)
    assert fnmr.influence.variance == pytest.approx((own**2).sum() / np.trace(pairs) ** 2)
    residuals = np.triu(errors - fmr.value * pairs, 1)
    residuals += residuals.T
    shared = (residuals.sum(axis=1) ** 2).sum() - (residuals**2).sum()
    assert fmr.influence.variance == pytest.approx(
        (2 * (residuals**2).sum() + 4 * max(0, shared)) / (2 * fmr.pairs) ** 2
    )


def test_the_intervals_agree_with_cimat():
    cimat = pytest.importorskip("cimat", reason="install it with pip's --no-deps, since it pins NumPy 1")
    subject, vectors, a, b, scores = sample(0)
    nested = {i: {j: [] for j in range(100)} for i in range(100)}
    for i, j, score in zip(a.tolist(), b.tolist(), scores.tolist(), strict=True):
        for first, second in {(i, j), (j, i)}:
            nested[first][second].append(score)
    oracle = cimat.UncertaintyEstimator(nested)
    variances = oracle.compute_variance(0.55)
    fnmr, fmr = oracle.get_binerror_ci(0.55, *variances)

    at = evaluated(subject, vectors, threshold=0.55).at_threshold

    assert min(at.false_matches, at.false_non_matches) >= 30
    assert [rate.influence.variance for rate in rates(a, b, scores, 0.55)] == pytest.approx(variances[::-1])
    # cimat makes no allowance for the number of subjects.
    assert (*at.fmr_interval, *at.fnmr_interval) == pytest.approx((*fmr, *fnmr), rel=0.02)


def test_the_streamed_intervals_are_those_of_plain_arrays_and_stay_close_in_small_sketches(monkeypatch):
    subject, vectors, *pairs = sample(1, people=170, photos=3)
    fmr, fnmr = rates(*pairs, 0.5)
    at = evaluated(subject, vectors, threshold=0.5).at_threshold
    assert (*at.fmr_interval, *at.fnmr_interval) == pytest.approx((*fmr.interval(), *fnmr.interval()))

    subject, vectors, *pairs = sample(2, people=900, photos=2)
    monkeypatch.setattr(subjects, "_SKETCH_BYTES", 0)
    at = evaluated(subject, vectors, threshold=0.5).at_threshold
    widths = [np.ptp(rate.interval()) for rate in rates(*pairs, 0.5)]
    assert [np.ptp(at.fmr_interval), np.ptp(at.fnmr_interval)] == pytest.approx(widths, rel=0.15)


def test_the_interval_of_tar_agrees_with_a_bootstrap_over_subjects():
    subject, vectors, a, b, scores = sample(3, people=150, photos=4)
    order = np.argsort(-scores)
    a, b, rng, tars = a[order], b[order], np.random.default_rng(0), []
    for _ in range(200):
        drawn = rng.random(150) < 0.5  # double or nothing
        genuine = (a == b)[drawn[a] & drawn[b]]
        tars.append(genuine[: np.flatnonzero(~genuine)[(~genuine).sum() // 100]].sum() / genuine.sum())
    point = evaluated(subject, vectors).tar_at_far[1]
    assert np.ptp(point.tar_interval) == pytest.approx(2 * 1.96 * np.std(tars), rel=0.15)


def test_rates_cover_the_truth():
    truth = SIMULATION["populations"](50_000)["weak"]
    held = {"many": [], "few": [], "plain": []}
    for seed in range(100):
        pairs = sample(seed)[2:]
        for far in (1e-1, 1e-3, 1e-4):
            fmr, fnmr = rates(*pairs, truth.threshold(far))
            for rate, true in ((fmr, far), (fnmr, truth.fnmr(far))):
                low, high = rate.interval()
                held["many" if rate.errors >= 30 else "few"].append(low <= true <= high)
            low, high = Rate(fmr.errors, fmr.pairs).interval()
            held["plain"].append(low <= far <= high)
    assert 0.92 <= np.mean(held["many"]) <= 0.98
    assert np.mean(held["few"]) >= 0.9
    assert np.mean(held["plain"]) < 0.7


def test_whole_runs_cover_the_truth_and_find_nothing_where_nothing_was_planted(monkeypatch):
    monkeypatch.setattr(accumulator, "_OVERALL_BYTES", 1e6)  # coarser histograms only save time here
    monkeypatch.setattr(accumulator, "_SLICE_BYTES", 1e6)
    held = SIMULATION["simulate"](20, people=50_000)
    assert np.mean(held["runs with no finding"]) >= 0.9
    for name in ("TAR at FAR", "paired difference", "ratio"):
        assert np.mean(held[f"{name}, 30 errors or more"] + held[f"{name}, fewer errors"]) >= 0.9


def test_the_planted_effects_are_found():
    results = evaluate(
        protocols.demo(),
        by=["gender", "indoor", "nose_mouth_visible", "skin_tone", "yaw"],
        default_slices=False,
    )
    found = {
        (part.covariate, part.value, name)
        for part in results.systems["fusion"].slices
        for name, ratio in (("fmr", part.fmr_ratio), ("fnmr", part.fnmr_ratio))
        if ratio and ratio.significant and ratio.rate > ratio.rest
    }
    planted = {("indoor", "no", "fnmr"), ("nose_mouth_visible", "no", "fnmr"), ("yaw", "45–90", "fnmr")}
    assert found >= {("gender", "female", "fmr"), *planted}
    assert not any(covariate == "skin_tone" for covariate, *_ in found)
    assert any(
        row.system == "network_b" and row.significant and row.difference < 0 for row in results.differences
    )


@pytest.mark.parametrize(("people", "each"), [(100, 1), (100, 10), (60, 300), (4, 5)])
def test_the_upper_bound_never_falls_as_errors_are_added(people, each):
    subject = np.tile(np.arange(people), each)
    counts = range(min(len(subject), 50) + 1)
    uppers = [Rate.of_genuine(subject, np.arange(len(subject)) < count).interval()[1] for count in counts]
    assert uppers[0] > 3 / len(subject)
    assert all(low <= high for low, high in pairwise(uppers))


def test_independent_pairs_get_the_textbook_intervals():
    assert Rate(80, 1000).interval() == pytest.approx(
        stats.binomtest(80, 1000).proportion_ci(method="wilson")
    )
    assert critical_value(0.05, 8) == pytest.approx(stats.t.ppf(0.975, 7), rel=0.01)
    katz = 2 * np.exp(np.array([-1.96, 1.96]) * math.sqrt(1 / 400 + 1 / 200))
    assert ratio_interval(Rate(400, 10**6), Rate(200, 10**6)) == pytest.approx(katz, rel=0.01)
    assert ratio_interval(Rate(0, 1000), Rate(0, 1000)) == (0, math.inf)
    assert ratio_interval(Rate(50, 1000), Rate(0, 1000))[0] > 10


@pytest.mark.parametrize("alpha", [0.05, 1e-3, 1e-6])
@pytest.mark.parametrize("pairs", [30, 1000, 10**6, 10**9])
def test_the_lower_bound_for_few_errors_is_clopper_and_pearsons(pairs, alpha):
    for errors in (1, 2, 3, 9):
        exact = stats.beta.ppf(alpha / 2, errors, pairs - errors + 1)
        assert Rate(errors, pairs).interval(alpha)[0] == pytest.approx(exact, rel=1e-4, abs=0)


@pytest.mark.parametrize("z", [1.96, 3, 6, 12])
@pytest.mark.parametrize("size", [1, 7.5, 400.2, 1e5, 1e9])
def test_clopper_and_pearsons_bound_takes_effective_counts(size, z):
    for count in (0.3, 1, 0.4 * size, size - 0.5, size):
        exact = stats.beta.ppf(stats.norm.sf(z), count, size - count + 1)
        assert _clopper_pearson_lower(count, size, z) == pytest.approx(exact, rel=1e-4, abs=0)
    assert _clopper_pearson_lower(0, size, z) == _clopper_pearson_lower(1, size, 1e4) == 0


def test_differentials():
    fmr = {name: Rate(errors, 1000) for name, errors in zip("abc", (10, 40, 20), strict=True)}
    found = differential("group", fmr, {"a": Rate(0, 100), "b": Rate(10, 100)}, intervals=True)
    assert (found.fmr.worst, found.fmr.best) == ("b", "a")
    assert (found.fmr.max_over_min, found.fmr.max_over_geomean, found.fmr.gini) == pytest.approx(
        (4, 2, 3 / 7)
    )
    assert 1 < found.fmr.max_over_min_interval[0] < 4 < found.fmr.max_over_min_interval[1]
    assert (found.fnmr.max_over_min, found.fnmr.max_over_geomean, found.fnmr.gini) == (None, None, 1)
    assert (found.garbe, found.fdr) == pytest.approx((5 / 7, 1 - 0.015 - 0.05))
