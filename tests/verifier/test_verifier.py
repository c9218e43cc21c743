import json
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image
from skimage.transform import estimate_transform

import facecov
from facecov import InputError, Verifier
from facecov.errors import PhotoError
from facecov.models.loading import open_model
from facecov.models.pack import Fusion
from facecov.models.pack_io import load_pack
from facecov.verifier import EnrolledFace


@pytest.fixture(scope="module")
def verifier(photos):
    return Verifier(model="default", device="cpu", fmr=1e-4)


def test_only_a_match_is_true(verifier, photos):
    results = [
        verifier.verify(photos / "id.jpg", photos / name)
        for name in ("selfie é 照.jpg", "other.jpg", "wall.jpg")
    ]
    assert [result.decision for result in results] == ["match", "no-match", "cannot-compare"]
    assert [bool(result) for result in results] == [True, False, False]
    json.dumps([result.to_json() for result in results], allow_nan=False)


def test_paths_bytes_and_strided_arrays_agree(verifier, photos):
    file, other = photos / "id.jpg", photos / "other.jpg"
    pixels = np.asarray(Image.open(file))
    opaque = np.dstack([pixels, np.full(pixels.shape[:2], 255, np.uint8)])
    forms = [str(file), file.read_bytes(), pixels, pixels[..., ::-1].copy()[..., ::-1], opaque]
    assert {verifier.verify(form, other).score for form in forms} == {verifier.verify(other, file).score}
    with pytest.raises(InputError, match="uint8"):
        verifier.verify(file, pixels / 255)


def test_the_score_agrees_with_the_usual_alignment_at_the_reported_landmarks(photos):
    verifier = Verifier(precision="float")
    result = verifier.verify(photos / "selfie é 照.jpg", photos / "other.jpg")
    card = verifier.pack.networks[0].card
    features = []
    for face in result.faces:
        matrix = estimate_transform(
            "similarity", np.array(face.landmarks), np.array(card.crop.template)
        ).params
        crop = cv2.warpAffine(np.asarray(Image.open(face.path)), matrix[:2], card.crop.size)
        [both] = open_model(card, device="cpu").run(np.stack([crop, crop[:, ::-1]])).values()
        features.append(both.mean(axis=0) / np.linalg.norm(both.mean(axis=0)))
    assert result.score == pytest.approx(features[0] @ features[1], abs=0.002)


def test_verify_and_evaluate_give_the_same_score(verifier, photos):
    (photos / "faces.csv").write_text("path,subject\nid.jpg,a\nother.jpg,b\n")
    score = verifier.verify(photos / "id.jpg", photos / "other.jpg").score
    protocol = facecov.protocols.table(photos / "faces.csv")
    for threshold, false_matches in [(score - 1e-5, 1), (score + 1e-5, 0)]:
        report = facecov.evaluate(protocol, threshold=threshold, device="cpu").to_json()
        assert report["systems"]["sface"]["overall"]["at_threshold"]["false_matches"] == false_matches


def test_eight_threads_share_one_verifier(verifier, photos):
    pairs = [
        (photos / "id.jpg", photos / name) for name in ("other.jpg", "selfie é 照.jpg", "cut.jpg", "two.jpg")
    ]
    expected = [verifier.verify(*pair) for pair in pairs]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda pair: verifier.verify(*pair), pairs * 4)) == expected * 4
    assert list(verifier.verify_many(pairs * 2)) == expected * 2


def test_a_failure_names_each_photo(verifier, photos):
    result = verifier.verify(photos / "cut.jpg", (photos / "wall.jpg").read_bytes())
    assert (result.reason, result.score) == ("unreadable", None)
    assert "cut.jpg: cannot be decoded" in result.message
    assert "the second photo: no face" in result.message


def test_thresholds(photos):
    assert Verifier(fmr=1e-3).threshold < Verifier().threshold < Verifier(fmr=1e-5).threshold
    assert Verifier(mirror=False).threshold != Verifier().threshold
    assert Verifier(threshold=0.5).fmr is None
    for keywords in [
        {"fmr": 1e-9},
        {"fmr": 0},
        {"threshold": 70},
        {"threshold": np.nan},
        {"fmr": 0.1, "threshold": 0.4},
    ]:
        with pytest.raises(InputError, match=r"FMR|threshold"):
            Verifier(**keywords)


def test_a_changed_pack_does_not_inherit_the_calibration(photos):
    with pytest.raises(InputError, match="no threshold"):
        Verifier(replace(load_pack("default"), fusion=Fusion(0.95, 0.5)))


def test_random_weights_cannot_verify():
    pack = load_pack("default")
    network = replace(pack.networks[0], card=replace(pack.networks[0].card, random_weights=True))
    with pytest.raises(InputError, match="random weights"):
        Verifier(replace(pack, networks=(network,)), threshold=0.5)


def test_an_enrolled_face_stands_in_for_its_photo(verifier, photos, tmp_path):
    selfie, stored = photos / "selfie é 照.jpg", tmp_path / "face.parquet"
    face = verifier.embed(photos / "id.jpg")
    face.save(stored)
    assert stat.S_IMODE(stored.stat().st_mode) == 0o600
    scores = {
        verifier.verify(form, selfie).score
        for form in (photos / "id.jpg", face, stored, EnrolledFace.load(stored))
    }
    assert len(scores) == 1
    assert Verifier(mirror=False).verify(stored, selfie).reason == "other-pack"


def test_enrolment_fails_closed_and_loses_nothing(verifier, photos, tmp_path):
    with pytest.raises(PhotoError, match=r"wall\.jpg: no face"):
        verifier.embed(photos / "wall.jpg")
    face, stored = verifier.embed(photos / "id.jpg"), tmp_path / "face.parquet"
    with pytest.raises(InputError, match="not an enrolled face"):
        face.save(photos / "id.jpg")
    face.save(stored)
    assert verifier.verify(shutil.copy(stored, tmp_path / "upload.jpg"), face).reason == "unreadable"
    stored.write_bytes(stored.read_bytes()[:-50])
    assert "face.parquet: the table is damaged" in verifier.verify(stored, face).message


@pytest.mark.parametrize("kind", ["array", "bytearray", "file"])
def test_a_camera_may_reuse_its_buffer_or_file_for_the_next_pair(verifier, photos, tmp_path, kind):
    names = ["other.jpg", "other.jpg", "id.jpg", "other.jpg", "id.jpg"]

    def pairs():
        array, content, file = np.empty((300, 300, 3), np.uint8), bytearray(), tmp_path / "frame.jpg"
        for name in names:
            array[:] = Image.open(photos / name).resize((300, 300))
            content[:] = (photos / name).read_bytes()
            file.write_bytes(content)
            yield photos / "id.jpg", {"array": array, "bytearray": content, "file": file}[kind]
        file.unlink()

    expected = ["match" if name == "id.jpg" else "no-match" for name in names]
    assert [result.decision for result in verifier.verify_many(pairs())] == expected


@pytest.mark.parametrize("pair", ["ab", ("a.jpg",), ("a.jpg", "b.jpg", "c.jpg"), None])
def test_many_takes_only_pairs(verifier, pair):
    with pytest.raises(InputError, match="pairs of photos"):
        list(verifier.verify_many([pair]))


def test_a_table_of_several_faces_is_never_compared_with_itself(verifier, photos):
    twice = verifier.embed(photos / "id.jpg").table.take(np.array([0, 0]))
    with pytest.raises(InputError, match="not FaceTable"):
        verifier.verify(twice, photos / "other.jpg")
    with pytest.raises(InputError, match="one row, not 2"):
        EnrolledFace(twice)


@pytest.mark.parametrize("name", ["fmr", "threshold"])
def test_the_threshold_and_its_fmr_cannot_drift_apart(verifier, name):
    with pytest.raises(AttributeError):
        setattr(verifier, name, getattr(verifier, name))


def test_a_face_is_not_saved_under_a_name_that_verify_would_refuse(verifier, photos, tmp_path):
    with pytest.raises(InputError, match=r"\.parquet"):
        verifier.embed(photos / "id.jpg").save(tmp_path / "holder.jpg")
    assert not list(tmp_path.iterdir())
