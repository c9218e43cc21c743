import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from facecov.faces.quality.flaws import FLAWS, KINDS, apply_flaws, draw_flaws
from facecov.faces.quality.flaws.canvas import Canvas
from support import portraits

FROM_CROP = np.array([[0.9, 0.1, 5], [-0.1, 0.9, 15], [0, 0, 1]])


@pytest.fixture(scope="module")
def image():
    return Image.fromarray(portraits.collins()).resize((120, 128))


@pytest.mark.parametrize("flaw", FLAWS.values(), ids=FLAWS)
def test_a_flaw_changes_the_photo_and_repeats_with_its_seed(image, flaw):
    one, again = (flaw.apply(image, FROM_CROP, flaw.amount(0.8), np.random.default_rng(1)) for _ in range(2))
    assert (one.size, one.mode) == (image.size, "RGB")
    assert one.tobytes() == again.tobytes() != image.tobytes()


def test_mixtures_cover_every_kind(image):
    random = np.random.default_rng(0)
    mixtures = [draw_flaws(random) for _ in range(100)]
    assert {flaw.kind for mixture in mixtures for flaw, _ in mixture} == set(KINDS)
    assert {len(mixture) for mixture in mixtures} == {1, 2, 3}
    assert {apply_flaws(image, FROM_CROP, mixture, random).size for mixture in mixtures} == {image.size}


def test_warps_sample_as_scipy_does(image):
    canvas = Canvas(image, FROM_CROP)
    x, y = canvas.places
    right, down = FROM_CROP[:2, :2] @ (2.3, -1.6)
    expected = ndimage.shift(canvas.pixels, (-down, -right, 0), order=1, mode="nearest")
    np.testing.assert_allclose(canvas.sampled(x + 2.3, y - 1.6), expected, atol=0.5)
