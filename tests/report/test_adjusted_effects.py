from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

import facecov
from facecov import protocols
from facecov.evaluation.roc import sample
from facecov.report.findings import find
from facecov.report.terminal import format_conclusions
from support.audits import THRESHOLD, Page, counted

FEMALE = np.repeat(np.arange(1000) % 2 == 1, 10)


def score_file(path, genuine, **columns):
    """Ten genuine and ten impostor pairs of each of 1,000 people; the columns are those of both."""
    random, person = np.random.default_rng(0), np.repeat(np.arange(1000), 10)
    stranger = (person + 2 * random.integers(1, 500, len(person))) % 1000
    columns["gender"] = np.where(FEMALE, "female", "male")
    rows = zip(person, person, genuine, *columns.values(), strict=True)
    more = zip(person, stranger, random.normal(0.05, 0.1, len(person)), *columns.values(), strict=True)
    lines = [("subject_a", "subject_b", "score", *columns), *rows, *more]
    path.write_text("".join(",".join(map(str, line)) + "\n" for line in lines))
    return protocols.scores(path)


def confounded(tmp_path, real=0.0):
    """Women are more often seen in profile. Also gives each pair's view, and whether it fails."""
    random = np.random.default_rng(1)
    profile = random.random(len(FEMALE)) < np.where(FEMALE, 0.7, 0.1)
    scores = random.normal(np.where(profile, 0.45, 0.7) - real * FEMALE, 0.1)
    view = np.where(profile, "profile", "frontal")
    return score_file(tmp_path / "s.csv", scores, view=view), profile, scores < 0.35


def about(findings, covariate, metric="fnmr"):
    return next(found for found in findings if (found.covariate, found.metric) == (covariate, metric))


@pytest.mark.parametrize("kind", ["status", "error", "correct"])
def test_a_column_that_records_the_errors_explains_nothing(kind):
    random = np.random.default_rng(0)
    genuine, female = random.random((2, 8000)) < 0.5
    scores = random.normal(genuine * (0.6 - 0.1 * female), 0.15)
    if kind != "correct":
        scores[female & (random.random(8000) < 0.3)] = np.nan
    outcomes = {
        "status": np.where(np.isnan(scores), random.choice(["no face", "blurred"], 8000), "ok"),
        "error": np.where(np.isnan(scores), "E17", ""),
        "correct": (scores >= 0.32) == genuine,
    }
    columns = {"label": genuine, "score": scores, "gender": np.where(female, "f", "m"), kind: outcomes[kind]}
    gap = about(facecov.audit(protocols.scores(pa.table(columns)), threshold=0.3).findings, "gender")
    assert (gap.value, gap.adjusted) == ("f", None)


@pytest.mark.parametrize("by", ["view", ()])
def test_a_gap_from_a_confounder_is_no_headline_whether_or_not_that_is_sliced(tmp_path, by):
    report = facecov.audit(confounded(tmp_path)[0], by=by, threshold=0.35, out=tmp_path / "out")
    gender = about(report.findings, "gender")
    assert gender.size > 5
    assert gender.adjusted.interval[0] < 1 < gender.adjusted.interval[1]
    assert [found["explained_by"] for found in report.to_json()["findings"]] == [None] * bool(by) + ["view"]
    headlines, explained = format_conclusions(report).split("Gaps that another covariate accounts for")
    assert "female" in explained
    assert "female" not in headlines
    assert ("profile" if by else "put down to view") in headlines
    assert ("--by view" in explained) == (not by)
    assert "With view held equal" in Page(tmp_path / "out/report.html").text


def test_a_real_gap_stands_with_mantel_and_haenszels_ratio_and_about_greenland_and_robins_interval(tmp_path):
    protocol, profile, wrong = confounded(tmp_path, real=0.05)
    gender = about(find(facecov.evaluate(protocol, threshold=0.35)), "gender")
    strata = np.array([profile, ~profile])
    a, c, n1, n0 = (
        (strata & pairs).sum(axis=1) for pairs in (FEMALE & wrong, ~FEMALE & wrong, FEMALE, ~FEMALE)
    )
    n = n1 + n0
    top, bottom = (a * n0 / n).sum(), (c * n1 / n).sum()
    deviation = np.sqrt(((n1 * n0 * (a + c) - a * c * n) / n**2).sum() / top / bottom)
    assert gender.explained_by is None
    assert gender.adjusted.ratio == pytest.approx(top / bottom)
    assert gender.adjusted.interval == pytest.approx(
        top / bottom * np.exp([-1.96, 1.96] * deviation[None]), 0.05
    )


def test_the_adjusted_interval_widens_where_whole_people_fail(tmp_path):
    def width(draws):
        scores = np.where(draws < np.where(FEMALE, 0.3, 0.1), 0.1, 0.9)
        protocol = score_file(tmp_path / "s.csv", scores, camera=np.arange(len(FEMALE)) % 2)
        results = facecov.evaluate(protocol, threshold=0.5)
        low, high = about(find(results), "gender").adjusted.interval
        # The camera has no effect, so the raw ratio's interval, which has a method of its own, must agree.
        assert (low, high) == pytest.approx(results.systems["scores"].slices[0].fnmr_ratio.interval, 0.05)
        return np.log(high / low)

    draws = np.random.default_rng(0).random(len(FEMALE))
    assert width(np.repeat(draws[:1000], 10)) > 2.5 * width(draws)


def test_a_small_sample_gives_nearly_the_same_ratio(tmp_path, monkeypatch):
    protocol = confounded(tmp_path, real=0.05)[0]
    whole = about(find(facecov.evaluate(protocol, threshold=0.35)), "gender")
    monkeypatch.setattr(sample, "SAMPLED_PAIRS", 1000)
    results = facecov.evaluate(protocol, threshold=0.35)
    assert len(results.samples["fnmr"].wrong) <= 2000
    assert about(find(results), "gender").adjusted.ratio == pytest.approx(whole.adjusted.ratio, 0.2)


def test_the_sample_depends_on_neither_the_threads_nor_the_order_of_the_faces():
    protocol = protocols.demo(250)
    backwards = replace(protocol, faces=protocol.faces.take(np.arange(len(protocol.faces))[::-1]))
    one, other = (
        about(find(facecov.evaluate(each, threads=threads)), "gender", "fmr").adjusted
        for each, threads in ((protocol, 1), (backwards, 3))
    )
    assert (one.ratio, *one.interval) == pytest.approx((other.ratio, *other.interval))


@pytest.mark.parametrize("exceptions", [0, 0.02])
def test_covariates_that_go_together_cannot_be_told_apart_and_both_stand(tmp_path, exceptions):
    random = np.random.default_rng(2)
    north = np.logical_xor(FEMALE, random.random(len(FEMALE)) < exceptions)
    scores = random.normal(0.6 - 0.015 * FEMALE - 0.015 * north, 0.1)
    protocol = score_file(tmp_path / "s.csv", scores, site=np.where(north, "north", "south"))
    findings = find(facecov.evaluate(protocol, by="site", threshold=0.4))
    assert {(found.covariate, found.explained_by, found.inseparable_from) for found in findings} == {
        ("gender", None, "site"),
        ("site", None, "gender"),
    }
    assert "cannot be told apart" in findings[0].sentence


@pytest.mark.parametrize(("cause", "verdicts"), [("site", ("site", None)), ("both", (None, "site"))])
def test_a_near_twin_that_is_not_sliced_explains_a_gap_only_with_an_effect_of_its_own(
    tmp_path, cause, verdicts
):
    north = FEMALE ^ (np.arange(len(FEMALE)) % 25 == 0)
    # Where the two disagree, the errors are either those of the site, or halfway.
    rate = 0.1 + {"site": 0.2 * north, "both": 0.025 * north + 0.025 * FEMALE}[cause]
    scores = np.where(np.random.default_rng(4).random(len(FEMALE)) < rate, 0.1, 0.9)
    protocol = score_file(tmp_path / "s.csv", scores, site=np.where(north, "north", "south"))
    gender = about(find(facecov.evaluate(protocol, threshold=0.5)), "gender")
    assert (gender.explained_by, gender.inseparable_from) == verdicts


def test_what_is_missing_because_a_pair_failed_explains_nothing(tmp_path):
    random = np.random.default_rng(3)
    failed = random.random(len(FEMALE)) < np.where(FEMALE, 0.2, 0.02)
    yaw = np.where(failed, np.nan, random.uniform(0, 60, len(FEMALE)))
    protocol = score_file(tmp_path / "s.csv", np.where(failed, np.nan, 0.9), yaw=yaw)
    gender = about(find(facecov.evaluate(protocol, threshold=0.5)), "gender")
    assert gender.adjusted.ratio == pytest.approx(gender.size, 0.1)


def test_another_systems_score_explains_nothing(tmp_path):
    protocol = counted({"north": (300, 20), "south": (100, 20)})
    (block,) = protocol.blocks()
    block = replace(block, covariates=block.covariates | {"rival": block.scores + 0.01})
    protocol = replace(protocol, blocks=lambda: iter([block]), numbers=("rival",))
    (finding,) = find(facecov.evaluate(protocol, by="site", threshold=THRESHOLD))
    assert finding.adjusted is None


def test_the_demos_planted_effects_stand_though_the_detection_score_follows_them():
    findings = find(facecov.evaluate(protocols.demo(400)))
    assert about(findings, "nose_mouth_visible").explained_by is None
    assert about(findings, "gender", "fmr").adjusted.interval[0] > 1
    assert about(findings, "detection_score").adjusted.held_equal[0] == "yaw"
