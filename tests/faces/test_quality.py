"""A face's problems, and the retakes that they lead to."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from facecov.faces.align import crop_face, crop_source
from facecov.faces.image.photo import Photo
from facecov.faces.quality import measures
from facecov.faces.quality.decision import DecisionRule, Outcome
from facecov.faces.quality.problems import find_problems
from facecov.faces.table import OK, FaceTable
from facecov.models.card import ARCFACE_CROP
from facecov.models.pack_io import load_pack
from support.portraits import collins

LANDMARKS = np.array([[(204, 101), (247, 103), (224, 126), (203, 141), (244, 143)]], np.float32)


def measured(pixels):
    face = Photo.of_pixels(pixels.clip(0, 255).astype(np.uint8)), LANDMARKS[0], ARCFACE_CROP
    return measures.appearance(crop_face(*face)[None], LANDMARKS) | measures.framing([crop_source(*face)])


def covered(pixels, top, bottom, colour):
    pixels[top:bottom, 180:270] = colour
    return pixels


CHANGES = {
    "blur": lambda pixels: ndimage.uniform_filter1d(pixels, 19, axis=1),
    "dark": lambda pixels: pixels * 0.12,
    "bright": lambda pixels: pixels * 2.5,
    "cut-off": lambda pixels: pixels[:, :240],
    "eyes-covered": lambda pixels: covered(pixels, 88, 116, 15),
    "mouth-covered": lambda pixels: covered(pixels, 116, 180, (150, 200, 230)),
}


def test_a_sound_portrait_has_no_problem():
    assert not any(flags.any() for flags in find_problems(measured(collins())).values())


@pytest.mark.parametrize("problem", CHANGES)
def test_a_flaw_is_named(problem):
    assert find_problems(measured(CHANGES[problem](collins())))[problem].all()


def test_texture_is_the_laplacian_over_the_contrast():
    crop = collins()[60:172, 170:282]
    gray = crop[42:98, 28:84] @ (0.299, 0.587, 0.114)
    found = measures.texture(crop[None])
    assert found["sharpness"] == pytest.approx(abs(ndimage.laplace(gray))[1:-1, 1:-1].mean() / gray.std())
    assert found["brightness"] == pytest.approx(gray.mean() / 255)


def test_a_low_score_asks_for_a_retake_only_where_a_face_has_a_problem():
    faces = FaceTable.pending([""] * 3, [""] * 3, statuses=np.full(3, OK, object))
    values = {"quality": np.array([0.9, 0.6, np.nan]), "blur": np.array([0, 1, np.nan])}
    rule = DecisionRule(load_pack("default"), replace(faces, measured=values), 0.42)
    outcomes = rule.decide(np.array([0, 0, 0, 0]), np.array([0, 1, 1, 2]), np.array([0.3, 0.3, -0.1, 0.3]))
    assert outcomes.tolist() == [Outcome.NO_MATCH, Outcome.RETAKE, Outcome.NO_MATCH, Outcome.NO_MATCH]
