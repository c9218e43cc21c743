"""Each file as an old exporter wrote it must give what stock onnxruntime gives for a clean one."""

import numpy as np
import pytest

from facecov.errors import InputError
from facecov.runtime.cpu import open_uncached
from facecov.runtime.graph.source import read_graph
from support import graphs
from support.graphs import floats

IMAGE = "float[1,3,16,16]"
WEIGHTS = {
    "w": (8, 3, 3, 3),
    "gain": (8,),
    "shift": (8,),
    "mean": (8,),
    "variance": floats(np.linspace(0.5, 2, 8)),
    "slopes": floats(np.linspace(-0.5, 0.9, 8), (8, 1, 1)),
    "flat_slopes": floats(np.linspace(-0.5, 0.9, 8)),
    "half": floats(0.5, ()),
    "double_half": np.array(0.5),
    "yes": np.array(True),
}
NORM = "BatchNormalization{}(b, gain, shift, mean, variance)"
CLEAN = {
    "a": "a = Mul(x, half)",
    "b": "b = Conv(a, w)",
    "c": f"c = {NORM.format('')}",
    "y": "y = PRelu(c, slopes)",
}


def branches(test, training_first):
    training, inference = (
        "t () => (float[] r) { r = Neg(b) }",
        f"i () => (float[] r) {{ r = {NORM.format('')} }}",
    )
    first, second = (training, inference) if training_first else (inference, training)
    return f"c = If({test}) <then_branch = {first}, else_branch = {second}>"


EXPORTS = {
    "spatial=0": ({"c": f"c = {NORM.format('<spatial=0>')}"}, "", 8),
    "spatial=0 where the opset has none": ({"c": f"c = {NORM.format('<spatial=0>')}"}, "", 11),
    "opset 6": ({"a": "a = Mul<broadcast=1>(x, half)", "c": f"c = {NORM.format('<is_test=1>')}"}, "", 6),
    "slopes as a list": ({"y": "y = PRelu(c, flat_slopes)"}, "", 9),
    "float64 scalars": ({"a": "a = Mul(x, double_half)"}, "", 9),
    "training_mode": ({"c": f"c, m, v = {NORM.format('<training_mode=1>')}"}, "", 15),
    "Dropout left on": ({"b": "d = Conv(a, w) b = Dropout(d, half, yes)"}, "", 13),
    "Where": ({"b": "d = Conv(a, w) e = Neg(d) b = Where(phase_train, e, d)"}, "bool phase_train,", 13),
    "If": ({"c": branches("is_training", True)}, "bool[1] is_training,", 13),
    "inverse switch": ({"c": branches("is_test", False)}, "bool is_test,", 13),
    "number as a switch": (
        {"c": "on = Cast<to=9>(keras_learning_phase) " + branches("on", True)},
        "uint8 keras_learning_phase,",
        13,
    ),
    "keep_prob": ({"b": "d = Conv(a, w) b = Div(d, dropout_keep_prob)"}, "float dropout_keep_prob,", 13),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_gives_what_the_clean_file_gives(name, tmp_path):
    changes, switch, opset = EXPORTS[name]
    clean = graphs.write(tmp_path / "clean.onnx", " ".join(CLEAN.values()), **WEIGHTS)
    body = " ".join((CLEAN | changes).values())
    file = graphs.write(tmp_path / "old.onnx", body, image=f"{switch} {IMAGE}", opset=opset, **WEIGHTS)
    session = open_uncached(graphs.spec_of(file), file)
    graphs.assert_same(session.run(graphs.images(3)), graphs.stock(clean, graphs.images(3)))
    assert session.signature.batched
    assert not read_graph(file).find("If")


@pytest.mark.parametrize(
    ("body", "opset", "weights"),
    [
        ("y = PRelu(x, slopes)", 13, {"slopes": (16,)}),
        ("y = BatchNormalization<spatial=0>(x, s, s, s, s)", 8, {"s": floats(range(1, 769), (3, 16, 16))}),
    ],
)
def test_a_valid_file_that_looks_like_one_keeps_its_meaning(body, opset, weights, tmp_path):
    file = graphs.write(tmp_path / "net.onnx", body, opset=opset, **weights)
    outputs = open_uncached(graphs.spec_of(file), file).run(graphs.images(2))
    graphs.assert_same(outputs, graphs.stock(file, graphs.images(2)))


def test_an_input_of_unknown_meaning_is_named(tmp_path):
    file = graphs.write(tmp_path / "net.onnx", "y = Where(flag, x, x)", image=f"bool flag, {IMAGE}")
    with pytest.raises(InputError, match=r"2 inputs \(flag, x\).*constants"):
        read_graph(file)
