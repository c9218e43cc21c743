import numpy as np
import pytest
from sklearn.metrics import roc_curve

from facecov.fitting import tpe
from facecov.fitting.people import People
from facecov.fitting.validation import ValidationPairs
from support.populations import pack_of, population

PACK = pack_of("net")


def fit_on(table, threads=1):
    random, everyone = np.random.default_rng(0), People.of(table)
    judging, learning = everyone.divide(1 / 3, random)
    return tpe.fit_tpe(table.embeddings["net"], learning, ValidationPairs(judging, random), random, threads)


def tar(vectors, subjects):
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    a, b = np.triu_indices(len(unit), 1)
    far, tar, _ = roc_curve(subjects[a] == subjects[b], (unit @ unit.T)[a, b])
    return tar[far <= 1e-3].max()


@pytest.mark.parametrize("scale", [0.3, 1, 30])
def test_the_gradient_matches_finite_differences(isa, scale):
    random = np.random.default_rng(0)
    matrix = (scale * random.normal(size=(5, 9))).astype(np.float32)
    triplets = random.normal(size=(3, 21, 9))
    triplets = (triplets / np.linalg.norm(triplets, axis=2, keepdims=True)).astype(np.float32)

    def loss(w):
        a, p, n = triplets.astype(float) @ w.T
        return np.logaddexp(0, -((a * p).sum(axis=1) - (a * n).sum(axis=1))).mean()

    nudges = 1e-6 * np.eye(matrix.size).reshape(-1, *matrix.shape)
    expected = (
        np.reshape([loss(matrix + nudge) - loss(matrix - nudge) for nudge in nudges], matrix.shape) / 2e-6
    )
    np.testing.assert_allclose(tpe.gradient(matrix, *triplets), expected, atol=1e-4 * np.abs(expected).max())


def test_it_removes_a_nuisance_for_strangers_too_and_alike_on_any_number_of_threads():
    table, strangers = (population(PACK, 90, noise=0.9, nuisance=5, seed=seed) for seed in (0, 1))
    fitted, vectors = fit_on(table), strangers.embeddings["net"]
    assert fitted.gain.clear
    assert tar(vectors @ fitted.matrix.T, strangers.subjects) > tar(vectors, strangers.subjects) + 0.3
    np.testing.assert_array_equal(fit_on(table, threads=2).matrix, fitted.matrix)


def test_it_stops_early_where_there_is_nothing_to_learn():
    fitted = fit_on(population(PACK, 90))
    assert not fitted.gain.clear
    assert fitted.steps_tried < tpe.MAX_STEPS / 2


@pytest.mark.parametrize(("rank", "dimensions"), [(100, 128), (256, 256)])
def test_it_drops_dimensions_only_where_they_hold_nothing(rank, dimensions):
    table = population(PACK, 90, noise=1.7, size=256)
    table.embeddings["net"][:, rank:] = 0
    assert fit_on(table).matrix.shape == (dimensions, 256)
