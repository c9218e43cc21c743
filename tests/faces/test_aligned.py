"""Aligned crops reach the network as they are."""

import pickle

import numpy as np
import pytest
from PIL import Image

from facecov import Verifier, evaluate, load_pack, protocols
from facecov.faces.align import crop_face
from facecov.faces.image.photo import Photo
from facecov.faces.pipeline import Pipeline
from facecov.models.card import ARCFACE_CROP
from support import portraits


@pytest.fixture(scope="module")
def crops(default_weights):
    """Two of each of two people."""
    verifier, found = Verifier(threads=1), []
    for pixels in portraits.collins(), portraits.hopper():
        landmarks = verifier.embed(pixels).table.landmarks[0]
        found += [crop_face(Photo.of_pixels(pixels), landmarks + shift, ARCFACE_CROP) for shift in (0, 1)]
    return np.array(found)


@pytest.fixture(scope="module")
def direct(crops):
    """What the network gives for the crops and their mirror images."""
    [embedder] = Pipeline(load_pack("default"), threads=1).worker().embedders
    return embedder.embed(np.stack([crops, crops[:, :, ::-1]], axis=1).reshape(-1, 112, 112, 3), 2).vectors


def save(folder, images):
    for number, image in enumerate(images):
        (folder / f"p{number // 2}").mkdir(exist_ok=True)
        image.save(folder / f"p{number // 2}/{number}.png")
    return protocols.folder(folder)


def likeness(results, direct):
    [vectors] = results.faces.embeddings.values()
    return (vectors * direct).sum(axis=1).min()


@pytest.mark.parametrize(("side", "least"), [(112, 0.99999), (224, 0.99)])
def test_a_data_set_of_crops_is_recognised(tmp_path, crops, direct, side, least):
    protocol = save(tmp_path, [Image.fromarray(crop).resize((side, side)) for crop in crops])
    results = evaluate(protocol, threads=1)
    assert likeness(results, direct) > least
    assert any("taken as aligned crops" in note for note in results.run.notes)
    assert not evaluate(protocol, aligned=False, threads=1).faces.is_aligned


def test_small_photos_that_are_not_aligned_are_not_taken_for_crops(tmp_path, crops):
    protocol = save(
        tmp_path, [Image.fromarray(crop).resize((112, 112), box=(12, 20, 104, 112)) for crop in crops]
    )
    assert not evaluate(protocol, threads=1).faces.is_aligned
    assert evaluate(protocol, aligned=True, threads=1).faces.is_aligned


def test_a_validation_pack_is_embedded_in_place_and_its_table_reused(tmp_path, crops, direct, caplog):
    faces = save(tmp_path, map(Image.fromarray, crops)).faces
    order = [0, 1, 0, 2, 2, 3]
    images = [faces.file(row).read_bytes() for row in order]
    (tmp_path / "set.bin").write_bytes(pickle.dumps((images, [True, False, True])))
    for _ in range(2):
        with caplog.at_level("INFO", "facecov"):
            results = evaluate(protocols.bin(tmp_path / "set.bin"), faces=tmp_path / "f.parquet", threads=1)
        assert likeness(results, direct[order]) > 0.99999
    assert "Embedding 0 of 6" in caplog.text


def test_a_verifier_takes_crops_only_when_told(crops, direct):
    assert not Verifier(threads=1).embed(crops[0]).table.is_aligned
    result = Verifier(aligned=True, threads=1).verify(crops[0], crops[1])
    assert result.score == pytest.approx(direct[0] @ direct[1], abs=1e-4)


def test_crops_without_a_face_never_match(default_weights):
    random, verifier = np.random.default_rng(0), Verifier(aligned=True, threads=1)
    noise = [random.integers(0, 256, (side, side, 3), np.uint8) for side in (1, 4, 16, 112)]
    blobs = [np.asarray(Image.fromarray(each).resize((112, 112))) for each in noise]
    for pixels in [*blobs, portraits.collins()]:  # the last is a whole photo, with a small face
        assert verifier.verify(pixels, pixels).reason == "no-face"
