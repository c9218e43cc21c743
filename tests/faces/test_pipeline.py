from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from facecov import FacecovError
from facecov.errors import PhotoError
from facecov.faces.detection.policy import FaceRule
from facecov.faces.image.decode import read_photo
from facecov.faces.image.photo import Photo
from facecov.faces.pipeline import Pipeline
from facecov.faces.table import FaceTable
from facecov.models.pack_io import load_pack
from facecov.runtime.base import Session
from support import portraits, scenes


@pytest.fixture(scope="module")
def pipeline(default_weights):
    return Pipeline(load_pack("default"), threads=3, device="cpu")


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    collins, hopper = portraits.collins()[:300, :400], scenes.scaled(portraits.hopper(), 0.5)
    blank = np.zeros((99, 99, 3), np.uint8)
    for name, pixels in {
        "collins": collins,
        "hopper": hopper,
        "both": np.hstack([collins, hopper]),
        "blank": blank,
    }.items():
        Image.fromarray(pixels).save(folder / name, "PNG")
    return lambda *names, **columns: FaceTable.pending(names, names, root=folder, **columns)


def test_bad_photos_become_rows_and_no_row_depends_on_its_neighbours(pipeline, rows):
    names = ["collins", "missing", "hopper", "blank", "both"]
    together = pipeline.embed(rows(*names * 4), FaceRule("dominant"))
    assert together.statuses.tolist() == ["ok", "unreadable", "ok", "no-face", "multiple-faces"] * 4
    assert not together.embeddings["sface"][~together.acquired].any()
    alone = pipeline.embed(rows("hopper"), FaceRule("dominant"))
    np.testing.assert_allclose(
        together.embeddings["sface"][2::5], alone.embeddings["sface"][[0] * 4], atol=1e-5
    )


def test_an_empty_table_has_its_columns(pipeline, rows):
    assert pipeline.embed(rows(), FaceRule()).embeddings["sface"].shape == (0, 128)


def test_a_box_chooses_the_face(pipeline, rows):
    boxes = np.array([[170, 60, 110, 120], [470, 50, 110, 130], [0, 200, 60, 60], [5, 5, 0, 0]], np.float32)
    chosen = pipeline.embed(rows(*["both"] * 4, boxes=boxes), FaceRule())
    apart = pipeline.embed(rows("collins", "hopper"), FaceRule())
    assert (np.diag(chosen.embeddings["sface"] @ apart.embeddings["sface"].T) > 0.9).all()
    assert chosen.statuses[2:].tolist() == ["no-face"] * 2


def test_given_landmarks_skip_detection_but_must_point_at_something(pipeline, rows):
    found = pipeline.embed(rows("collins"), FaceRule())
    points = found.landmarks[0]
    landmarks = np.array([points, points + 5000, points * 0, points * 1e30, points / 4])
    given = pipeline.embed(rows(*["collins"] * 4, "blank", landmarks=landmarks), FaceRule())
    np.testing.assert_allclose(given.embeddings["sface"][0], found.embeddings["sface"][0], atol=1e-5)
    assert given.statuses.tolist() == ["ok"] + ["no-face"] * 4


def test_assuming_a_face_gives_the_best_candidate(pipeline, rows):
    def shrink(photo, row):
        return read_photo(scenes.scaled(photo.pixels(), 0.2))

    statuses = [
        pipeline.embed(rows("collins"), FaceRule(assume_face=v), edit=shrink).statuses[0]
        for v in (False, True)
    ]
    assert statuses == ["face-too-small", "ok"]


def test_a_non_finite_embedding_is_a_failure(pipeline, rows):
    class Broken(Session):
        precision = "float"

        def __init__(self):
            pass

        def run(self, images):
            return self._run(images)

        def _run(self, images):
            return {"out": np.full((len(images), 128), np.inf, np.float32)}

    worker = pipeline.worker()
    broken = replace(worker, embedders=(replace(worker.embedders[0], session=Broken()),))
    table = broken.process(rows("collins"), lambda _: read_photo(portraits.collins()), FaceRule())
    assert table.statuses[0] == "bad-embedding"
    assert not table.embeddings["sface"].any()


def test_blur_and_darkness_show_in_the_measured_covariates(pipeline, rows):
    def edit(photo, row):
        pixels = photo.pixels()
        return read_photo([pixels, scenes.scaled(scenes.scaled(pixels, 0.4), 2.5), pixels // 2][row])

    measured = pipeline.embed(rows(*["collins"] * 3), FaceRule(), edit=edit).measured
    assert measured["sharpness"][1] < 0.7 * measured["sharpness"][0]
    assert measured["sharpness"][2] == pytest.approx(measured["sharpness"][0], rel=0.15)
    assert measured["brightness"][2] == pytest.approx(measured["brightness"][0] / 2, rel=0.05)


def test_a_failing_network_ends_the_run(pipeline, rows, monkeypatch):
    def fail(images):
        raise FacecovError("cuda failed")

    monkeypatch.setattr(pipeline.worker().detector.session, "run", fail)
    with pytest.raises(FacecovError, match="cuda failed"):
        pipeline.embed(rows(*["collins"] * 3), FaceRule())


def test_a_photo_that_cannot_be_decoded_again_fails_alone(pipeline, rows):
    scene = scenes.in_corner(scenes.scaled(portraits.hopper(), 0.7))

    def read(reduction):
        if reduction == 1:
            raise PhotoError("unreadable", "it is gone")
        return scenes.scaled(scene, 1 / reduction), reduction

    def edit(photo, row):
        return photo if row else Photo(read, scene.shape[1::-1])

    [table] = pipeline.stream(rows("collins", "collins"), FaceRule(), edit=edit, batch_size=2)
    assert table.statuses.tolist() == ["unreadable", "ok"]
