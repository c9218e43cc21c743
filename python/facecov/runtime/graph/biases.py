"""Postponing biases and shifts until something needs them, so that a GPU makes fewer passes over memory.

A batch normalisation in front of a padded convolution cannot be folded into a bias, and costs a slow pass
of its own. But convolutions and sums are linear, so a constant can travel through them and be added once,
just before the next activation. onnxruntime turns it back into a bias where it is one number a channel.
"""

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper

from facecov.runtime.graph.affine import Layer, affine_of
from facecov.runtime.graph.editor import Array, Graph, dimensions
from facecov.runtime.ort import session_options

_Shape = tuple[int, ...]


def postpone_biases(graph: Graph) -> None:
    graph.tidy()
    shapes = _image_shapes(graph)
    # The true value of each such tensor is that of another, plus a constant.
    owed: dict[str, tuple[str, Array]] = {}

    def take(name: str) -> tuple[str, Array]:
        return owed.get(name, (name, np.zeros((1, 1, 1, 1))))

    for node in list(graph.nodes):
        output, inputs = node.output[0], list(node.input)
        if output not in shapes or node.domain:
            continue
        affine = affine_of(graph, node) if node.op_type == "BatchNormalization" else None
        if Layer.of(graph, node) is not None and inputs[0] in shapes:
            source, debt = take(inputs[0])
            debt = _convolved(graph, node, np.broadcast_to(debt, shapes[inputs[0]]))
            node.input[:] = [source, inputs[1]]
        elif affine is not None and _conv_after(graph, output):
            source, debt = take(affine.source)
            scale, shift = (values.reshape(1, -1, 1, 1) for values in (affine.scale, affine.shift))
            debt = debt * scale + shift
            node.CopyFrom(helper.make_node("Mul", [source, graph.constant(scale)], [output]))
        elif node.op_type == "Add" and all(name in shapes for name in inputs):
            (first, first_debt), (second, second_debt) = map(take, inputs)
            debt = first_debt + second_debt
            node.input[:] = [first, second]
        else:
            continue
        node.output[0] = graph.new_name()
        owed[output] = node.output[0], debt
        # Dropped again unless something reads the true value.
        graph.add("Add", [node.output[0], graph.constant(debt)], output)
    graph.tidy()
    _fold_scales(graph)


def _image_shapes(graph: Graph) -> dict[str, _Shape]:
    """For one image, of each tensor that has channels, height and width."""
    inferred = [graph.input, *onnx.shape_inference.infer_shapes(graph.to_model()).graph.value_info]
    sizes = {value.name: dimensions(value)[1:] for value in inferred if value.name not in graph.constants}
    return {name: (1, *filter(None, size)) for name, size in sizes.items() if len(size) == 3 and all(size)}


def _conv_after(graph: Graph, name: str) -> Layer | None:
    reader = graph.only_reader(name)
    return Layer.of(graph, reader) if reader is not None and reader.op_type == "Conv" else None


def _convolved(graph: Graph, conv: NodeProto, image: Array) -> Array:
    """One number a channel, unless padding makes the edges differ."""
    given = helper.make_tensor_value_info(conv.input[0], TensorProto.FLOAT, image.shape)
    alone = Graph(given, [conv.output[0]], [conv], dict(graph.constants), graph.opsets, [])
    result: Array = alone.on_cpu(session_options()).run(None, {given.name: image.astype(np.float32, "C")})[0]
    corner = result[..., :1, :1]
    return corner if (result == corner).all() else result


def _fold_scales(graph: Graph) -> None:
    for node in graph.find("Mul"):
        affine, layer = affine_of(graph, node), _conv_after(graph, node.output[0])
        if affine and layer and (spread := affine.spread(layer.weight.shape[1] * layer.groups, 4)):
            layer.scale_inputs(spread[0])
            layer.node.input[:2] = [affine.source, graph.constant(layer.weight)]
    graph.tidy()
