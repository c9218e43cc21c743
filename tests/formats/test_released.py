"""Files in each released format still open, and mean what they meant. Never edit the samples: add more."""

import base64
import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from facecov.faces import table_io
from facecov.models import manifest
from facecov.models.pack import Fusion
from facecov.models.pack_io import load_pack, save_pack
from facecov.models.subjects import subject_hashes
from facecov.scoring.scorer import Scorer
from facecov.verifier.enrolment import BYTES_FORMAT, EnrolledFace
from support.report_keys import report_keys

SAMPLES = Path(__file__).parent


@pytest.fixture
def sample(tmp_path):
    def decode(name):
        (tmp_path / name).mkdir()
        for file in (SAMPLES / name).iterdir():
            if file.suffix == ".base64":
                (tmp_path / name / file.stem).write_bytes(base64.decodebytes(file.read_bytes()))
            else:
                (tmp_path / name / file.name).write_bytes(file.read_bytes())
        return tmp_path / name

    return decode


def test_the_formats_that_are_written_have_samples():
    assert (SAMPLES / f"pack-{manifest.FORMAT}").is_dir()
    assert (SAMPLES / f"face-table-{table_io.FORMAT}").is_dir()
    assert (SAMPLES / f"enrolment-bytes-{BYTES_FORMAT}").is_dir()


def test_a_face_table_of_format_1(sample):
    table = table_io.read_table(sample("face-table-1") / "faces.parquet")
    assert table.subjects.tolist() == ["007", "007", "é"]
    assert table.file(2).parts[-3:] == ("photos", "é", "1.jpg")
    assert (table.acquired.tolist(), table.messages[2]) == ([True, True, False], "no face was found")
    assert (table.boxes[1].tolist(), table.landmarks[1, 4].tolist()) == ([5, 6, 7, 8], [18, 19])
    assert table.covariates["site"].tolist() == ["north", "", "south"]
    np.testing.assert_equal(table.covariates["yaw"], [-12.5, np.nan, 40])
    np.testing.assert_equal(table.measured["roll"], [1, 2, np.nan])
    np.testing.assert_allclose(table.embeddings["b"], [[0, 1], [0.6, 0.8], [0, 0]], rtol=1e-6)


def test_a_template_as_a_table_of_format_2_and_as_bytes_of_format_1(sample):
    stored = EnrolledFace.load(sample("face-table-2") / "template.parquet")
    sent = EnrolledFace.from_bytes((sample("enrolment-bytes-1") / "template.bin").read_bytes())
    for table in (stored.table, sent.table):
        assert (table.measured["resultant_length"][0], table.boxes[0].tolist()) == (0.75, [5, 6, 7, 8])
        assert table.signature.networks == ("a", "b")
        np.testing.assert_allclose(table.embeddings["b"], [[0.6, 0.8]], rtol=1e-6)


def test_a_pack_of_format_1_keeps_its_thresholds_and_scores(sample):
    pack = load_pack(sample("pack-1"))
    table = table_io.read_table(sample("face-table-1") / "faces.parquet")
    assert (pack.fusion, pack.fitted_subjects) == (Fusion(0.75, 0.5), subject_hashes(["007", "é"]))
    assert replace(pack.signature(mirror=True), pipeline=1) == table.signature
    assert pack.threshold(table.signature, 1e-3) == 0.5

    scorer = Scorer.for_pack(pack, replace(table, signature=pack.signature(mirror=True)))
    a, b = 0.6 / np.hypot(0.6, 2 * 0.8), 0.8  # a's TPE doubles the second axis
    fused = 0.5 * (3 * a + b) / 4  # weights 3 and 1, and a detection score below thr
    np.testing.assert_allclose(scorer.score(np.array([0]), np.array([1]))[:, 0], [a, b, fused], rtol=1e-5)


def test_a_pack_of_format_2_knows_its_people_only_with_its_key(sample, monkeypatch):
    pack, old = load_pack(sample("pack-2")), load_pack(sample("pack-1"))
    signature = replace(old.signature(mirror=True), pipeline=1)
    assert (pack.scoring_digest(signature), pack.threshold(signature, 1e-3)) == (
        old.scoring_digest(signature),
        0.5,
    )
    assert (pack.fitted_on(["007", "é"]), bool(pack.missing_keys())) == (set(), True)
    monkeypatch.setenv("FACECOV_KEYS", str(sample("pack-2-keys")))
    assert (pack.fitted_on(["007", "7", "é"]), pack.missing_keys()) == ({"007", "é"}, "")


def test_a_pack_of_format_3_keeps_its_guard(sample):
    guard, other = (network.guard for network in load_pack(sample("pack-3")).networks)
    nuisance = guard.from_embedding(np.array([[0.6, 0.8]], np.float32))
    np.testing.assert_allclose(nuisance, [[0.3, 0.4]], rtol=1e-6)
    np.testing.assert_allclose(
        guard.flaw_margin(nuisance, nuisance), [(0.16 - 0.1) + 0.5 * (0.3 - 0.2)], rtol=1e-5
    )
    assert (guard.layers, other) == (("relu",), None)


def test_saving_a_pack_of_format_1_drops_its_guessable_hashes(sample):
    folder = sample("pack-1")
    save_pack(load_pack(folder), folder)
    assert hashlib.sha256(b"007").hexdigest()[:16].encode() not in b"".join(
        map(Path.read_bytes, folder.iterdir())
    )
    assert load_pack(folder).fitted_on(["007", "7", "é"]) == {"007", "é"}


def test_a_checkpoint_of_format_1(sample):
    checkpoint = pytest.importorskip("facecov.training.checkpoint", reason="needs the train extra")
    assert (SAMPLES / f"checkpoint-{checkpoint.FORMAT}").is_dir()
    found = checkpoint.load_checkpoint(sample("checkpoint-1"))
    checkpoint.save_checkpoint(found)
    assert found.file.stat().st_mode & 0o777 == 0o600
    recipe = found.progress.recipe
    assert (recipe.design.architecture, recipe.epochs, found.progress.step) == ("cnn1", 3, 7)
    assert (found.progress.history[0].auc, found.part("model.network.")["w"].tolist()) == (0.5, [1, 2])


def test_a_report_has_every_key_of_its_format(tmp_path):
    version, keys = report_keys(tmp_path)
    samples = [SAMPLES / f"report-{version}.txt", *SAMPLES.glob(f"report-{version}-*.txt")]
    assert {line for file in samples for line in file.read_text("utf-8").splitlines()} - keys == set()
