"""A faster PRelu for int8 graphs, on the versions of onnxruntime that have a Max for bytes."""

from functools import cache

import numpy as np
from onnx import NodeProto, TensorProto, helper

from facecov.runtime.graph.editor import Graph
from facecov.runtime.ort import ERRORS, session_options


def take_integer_maxima(graph: Graph) -> None:
    """x + Relu(g x), which runs everywhere, is Max(x, (1 + g) x), which needs no rescaling."""
    sums = [node for node in graph.nodes if node.op_type == "QLinearAdd"]
    if not sums or not _has_byte_max(graph.opsets[""]):
        return
    for node in sums:
        rectifier = _rectifier(graph, node)
        if rectifier is not None:
            weight, scale = (graph.constants[name] for name in rectifier.input[3:5])
            slope = 1 + weight.ravel() * scale
            rectifier.input[3] = graph.constant(np.sign(slope).reshape(weight.shape), np.int8)
            rectifier.input[4] = graph.constant(np.abs(slope) + np.finfo(np.float32).eps)
            rectifier.input[7] = rectifier.input[2]  # the zero point of x
            graph.remove(node)
            graph.add("Max", [node.input[0], node.input[3]], node.output[0])


def _rectifier(graph: Graph, total: NodeProto) -> NodeProto | None:
    """The convolution that gives Relu(g x), where `total` adds that to x, all at a scale of 1."""
    node = graph.producer(total.input[3])
    if node is None or node.op_type != "QLinearConv" or node.input[0] != total.input[0]:
        return None
    if graph.only_reader(node.output[0]) is not total or not set(node.input[1:]) <= set(graph.constants):
        return None
    x_scale, _, weight, _, weight_zero, scale, zero, *bias = (
        graph.constants[name] for name in node.input[1:]
    )
    plain = x_scale == scale == 1 and not any(array.any() for array in (weight_zero, zero, *bias))
    return node if plain and weight.shape[1:] == (1, 1, 1) else None


@cache
def _has_byte_max(opset: int) -> bool:
    image = helper.make_tensor_value_info("x", TensorProto.UINT8, [1])
    probe = Graph(image, ["y"], [helper.make_node("Max", ["x", "x"], ["y"])], {}, {"": opset}, [])
    try:
        probe.on_cpu(session_options())
    except ERRORS:
        return False
    return True
