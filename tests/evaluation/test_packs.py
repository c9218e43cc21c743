"""Evaluating packs: on photos, on stored embeddings, and against each other."""

from dataclasses import replace

import numpy as np
import pytest

import facecov
from facecov import evaluate, protocols
from facecov.faces.pipeline import cluster as cluster_pipeline
from facecov.faces.table import FaceTable
from facecov.models.pack_io import load_pack
from facecov.models.subjects import subject_hashes
from facecov.protocols.protocol import Protocol
from support import portraits, scenes


@pytest.fixture(scope="module")
def stored():
    """Made-up embeddings under the default pack's signature, so no photo is read."""
    rng, subject = np.random.default_rng(0), np.arange(300) // 5
    vectors = (rng.normal(size=(60, 128))[subject] + 1.5 * rng.normal(size=(300, 128))).astype(np.float32)
    names = [f"person {number}" for number in subject]
    signature = load_pack("default").signature(mirror=True)
    columns = {
        "statuses": np.full(300, "ok", object),
        "embeddings": {"sface": vectors},
        "signature": signature,
    }
    return Protocol("stored", FaceTable.pending(names, names, **columns))


def test_packs_are_compared_on_the_same_pairs(stored):
    default = load_pack("default")
    halved = replace(default.networks[0], tpe=np.eye(64, 128, dtype=np.float32))
    packs = [default, replace(default, name="halved", networks=(halved,)), default]

    results = evaluate(stored, model=packs, threshold=0.2)

    assert list(results.systems) == ["default (1)", "halved", "default (3)"]
    assert results.overall.tar_at_far == evaluate(stored).overall.tar_at_far
    assert {row.metric for row in results.differences} == {"tar", "fmr", "fnmr"}
    for row in results.differences:
        if row.system == "default (3)":
            assert (row.difference, row.significant) == (0, False)
        elif row.metric == "tar":
            assert row.interval[0] < row.difference < row.interval[1] < 0


def test_subjects_of_the_fit_are_warned_of(stored, caplog):
    fitted = replace(load_pack("default"), fitted_subjects=subject_hashes(["person 3", "person 4", "other"]))
    (note,) = (note for note in evaluate(stored, model=fitted).run.notes if "fitted on" in note)
    assert note.startswith("2 of the 60 subjects")
    assert note in caplog.text


def test_the_packs_own_threshold(stored):
    results = evaluate(stored, pack_threshold=True)
    expected = load_pack("default").threshold(stored.faces.signature, 1e-4)
    assert (results.overall.at_threshold.threshold, results.run.threshold_from) == (expected, "pack")


def test_photos_get_the_scores_that_verification_gives(default_weights, tmp_path):
    for name, pixels in (("collins", portraits.collins()), ("hopper", portraits.hopper())):
        (tmp_path / name).mkdir()
        (tmp_path / name / "1.jpg").write_bytes(scenes.jpeg(pixels))
        (tmp_path / name / "2.jpg").write_bytes(scenes.jpeg(scenes.scaled(pixels, 0.6)))
    (tmp_path / "hopper/3.jpg").write_bytes(b"not a photo")

    results = evaluate(protocols.folder(tmp_path), threshold=-1, worst=1)

    (pair,) = results.worst.false_matches
    verified = facecov.Verifier().verify(results.faces.file(pair.a), results.faces.file(pair.b))
    assert pair.score == pytest.approx(verified.score, abs=1e-6)
    overall, (source,) = results.overall, results.run.sources
    assert (overall.genuine, overall.impostor, overall.impostor_acquired) == (4, 6, 4)
    assert (overall.at_threshold.fnmr, overall.at_threshold.fnmr_acquired) == (0.5, 0)
    assert (source.failures, source.device) == ({"unreadable": 1}, "cpu")
    assert {"yaw_difference", "sharpness"} <= set(results.systems["sface"].covariates)


def test_embeddings_are_compared_as_packs_are_where_they_are_not_fused():
    protocol = protocols.demo(100)
    first, second = (vectors.copy() for vectors in protocol.faces.embeddings.values())
    second[:20] = 0  # its failures are not the first model's
    both = {"a": first, "b": second}

    results = evaluate(protocol, embeddings=both, fuse=False, default_slices=False)

    assert (results.primary, list(results.systems)) == ("a", ["a", "b"])
    for name, vectors in both.items():
        alone = evaluate(protocol, embeddings={name: vectors}, default_slices=False).systems[name].overall
        assert results.systems[name].overall.tar_at_far == alone.tar_at_far
    (row,) = (row for row in results.differences if row.far == 1e-2)
    assert (row.system, row.baseline, row.significant, row.difference < 0) == ("b", "a", True, True)
    assert any("--no-fuse" in note for note in evaluate(protocol, embeddings=both).run.notes)
    shared = evaluate(protocol, embeddings=both, fuse=False, threshold=0.3, default_slices=False)
    assert any("scale of its own" in note for note in shared.run.notes)


def test_packs_keep_their_embeddings_in_any_order_and_share_those_that_are_equal(
    default_weights, tmp_path, monkeypatch
):
    for name, pixels in (("collins", portraits.collins()), ("hopper", portraits.hopper())):
        (tmp_path / "people" / name).mkdir(parents=True)
        (tmp_path / "people" / name / "1.jpg").write_bytes(scenes.jpeg(pixels))
    default = load_pack("default")
    (network,) = default.networks
    refitted = replace(default, name="refitted", networks=(replace(network, tpe=np.eye(64, 128, dtype="f")),))
    scaled = replace(network.card, normalisation=replace(network.card.normalisation, std=(2.0, 2.0, 2.0)))
    other = replace(default, name="other", networks=(replace(network, card=scaled),))
    people, store = protocols.folder(tmp_path / "people"), tmp_path / "faces.parquet"
    opened, original = [], cluster_pipeline.open_pipeline
    monkeypatch.setattr(
        cluster_pipeline,
        "open_pipeline",
        lambda pack, *rest, **settings: opened.append(pack.name) or original(pack, *rest, **settings),
    )

    evaluate(people, model=[default, other, refitted], faces=store)
    stored = {file.name: file.read_bytes() for file in tmp_path.glob("*.parquet")}
    assert (opened, len(stored)) == (["default", "other"], 2)
    evaluate(people, model=[other, default], faces=store)
    assert {file.name: file.read_bytes() for file in tmp_path.glob("*.parquet")} == stored
