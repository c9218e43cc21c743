"""Published models, prepared, against their sources."""

from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import onnx
import pytest
from PIL import Image

from facecov.models.card_io import load_card
from facecov.models.loading import open_model
from facecov.models.weights import obtain_weights
from facecov.runtime.graph.source import read_graph
from support import portraits
from support.crops import portrait_crops
from support.graphs import assert_same, stock


def photos(card):
    size = card.crop.size if card.crop else (640, 640)
    sources = portrait_crops(2) if card.crop else [portraits.collins(), portraits.hopper()]
    return np.stack([Image.fromarray(source).resize(size) for source in sources])


@pytest.mark.parametrize("name", ["yunet", "sface"])
def test_the_default_models_agree_with_stock_onnxruntime(default_weights, name):
    card = load_card(name)
    loadable = read_graph(obtain_weights(card)).to_bytes()
    session = open_model(card, device="cpu")
    assert session.signature.batched
    assert_same(session.run(photos(card)), stock(loadable, photos(card), card.normalisation))


def test_sface_agrees_with_opencv_which_dequantises_the_weights_itself(default_weights, tmp_path):
    card = load_card("sface")
    model = onnx.load(obtain_weights(card))
    del model.graph.input[1:]  # they name weights
    onnx.save(model, tmp_path / "sface.onnx")
    opencv = cv2.FaceRecognizerSF.create(str(tmp_path / "sface.onnx"), "")
    expected = [[opencv.feature(crop[..., ::-1].copy()).copy()] for crop in photos(card)]
    assert_same(open_model(card, device="cpu").run(photos(card)), expected, 1e-3)


@pytest.mark.parametrize("name", ["yunet-float", "yunet-n", "scrfd", "mobilefacenet", "gender"])
def test_other_models_agree_with_their_files(shared, name):
    card, folders = load_card(name), [shared / "models"]
    session = open_model(card, folders=folders, device="cpu")
    assert session.signature.batched
    assert_same(
        session.run(photos(card)), stock(obtain_weights(card, folders), photos(card), card.normalisation)
    )


@pytest.mark.parametrize(("name", "side"), [("yunet", 96), ("sface", 112)])
def test_outputs_are_the_same_bits_in_any_batch_and_from_many_threads(default_weights, name, side):
    session, crops = open_model(load_card(name), device="cpu"), portrait_crops(7)[:, :side, :side]
    together = session.run(crops)
    with ThreadPoolExecutor(4) as pool:
        for row, alone in enumerate(pool.map(session.run, crops[:, None])):
            for output in together:
                np.testing.assert_array_equal(alone[output][0], together[output][row])
