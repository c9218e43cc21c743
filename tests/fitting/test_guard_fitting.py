"""Learning a guard, and keeping it in a pack."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from facecov.errors import InputError
from facecov.faces.quality.decision import DecisionRule, Outcome
from facecov.faces.quality.flaws import KINDS
from facecov.faces.table import OK, FaceTable
from facecov.fitting.guard import fit_guard, with_children
from facecov.fitting.guard_examples import Examples
from facecov.fitting.perceptron import fit_perceptron
from facecov.models.guard import SHIPPED
from facecov.models.pack_io import load_pack, save_pack

SIZE, THRESHOLD = 64, 0.45
FLAW, CHILDHOOD = np.eye(SIZE, dtype=np.float32)[:2]


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def people(count, seed, shared=0):
    return unit(unit(np.random.default_rng(seed).standard_normal((count, SIZE), np.float32)) + shared)


def inputs(embeddings, flawed):
    """A network with one channel, whose mean shows the flaw."""
    return np.column_stack([embeddings, np.zeros(len(embeddings)), flawed]).astype(np.float32)


def examples_of(clean, flawed_rows):
    rows = np.concatenate([np.arange(len(clean)), flawed_rows])
    flawed = np.arange(len(rows)) >= len(clean)
    embeddings = unit(clean[rows] + 0.8 * np.outer(flawed, FLAW))
    return Examples(rows, np.tile(flawed[:, None], len(KINDS)), inputs(embeddings, flawed), clean[rows])


@pytest.fixture(scope="module")
def guard():
    clean = people(1000, 0)
    guard = fit_guard(examples_of(clean, np.arange(1000)), ("layer",), np.random.default_rng(0))
    return with_children(guard, people(200, 1, 0.8 * CHILDHOOD), np.full(200, 3.0), clean)


def pack_with(guard):
    pack = load_pack("default")
    return replace(pack, networks=(replace(pack.networks[0], own_guard=guard),))


def outcomes(guard, embeddings, flawed, a, b, stored=True):
    nuisances = {guard.key: guard.from_layers(inputs(embeddings, np.full(len(embeddings), flawed)))}
    blank = [""] * len(embeddings)
    faces = FaceTable.pending(
        blank,
        blank,
        statuses=np.full(len(blank), OK, object),
        embeddings={"sface": embeddings},
        nuisances=nuisances if stored else {},
    )
    scores = (embeddings[a] * embeddings[b]).sum(axis=1)
    return DecisionRule(pack_with(guard), faces, THRESHOLD).decide(a, b, scores)[scores >= THRESHOLD]


@pytest.mark.parametrize(
    ("shared", "flawed", "refusal"), [(FLAW, 1, Outcome.SHARED_FLAW), (CHILDHOOD, 0, Outcome.CHILDREN)]
)
def test_unseen_strangers_who_share_a_condition_are_refused(guard, shared, flawed, refusal):
    found = outcomes(guard, people(100, 2, 0.8 * shared), flawed, *np.triu_indices(100, 1))
    assert len(found) > 1000
    assert np.mean(found == refusal) > 0.99
    assert np.mean(found == Outcome.MATCH) < 0.002


def test_faces_stored_without_a_nuisance_are_guarded_by_their_embeddings(guard):
    found = outcomes(guard, people(100, 2, 0.8 * FLAW), 1, *np.triu_indices(100, 1), stored=False)
    assert np.mean(found == Outcome.SHARED_FLAW) > 0.7


def test_a_flaw_seen_on_one_group_is_not_taken_for_the_group():
    group = np.eye(SIZE, dtype=np.float32)[2]
    clean = np.concatenate([people(20, 7, group), people(500, 8, -group)])
    guard = fit_guard(examples_of(clean, np.arange(20)), ("layer",), np.random.default_rng(0))
    sound, flawed = people(100, 9, group), unit(people(100, 10, -group) + 0.8 * FLAW)
    # The flaw's part of such an embedding has a squared length of about 0.8² / (1 + 0.8²) = 0.39.
    assert guard.from_embedding(flawed)[:, 0].mean() > 0.2
    assert guard.from_layers(inputs(sound, np.zeros(100)))[:, 0].mean() < 0.1


def test_clean_genuine_pairs_still_match(guard):
    first = people(300, 3)
    both = np.concatenate([first, unit(first + people(300, 4))])
    assert np.mean(outcomes(guard, both, 0, np.arange(300), np.arange(300, 600)) == Outcome.MATCH) > 0.99


def test_youth_is_a_weighted_ridge_regression(guard):
    children, adults, ages = people(50, 5, CHILDHOOD), people(400, 6), np.arange(50.0)
    youths = np.concatenate([(1 - ages / 22).clip(0), np.zeros(400)])
    oracle = Ridge(10).fit(np.concatenate([children, adults]), youths, [5] * 50 + [1] * 400)
    found = with_children(guard, children, ages, adults).youth(children)[:, 0]
    np.testing.assert_allclose(found, oracle.predict(children), atol=0.005)


def test_a_perceptron_learns_what_no_line_can():
    random = np.random.default_rng(0)

    def draw(count):
        points = random.standard_normal((count, 3), np.float32)
        return points, np.abs(points[:, :1])

    fitted, (unseen, _) = fit_perceptron(draw, (16, 16), 1500, random), draw(2000)
    assert np.corrcoef(fitted(unseen)[:, 0], np.abs(unseen[:, 0]))[0, 1] > 0.97


def test_a_pack_keeps_its_guard_and_notices_damage(guard, tmp_path):
    save_pack(pack_with(guard), tmp_path)
    assert load_pack(tmp_path).networks[0].guard.content == guard.content
    [file] = tmp_path.glob("guard-*.npz")
    file.write_bytes(guard.content[:-1])
    with pytest.raises(InputError, match=f"{file.name} is damaged"):
        load_pack(tmp_path)


def test_a_pack_without_its_own_guard_gets_the_shipped_one(tmp_path):
    save_pack(load_pack("default"), tmp_path)
    assert "format = 1" in (tmp_path / "pack.toml").read_text()
    assert load_pack(tmp_path).networks[0].guard.content == (SHIPPED / "sface.npz").read_bytes()
