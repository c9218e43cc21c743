import re
from dataclasses import replace

import numpy as np
import pytest

import facecov
from facecov import protocols
from facecov.faces.pipeline import Pipeline
from facecov.faces.quality.measures import pose
from facecov.models.card import ARCFACE_CROP
from facecov.models.pack_io import load_pack
from facecov.report.findings import find

NOSE_DEPTH = 20  # in front of the eyes, in the template's pixels


def head(yaw, roll):
    """The template as a solid, turned towards the picture's left and then clockwise."""
    x, y = (np.array(ARCFACE_CROP.template) - 56).T
    depth = np.array([0, 0, NOSE_DEPTH, 0, 0])
    points = x * np.cos(np.radians(yaw)) - depth * np.sin(np.radians(yaw)) + 1j * y
    points = 3 * points * np.exp(1j * np.radians(roll)) + (400 + 300j)
    return np.column_stack([points.real, points.imag])[None].astype(np.float32)


@pytest.mark.parametrize("roll", [0, 40, -120])
@pytest.mark.parametrize("yaw", [-45, -20, 0, 20, 45])
def test_the_pose_of_a_solid_head(yaw, roll):
    found = pose(head(yaw, roll))
    assert found["yaw"][0] == pytest.approx(yaw, abs=6)
    assert found["roll"][0] == pytest.approx(roll, abs=3)


@pytest.fixture(scope="module")
def pointing(shared, default_weights):
    """Embedded, with the true pan as the label `yaw`."""
    protocol = protocols.folder(shared / "data/pointing04")
    faces = Pipeline(load_pack("default")).embed(protocol.faces, protocol.rule)
    pan = np.array([float(re.findall(r"[+-]\d+", path)[-1]) for path in faces.paths])
    return replace(protocol, faces=replace(faces, covariates={"yaw": pan}))


def test_yaw_is_good_enough_for_bins_of_30_degrees(pointing):
    faces = pointing.faces
    assert faces.acquired.mean() > 0.95
    error = abs(faces.measured["yaw"] - faces.covariates["yaw"])[faces.acquired]
    assert error.mean() < 9
    assert np.mean(error < 15) > 0.8


def test_a_turned_head_is_rejected_more_often(pointing):
    results = facecov.evaluate(pointing, by="yaw_difference", default_slices=False, threshold=0.6)
    assert [(finding.metric, finding.value) for finding in find(results)] == [("fnmr", "45–90")]
