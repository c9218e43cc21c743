"""PRelu for the CPU, where onnxruntime's own kernel costs more than all of SFace's convolutions."""

from functools import cache

import numpy as np
from onnx import NodeProto, TensorProto, helper

from facecov.runtime.graph.editor import Graph
from facecov.runtime.ort import ERRORS, session_options

# Stands in for 1 - slope where that is 0. It is lost in float32's rounding.
_LEAST_GAP = 1e-8


def rewrite_prelu(graph: Graph) -> None:
    """With g = 1 - slope and u = |g| x, PRelu(x) = sign(g) (slope / g * u + Relu(u)).

    `fold_affine` then moves |g| and the sign into the layers on either side, and onnxruntime fuses the
    sum into the depthwise convolution. That leaves two passes over memory, in its blocked layout.
    """
    for node in graph.find("PRelu"):
        slope = graph.constants.get(node.input[1])
        if slope is None or slope.dtype != np.float32:
            continue
        source, output, channels = node.input[0], node.output[0], slope.size
        if (slope == slope.flat[0]).all():
            graph.remove(node)
            graph.add("LeakyRelu", [source], output, alpha=float(slope.flat[0]))
        elif slope.shape in ((channels, 1, 1), (1, channels, 1, 1)):
            graph.remove(node)
            gap = np.where(slope == 1, _LEAST_GAP, 1 - slope.astype(np.float64))
            scaled = graph.add("Mul", [source, graph.constant(np.abs(gap))])
            weight = graph.constant((slope / gap).reshape(channels, 1, 1, 1))
            linear = graph.add("Conv", [scaled, weight], group=channels, kernel_shape=[1, 1])
            terms = [linear, graph.add("Relu", [scaled])]
            if (gap > 0).all():
                graph.add("Add", terms, output)
            else:
                graph.add("Mul", [graph.add("Add", terms), graph.constant(np.sign(gap))], output)


def take_integer_maxima(graph: Graph) -> None:
    """x + Relu(g x), which runs everywhere, is Max(x, (1 + g) x), which needs no rescaling.

    This serves int8 graphs, on the versions of onnxruntime that have a Max for bytes.
    """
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
