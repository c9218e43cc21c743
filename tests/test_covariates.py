"""The registry of covariates, as an evaluation and a report see it."""

import numpy as np
import pytest

from facecov import evaluate
from facecov.covariates import MEASURED, describe
from facecov.faces.quality import measures
from facecov.faces.table import FaceTable
from facecov.protocols.protocol import Protocol

FACES = 60


def slices_of(by, **columns):
    names = [f"s{row // 3}" for row in range(FACES)]
    table = FaceTable.pending(names, names, **columns)
    vectors = np.random.default_rng(0).normal(size=(FACES, 8))
    results = evaluate(Protocol("test", table), embeddings=vectors, by=by, fmr=0.01)
    (system,) = results.systems.values()
    return system.covariates


@pytest.mark.parametrize("angle", ["yaw", "pitch", "roll"])
def test_an_angle_counts_by_its_size(angle):
    signed = np.resize([40.0, -40.0], FACES)
    found = slices_of([f"{angle}:0:20:90", f"{angle}_difference:0:20:90"], covariates={angle: signed})

    def occupied(name):
        return [part.value for part in found[name] if part.impostor]

    assert occupied(angle) == ["20–90"]
    assert occupied(f"{angle}_difference") == ["0–20"]


def test_measured_covariates_are_sliced_as_their_entries_say():
    rng = np.random.default_rng(1)
    found = slices_of([], measured={name: rng.uniform(0, 80, FACES) for name in MEASURED})
    assert {name for name in MEASURED if name in found} == {
        name for name in MEASURED if describe(name).sliced
    }
    assert [part.value for part in found["yaw_difference"]] == ["0–30", "30–60", "60–90"]


def test_every_measure_has_an_entry():
    rng = np.random.default_rng(2)
    pose = measures.pose(rng.uniform(0, 112, (1, 5, 2)).astype(np.float32))
    texture = measures.texture(rng.integers(256, size=(1, 112, 112, 3), dtype=np.uint8))
    assert {*pose, *texture} <= set(MEASURED)


def test_a_users_label_does_not_take_the_words_for_our_measure():
    assert describe("sharpness").explanation(estimated=True).startswith("Fine detail")
    assert describe("sharpness").explanation(estimated=False) == ""


def test_a_difference_takes_the_unit_of_its_number():
    assert (describe("pitch_difference").unit, describe("camera_difference").unit) == ("°", "")
