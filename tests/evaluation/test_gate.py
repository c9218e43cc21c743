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

LIMITS = {"": 0.05, "_ratio": 3, "_max_over_min": 3}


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


def people(tmp_path, count, **labels):
    """Four photos of each person. A label is a function of the row."""
    rows = [("path", "subject", *labels)]
    rows += [(row, row // 4, *(label(row) for label in labels.values())) for row in range(4 * count)]
    (tmp_path / "faces.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return protocols.table(tmp_path / "faces.csv")


def vectors(count, noise, seed):
    random = np.random.default_rng(seed)
    centres = np.repeat(random.normal(size=(count, 64)), 4, axis=0)
    return centres + np.reshape(noise, (-1, 1)) * random.normal(size=centres.shape)


@pytest.mark.parametrize(("masked", "value"), [("no", "mixed"), ("NA", "unknown")])
def test_mixed_and_unknown_pairs_escape_neither_the_gate_nor_the_findings(tmp_path, masked, value):
    protocol = people(tmp_path, 150, nose_mouth_visible=lambda row: masked if row % 4 >= 2 else "yes")
    apart = np.where(np.arange(600)[:, None] % 4 >= 2, vectors(150, 0.4, 0), vectors(150, 0.4, 1))
    limits = [f"fnmr{kind}[nose_mouth_visible]<={most}" for kind, most in LIMITS.items()]
    report = facecov.audit(protocol, embeddings={"mine": apart}, threshold=0.45, require=limits)
    for check in report.verdict.checks:
        assert (check.outcome, check.system) == ("fail", "mine")
        assert check.group.startswith(f"nose_mouth_visible is {value}")
    assert [(found.value, found.metric) for found in report.findings] == [(value, "fnmr")]


def test_a_blank_score_is_a_failure_to_acquire(tmp_path):
    rows = "1,0.9\n1,0.8\n1,\n0,0.1\n0,\n" * 500
    (tmp_path / "scores.csv").write_text("label,score\n" + rows)
    report = facecov.audit(protocols.scores(tmp_path / "scores.csv"), threshold=0.5, require="fnmr<=0.01")
    overall = report.results.overall
    assert report.verdict.outcome == "fail"
    assert (overall.at_threshold.fnmr, overall.at_threshold.fnmr_acquired) == (1 / 3, 0)
    assert (overall.impostor, overall.impostor_acquired) == (1000, 500)


@pytest.mark.parametrize("order", [("old", "new"), ("new", "old")])
def test_a_release_that_is_better_overall_is_shown_to_harm_a_group(tmp_path, order):
    protocol = people(tmp_path, 300, gender=lambda row: "male" if row // 4 % 4 else "female")
    female = np.arange(1200) // 4 % 4 == 0
    both = {"old": vectors(300, 1.0, 0), "new": vectors(300, np.where(female, 1.2, 0.5), 1)}
    options = {"embeddings": {name: both[name] for name in order}, "fuse": False}
    loss = next(
        found
        for found in facecov.audit(protocol, **options).findings
        if found.baseline == "old" and found.value
    )
    assert (loss.system, loss.value, loss.metric) == ("new", "female", "fnmr")
    assert loss.sentence.startswith("new rejects the right person")

    results = facecov.evaluate(protocol, threshold=0.38, **options)
    (check,) = verdict(results, "fnmr_loss[gender]<=5%").checks
    harmed = "female" if order[0] == "old" else "male"
    rates = [
        next(part.at_threshold.fnmr for part in results.systems[name].slices if part.value == harmed)
        for name in order
    ]
    assert (check.outcome, check.system, check.group) == ("fail", order[1], f"gender is {harmed}")
    assert check.value == pytest.approx(rates[1] - rates[0])
    assert verdict(results, "fnmr_loss<=0.6").outcome == "pass"


def test_a_loss_needs_two_systems(results):
    assert verdict(results, "fnmr_loss<=0.5").outcome == "inconclusive"


def test_a_fusion_is_no_baseline_for_a_loss(tmp_path):
    both = {"old": vectors(100, 0.5, 0), "new": vectors(100, 0.5, 1)}
    results = facecov.evaluate(people(tmp_path, 100), embeddings=both, threshold=0.38)
    (check,) = verdict(results, "fnmr_loss<=0.5").checks
    assert (check.outcome, "not fused" in check.reason) == ("inconclusive", True)


def releases(change):
    """At THRESHOLD the old one has FNMR 1% and FMR 0.5%."""
    protocol = counted({"north": (20, 10), "south": (20, 10)})
    (block,) = protocol.blocks()
    both = replace(block, scores=np.stack([block.scores, change(block.scores)]))
    return replace(protocol, blocks=lambda: iter([both]), systems=("old", "new"))


@pytest.mark.parametrize("distances", [False, True])
@pytest.mark.parametrize(("shift", "outcome"), [(0, "fail"), (0.2, "pass")])
def test_beside_a_loss_the_limits_are_on_the_new_release(shift, outcome, distances):
    protocol = replace(releases(lambda scores: scores + 0.2), distances=distances)
    thresholds = np.array([THRESHOLD, THRESHOLD + shift]) * (-1 if distances else 1)
    report = facecov.audit(protocol, threshold=thresholds, require=["fmr[site]<=2%", "fnmr_loss<=1%"])
    assert (report.verdict.outcome, report.verdict.checks[0].system) == (outcome, "new")
    assert any("share a threshold" in note for note in report.results.run.notes) == (not shift)


def test_thresholds_are_one_or_one_for_each_system():
    with pytest.raises(InputError, match="one for each of the 2 systems, not 3"):
        facecov.evaluate(releases(np.copy), threshold=[0.1, 0.2, 0.3])
    with pytest.raises(InputError, match="give one threshold, not 2"):
        facecov.evaluate(protocols.demo(40), threshold=[0.1, 0.2])


def test_a_loss_is_unknown_in_a_group_that_the_new_release_never_scored():
    protocol = releases(lambda scores: np.where(np.arange(len(scores)) < 4000, np.nan, scores))
    (check,) = facecov.audit(protocol, threshold=THRESHOLD, require="fmr_loss[site]<=5%").verdict.checks
    assert (check.outcome, check.group) == ("inconclusive", "site is north")


def test_a_second_system_whose_scores_run_backwards_gets_a_note():
    notes = facecov.evaluate(releases(np.negative)).run.notes
    assert "new does no better than chance. Are its scores distances?" in notes


def test_the_worst_group_over_the_best_has_a_limit_of_its_own():
    protocol = counted({"a": (100, 950), "b": (100, 400), "c": (100, 50)})
    results = facecov.evaluate(protocol, by="site", threshold=THRESHOLD)
    assert verdict(results, "fmr_ratio<=10").outcome == "pass"
    (check,) = verdict(results, "fmr_max_over_min<=10").checks
    assert (check.outcome, check.value, check.group) == ("fail", pytest.approx(19), "site is a, against c")
    assert verdict(results, "fmr_max_over_min[site]<=30").outcome == "pass"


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


def test_nor_does_a_new_release():
    results = facecov.evaluate(protocols.demo(40), threshold=0.3, fuse=False)
    results = replace(results, run=replace(results.run, threshold_from="pack"))
    other = load_pack("default")
    fitted = replace(other, fitted_subjects=subject_hashes(["s0001"]))
    assert verdict(results, "fnmr_loss<=1", pack=[other, fitted]).outcome == "inconclusive"
    assert verdict(results, "fnmr_loss<=1", pack=[fitted, other]).outcome == "pass"


def as_sface(faces):
    """Zeros give the demo's vectors SFace's size, and change no score."""
    return {"sface": np.pad(faces.embeddings["network_a"], ((0, 0), (0, 64)))}


@pytest.mark.parametrize(
    ("name", "outcome"), [("lfw", "inconclusive"), ("cfp-fp", "pass"), ("folder", "pass")]
)
def test_the_default_pack_does_not_pass_on_the_data_set_of_its_thresholds(name, outcome):
    pack, faces = load_pack("default"), protocols.demo(40).faces
    vectors = as_sface(faces)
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
    faces = replace(faces, embeddings=as_sface(faces), signature=signature)
    write_table(faces, tmp_path / "faces.parquet")
    line = ("table", tmp_path / "faces.parquet", "--model", tmp_path / "pack", "--require", "fnmr<=0.5")
    for options, status in (((), 1), (("--fmr", 1e-3), 0)):
        done = commands.run("facecov-eval", *line, *options)
        assert done.returncode == status, done.stderr
