"""`live=True` passes only what the check has seen and accepted."""

import json
import math
import pickle
from dataclasses import replace

import cv2
import numpy as np
import pytest

from facecov import Verifier
from facecov._util.files import sha256_of
from facecov.faces.pipeline import liveness
from facecov.models.card_io import load_card, save_card
from support import commands, graphs, portraits

BRIGHT = portraits.collins()
DIM = BRIGHT // 2


@pytest.fixture
def verifier(tmp_path_factory, default_weights, monkeypatch):
    """Its liveness network is a stand-in, which calls bright crops live."""
    folder = tmp_path_factory.mktemp("liveness")
    network = graphs.write(
        folder / "bright.onnx",
        "a = GlobalAveragePool(x) b = Flatten(a) y = Gemm(b, w, c)",
        image="float[1,3,80,80]",
        outputs="float[1,3] y",
        w=graphs.floats([[0, 1, 0]] * 3, (3, 3)),
        c=graphs.floats([300, 0, 0]),
    )
    save_card(replace(load_card("minifasnet-v2"), sha256=sha256_of(network), source=None), folder / "a.toml")
    monkeypatch.setattr(liveness, "CARDS", [folder / "a.toml"])
    return Verifier(live=True, threads=1)


def test_only_the_second_photo_must_be_live(verifier):
    assert verifier.verify(DIM, BRIGHT).decision == "match"
    for result in (verifier.verify(BRIGHT, DIM), *verifier.verify_many([(BRIGHT, DIM)])):
        assert (result.decision, result.reason, result.score) == ("cannot-compare", "not-live", None)
    assert Verifier(threads=1).verify(BRIGHT, DIM).decision == "match"


def test_a_tight_crop_fails_closed(verifier):
    x, y, width, height = map(round, verifier.verify(BRIGHT, BRIGHT).faces[1].box)
    result = verifier.verify(BRIGHT, BRIGHT[y - 10 : y + height + 10, x - 15 : x + width + 15])
    assert result.reason == "not-live"
    assert "cannot be checked" in result.message


def test_a_gray_photo_fails_closed(verifier):
    assert "cannot be checked" in verifier.verify(BRIGHT, BRIGHT[..., 0]).message


def test_an_enrolled_face_fails_closed_although_its_photo_was_live(verifier, tmp_path):
    face = verifier.embed(BRIGHT)
    face.save(tmp_path / "face.parquet")
    assert verifier.verify(face, BRIGHT).decision == "match"
    assert verifier.verify(BRIGHT, face).reason == "not-live"
    assert verifier.verify(BRIGHT, tmp_path / "face.parquet").reason == "not-live"


def test_a_pickled_verifier_still_checks(verifier):
    assert pickle.loads(pickle.dumps(verifier)).verify(BRIGHT, DIM).reason == "not-live"


@pytest.mark.parametrize(
    ("scores", "passes"),
    [([], False), ([0.9], True), ([0.9, math.nan], False), ([0.9, 0.1], False), ([0.9] * 4 + [0.1], True)],
)
def test_a_clip_needs_nearly_all_its_frames_live(scores, passes):
    assert (liveness.liveness_fault(scores) is None) == passes


@pytest.mark.parametrize(("centre", "left", "top"), [((250, 200), 100, 50), ((10, 510), 0, 212)])
def test_the_crop_is_the_one_that_opencv_makes(centre, left, top):
    expected = cv2.resize(BRIGHT[top : top + 300, left : left + 300], (80, 80))
    assert np.abs(liveness._square(BRIGHT, centre, 300, 80) - expected.astype(int)).max() <= 1


def test_real_prints_are_refused_and_live_frames_pass_even_turned(shared, default_weights):
    verifier = Verifier(live=True, models=shared / "models/minifasnet", mirror=False)
    for kind, decision in (("live", "match"), ("print", "cannot-compare")):
        for turns, person in enumerate(sorted((shared / "data/nuaa" / kind).iterdir())):
            frame = np.rot90(cv2.imread(str(min(person.iterdir())))[..., ::-1], turns)
            assert verifier.verify(frame, frame).decision == decision, person


def test_the_command_refuses_a_print(shared, default_weights):
    photo = min((shared / "data/nuaa/print/0001").iterdir())
    options = "--live", "--json", "--models", shared / "models/minifasnet"
    done = commands.run("facecov-verify", photo, photo, *options)
    assert (done.returncode, json.loads(done.stdout)["reason"]) == (2, "not-live")
