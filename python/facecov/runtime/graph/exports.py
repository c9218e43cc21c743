"""Mending what exporters leave in a file: training switches, and the habits of MXNet's converter."""

import re

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper, shape_inference, version_converter

from facecov.runtime.graph.constants import fold_constants
from facecov.runtime.graph.editor import Graph, attribute, dimensions, rename_in, set_attribute

_OLDEST_OPSET = 7  # that onnxruntime runs
# The value that an input takes at inference, by its name. The first that fits holds.
_SWITCHES = {
    "keep_?(prob|rate)": 1,
    "drop": 0,
    "(?<![a-z])(test|eval|inference)": 1,
    "train|phase": 0,
}


def as_for_inference(model: onnx.ModelProto) -> Graph:
    """The model's graph with one input, its weights as plain constants, and nothing in training mode."""
    if any(not each.domain and each.version < _OLDEST_OPSET for each in model.opset_import):
        model = version_converter.convert_version(model, _OLDEST_OPSET)
    _fix_switches(model.graph)
    graph = Graph.from_model(model)
    fold_constants(graph)
    while decided := [node for node in graph.find("If") if node.input[0] in graph.constants]:
        _take_branch(graph, decided[0])
        fold_constants(graph)
    for node in graph.find("BatchNormalization"):
        _use_running_statistics(graph, node)
    for node in graph.find("Dropout"):
        del node.input[2:]  # its training_mode
    _narrow_doubles(graph)
    _align_slopes(graph)
    graph.tidy()
    return graph


def _fix_switches(graph: onnx.GraphProto) -> None:
    """TensorFlow's exports keep inputs such as `phase_train` and `keep_prob` beside the image."""
    weights = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in weights]
    for value in inputs if len(inputs) > 1 else ():
        shape = dimensions(value)
        settings = [each for pattern, each in _SWITCHES.items() if re.search(pattern, value.name.lower())]
        if settings and shape in ((), (1,), (None,)):
            kind = helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
            setting = np.full((1,) * len(shape), settings[0], kind)
            graph.initializer.append(numpy_helper.from_array(setting, value.name))


def _take_branch(graph: Graph, node: NodeProto) -> None:
    """Replace an If whose condition is constant, so that the passes see the layers in it."""
    branch = attribute(node, "then_branch" if graph.constants[node.input[0]].all() else "else_branch")
    graph.remove(node)
    nodes = [*branch.node]
    nodes += [helper.make_node("Constant", [], [each.name], value=each) for each in branch.initializer]
    # Two branches may use the same names.
    names = {name: graph.new_name() for inner in nodes for name in inner.output if name}
    for old, new in names.items():
        rename_in(nodes, old, new)
    graph.nodes += nodes
    for inner, outer in zip(branch.output, node.output, strict=True):
        graph.add("Identity", [names.get(inner.name, inner.name)], outer)


def _use_running_statistics(graph: Graph, node: NodeProto) -> None:
    """MXNet wrote `spatial=0` beside one parameter for each channel, which means `spatial=1`."""
    gain = graph.constants.get(node.input[1])
    if gain is not None and gain.ndim == 1:
        set_attribute(node, "spatial", None)
    if not any(name in graph.outputs or graph.readers(name) for name in node.output[1:]):
        set_attribute(node, "training_mode", None)
        del node.output[1:]


def _narrow_doubles(graph: Graph) -> None:
    """MXNet wrote the scalars that normalise the image as float64, which no operator mixes with float32."""
    types = [graph.input.type.tensor_type.elem_type, *(attribute(node, "to") for node in graph.find("Cast"))]
    if TensorProto.DOUBLE not in types:
        for name, value in graph.constants.items():
            if value.dtype == np.float64:
                graph.constants[name] = value.astype(np.float32)


def _align_slopes(graph: Graph) -> None:
    """MXNet and Caffe list a PRelu's slopes by channel, and ONNX would spread such a list along the width."""
    flat = [node for node in graph.find("PRelu") if np.ndim(graph.constants.get(node.input[1], 0)) == 1]
    if not flat:
        return
    inferred = shape_inference.infer_shapes(graph.to_model()).graph
    shapes = {value.name: dimensions(value) for value in (*inferred.input, *inferred.value_info)}
    layers = [(node, graph.constants[node.input[1]], shapes.get(node.input[0], ())) for node in flat]
    by_channel = [layer for layer in layers if len(layer[2]) == 4 and len(layer[1]) == layer[2][1]]
    if any(len(slopes) not in (1, shape[3]) for _, slopes, shape in by_channel):  # it cannot run as it is
        for node, slopes, _ in by_channel:
            node.input[1] = graph.constant(slopes.reshape(-1, 1, 1), slopes.dtype)
