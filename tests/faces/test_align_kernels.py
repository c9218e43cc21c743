import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import data, transform

from facecov import _core
from facecov.faces.image import geometry

pytestmark = pytest.mark.usefixtures("isa")
seeds = st.integers(0, 2**32 - 1)


def view_transform(centre, scale, roll, flip=False):
    return geometry.View(complex(*centre), scale, roll, 112, flip).transform()


def warp(image, matrix, size=(112, 112)):
    out = np.full((1, size[1], size[0], 3), 7, np.uint8)
    _core.align.warp([image], [matrix[:2]], out)
    return out[0]


@given(seeds, st.booleans())
def test_similarity_agrees_with_scikit_image(seed, reflected):
    rng = np.random.default_rng(seed)
    points = rng.uniform(-500, 4000, (5, 2))
    target = points * [-1, 1] / 9 + rng.normal(size=(5, 2)) if reflected else rng.uniform(0, 112, (5, 2))
    fitted = _core.align.fit_similarity(points[None], target)[0]
    expected = transform.estimate_transform("similarity", points, target).params[:2]
    np.testing.assert_allclose(fitted, expected, atol=1e-7)
    assert np.linalg.det(fitted[:, :2]) > 0


def test_coinciding_points_have_no_similarity():
    assert np.isnan(_core.align.fit_similarity(np.full((1, 5, 2), 0.1), np.eye(5, 2))).all()


@given(seeds)
def test_warp_agrees_with_scikit_image_and_opencv(seed):
    rng = np.random.default_rng(seed)
    image = rng.integers(0, 256, (*rng.integers(1, 200, 2), 3), np.uint8)
    size = tuple(rng.integers(1, 170, 2).tolist())
    centre = rng.uniform(-20, 200, 2)
    matrix = view_transform(centre, rng.uniform(0.7, 4), rng.uniform(0, 360), flip=rng.random() < 0.3)
    ours = warp(image, matrix, size).astype(float)
    exact = transform.warp(
        image.astype(float), np.linalg.inv(matrix), output_shape=size[::-1], order=1, clip=False
    )
    assert np.abs(ours - exact).max() <= 0.53
    # OpenCV 4 rounds positions to 1/32 of a pixel, which shows on noise.
    assert np.abs(ours - cv2.warpAffine(image, matrix[:2], size)).mean() < 1.5


@pytest.mark.parametrize("shrink", [2, 2.5, 3.3, 8, 16])
def test_shrinking_agrees_with_area_averaging(shrink):
    image = cv2.resize(data.astronaut(), (1320, 1320), interpolation=cv2.INTER_CUBIC)
    side = int(1320 / shrink)
    expected = cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)
    ours = warp(image, geometry.scaling(side / 1320), (side, side))
    assert np.abs(ours.astype(int) - expected)[1:-1, 1:-1].mean() < 2.5


@pytest.mark.parametrize("shrink", [2, 3.7, 9])
def test_fine_detail_does_not_alias(shrink):
    checks = np.repeat((np.indices((1500, 1500)).sum(0) % 2 * 255).astype(np.uint8)[..., None], 3, 2)
    matrix = view_transform((750.0, 750.0), 1 / shrink, 17)
    assert warp(checks, matrix).std() < 12
    assert cv2.warpAffine(checks, matrix[:2], (112, 112)).std() > 35


@given(seeds, st.sampled_from([0.2, 1.0]))
def test_strides_do_not_matter(seed, scale):
    rng = np.random.default_rng(seed)
    image = rng.integers(0, 256, (120, 90, 6), np.uint8)[::-1, ::2, ::-2].swapaxes(0, 1)
    matrix = view_transform((50.0, 20.0), scale, rng.uniform(0, 360))
    np.testing.assert_array_equal(warp(image, matrix, (112, 112)), warp(image.copy(), matrix, (112, 112)))


def test_a_batch_has_each_crop_and_then_its_mirror_on_any_number_of_threads():
    images = [data.astronaut()[i * 9 :] for i in range(7)]
    matrices = [view_transform((200.0, 150.0), 0.4 + i / 9, i * 20) for i in range(7)]
    out = np.empty((14, 112, 97, 3), np.uint8)
    _core.align.warp(images, np.array(matrices)[:, :2], out, mirror=True, threads=3)
    np.testing.assert_array_equal(
        out[::2], [warp(*each, (97, 112)) for each in zip(images, matrices, strict=True)]
    )
    np.testing.assert_array_equal(out[1::2], out[::2, :, ::-1])


@given(
    st.lists(st.floats() | st.floats(-3, 3), min_size=6, max_size=6),
    st.tuples(st.integers(0, 9), st.integers(0, 9)),
    st.tuples(st.integers(0, 9), st.integers(0, 9)),
)
def test_any_transform_is_refused_or_stays_within_the_picture_s_values(entries, shape, size):
    try:
        out = warp(np.full((*shape, 3), 100, np.uint8), np.reshape(entries, (2, 3)), size)
    except ValueError:
        out = None
    assert out is None or (np.isfinite(entries).all() and (out <= 100).all())


def test_shapes_and_types_are_checked():
    image, out, signature = np.zeros((8, 8, 3), np.uint8), np.zeros((1, 4, 4, 3), np.uint8), [np.eye(2, 3)]
    with pytest.raises(ValueError, match="an image must have shape"):
        _core.align.warp([image[..., :2]], signature, out)
    with pytest.raises(ValueError, match="transforms must have shape"):
        _core.align.warp([image, image], signature, out)
    with pytest.raises(ValueError, match="out must have shape"):
        _core.align.warp([image], signature, out, mirror=True)
    with pytest.raises(ValueError, match="singular"):
        _core.align.warp([image], np.zeros((1, 2, 3)), out)
    with pytest.raises(TypeError):
        _core.align.warp([image / 255], signature, out)
    with pytest.raises(TypeError):
        _core.align.warp([image], signature, out[:, ::2])
    with pytest.raises(ValueError, match="points must have shape"):
        _core.align.fit_similarity(np.zeros((1, 4, 2)), np.zeros((5, 2)))


def test_an_unknown_instruction_set_is_refused():
    with pytest.raises(ValueError, match="choose from baseline"):
        _core.isa.select("mmx")


@pytest.mark.parametrize("scale", [1.3, 0.6, 0.3, 0.11])
@pytest.mark.parametrize("centre", [(400, 350), (15, 690), (-900, 0)])
def test_shortcuts_draw_what_sampling_each_view_draws(isa, scale, centre):
    """Views at right angles, and those that reflect or lie within the one before, take shortcuts."""
    image = np.random.default_rng(0).integers(256, size=(701, 803, 3), dtype=np.uint8)
    views = [(30, False), (330, True), (330, False), (0, False), (180, False), (90, False), (270, True)]
    maps = [geometry.View(complex(*centre), scale, roll, 64, flip).transform()[:2] for roll, flip in views]
    together, alone = np.empty((2, len(views), 64, 64, 3), np.uint8)
    _core.align.warp([image] * len(views), maps, together)
    _core.align.warp([image.copy() for _ in views], np.add(maps, [[0, 1e-8, 0], [0, 0, 0]]), alone)
    difference = np.abs(together.astype(int) - alone)
    assert difference.max() <= 1
    assert difference.mean() < 0.05
