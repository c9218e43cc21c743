"""The first convolution in integers. Pixels are bytes already, so its input needs no rounding."""

import numpy as np
from onnx import NodeProto

from facecov.runtime.graph.affine import Layer, affine_of
from facecov.runtime.graph.editor import Graph, attribute, dimensions, set_attribute

CHANNELS_FIRST = (0, 3, 1, 2)
CHANNELS_LAST = (0, 2, 3, 1)

_COLOURS = 3
_RUN = 4  # pixels. Their 12 bytes are the first multiple of the 4 that a dot-product instruction takes


def centre_pixels(graph: Graph) -> dict[str, int]:
    """The first convolution's input and its zero point, after moving the pixels' mean to a whole number.

    Empty for a graph that does more to its pixels than subtract one mean.
    """
    first = next(iter(graph.find("Conv")), None)
    layer = Layer.of(graph, first)
    shifting = graph.producer(first.input[0]) if first else None
    if layer is None or shifting is None or shifting.op_type != "Sub":
        return {}
    affine = affine_of(graph, shifting)
    if affine is None or np.ptp(affine.shift) or not 0 <= -affine.shift[0] <= 255:
        return {}
    turning = graph.producer(affine.source)
    cast = graph.producer(turning.input[0]) if turning and turning.op_type == "Transpose" else None
    if cast is None or cast.op_type != "Cast" or graph.only_reader(shifting.output[0]) is not first:
        return {}
    zero = round(-affine.shift[0])
    layer.scale_inputs(np.ones(_COLOURS), np.full(_COLOURS, affine.shift[0] + zero))
    layer.store(graph)
    shifting.input[1] = graph.constant(zero)
    return {shifting.output[0]: zero}


def widen_first_layer(graph: Graph) -> None:
    """Take each run of four pixels as one position of 12 channels: onnxruntime has no fast kernel for 3."""
    for turning in graph.readers(graph.input.name):
        for node in graph.readers(turning.output[0]):
            if node.op_type == "QLinearConv":
                _widen(graph, node)


def _widen(graph: Graph, node: NodeProto) -> None:
    _, height, width, _ = dimensions(graph.input)
    weight = graph.constants[node.input[3]]
    down, across = attribute(node, "strides", [1, 1])
    usual = weight.shape[1:] == (_COLOURS, 3, 3) and attribute(node, "pads") == [1] * 4
    if not usual or max(attribute(node, "dilations", [1])) > 1 or not width or width % _RUN or _RUN % across:
        return
    # Each output of a run has the kernel at its own place among the pixels of three runs.
    outputs, copies = len(weight), _RUN // across
    wide = np.zeros((copies, *weight.shape[:3], 3 * _RUN), np.int8)
    for copy in range(copies):
        wide[copy, ..., _RUN - 1 + copy * across :][..., :3] = weight
    wide = wide.reshape(copies * outputs, _COLOURS, 3, 3, _RUN).transpose(0, 4, 1, 2, 3)
    node.input[3] = graph.constant(wide.reshape(copies * outputs, -1, 3, 3), np.int8)
    for index in (4, 5, 8):  # the scale, the zero point and the bias of each output
        values = graph.constants[node.input[index]]
        node.input[index] = graph.constant(np.tile(values, copies), values.dtype)
    set_attribute(node, "strides", [down, 1])
    runs = graph.constant([0, height, width // _RUN, -1], np.int64)
    node.input[0] = graph.add(
        "Transpose", [graph.add("Reshape", [graph.input.name, runs])], perm=CHANNELS_FIRST
    )
    output, node.output[0] = node.output[0], graph.new_name()
    positions = graph.constant([0, 0, width // across, outputs], np.int64)
    narrow = graph.add("Reshape", [graph.add("Transpose", node.output, perm=CHANNELS_LAST), positions])
    graph.add("Transpose", [narrow], output, perm=CHANNELS_FIRST)
