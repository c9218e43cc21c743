import json
from dataclasses import replace

import numpy as np
import pytest

import facecov
from facecov import InputError, protocols
from facecov.evaluation.gate import Requirement, judge
from facecov.faces.table_io import write_table
from facecov.models.pack import Calibration
from facecov.models.pack_io import load_pack, save_pack
from facecov.models.subjects import subject_hashes
from support import commands
from support.audits import THRESHOLD, Page, counted


@pytest.fixture(scope="module")
def results():
    """FNMR is 10% overall, and 3 times as high in the north. FMR is 1% in both."""
    return facecov.evaluate(counted({"north": (300, 20), "south": (100, 20)}), by="site", threshold=THRESHOLD)


def verdict(results, *limits, **keywords):
    return judge(results, [Requirement.parse(limit) for limit in limits], **keywords)


@pytest.mark.parametrize(
    ("limit", "outcome"),
    [
        ("fnmr<=0.12", "pass"),
        ("fnmr<=0.105", "inconclusive"),  # the estimate alone would pass
        ("fnmr<=0.095", "inconclusive"),  # the estimate alone would fail
        ("fnmr<=0.08", "fail"),
        (" FNMR ≤ 12 % ", "pass"),
        ("fmr<2e-2", "pass"),
        ("fmr<=1e-3", "fail"),
        ("fnmr[site]<=0.12", "fail"),
        ("fnmr[Site]<=0.2", "pass"),
        ("fnmr_ratio<=2", "fail"),
        ("fnmr_ratio<=3.1", "inconclusive"),
        ("fnmr_ratio[site]<=4", "pass"),
        ("fmr_ratio<=1.2", "inconclusive"),
        ("fmr_ratio<=2.5", "pass"),
    ],
)
def test_the_interval_decides(results, limit, outcome):
    assert verdict(results, limit).outcome == outcome


def test_the_worst_check_decides_and_names_its_group(results):
    assert verdict(results, "fnmr<=0.2", "fnmr<=0.1").outcome == "inconclusive"
    found = verdict(results, "fnmr<=0.1", "fnmr_ratio<=2", "fnmr<=0.2")
    assert found.outcome == "fail"
    assert (found.checks[1].group, found.checks[1].value) == ("site is north", pytest.approx(3))


def test_failures_to_acquire_do_not_escape_a_limit_on_an_estimated_covariate():
    protocol = protocols.demo(100)
    rows = np.arange(len(protocol.faces))
    failed = rows % 2 == 0
    faces = replace(
        protocol.faces,
        statuses=np.where(failed, "no-face", "ok").astype(object),
        measured={"face_size": np.where(failed, np.nan, 100 + rows % 97)},
    )
    results = facecov.evaluate(replace(protocol, faces=faces), threshold=-1)
    assert results.overall.at_threshold.fnmr_acquired == 0
    assert verdict(results, "fnmr[face_size]<=0.5").outcome == "fail"


@pytest.mark.parametrize("limit", ["fnmr<=0.01", "fmr<=0", "fmr_ratio<=100"])
def test_too_little_evidence_never_passes(limit):
    results = facecov.evaluate(counted({"north": (0, 0)}, pairs=20), by="site", threshold=THRESHOLD)
    assert verdict(results, limit).outcome == "inconclusive"


@pytest.mark.parametrize(
    "limit", ["", "fnmr", "fnmr>=0.1", "eer<=0.1", "fnmr<=5", "fmr<=nan", "fmr_ratio<=1"]
)
def test_a_limit_that_makes_no_sense_is_refused(limit):
    with pytest.raises(InputError, match=repr(limit)):
        Requirement.parse(limit)


def test_a_threshold_chosen_on_the_same_pairs_is_refused():
    with pytest.raises(InputError, match="same pairs"):
        verdict(facecov.evaluate(counted({"north": (1, 1)})), "fnmr<=1")


def test_a_pack_does_not_pass_on_the_people_that_it_was_fitted_on():
    results = facecov.evaluate(protocols.demo(40), threshold=0.3)
    results = replace(results, run=replace(results.run, threshold_from="pack"))
    for subject, outcome in (("s0001", "inconclusive"), ("somebody else", "pass")):
        pack = replace(load_pack("default"), fitted_subjects=subject_hashes([subject]))
        assert verdict(results, "fnmr<=1", pack=pack).outcome == outcome


@pytest.mark.parametrize(
    ("name", "outcome"), [("lfw", "inconclusive"), ("cfp-fp", "pass"), ("folder", "pass")]
)
def test_the_default_pack_does_not_pass_on_the_data_set_of_its_thresholds(name, outcome):
    pack, faces = load_pack("default"), protocols.demo(40).faces
    vectors = {"sface": faces.embeddings["network_a"]}
    protocol = protocols.Protocol(
        name, replace(faces, embeddings=vectors, signature=pack.signature(mirror=True))
    )
    results = facecov.evaluate(protocol, pack_threshold=True)
    assert verdict(results, "fnmr<=1", pack=pack).outcome == outcome
    assert any("LFW" in note for note in results.run.notes)


@pytest.mark.parametrize("written", ["Re\u0301gion,Skin Tone", "région × skin_tone"])
def test_a_limit_names_its_covariate_as_by_does(written):
    protocol = counted({("a", "x"): (9, 9), ("b", "x"): (900, 9)}, covariates=("région", "skin_tone"))
    results = facecov.evaluate(protocol, by="région,skin_tone", threshold=THRESHOLD)
    assert verdict(results, f"fnmr[{written}]<=0.1").outcome == "fail"


@pytest.fixture
def scores(tmp_path):
    rows = [f"1,{0.1 if row < 100 else 0.9},{'ab'[row % 2]}\n0,0.2,a\n" for row in range(1000)]
    (tmp_path / "scores.csv").write_text("label,score,site\n" + "".join(rows))
    return tmp_path / "scores.csv"


@pytest.mark.parametrize(
    ("limit", "outcome", "status"),
    [("fnmr_ratio[site]<=2", "pass", 0), ("fnmr<=0.05", "fail", 1), ("fnmr<=0.1", "inconclusive", 3)],
)
def test_the_command_exits_with_the_verdict_and_reports_it(scores, tmp_path, limit, outcome, status):
    out = tmp_path / "out"
    done = commands.run(
        "facecov-eval", "scores", scores, "--threshold", 0.5, "--require", limit, "--out", out
    )
    assert done.returncode == status, done.stderr
    assert f"Verdict: {outcome}" in done.stdout
    assert f"Verdict: {outcome}" in Page(out / "report.html").text
    assert json.loads((out / "report.json").read_text())["verdict"]["outcome"] == outcome


def test_the_command_chooses_no_threshold_for_a_gate(scores):
    done = commands.run("facecov-eval", "scores", scores, "--fmr", 0.01, "--require", "fnmr<=0.5")
    assert (done.returncode, done.stdout) == (2, "")
    assert "needs --threshold" in done.stderr


def test_the_command_judges_at_the_packs_threshold(tmp_path):
    pack, faces = load_pack("default"), protocols.demo(40).faces
    signature = pack.signature(mirror=True)
    calibration = Calibration(pack.scoring_digest(signature), {1e-3: 0.2, 1e-4: 0.95}, "made up", 10**6, 100)
    save_pack(pack.with_calibration(calibration), tmp_path / "pack")
    faces = replace(faces, embeddings={"sface": faces.embeddings["network_a"]}, signature=signature)
    write_table(faces, tmp_path / "faces.parquet")
    line = ("table", tmp_path / "faces.parquet", "--model", tmp_path / "pack", "--require", "fnmr<=0.5")
    for options, status in (((), 1), (("--fmr", 1e-3), 0)):
        done = commands.run("facecov-eval", *line, *options)
        assert done.returncode == status, done.stderr
