"""Prepared graphs against stock onnxruntime on the untouched file."""

from collections import Counter

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facecov.errors import InputError
from facecov.runtime.cpu import open_uncached
from facecov.runtime.graph.prepare import CPU_PASSES, PORTABLE_PASSES, prepare
from facecov.runtime.graph.source import read_graph
from facecov.runtime.graph_spec import Normalisation
from support import graphs
from support.graphs import assert_same, floats, images, spec_of, stock


@pytest.fixture
def file(tmp_path):
    return tmp_path / "net.onnx"


def operators(file, passes=CPU_PASSES):
    return Counter(node.op_type for node in prepare(file, spec_of(file), passes).graph.nodes)


def test_an_embedder_agrees_with_its_source_at_any_batch(file):
    session = open_uncached(spec_of(graphs.embedder(file)), file)
    assert session.signature.batched
    assert_same(session.run(images(300)), stock(file, images(300)))


def test_only_the_normalisation_before_a_padded_layer_is_left(file):
    left = operators(graphs.embedder(file), PORTABLE_PASSES)
    assert (left["BatchNormalization"], left["Dropout"], left["PRelu"]) == (1, 0, 2)


@given(st.lists(st.sampled_from([0, 1, -1, 1 + 1e-6]) | st.floats(-3, 3, width=32), min_size=16, max_size=16))
def test_prelu_is_rewritten_for_any_slopes(tmp_path_factory, slopes):
    file = graphs.embedder(tmp_path_factory.getbasetemp() / "slopes.onnx", slopes=slopes)
    assert operators(file)["PRelu"] == 0
    assert_same(open_uncached(spec_of(file), file).run(images(2)), stock(file, images(2)))


@pytest.mark.parametrize(
    ("body", "weights"),
    [
        ("a = Conv(x, w) b = Mul(a, k) y = Add(b, a)", {"k": (4, 1, 1)}),  # the layer has another reader
        ("a = Conv(x, w) b = Sub(k, a) y = Div(b, k)", {"k": (4, 1, 1)}),
        ("a = Conv(x, w) y = Mul(a, k)", {"k": (16,)}),  # along the width, not the channels
        ("a = Conv(x, w) y = PRelu(a, k)", {"k": (16,)}),
        ("a = Conv(x, w) y = PRelu(a, k)", {"k": floats([0.25])}),
        ("a = PRelu(x, k) y = Conv(a, w)", {"k": floats([0.2, 1.5, -1], (3, 1, 1))}),
        ('a = Add(x, k) y = Conv<auto_pad="SAME_UPPER">(a, v)', {"k": (3, 1, 1), "v": (4, 3, 3, 3)}),
        ("a = Add(x, k) y = Conv<group=3>(a, v)", {"k": (3, 1, 1), "v": (6, 1, 3, 3)}),
        ("a = Flatten(x) b = Gemm<alpha=2.0>(a, v, k) y = Mul(b, k)", {"v": (768, 5), "k": (5,)}),
        ("a = Flatten(x) b = Gemm(a, v, k) y = Mul(b, k)", {"v": (768, 5), "k": (5,)}),
    ],
)
def test_each_pass_is_right_by_itself_so_that_no_fallback_is_needed(file, caplog, body, weights):
    graphs.write(file, body, w=(4, 3, 1, 1), **weights)
    with caplog.at_level("DEBUG", "facecov"):
        assert_same(open_uncached(spec_of(file), file).run(images(3)), stock(file, images(3)))
    assert not caplog.records


@pytest.mark.parametrize(("stride", "convolutions"), [(1, 2), (2, 4)])
def test_heads_are_joined_where_they_have_one_geometry(file, stride, convolutions):
    body = f"""
        a = Conv(x, w1, b1) y = Conv<pads=[1,1,1,1], strides=[1,1]>(a, d1)
        b = Conv(x, w2) z = Conv<pads=[1,1,1,1], strides=[{stride},{stride}], group=4>(b, d2, b2)
    """
    weights = {"w1": (1, 3, 1, 1), "d1": (1, 1, 3, 3), "w2": (4, 3, 1, 1), "d2": (4, 1, 3, 3)}
    graphs.write(file, body, outputs="float[] y, float[] z", b1=(1,), b2=(4,), **weights)
    assert operators(file)["Conv"] == convolutions
    assert_same(open_uncached(spec_of(file), file).run(images(3)), stock(file, images(3)))


def test_a_pass_that_changes_the_numbers_is_dropped(file):
    def wrong(graph):
        graph.find("Relu")[0].op_type = "Abs"

    assert operators(graphs.embedder(file), [wrong])["Abs"] == 0


@pytest.mark.parametrize(
    "body",
    [
        "a = ReduceMean(x) y = Sub(x, a)",  # over the batch too
        "a = ReduceL2(x) y = Div(x, a)",  # which keeps the cosine at 1
        "a = Flatten<axis=0>(x) y = MatMul(a, w)",
        "q, scale, zero = DynamicQuantizeLinear(x) y = DequantizeLinear(q, scale, zero)",
    ],
)
def test_a_graph_that_mixes_its_batch_runs_image_by_image(file, body):
    session = open_uncached(spec_of(graphs.write(file, body, w=(768, 4))), file)
    assert not session.signature.batched
    assert_same(session.run(images(3)), stock(file, images(3)))


@pytest.mark.parametrize(("body", "batched"), [("y = Reshape(x, rows)", True), ("y = Add(x, ones)", False)])
def test_a_batch_fixed_above_one(file, body, batched):
    graphs.write(
        file, body, image="float[4,3,16,16]", rows=np.array([4, -1]), ones=floats([1] * 4, (4, 1, 1, 1))
    )
    session = open_uncached(spec_of(file), file)
    filled = stock(file, images(5), arrange=lambda image: np.stack([image.transpose(2, 0, 1)] * 4))
    assert session.signature.batched == batched
    assert_same(session.run(images(5)), [[output[0]] for (output,) in filled])


@pytest.mark.parametrize(
    ("kind", "dtype"), [("float", np.float32), ("float16", np.float16), ("uint8", np.uint8)]
)
def test_channels_last_and_other_element_types(file, kind, dtype):
    graphs.write(file, "y = Flatten(x)", image=f"{kind}[N,16,16,3]", outputs=f"{kind}[] y")
    plain = Normalisation("bgr", (0, 0, 0), (1, 1, 1))
    outputs = open_uncached(spec_of(file, normalisation=plain), file).run(images(3))
    assert outputs["y"].dtype == np.float32
    np.testing.assert_array_equal(outputs["y"], images(3)[..., ::-1].reshape(3, -1).astype(dtype))


def test_a_branch_may_read_what_a_pass_would_remove(file):
    body = """a = Conv(x, w) b = Identity(a) c = Mul(a, k)
        y = If(yes) <then_branch = t () => (float[] r) { r = Add(b, c) },
                     else_branch = e () => (float[] s) { s = Neg(x) }>"""
    graphs.write(file, body, w=(3, 3, 1, 1), k=(3, 1, 1), yes=np.array(True))
    assert_same(open_uncached(spec_of(file), file).run(images(2)), stock(file, images(2)))


def test_block_quantised_weights_are_folded(file):
    random = np.random.default_rng(0)
    values, zero = random.integers(-100, 100, (2, 4, 7), np.int8)
    scale, zero = random.uniform(0.1, 1, (4, 3)).astype(np.float32), zero[:, :3]
    body = "w = DequantizeLinear<axis=1, block_size=3>(values, scale, zero) y = Mul(x, w)"
    graphs.write(file, body, opset=21, values=values, scale=scale, zero=zero)
    expected = [
        [(int(values[r, c]) - int(zero[r, c // 3])) * scale[r, c // 3] for c in range(7)] for r in range(4)
    ]
    np.testing.assert_allclose(read_graph(file).constants["w"], expected, rtol=1e-6)


@pytest.mark.parametrize("batch_axis", [True, False])
def test_a_detector_takes_any_size_and_batch(file, batch_axis):
    session = open_uncached(spec_of(graphs.detector(file, batch_axis=batch_axis), None), file)
    assert session.signature.batched == batch_axis
    assert_same(session.run(images(3, 160, 160)), stock(file, images(3, 160, 160)))
    shapes = [output.shape for output in session.run(images(2, 32, 96)).values()]
    assert shapes == [(2, rows, width) for width in (1, 4) for rows in (96, 24, 6)]


@pytest.mark.parametrize(
    ("body", "keywords", "size", "message"),
    [
        ("y = Relu(x)", {}, (32, 32), "takes 16×16 pixels, not 32×32"),
        ("y = Relu(x)", {"image": "float[1,1,16,16]"}, (16, 16), "1×1×16×16, not a batch of colour images"),
        ("y = Add(x, z)", {"image": "float[1] z, float[1,3,16,16]"}, (16, 16), "2 inputs"),
        ("y = Log(x)", {}, (16, 16), "not finite"),
        ("y = RandomNormalLike(x)", {}, (16, 16), "change from one run to the next"),
        ("y = Unheard(x)", {}, (16, 16), "Unheard"),
        ("y = Add(x, w)", {"w": (3, 16, 16)}, None, "any size"),
    ],
)
def test_an_unusable_graph_is_named_with_the_cause(file, body, keywords, size, message):
    graphs.write(file, body, **keywords)
    with pytest.raises(InputError, match=f"net.onnx cannot be used.*{message}"):
        open_uncached(spec_of(file, size), file)


@pytest.mark.parametrize("content", [b"", b"version https://git-lfs.github.com/spec/v1\n", b"\xff" * 100])
def test_a_file_that_is_no_model(file, content):
    file.write_bytes(content)
    with pytest.raises(InputError, match="not an ONNX model"):
        read_graph(file)


def test_weights_that_the_hash_does_not_cover_are_refused(file):
    onnx.save(onnx.load(graphs.embedder(file)), file, save_as_external_data=True, location="net.data")
    with pytest.raises(InputError, match="weights in another file"):
        read_graph(file)


@pytest.mark.parametrize("bad", [images(1) / 255, images(1)[0], images(0), images(1, 8, 8)])
def test_images_of_another_type_or_shape_are_refused(file, bad):
    with pytest.raises(ValueError, match="expected uint8 images"):
        open_uncached(spec_of(graphs.embedder(file)), file).run(bad)
