import numpy as np
import pytest

from facecov.faces.detection.detector import Detection, Detector
from facecov.models.card_io import load_card
from facecov.models.loading import open_model
from support import portraits, scenes

PICTURE = scenes.scaled(portraits.collins(), 0.625)[None, :256]


class Fixed:
    def __init__(self, outputs):
        self.outputs = outputs

    def run(self, images):
        return self.outputs


def faces_in(images, session, decoder):
    return [Detection.of(row) for row in Detector(session, decoder).detect(images)[1]]


def test_overlapping_anchors_of_one_image_vote_on_one_face():
    outputs = {
        f"{kind}{stride}": np.zeros((2, 2 * (32 // stride) * (256 // stride), width), np.float32)
        for kind, width in [("score", 1), ("box", 4), ("points", 10)]
        for stride in (8, 16, 32)
    }
    for image, column, score in [(0, 6, 0.8), (0, 7, 0.8), (0, 20, 0.9), (1, 6, 0.5), (1, 9, 1.0)]:
        outputs["score8"][image, 2 * column], outputs["box8"][image, 2 * column] = score**2, 2.5
    outputs["box8"][1, 2 * 9] = np.nan
    counts, faces = Detector(Fixed(outputs), "scrfd").detect(np.zeros((2, 32, 256, 3), np.uint8))
    assert counts.tolist() == [2, 1]
    expected = [[0.9, 160, 0, 40, 40], [0.8, 52, 0, 40, 40], [0.5, 48, 0, 40, 40]]
    np.testing.assert_allclose(faces[:, :5], expected, rtol=1e-6)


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
    [face] = faces_in(np.zeros((1, 64, 96, 3), np.uint8), Fixed(outputs), "scrfd")
    assert face[:4] == pytest.approx((0.9, 56 + 36j, 48, 40))
    np.testing.assert_allclose(face.landmarks, [48 + 32j, 64 + 32j, 56 + 40j, 48 + 48j, 64 + 48j])


def test_scrfd_and_yunet_see_the_same_face(default_weights, shared):
    faces = []
    for card in map(load_card, ["yunet", "scrfd"]):
        session = open_model(card, folders=[shared / "models/scrfd"])
        faces.append(faces_in(PICTURE, session, card.decoder)[0])
    assert abs(faces[0].centre - faces[1].centre) < 4
    assert abs(faces[0].landmarks - faces[1].landmarks).max() < 4


def test_the_best_rows_that_a_gpu_sends_back_give_the_same_faces(default_weights):
    outputs = open_model(load_card("yunet"), device="cpu").run(PICTURE)
    best = {}
    for stride in (8, 16, 32):
        rows = np.argsort(-(outputs[f"cls_{stride}"] * outputs[f"obj_{stride}"])[0, :, 0])[:60]
        best |= {name: values[:, rows] for name, values in outputs.items() if name.endswith(f"_{stride}")}
        best[f"rows_{stride}"] = rows[None].astype(np.float32)
    whole, cut = (faces_in(PICTURE, Fixed(each), "yunet")[0] for each in (outputs, best))
    assert cut[:4] == pytest.approx(whole[:4])
    np.testing.assert_allclose(cut.landmarks, whole.landmarks)
