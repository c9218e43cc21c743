"""Drawings are no faces, covered faces are, and a portrait on the wall is not the visitor."""

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw

from facecov import Verifier
from support import portraits, scenes

COLLINS, HOPPER = portraits.collins()[:256, 100:356], scenes.scaled(portraits.hopper(), 0.6)


@pytest.fixture(scope="module")
def verifier(default_weights):
    return Verifier(threads=1)


def cartoon(skin, hair):
    image = Image.new("RGB", (300, 300), "white")
    draw = ImageDraw.Draw(image)
    draw.ellipse((70, 40, 230, 190), hair)
    draw.ellipse((60, 240, 240, 380), "navy")
    draw.ellipse((82, 75, 218, 245), skin)
    for x in (122, 178):
        draw.ellipse((x - 13, 135, x + 13, 151), "white")
        draw.ellipse((x - 7, 135, x + 7, 151), "black")
        draw.arc((x - 18, 120, x + 18, 140), 200, 340, hair, 4)
    draw.arc((140, 165, 160, 182), 20, 160, "sienna", 3)
    draw.chord((125, 185, 175, 217), 0, 180, "firebrick")
    return np.asarray(image)


def test_cartoons_are_no_faces(verifier):
    result = verifier.verify(cartoon("peachpuff", "saddlebrown"), cartoon("gold", "black"))
    assert [face.status for face in result.faces] == ["no-face", "no-face"]
    assert "drawing" in result.message


@pytest.mark.parametrize("photo", [COLLINS, HOPPER], ids=["collins", "hopper"])
def test_gray_and_smoothed_photos_are_no_drawings(verifier, photo):
    assert verifier.verify(photo[..., 1], cv2.bilateralFilter(np.ascontiguousarray(photo), 9, 50, 7))


@pytest.mark.parametrize(
    ("cover", "seed"),
    [(scenes.masked, 2), (scenes.masked, 6), (scenes.under_lines, 1), (scenes.under_lines, 2)],
)
def test_a_covered_face_is_found_where_it_is(verifier, cover, seed):
    bare = verifier.embed(COLLINS).table.landmarks[0]
    found = verifier.embed(cover(COLLINS // 3 + 120, bare, seed)).table.landmarks[0]
    np.testing.assert_allclose(found[:2], bare[:2], atol=8)


def test_a_portrait_behind_an_unclear_visitor_is_not_compared(verifier):
    visitor = np.pad(HOPPER, ((0, 0), (80, 0), (0, 0)), "edge")
    visitor[60:230, 225:320] = 128
    visitor[4:74, 4:74] = cv2.resize(COLLINS[30:210, 35:215], (70, 70), interpolation=cv2.INTER_AREA)
    result = verifier.verify(visitor, COLLINS)
    assert result.decision == "cannot-compare"
    assert "main face" in result.message
