"""Several photos of one person as one face, at the false match rate of one photo."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm

from facecov import EnrolledFace, InputError, PhotoError, Verifier, save_pack
from facecov.scoring.pooling import corrected_for_pooling, impostor_mean
from facecov.verifier.template import pooled
from support.commands import run

SELFIE = "selfie é 照.jpg"


@pytest.fixture(scope="module")
def verifier(photos):
    return Verifier(device="cpu", threads=1)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


@pytest.mark.parametrize("shared", [0, 0.4, 1.5], ids="a mean of {} that all faces share".format)
@pytest.mark.parametrize("size", [2, 10])
def test_the_thresholds_of_photos_hold_for_templates_with_any_network(shared, size):
    rng = np.random.default_rng(0)
    people = rng.normal(size=(600, 1, 64)) + 8 * shared * np.eye(64)[0]
    faces = unit(people + 0.8 * rng.normal(size=(600, size + 1, 64)))
    strangers = ~np.eye(600, dtype=bool)
    of_photos = (faces[:, 0] @ faces[:, 0].T)[strangers]
    thresholds = {fmr: np.quantile(of_photos, 1 - fmr) for fmr in (0.1, 0.05, 0.02, 0.01, 1e-3)}
    means = faces[:, 1:].mean(axis=1)
    lengths = np.linalg.norm(means, axis=1)
    for others, other_lengths in [(faces[:, 0], np.ones(600)), (unit(means), lengths)]:
        cosines = unit(means) @ others.T
        for mean in (impostor_mean(thresholds), None):
            scores = corrected_for_pooling(cosines, np.outer(lengths, other_lengths), mean)
            assert np.mean(scores[strangers] >= thresholds[1e-3]) < 1.5e-3
    assert not shared or np.mean(cosines[strangers] >= thresholds[1e-3]) > 1.5e-3


def test_the_mean_of_strangers_is_read_from_the_thresholds():
    thresholds = {fmr: norm.isf(fmr, 0.3, 0.07) for fmr in (0.1, 0.01, 1e-3)}
    assert impostor_mean(thresholds) == pytest.approx(0.3)
    assert impostor_mean({0.01: 0.4}) is None


def test_a_template_is_the_mean_weighted_by_quality(verifier, photos):
    rows = [verifier.embed(photos / name).table for name in ("id.jpg", SELFIE, "other.jpg")]
    rows = [
        replace(row, measured=row.measured | {"quality": np.array([quality])})
        for row, quality in zip(rows, (0.6, 0.3, 0.1), strict=True)
    ]
    mean = np.array([0.6, 0.3, 0.1]) @ np.concatenate([row.embeddings["sface"] for row in rows])
    template = pooled(rows)
    np.testing.assert_allclose(template.embeddings["sface"][0], unit(mean), atol=1e-6)
    assert template.measured["resultant_length"][0] == pytest.approx(np.linalg.norm(mean))
    assert template.measured.keys() > rows[0].measured.keys()


def test_a_template_scores_the_same_from_memory_a_file_and_bytes(verifier, photos, tmp_path):
    face, other = verifier.embed([photos / "id.jpg", photos / SELFIE]), verifier.embed(photos / "other.jpg")
    face.save(tmp_path / "face.parquet")
    forms = (face, tmp_path / "face.parquet", EnrolledFace.from_bytes(face.to_bytes()))
    [score] = {verifier.verify(form, other).score for form in forms}
    assert score < np.vdot(face.table.embeddings["sface"], other.table.embeddings["sface"])
    assert verifier.verify(face, photos / SELFIE)


def test_a_stranger_or_a_photo_without_a_face_is_refused_by_name(verifier, photos):
    own = [photos / "id.jpg", photos / SELFIE]
    with pytest.raises(PhotoError, match=r"other\.jpg") as caught:
        verifier.embed([*own, photos / "other.jpg"])
    assert caught.value.code == "different-people"
    with pytest.raises(PhotoError, match=r"^photo 3: no face"):
        verifier.embed([*own, (photos / "wall.jpg").read_bytes()])
    for count in (0, 101):
        with pytest.raises(InputError, match="1 to 100"):
            verifier.embed(own[:1] * count)


def test_the_command_takes_the_fmr_that_a_small_pack_asks_for(verifier, photos, tmp_path):
    pack = verifier.pack
    small = replace(pack.calibration(pack.signature(mirror=True)), thresholds={0.01: 0.3})
    save_pack(replace(pack, calibrations=(small,)), tmp_path / "pack")
    command = ("facecov", "embed", "id.jpg", SELFIE, "--model", tmp_path / "pack", "--out", tmp_path / "t")
    assert "Give --fmr 0.01" in run(*command, cwd=photos).stderr
    assert run(*command, "--fmr", "0.01", cwd=photos).returncode == 0


def test_the_command_enrols_a_template_and_loses_no_other_face(verifier, photos, tmp_path):
    out = tmp_path / "holder.parquet"
    verifier.embed(photos / "other.jpg").save(out)
    before, command = out.read_bytes(), ("facecov", "embed", "id.jpg", SELFIE, "--out", out)
    assert "--replace" in run(*command, cwd=photos).stderr
    assert out.read_bytes() == before
    assert run(*command, "--replace", cwd=photos).returncode == 0
    assert verifier.verify(out, photos / "id.jpg")
    before = out.read_bytes()
    assert run("facecov", "embed", "id.jpg", "--out", out, cwd=photos).returncode == 2
    assert out.read_bytes() == before
    assert "names no photo" in run("facecov", "embed", out, "--out", out, "--replace").stderr
    assert out.read_bytes() == before
