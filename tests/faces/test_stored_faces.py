"""What the commands do to a stored table, and with one whose photo has been replaced."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import facecov
from facecov import InputError, protocols
from facecov.evaluation.results import ErrorPair
from facecov.evaluation.stress import _Trial
from facecov.faces.detection.policy import FaceRule
from facecov.faces.pipeline import Pipeline
from facecov.faces.store.current import with_faces
from facecov.faces.store.embedding import embed_table
from facecov.faces.store.photos import aligned_crops
from facecov.faces.table_io import read_table, write_table
from facecov.fitting.data import embedded
from facecov.models.card import ARCFACE_CROP
from facecov.models.pack_io import load_pack
from facecov.report.sections.worst import show_pair
from support import commands, portraits

pytestmark = pytest.mark.usefixtures("default_weights")


@pytest.fixture
def people(tmp_path):
    for name, pixels in {"collins": portraits.collins(), "hopper": portraits.hopper()}.items():
        (tmp_path / "people" / name).mkdir(parents=True)
        Image.fromarray(pixels).save(tmp_path / "people" / name / "1.jpg")
        Image.fromarray(pixels[:, ::-1]).save(tmp_path / "people" / name / "2.jpg")
    return tmp_path / "people"


@pytest.fixture
def store(people, default_weights):
    path = people.with_name("f.parquet")
    embed_table(Pipeline(load_pack("default")), protocols.open_faces(people), FaceRule(), path)
    return path


@pytest.fixture
def outdated(people, store):
    """The first photo now has Hopper where Collins was, and a larger Collins beside her."""
    box = read_table(store).boxes[0]
    other = read_table(store).boxes[2]
    scale = box[2] / other[2]
    group = Image.new("RGB", (1700, 1100))
    hopper = Image.fromarray(portraits.hopper())
    corner = np.round(box[:2] - scale * other[:2]).astype(int)
    group.paste(hopper.resize(np.round(np.array(hopper.size) * scale).astype(int).tolist()), corner.tolist())
    group.paste(Image.fromarray(portraits.collins()).resize((1000, 1000)), (700, 50))
    group.save(people / "collins/1.jpg")
    return store


@pytest.mark.parametrize("mode", ["add", "update", "replace"])
def test_a_table_of_0_1_0_gains_the_measures_and_the_faces_that_it_missed(people, store, mode):
    pipeline, fresh = Pipeline(load_pack("default")), read_table(store)
    marked = {name: np.roll(vectors, 1, axis=1) for name, vectors in fresh.embeddings.items()}
    measured = {"roll": fresh.measured["roll"], "degradation": np.full(4, 0.99)}
    statuses = np.array(["ok", "ok", "ok", "no-face"], object)
    write_table(replace(fresh, embeddings=marked, measured=measured, nuisances={}, statuses=statuses), store)

    embed_table(pipeline, protocols.open_faces(people), FaceRule(), store, mode=mode)
    table = read_table(store)
    assert table.acquired.all()
    for name in ("quality", "degradation"):
        np.testing.assert_allclose(table.measured[name], fresh.measured[name], atol=0.02)
    for key, nuisances in fresh.nuisances.items():
        np.testing.assert_allclose(table.nuisances[key], nuisances, atol=0.02)
    expected = fresh.embeddings if mode == "replace" else marked
    np.testing.assert_equal(table.embeddings["sface"][:3], expected["sface"][:3])

    written = store.stat().st_mtime_ns
    embed_table(pipeline, protocols.open_faces(people), FaceRule(), store)
    assert store.stat().st_mtime_ns == written


def test_embeddings_of_the_wrong_size_are_refused(people, store):
    table = read_table(store)
    write_table(replace(table, embeddings={"sface": table.embeddings["sface"][:, :50]}), store)
    with pytest.raises(InputError, match="have 50 numbers, and those of sface have 128"):
        embedded(load_pack("default"), read_table(store), FaceRule(), None, mirror=True)
    with pytest.raises(InputError, match=r"f\.parquet is damaged"):
        embed_table(Pipeline(load_pack("default")), protocols.open_faces(people), FaceRule(), store)


def test_embed_keeps_rows_that_data_lacks_until_it_is_told_to_replace(people, store):
    before = read_table(store).embeddings
    shutil.rmtree(people / "hopper")
    done = commands.run("facecov", "embed", people, "--out", store)
    np.testing.assert_equal(read_table(store).embeddings, before)
    assert (done.returncode, "keeps 2 stored faces" in done.stderr) == (0, True)

    assert commands.run("facecov", "embed", store, "--out", store, "--face", "center").returncode == 0
    assert read_table(store).acquired.sum() == 4

    assert commands.run("facecov", "embed", people, "--out", store, "--replace").returncode == 0
    assert list(read_table(store).subjects) == ["collins"] * 2


def test_embed_refuses_other_settings_until_it_is_told_to_replace(people, store):
    before = store.read_bytes()
    done = commands.run("facecov", "embed", people, "--out", store, "--no-mirror")
    assert (done.returncode, store.read_bytes()) == (2, before)
    assert "--replace" in done.stderr
    assert (
        commands.run("facecov", "embed", people, "--out", store, "--no-mirror", "--replace").returncode == 0
    )
    assert not read_table(store).signature.mirror


def test_enrolling_does_not_discard_another_enrolled_face(people, tmp_path):
    out = tmp_path / "holder.parquet"
    facecov.Verifier().embed(people / "collins/1.jpg").save(out)
    before = out.read_bytes()
    done = commands.run("facecov", "embed", people / "hopper/1.jpg", "--out", out)
    assert (done.returncode, out.read_bytes()) == (2, before)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["holder.parquet", "people"]
    assert (
        commands.run("facecov", "embed", people / "hopper/1.jpg", "--out", out, "--replace").returncode == 0
    )
    assert facecov.Verifier().verify(out, people / "hopper/2.jpg")


def test_a_stored_box_does_not_choose_the_face_of_a_replaced_photo(outdated):
    vectors = embedded(load_pack("default"), read_table(outdated), FaceRule(), None, mirror=False).embeddings
    assert vectors["sface"][0] @ vectors["sface"][1] > 0.6


def test_fitting_training_and_curation_leave_out_a_replaced_photo(outdated, caplog):
    table = read_table(outdated)
    for faces in (
        embedded(load_pack("default"), table, FaceRule(), None, mirror=True),
        with_faces(table, "default", FaceRule(), None, embeddings=False),
    ):
        assert faces.acquired.tolist() == [False, True, True, True]
    assert "collins/1.jpg" in caplog.text


def test_no_crop_is_cut_from_a_replaced_photo(outdated):
    table = read_table(outdated)
    with pytest.raises(InputError, match="replaced"):
        aligned_crops(table, ARCFACE_CROP)
    shown = show_pair(ErrorPair(a=0, b=1, score=0.0), table).portraits
    assert [portrait.picture is None for portrait in shown] == [True, False]
    with pytest.raises(InputError, match="replaced"):
        _Trial(protocols.table(outdated), table, np.array([1]), np.array([0]), None, 0.5)


def test_a_copied_photo_is_not_a_replaced_one(people, store, tmp_path):
    table = replace(read_table(store), root=shutil.copytree(people, tmp_path / "copy"))
    assert len(aligned_crops(table, ARCFACE_CROP)) == 4
