"""int8 forms against the float networks that they came from."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from facecov.errors import InputError
from facecov.models.card_io import load_card
from facecov.models.int8 import calibrate_int8
from facecov.models.loading import graph_spec, open_model
from facecov.models.pack import Calibration, Network, Pack
from facecov.models.pack_io import load_pack, save_pack
from facecov.models.weights import obtain_weights
from facecov.runtime.cpu import open_uncached
from facecov.runtime.graph import prelu
from facecov.runtime.graph.prepare import CPU_PASSES, prepare
from facecov.runtime.graph.source import read_graph
from facecov.runtime.int8.rounding import round_with_feedback
from support import graphs
from support.crops import portrait_crops
from support.graphs import floats, images, unit


def calibrated(file, crops=None):
    network = Network(graphs.card_of(file, folder=file.parent))
    return calibrate_int8(network, images(64) if crops is None else crops, file.parent)


def cosines(network, crops):
    rounded, exact = (
        unit(open_model(card, device="cpu").run(crops)) for card in (network.int8, network.card)
    )
    return (rounded * exact).sum(axis=1)


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    return calibrated(graphs.embedder(tmp_path_factory.mktemp("int8") / "net.onnx"))


def test_a_residual_network_stays_in_integers_after_its_first_layer(network):
    left = Counter(node.op_type for node in read_graph(obtain_weights(network.int8)).nodes)
    assert [left[name] for name in ("Conv", "QuantizeLinear", "DequantizeLinear", "MatMulInteger")] == [
        1,
        1,
        0,
        1,
    ]
    assert cosines(network, images(20, seed=5)).min() > 0.998


@pytest.mark.parametrize(
    "middle",
    [
        "b = Clip(a, zero, six)",
        "b = Tanh(a)",  # has no integer form
        "p = PRelu(a, gentle) b = Add(p, p)",
        "p = PRelu(a, steep) b = Add(p, p)",
    ],
)
def test_other_activations(tmp_path, middle):
    file = graphs.write(
        tmp_path / "net.onnx",
        f"a = Conv(x, w1) {middle} c = Conv<group=2>(b, w2) d = Sigmoid(c) e = Sub(d, half) y = Flatten(e)",
        w1=(8, 3, 7, 7),
        w2=(4, 4, 3, 3),
        zero=floats(0, ()),
        half=floats(0.5, ()),
        six=floats(2, ()),
        gentle=floats(np.linspace(-1, 1, 8), (8, 1, 1)),
        steep=floats(np.linspace(-1, 2, 8), (8, 1, 1)),
    )
    assert cosines(calibrated(file), images(20, seed=5)).min() > 0.998


def test_dense_weights_cannot_saturate_a_processor_without_vnni(network):
    graph = read_graph(obtain_weights(network.int8))
    dense = [graph.constants[node.input[1]] for node in graph.find("MatMulInteger")]
    dense += [w for node in graph.find("QLinearConv") if (w := graph.constants[node.input[3]]).shape[1] > 1]
    assert len(dense) == 4
    assert all(2 * 255 * np.abs(weight.astype(int)).max() < 2**15 for weight in dense)


def test_both_spellings_of_prelu_agree(network, monkeypatch):
    spec, file = graph_spec(network.int8), obtain_weights(network.int8)
    assert len(prepare(file, spec, CPU_PASSES).graph.find("Max")) == prelu._has_byte_max(13)
    newer = unit(open_uncached(spec, file).run(images(8)))
    monkeypatch.setattr(prelu, "_has_byte_max", lambda opset: False)
    np.testing.assert_allclose(unit(open_uncached(spec, file).run(images(8))), newer, atol=5e-3)


def test_a_face_does_not_depend_on_its_batch(network):
    session = open_model(network.int8)
    alone = np.concatenate([session.run(image[None])["y"] for image in images(5)])
    np.testing.assert_array_equal(session.run(images(5))["y"], alone)


def test_feedback_beats_plain_rounding_on_correlated_inputs():
    random = np.random.default_rng(0)
    inputs = random.normal(size=(2000, 20)) @ random.normal(size=(20, 150)) + random.normal(size=(2000, 150))
    weights = random.normal(0, 10, (30, 150))
    rounded = round_with_feedback(weights, np.cov(inputs.T), 64)
    np.testing.assert_array_equal(rounded, rounded.round())
    assert np.std(inputs @ (rounded - weights).T) < 0.6 * np.std(inputs @ (weights.round() - weights).T)


def test_calibration_is_deterministic(network, tmp_path):
    assert calibrated(graphs.embedder(tmp_path / "net.onnx")).int8 == network.int8


def test_a_pack_keeps_the_int8_form_and_its_own_calibration(network, tmp_path, cache):
    pack = Pack("mine", load_card("yunet"), (network,))
    exact, rounded = (pack.signature(mirror=True, precision=name) for name in ("float", "int8"))
    save_pack(
        pack.with_calibration(Calibration(pack.scoring_digest(rounded), {1e-3: 0.4})), tmp_path / "pack"
    )
    loaded = load_pack(tmp_path / "pack")
    assert obtain_weights(loaded.networks[0].card_for("int8")).parent == tmp_path / "pack"
    assert loaded.threshold(rounded, 1e-3) == 0.4
    with pytest.raises(InputError, match="no threshold"):
        loaded.threshold(exact, 1e-3)
    other = replace(pack, networks=(calibrated(graphs.embedder(tmp_path / "net.onnx"), images(20, seed=9)),))
    assert other.signature(mirror=True) == exact
    assert other.signature(mirror=True, precision="int8") != rounded


def test_refusals(network, tmp_path):
    with pytest.raises(InputError, match="CPU only"):
        open_model(network.int8, device="cuda")
    with pytest.raises(InputError, match="facecov fit --precision int8"):
        load_pack("default").signature(mirror=True, precision="int8")
    with pytest.raises(InputError, match="at least 16 faces"):
        calibrate_int8(network, images(3), tmp_path)
    with pytest.raises(InputError, match="needs a convolutional network"):
        calibrated(graphs.write(tmp_path / "flat.onnx", "y = Flatten(x)"))
    fragile = "a = Conv(x, w) b = Mul(a, a) c = Mul(b, k) d = Sin(c) y = Flatten(d)"
    with pytest.raises(InputError, match="does not suit"):
        calibrated(graphs.write(tmp_path / "fragile.onnx", fragile, w=(4, 3, 7, 7), k=floats([30])))
    assert {file.name for file in tmp_path.iterdir()} == {"flat.onnx", "fragile.onnx"}


def test_sface_keeps_its_embeddings_even_with_black_borders(default_weights, tmp_path):
    network = calibrate_int8(Network(load_card("sface")), portrait_crops(24), tmp_path)
    unseen = portrait_crops(12, seed=1)
    unseen[::3, :25] = 0
    assert cosines(network, unseen).min() > 0.99
