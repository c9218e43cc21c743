"""The cascade, on the real default weights. Each of the peers' reported image faults is here."""

import cv2
import numpy as np
import pytest
from PIL import Image

from facecov import Verifier
from facecov.faces.align import crop_face
from facecov.faces.image.decode import read_photo
from facecov.models.card import ARCFACE_CROP
from support import portraits, scenes

COLLINS, HOPPER = portraits.collins()[:256, 100:356], portraits.hopper()
# Read off the pictures: x, y, width, height.
COLLINS_BOX, HOPPER_BOX = (78, 62, 92, 118), (170, 115, 180, 220)


@pytest.fixture(scope="module")
def verifier(default_weights):
    return Verifier(threads=1)


@pytest.fixture(scope="module")
def collins(verifier):
    return verifier.embed(COLLINS)


@pytest.fixture(scope="module")
def hopper(verifier):
    return verifier.embed(HOPPER)


def paste(canvas, picture, x, y):
    canvas[y : y + picture.shape[0], x : x + picture.shape[1]] = picture
    return canvas


def page(width, height):
    return np.full((height, width, 3), 230, np.uint8)


@pytest.mark.parametrize("angle", [15, 30, 45, 75, 90, 135, 180, 205, 270, 320])
def test_roll_changes_neither_a_person_nor_a_stranger(verifier, collins, hopper, angle):
    rolled = [verifier.embed(scenes.rolled(picture, angle)) for picture in (COLLINS, HOPPER)]
    assert verifier.verify(rolled[0], collins).score > 0.85
    assert verifier.verify(rolled[1], hopper).score > 0.85
    assert verifier.verify(*rolled).score < verifier.verify(collins, hopper).score + 0.1
    turn = rolled[0].table.measured["roll"][0] - collins.table.measured["roll"][0]
    assert abs((turn - angle + 180) % 360 - 180) < 6


def test_a_face_that_fills_a_large_frame(verifier, hopper):
    assert verifier.verify(scenes.jpeg(scenes.close_up(HOPPER, HOPPER_BOX)), hopper).score > 0.75


def test_an_aligned_crop(verifier, hopper):
    crop = crop_face(read_photo(HOPPER), hopper.table.landmarks[0], ARCFACE_CROP)
    assert verifier.verify(crop, hopper).score > 0.85


@pytest.mark.parametrize(("corner", "angle"), [(0, 0), (3, 0), (1, 90), (2, 180)])
def test_a_small_face_in_a_large_scene(verifier, hopper, corner, angle):
    scene = scenes.in_corner(scenes.rolled(scenes.head(HOPPER, HOPPER_BOX, 150), angle), corner)
    assert verifier.verify(scenes.jpeg(scene), hopper).score > 0.85


def test_a_phone_photo_is_reported_in_upright_coordinates(verifier, hopper):
    exif = Image.Exif()
    exif[0x0112] = 6
    large = scenes.scaled(HOPPER, 4)
    result = verifier.verify(scenes.jpeg(np.rot90(large), exif=exif), hopper)
    assert result.score > 0.9
    np.testing.assert_allclose(result.faces[0].landmarks, np.array(result.faces[1].landmarks) * 4, atol=16)
    np.testing.assert_allclose(result.faces[0].box, np.array(HOPPER_BOX) * 4, atol=80)


@pytest.mark.parametrize(
    ("side", "angle"), [(700, 0), (700, 90), (700, 180), (1400, 0), (3000, 0), (3000, 270)]
)
def test_a_second_face_of_similar_size_is_never_missed(verifier, hopper, side, angle):
    both = paste(page(side, side), scenes.head(HOPPER, HOPPER_BOX, 200), 20, 20)
    paste(both, scenes.rolled(scenes.head(COLLINS, COLLINS_BOX, 165), angle), side - 300, side - 300)
    result = verifier.verify(both, hopper)
    assert (result.decision, result.reason) == ("cannot-compare", "multiple-faces")


def test_only_the_chosen_face_can_match(default_weights, collins, hopper):
    both = paste(page(800, 400), scenes.head(HOPPER, HOPPER_BOX, 200), 10, 50)
    paste(both, scenes.head(COLLINS, COLLINS_BOX, 60), 365, 155)
    for policy, expected in [
        ("dominant", [True, False]),
        ("largest", [True, False]),
        ("center", [False, True]),
    ]:
        chooser = Verifier(face=policy, threads=1)
        assert [bool(chooser.verify(both, face)) for face in (hopper, collins)] == expected


def test_a_ghost_portrait_on_an_id_card_is_no_ambiguity(verifier, hopper):
    card = paste(page(1000, 630), scenes.head(HOPPER, HOPPER_BOX, 260), 40, 120)
    paste(card, scenes.head(HOPPER, HOPPER_BOX, 110) // 2 + 115, 800, 400)
    assert verifier.verify(card, hopper).score > 0.9


@pytest.mark.parametrize("x", [450, 463, 476])
def test_the_portrait_on_a_held_card_is_counted(verifier, hopper, x):
    selfie = paste(page(640, 480), scenes.head(HOPPER, HOPPER_BOX, 250), 20, 20)
    assert verifier.verify(selfie, hopper).faces[0].other_faces == 0
    paste(selfie, scenes.head(COLLINS, COLLINS_BOX, 48), x, 300)
    assert verifier.verify(selfie, hopper).faces[0].other_faces == 1


def test_a_tiny_face_is_refused(verifier, hopper):
    assert verifier.verify(scenes.head(HOPPER, HOPPER_BOX, 26), hopper).reason == "face-too-small"
    assert verifier.verify(scenes.head(HOPPER, HOPPER_BOX, 40), hopper)


def test_pictures_without_people_have_no_face(verifier, hopper):
    reasons = {
        name: verifier.verify(picture, hopper).reason for name, picture in scenes.without_people().items()
    }
    assert len(reasons) > 25
    assert {name: reason for name, reason in reasons.items() if reason != "no-face"} == {}


def test_landmarks_agree_with_opencv_s_decoder_on_an_upright_face(shared, hopper):
    detector = cv2.FaceDetectorYN.create(
        str(shared / "models/yunet/face_detection_yunet_2023mar.onnx"), "", HOPPER.shape[1::-1]
    )
    expected = detector.detect(HOPPER[..., ::-1].copy())[1][0]
    np.testing.assert_allclose(hopper.table.landmarks[0].ravel(), expected[4:14], atol=0.05 * HOPPER_BOX[3])
    np.testing.assert_allclose(hopper.table.boxes[0], expected[:4], atol=15)
