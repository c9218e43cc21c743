import numpy as np
import pytest

from facecov import _core
from facecov.faces.detection.detector import Detector
from facecov.models.card_io import load_card
from facecov.models.loading import open_model
from support import portraits, scenes

PICTURE = scenes.scaled(portraits.collins(), 0.625)[None, :256]


class Fixed:
    def __init__(self, outputs):
        self.outputs = outputs

    def run(self, images):
        return self.outputs


def shape(x, y, size):
    return [x, y, size, size] + [x, y] * 5


def test_overlapping_anchors_of_one_image_vote_on_one_face():
    shapes = [
        shape(50, 50, 40),
        shape(54, 50, 40),
        shape(150, 50, 40),
        shape(50, 50, 40),
        shape(np.nan, 5, 9),
    ]
    images, scores, merged = _core.align.merge_anchors([0, 0, 0, 1, 1], [0.8, 0.8, 0.9, 0.5, 1.0], shapes)
    assert images.tolist() == [0, 0, 1]
    assert scores.tolist() == [0.9, 0.8, 0.5]
    assert merged.tolist() == [shape(150, 50, 40), shape(52, 50, 40), shape(50, 50, 40)]


def test_scrfd_outputs_are_distances_from_two_anchors_a_cell():
    outputs = {
        f"{kind}{stride}": np.zeros((1, 2 * (64 // stride) * (96 // stride), width), np.float32)
        for kind, width in [("score", 1), ("box", 4), ("points", 10)]
        for stride in (8, 16, 32)
    }
    anchor = 2 * (2 * 6 + 3) + 1  # at stride 16: row 2, column 3, the second anchor
    outputs["score16"][0, anchor] = 0.81
    outputs["box16"][0, anchor] = [1, 1, 2, 1.5]
    outputs["points16"][0, anchor] = [0, 0, 1, 0, 0.5, 0.5, 0, 1, 1, 1]
    [[face]] = Detector(Fixed(outputs), "scrfd").detect(np.zeros((1, 64, 96, 3), np.uint8))
    assert face[:4] == pytest.approx((0.9, 56 + 36j, 48, 40))
    np.testing.assert_allclose(face.landmarks, [48 + 32j, 64 + 32j, 56 + 40j, 48 + 48j, 64 + 48j])


def test_scrfd_and_yunet_see_the_same_face(default_weights, shared):
    faces = []
    for card in map(load_card, ["yunet", "scrfd"]):
        session = open_model(card, folders=[shared / "models/scrfd"])
        faces.append(Detector(session, card.decoder).detect(PICTURE)[0][0])
    assert abs(faces[0].centre - faces[1].centre) < 4
    assert abs(faces[0].landmarks - faces[1].landmarks).max() < 4


def test_the_best_rows_that_a_gpu_sends_back_give_the_same_faces(default_weights):
    outputs = open_model(load_card("yunet"), device="cpu").run(PICTURE)
    best = {}
    for stride in (8, 16, 32):
        rows = np.argsort(-(outputs[f"cls_{stride}"] * outputs[f"obj_{stride}"])[0, :, 0])[:60]
        best |= {name: values[:, rows] for name, values in outputs.items() if name.endswith(f"_{stride}")}
        best[f"rows_{stride}"] = rows[None].astype(np.float32)
    whole, cut = (Detector(Fixed(each), "yunet").detect(PICTURE)[0][0] for each in (outputs, best))
    assert cut[:4] == pytest.approx(whole[:4])
    np.testing.assert_allclose(cut.landmarks, whole.landmarks)
