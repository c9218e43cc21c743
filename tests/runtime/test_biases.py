from collections import Counter

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator

from facecov.runtime.graph.biases import postpone_biases
from facecov.runtime.graph.editor import Graph
from facecov.runtime.ort import session_options

CHANNELS = 4


def residual_network(rng, expose_trunk):
    """Two blocks in IResNet's manner; the second halves the size, and is grouped."""
    given = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n", CHANNELS, 9, 8])
    graph = Graph(given, [], [], {}, {"": 17}, [])

    def normal(*shape):
        return graph.constant(rng.normal(size=shape))

    def conv(x, side, stride=1, group=1):
        weights = [normal(CHANNELS, CHANNELS // group, side, side), normal(CHANNELS)]
        return graph.add("Conv", [x, *weights], pads=[side // 2] * 4, strides=[stride] * 2, group=group)

    def normalise(x):
        statistics = [normal(CHANNELS) for _ in range(3)] + [graph.constant(rng.uniform(1, 2, CHANNELS))]
        return graph.add("BatchNormalization", [x, *statistics])

    trunk = conv("x", 3)
    for stride in (1, 2):
        branch = graph.add("PRelu", [conv(normalise(trunk), 3, group=stride), normal(CHANNELS, 1, 1)])
        if expose_trunk:
            graph.outputs.append(trunk)
        trunk = graph.add("Add", [conv(branch, 3, stride), trunk if stride == 1 else conv(trunk, 1, stride)])
    graph.outputs.append(graph.add("Flatten", [trunk]))
    return graph


@pytest.mark.parametrize("seed", range(4))
def test_a_residual_network_keeps_its_outputs_with_one_addition_for_each_activation(seed):
    rng, expose_trunk = np.random.default_rng(seed), seed % 2
    graph = residual_network(rng, expose_trunk)
    feed = {"x": rng.normal(size=(3, CHANNELS, 9, 8)).astype(np.float32)}
    expected = ReferenceEvaluator(graph.to_model()).run(None, feed)

    postpone_biases(graph)

    for ours, theirs in zip(graph.on_cpu(session_options()).run(None, feed), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5 * np.abs(theirs).max())
    assert all(len(conv.input) == 2 for conv in graph.find("Conv"))
    additions = 2 + 2 + len(graph.outputs)  # sums, activations, outputs
    assert Counter(node.op_type for node in graph.nodes) == {
        "Conv": 6,
        "PRelu": 2,
        "Add": additions,
        "Flatten": 1,
    }
