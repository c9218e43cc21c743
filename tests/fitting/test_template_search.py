"""The search for a template, on a network that reads one square of its input."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from facecov.faces.table import OK, FaceTable
from facecov.fitting.preprocessing import PreprocessingSearch, framed_crop
from facecov.models.card import ARCFACE_CROP
from support import graphs

SIDE, SQUARE, PEOPLE, EACH = 56, 28, 12, 4
MARGIN = 56  # of a photo, around ArcFace's crop


@pytest.fixture(scope="module")
def faces(tmp_path_factory):
    """Only the middle of a photo shows who it is: the network's square, under ArcFace's template."""
    folder, random = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    people = random.normal(128, 40, (PEOPLE, 14, 14, 3))
    for row in range(PEOPLE * EACH):
        cells = random.normal(128, 40, (56, 56, 3))
        cells[21:35, 21:35] = people[row // EACH] + random.normal(0, 30, (14, 14, 3))
        Image.fromarray(cells.clip(0, 255).astype(np.uint8).repeat(4, 0).repeat(4, 1)).save(
            folder / f"{row}.bmp"
        )
    rows = np.arange(PEOPLE * EACH)
    return FaceTable.pending(
        [f"{row}.bmp" for row in rows],
        (rows // EACH).astype(str),
        statuses=np.full(len(rows), OK, object),
        landmarks=np.tile(np.float32(ARCFACE_CROP.template) + MARGIN, (len(rows), 1, 1)),
        root=folder,
    )


def trials(faces, file, right, down):
    corner = (SIDE - SQUARE) // 2 + np.array([down, right])
    body = "a = Slice(x, starts, ends, axes) "
    body += "b = AveragePool<kernel_shape=[2,2], strides=[2,2]>(a) y = Flatten(b)"
    image = f"float[1,3,{SIDE},{SIDE}]"
    graphs.write(file, body, image=image, starts=corner, ends=corner + SQUARE, axes=np.array([2, 3]))
    centred = replace(graphs.SKEWED, mean=(128, 128, 128))
    card = replace(graphs.card_of(file), crop=framed_crop((SIDE, SIDE)))
    return PreprocessingSearch(file, faces, threads=1).run(card, [centred], 0, any_template=True)


@pytest.mark.parametrize(("right", "down"), [(0, 13), (-9, -11)])
def test_a_shifted_template_is_found(faces, tmp_path, right, down):
    best = trials(faces, tmp_path / "net.onnx", right, down)[0]
    shift = np.mean(best.card.crop.template, axis=0) - np.mean(framed_crop((SIDE, SIDE)).template, axis=0)
    np.testing.assert_allclose(shift, (right, down), atol=4)
    assert best.eer < 0.01


def test_clearly_worse_choices_are_tried_on_few_photos(faces, tmp_path):
    best, *others = trials(faces, tmp_path / "net.onnx", 0, 0)
    assert (best.card.crop, best.photos) == (framed_crop((SIDE, SIDE)), PEOPLE * EACH)
    assert [(other.photos, best.clearly_beats(other)) for other in others] == [(24, True)] * 2
