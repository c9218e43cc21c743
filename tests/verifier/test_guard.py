"""Two photos that share a flaw look alike to a network, whoever they show."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter
from scipy import ndimage

from facecov import Verifier
from facecov.faces.table import FaceTable
from facecov.models.loading import open_model
from facecov.models.pack_io import load_pack
from facecov.verifier import EnrolledFace
from support import portraits, scenes
from support.crops import portrait_crops

STRANGERS = (portraits.collins(), scenes.scaled(portraits.hopper(), 0.5))


def blurred(pixels, sigma=5):
    return np.asarray(Image.fromarray(pixels).filter(ImageFilter.GaussianBlur(sigma)))


def pixelated(pixels):
    image = Image.fromarray(pixels)
    return np.asarray(image.reduce(7).resize(image.size, Image.Resampling.NEAREST))


def shaken(pixels):
    return ndimage.convolve(pixels, np.eye(13)[..., None] / 13)


def unmeasured(face):
    return EnrolledFace(replace(face.table, measured={}, nuisances={}))


@pytest.fixture(scope="module")
def verifier(default_weights):
    return Verifier(device="cpu")


@pytest.fixture(scope="module")
def lenient(default_weights):
    """The threshold alone would let these two people's pixelated photos match."""
    return Verifier(device="cpu", threshold=0.22)


@pytest.mark.parametrize("flaw", [blurred, pixelated, shaken])
def test_each_flaw_shows_and_a_sound_photo_has_none(verifier, flaw):
    for pixels in STRANGERS:
        sound, flawed = (
            verifier.embed(each).table.measured["degradation"] for each in (pixels, flaw(pixels))
        )
        assert sound < 0.2
        assert 0.3 < flawed <= 1


def test_the_rounding_of_int8_is_no_flaw(default_weights):
    [network], crops = load_pack("default").networks, portrait_crops(24)
    sessions = (
        open_model(network.card, device="cpu", layers=network.guard.layers, fastest=fastest)
        for fastest in (True, False)
    )
    rounded, exact = (network.guard.nuisances(*each.run(crops).values())[:, 0] for each in sessions)
    assert abs(rounded.mean() - exact.mean()) < 0.015


def test_a_bar_over_the_eyes_shows(verifier):
    pixels = STRANGERS[0].copy()
    (left, y), (right, _) = verifier.embed(pixels).table.landmarks[0, :2].round().astype(int)
    pixels[y - 12 : y + 14, left - 20 : right + 20] = 90
    assert verifier.embed(pixels).table.measured["degradation"] > 0.3


def test_enlarged_eyes_show_and_ask_for_a_retake(verifier):
    pixels = STRANGERS[0]
    eyes = verifier.embed(pixels).table.landmarks[0, :2, ::-1, None, None]
    places = np.indices(pixels.shape[:2], float)
    for eye in eyes:
        near = 1 - 4 * ((places - eye) ** 2).sum(axis=0) / ((eyes[0] - eyes[1]) ** 2).sum()
        places = eye + (places - eye) * (1 - 0.45 * near.clip(0))
    warped = np.dstack([ndimage.map_coordinates(band, places, order=1) for band in pixels.transpose(2, 0, 1)])
    result = Verifier(device="cpu", threshold=0.9).verify(pixels, warped)
    assert (result.decision, result.reason) == ("cannot-compare", "low-quality")
    assert [list(face.problems) for face in result.faces] == [[], ["distorted"]]


def test_strangers_with_one_flaw_do_not_match(lenient):
    faces = [lenient.embed(pixelated(pixels)) for pixels in STRANGERS]
    assert np.vdot(*(face.table.embeddings["sface"] for face in faces)) > lenient.threshold
    result = lenient.verify(*faces)
    assert (result.decision, result.reason, result.score) == ("cannot-compare", "low-quality", None)
    assert lenient.verify(*map(pixelated, STRANGERS)).reason == "low-quality"


def test_one_sound_photo_or_a_clear_score_still_decides(verifier):
    collins, hopper = STRANGERS
    assert verifier.verify(collins, blurred(collins, 3)).decision == "match"
    assert verifier.verify(blurred(collins, 3), blurred(collins[:, ::-1], 3)).decision == "match"
    assert verifier.verify(collins, hopper).decision == "no-match"


def test_an_enrolled_face_keeps_its_degradation(lenient, tmp_path):
    for name, pixels in zip("ab", STRANGERS, strict=True):
        lenient.embed(pixelated(pixels)).save(tmp_path / f"{name}.parquet")
    assert lenient.verify(tmp_path / "a.parquet", tmp_path / "b.parquet").reason == "low-quality"


def test_a_face_stored_without_its_nuisance_is_guarded_by_its_embedding(lenient):
    collins, hopper = STRANGERS
    assert (
        lenient.verify(unmeasured(lenient.embed(pixelated(collins))), pixelated(hopper)).reason
        == "low-quality"
    )
    stored = unmeasured(lenient.embed(collins))
    assert lenient.verify(stored, collins[:, ::-1])
    assert lenient.verify(stored, stored)


def test_stored_rows_without_the_measure_join_new_ones(verifier):
    new = verifier.embed(STRANGERS[0])
    joined = FaceTable.concatenate([unmeasured(new).table, new.table, unmeasured(new).table])
    [nuisances] = joined.nuisances.values()
    assert np.isnan(joined.measured["degradation"]).tolist() == [True, False, True]
    assert np.isnan(nuisances).any(axis=1).tolist() == [True, False, True]


def test_blurred_lfw_strangers_do_not_match(default_weights, shared):
    photos = [min(person.iterdir()) for person in sorted((shared / "data/lfw").glob("B*"))[:25]]
    central = Verifier(device="cpu", face="center")
    faces = [central.embed(blurred(np.asarray(Image.open(photo)), 4.5)) for photo in photos]
    vectors = np.concatenate([face.table.embeddings["sface"] for face in faces])
    alike = np.argwhere(np.triu(vectors @ vectors.T >= central.threshold, 1))
    assert len(alike) >= 2
    assert {central.verify(faces[a], faces[b]).decision for a, b in alike} == {"cannot-compare"}


def with_moustache_and_brows(verifier, pixels):
    """Places are in eye distances from between the eyes."""
    left, right = verifier.embed(pixels).table.landmarks[0, :2] @ (1, 1j)
    mask = Image.new("L", pixels.shape[1::-1])
    for mark in np.array([(0.95j, 0.5 + 1.05j), (0.2 - 0.3j, 0.8 - 0.28j)]):
        for points in (mark, -mark.conj()):
            places = (left + right) / 2 + points * (right - left)
            ImageDraw.Draw(mask).line(
                [(at.real, at.imag) for at in places], 255, round(abs(right - left) / 6)
            )
    cover = np.asarray(mask.filter(ImageFilter.GaussianBlur(0.7)))[..., None] / 255
    return verifier.embed((pixels * (1 - 0.9 * cover)).astype(np.uint8))


def test_a_drawn_moustache_and_brows_show(verifier):
    for pixels in STRANGERS:
        assert with_moustache_and_brows(verifier, pixels).table.measured["degradation"] > 0.25


def test_cfp_strangers_with_a_drawn_moustache_and_brows_do_not_match(default_weights, shared):
    central = Verifier(device="cpu", face="center")
    # The guard was not fitted on these people.
    photos = (shared / f"data/cfp/Data/Images/{person:03}/frontal/01.jpg" for person in range(1, 41))
    faces = [with_moustache_and_brows(central, np.asarray(Image.open(photo))) for photo in photos]
    vectors = np.concatenate([face.table.embeddings["sface"] for face in faces])
    alike = np.argwhere(np.triu(vectors @ vectors.T >= central.threshold, 1))
    assert len(alike) >= 5
    assert {central.verify(faces[a], faces[b]).decision for a, b in alike} == {"cannot-compare"}
