"""The precision "auto": an int8 form that stands in for float, where it proves equivalent."""

from dataclasses import replace

import numpy as np
import pytest

import facecov
from facecov.faces.detection.policy import FaceRule
from facecov.faces.store.current import embed_unless_current
from facecov.faces.table import FaceTable
from facecov.models.loading import graph_spec, open_model
from facecov.models.pack_io import load_pack
from facecov.runtime.cpu import open_uncached
from facecov.runtime.graph.prepare import PORTABLE_PASSES, prepare
from facecov.runtime.graph_spec import Normalisation
from facecov.runtime.int8 import equivalent
from facecov.runtime.int8.ranges import Ranges
from facecov.runtime.int8.rounding import round_keeping_sums
from facecov.runtime.ort import session_options
from support import graphs, portraits, scenes
from support.crops import portrait_crops
from support.graphs import floats, images, unit
from support.precision import AUTO

pytestmark = pytest.mark.skipif(AUTO != "int8", reason="auto is float on this processor or onnxruntime")


def small_network(folder, stride=1):
    file = graphs.write(
        folder / "net.onnx",
        f"a = Conv<pads=[1,1,1,1], strides=[{stride},{stride}]>(x, w1) b = PRelu(a, slopes) "
        "c = Conv(b, w2) d = PRelu(c, slopes) y = Flatten(d)",
        w1=(16, 3, 3, 3),
        w2=(16, 16, 1, 1),
        slopes=floats(np.linspace(-1, 1, 16), (16, 1, 1)),
    )
    normalisation = Normalisation("bgr", (127.5,) * 3, (128.0,) * 3)
    spec = replace(graph_spec(graphs.card_of(file)), normalisation=normalisation)
    prepared = prepare(file, spec, PORTABLE_PASSES)
    return spec, file, prepared, Ranges.fit(prepared, images(64))


@pytest.mark.parametrize("stride", [1, 2])
def test_a_network_runs_in_integers_from_its_pixels(tmp_path, stride):
    spec, file, prepared, ranges = small_network(tmp_path, stride)
    graph = ranges.apply(prepared.graph)
    assert not graph.find("Conv", "QuantizeLinear")
    assert graph.constants[graph.find("QLinearConv")[0].input[3]].shape == (32 // stride, 12, 3, 1)
    rounded, exact = (open_uncached(spec, file, ranges=each) for each in (ranges.content(), None))
    assert (rounded.precision, exact.precision) == ("int8", "float")
    crops = images(8, seed=5)
    assert (unit(rounded.run(crops)) * unit(exact.run(crops))).sum(axis=1).min() > 0.998


@pytest.mark.parametrize("stride", [1, 2])
def test_the_brightest_pixels_saturate_no_sum(tmp_path, stride):
    """The oracle has the same weights as unsigned bytes, whose kernels sum in 32 bits on any processor."""
    _, _, prepared, ranges = small_network(tmp_path, stride)
    signed = ranges.apply(prepared.graph)
    unsigned = signed.copy()
    for node in unsigned.find("QLinearConv"):
        for index in (3, 5):
            node.input[index] = unsigned.constant(
                signed.constants[node.input[index]] + np.int16(128), np.uint8
            )
    pixels = {signed.input.name: np.where(images(32) < 64, 0, 255).astype(np.uint8)}
    found, expected = (graph.on_cpu(session_options()).run(None, pixels) for graph in (signed, unsigned))
    np.testing.assert_equal(found, expected)


def test_a_form_that_fails_its_proof_gives_way_to_float(tmp_path):
    spec, file, _, ranges = small_network(tmp_path)
    narrow = tuple(replace(each, low=each.low / 9, high=each.high / 9) for each in ranges.tensors)
    exact = open_uncached(spec, file).run(images(2))
    for tensors in (narrow, ranges.tensors[1:]):
        session = open_uncached(spec, file, ranges=replace(ranges, tensors=tensors).content())
        assert session.precision == "float"
        np.testing.assert_equal(session.run(images(2)), exact)


def test_a_processor_that_saturates_stays_in_float(tmp_path, monkeypatch):
    spec, file, _, ranges = small_network(tmp_path)
    monkeypatch.setattr(equivalent, "sums_exactly", lambda: False)
    assert open_uncached(spec, file, ranges=ranges.content()).precision == "float"


def test_rounding_keeps_the_sum_of_each_kernel():
    weights = np.random.default_rng(0).normal(0, 20, (50, 3, 9))
    rounded = round_keeping_sums(weights)
    np.testing.assert_array_equal(rounded.sum(axis=2), weights.sum(axis=2).round())
    assert np.abs(rounded - weights).max() < 1


def test_sface_agrees_with_float_even_where_the_crop_is_black(default_weights):
    [network] = load_pack("default").networks
    crops = portrait_crops(12)
    crops[6:, :, :25] = 0
    sessions = (
        open_model(network.card, device="cpu", layers=network.guard.layers, fastest=fastest)
        for fastest in (True, False)
    )
    (features, means), (exact_features, exact_means) = (each.run(crops).values() for each in sessions)
    cosines = (unit({"y": features}) * unit({"y": exact_features})).sum(axis=1)
    assert 0.99 < cosines.mean() < 0.9999
    assert np.linalg.norm(means - exact_means) < 0.05 * np.linalg.norm(exact_means)


def test_the_forms_share_enrolments_and_thresholds_and_say_which_ran(default_weights):
    auto, exact = facecov.Verifier(device="cpu"), facecov.Verifier(device="cpu", precision="float")
    photo, other = portraits.hopper(), scenes.scaled(portraits.hopper()[:, ::-1], 0.4)
    results = auto.verify(exact.embed(photo), other), exact.verify(auto.embed(photo), other)
    assert [(each.decision, each.precision) for each in results] == [("match", "int8"), ("match", "float")]
    assert auto.threshold == exact.threshold


def test_float_embeds_again_what_auto_stored_and_auto_keeps_what_float_stored(default_weights, tmp_path):
    (tmp_path / "a.jpg").write_bytes(scenes.jpeg(portraits.hopper()))
    faces, pack = FaceTable.pending(["a.jpg"], ["a"], root=tmp_path), load_pack("default")

    def embedded(table, store, precision):
        return embed_unless_current(table, pack, FaceRule(), store, device="cpu", precision=precision).table

    rounded, exact = (
        embedded(faces, tmp_path / "a.parquet", "auto"),
        embedded(faces, tmp_path / "b.parquet", "float"),
    )
    assert list(facecov.read_table(tmp_path / "a.parquet").precisions) == ["int8"]
    np.testing.assert_equal(embedded(faces, tmp_path / "a.parquet", "float").embeddings, exact.embeddings)
    assert list(embedded(rounded, None, "float").precisions) == ["float"]
    np.testing.assert_equal(embedded(faces, tmp_path / "b.parquet", "auto").embeddings, exact.embeddings)
