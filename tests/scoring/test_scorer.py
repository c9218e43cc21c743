import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facecov import InputError, _core
from facecov.models.pack import Fusion
from facecov.scoring import Scorer
from facecov.scoring.scorer import tile_pairs


def unit(vectors):
    vectors = np.asarray(vectors, np.float64)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@given(st.integers(0, 2**32), st.lists(st.integers(8, 140), min_size=1, max_size=5), st.integers(0, 9000))
def test_scores_agree_with_float64_numpy(isa, seed, sizes, pairs):
    rng = np.random.default_rng(seed)
    embeddings = {f"n{i}": rng.normal(size=(70, size)).astype(np.float32) for i, size in enumerate(sizes)}
    tpe = {"n0": rng.normal(size=(rng.integers(8, 150), sizes[0])).astype(np.float32)}
    weights = {name: rng.uniform(0.1, 2) for name in embeddings}
    detection = rng.choice([0.5, 0.75, 0.9], 70).astype(np.float32)
    a, b = rng.integers(70, size=(2, pairs))

    scorer = Scorer(embeddings, detection, tpe=tpe, weights=weights, fusion=Fusion(0.75, 0.8), threads=3)

    projected = [unit(unit(x) @ tpe[name].T if name in tpe else x) for name, x in embeddings.items()]
    cosines = [(x[a] * x[b]).sum(axis=1) for x in projected]
    factor = np.where(np.minimum(detection[a], detection[b]) <= 0.75, 0.8, 1)
    fused = sum(w * s for w, s in zip(weights.values(), cosines, strict=True)) / sum(weights.values())
    assert scorer.systems == (*embeddings, "fusion")
    np.testing.assert_allclose(scorer.score(a, b), [*cosines, fused * factor], atol=2e-6)


@pytest.mark.parametrize("size", [3, 37, 128, 512])
def test_a_pair_has_the_same_bits_alone_listed_swapped_or_in_a_tile(isa, size):
    rng = np.random.default_rng(size)
    embeddings = {name: rng.normal(size=(300, size)).astype(np.float32) for name in "xy"}
    detection = rng.random(300).astype(np.float32)
    settings = {"tpe": {"y": rng.normal(size=(21, size)).astype(np.float32)}, "fusion": Fusion(0.5, 0.8)}
    scorer = Scorer(embeddings, detection, **settings)
    rows, columns = range(5, 74), range(100, 299)
    a, b = tile_pairs(rows, columns)

    listed = scorer.score(a, b)

    np.testing.assert_array_equal(scorer.score_tile(rows, columns), listed)
    np.testing.assert_array_equal(scorer.score(b, a), listed)
    two = [a[777], b[777]]
    alone = Scorer({name: x[two] for name, x in embeddings.items()}, detection[two], **settings)
    np.testing.assert_array_equal(alone.score([0], [1])[:, 0], listed[:, 777])


@pytest.mark.parametrize("tpe", [{}, {"x": np.eye(4, dtype=np.float32)}])
@pytest.mark.parametrize("bad", [0, np.nan, np.inf])
def test_a_bad_vector_in_one_network_never_scores(isa, bad, tpe):
    good = np.ones((3, 4), np.float32)
    damaged = good.copy()
    damaged[1] = bad
    scorer = Scorer({"x": damaged, "y": good}, tpe=tpe)
    assert scorer.acquired.tolist() == [True, False, True]
    assert np.isnan(scorer.score([0, 1], [1, 1])).all()
    np.testing.assert_allclose(scorer.score([0], [2]), 1)


def test_extreme_lengths_score_like_unit_vectors(isa):
    vectors = np.random.default_rng(0).normal(size=(4, 32))
    scaled = (vectors * [[1e30], [1e30], [1e-30], [1e-30]]).astype(np.float32)
    before = scaled.copy()
    scores = Scorer({"x": scaled}).score([0, 2, 1], [1, 3, 2])
    np.testing.assert_allclose(scores[0], (unit(vectors) @ unit(vectors).T)[[0, 2, 1], [1, 3, 2]], atol=1e-6)
    np.testing.assert_array_equal(scaled, before)


def test_one_plain_network_is_its_own_primary_system():
    scorer = Scorer({"x": np.eye(2, dtype=np.float32)})
    assert (scorer.systems, scorer.primary) == (("x",), "x")


@pytest.mark.parametrize(
    "rows", [[2], [-1], [2**32], [0.5], np.array([-1], np.int32), np.array([2], np.int32)]
)
def test_rows_out_of_range_are_refused(rows):
    with pytest.raises(IndexError):
        Scorer({"x": np.eye(2, dtype=np.float32)}).score([0], rows)


def test_bad_shapes_are_refused():
    eye = np.eye(3, dtype=np.float32)
    for embeddings, settings in [
        ({"x": eye, "y": eye[:2]}, {}),
        ({"x": eye[0]}, {}),
        ({"x": eye}, {"tpe": {"x": eye[:, :2]}}),
        ({"x": eye}, {"weights": {"x": 0}}),
        ({"x": eye}, {"weights": {"y": 1}}),
        ({"x": eye}, {"detection_scores": eye[0, :2]}),
    ]:
        with pytest.raises(InputError):
            Scorer(embeddings, **settings)
    with pytest.raises(ValueError, match="b must have shape"):
        Scorer({"x": eye}).score([0, 1], [0])
    with pytest.raises(IndexError):
        _core.score.cosine_tile(eye, eye[0], (0, 1), (2, 4), np.empty(2, np.float32))
