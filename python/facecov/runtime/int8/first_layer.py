"""The first convolution in integers. Pixels are bytes already, so its input needs no rounding."""

import numpy as np
from onnx import NodeProto

from facecov.runtime.graph.affine import Layer, affine_of
from facecov.runtime.graph.editor import Graph, attribute, dimensions, set_attribute

CHANNELS_FIRST = (0, 3, 1, 2)
CHANNELS_LAST = (0, 2, 3, 1)

_COLOURS = 3
_WINDOW = 4  # pixels. Their 12 bytes are the first multiple of the 4 that a dot-product instruction takes
_STEP = 2  # pixels from one window to the next, since each has room for two kernels
_PAD_OPSET = 11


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
    """Take each window of four pixels as a position of 12 channels: onnxruntime has no fast kernel for 3."""
    width = dimensions(graph.input)[2]
    readers = [
        node for turning in graph.readers(graph.input.name) for node in graph.readers(turning.output[0])
    ]
    layers = [node for node in readers if node.op_type == "QLinearConv" and _is_usual(graph, node)]
    if layers and width and width % _WINDOW == 0 and graph.opsets[""] >= _PAD_OPSET:
        windows = _windows(graph, padding=layers[0].input[2])
        for node in layers:
            _widen(graph, node, windows)


def _is_usual(graph: Graph, node: NodeProto) -> bool:
    return (
        graph.constants[node.input[3]].shape[1:] == (_COLOURS, 3, 3)
        and attribute(node, "pads") == [1] * 4
        and max(attribute(node, "dilations", [1])) == 1
        and attribute(node, "strides", [1, 1])[1] <= _STEP
    )


def _windows(graph: Graph, padding: str) -> str:
    """They overlap: the rows moved a pixel right hold the even ones, and moved a pixel left the odd ones."""

    def reshaped(name: str, *sizes: int) -> str:
        return graph.add("Reshape", [name, graph.constant([0, 0, *sizes], np.int64)])

    rows, moved = reshaped(graph.input.name, -1), []
    for shift in (_COLOURS, -_COLOURS):
        pads = graph.constant([0, 0, shift, 0, 0, -shift], np.int64)
        moved.append(reshaped(graph.add("Pad", [rows, pads, padding]), -1, _WINDOW * _COLOURS))
    windows = reshaped(graph.add("Concat", moved, axis=3), -1, _WINDOW * _COLOURS)
    return graph.add("Transpose", [windows], perm=CHANNELS_FIRST)


def _widen(graph: Graph, node: NodeProto, windows: str) -> None:
    weight = graph.constants[node.input[3]]
    down, across = attribute(node, "strides", [1, 1])
    # Each output of a window has the kernel at its own place among the pixels.
    outputs, copies = len(weight), _STEP // across
    wide = np.zeros((copies, *weight.shape[:3], _WINDOW), np.int8)
    for copy in range(copies):
        wide[copy, ..., copy : copy + 3] = weight
    wide = np.moveaxis(wide, -1, 2).reshape(copies * outputs, -1, 3, 1)
    node.input[0], node.input[3] = windows, graph.constant(wide, np.int8)
    for index in (4, 5, 8):  # the scale, the zero point and the bias of each output
        values = graph.constants[node.input[index]]
        node.input[index] = graph.constant(np.tile(values, copies), values.dtype)
    for name, value in {"strides": [down, 1], "pads": [1, 0, 1, 0], "kernel_shape": [3, 1]}.items():
        set_attribute(node, name, value)
    output, node.output[0] = node.output[0], graph.new_name()
    positions = graph.constant([0, 0, -1, outputs], np.int64)
    narrow = graph.add("Reshape", [graph.add("Transpose", node.output, perm=CHANNELS_LAST), positions])
    graph.add("Transpose", [narrow], output, perm=CHANNELS_FIRST)
