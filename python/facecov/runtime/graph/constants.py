"""Folding what does not depend on the image, block-quantised weights above all."""

import numpy as np
from onnx import NodeProto, helper
from onnx.reference import ReferenceEvaluator

from facecov.runtime.graph.editor import Array, Graph, attribute

# How exporters spell weights. onnxruntime folds the rest, but only after the passes here.
_FOLDED = (
    "Constant",
    "DequantizeLinear",
    "Reshape",
    "Identity",
    "Cast",
    "Squeeze",
    "Unsqueeze",
    "Transpose",
    "Concat",
    "Not",
)


def fold_constants(graph: Graph) -> None:
    graph.tidy()
    for node in graph.find(*_FOLDED):
        if all(name in graph.constants for name in node.input if name):
            graph.constants[node.output[0]] = _evaluate(graph, node)
            graph.remove(node)
    graph.tidy()


def drop_identities(graph: Graph) -> None:
    """Dropout does nothing at inference, and would hide neighbours from each other."""
    for node in graph.find("Identity", "Dropout"):
        mask_is_used = any(name in graph.outputs or graph.readers(name) for name in node.output[1:])
        if node.output[0] not in graph.outputs and not mask_is_used:
            graph.remove(node)
            graph.rename(node.output[0], node.input[0])


def _evaluate(graph: Graph, node: NodeProto) -> Array:
    inputs = {name: graph.constants[name] for name in node.input if name}
    if node.op_type == "DequantizeLinear":
        return _dequantise(node, *(graph.constants[name] for name in node.input if name))
    alone = helper.make_graph(
        [node],
        "constant",
        [helper.make_empty_tensor_value_info(name) for name in inputs],
        [helper.make_empty_tensor_value_info(node.output[0])],
    )
    return np.asarray(ReferenceEvaluator(alone, opsets=graph.opsets).run(None, inputs)[0])  # type: ignore[index]


def _dequantise(node: NodeProto, values: Array, scale: Array, zero: Array | None = None) -> Array:
    axis, block = attribute(node, "axis", 1), attribute(node, "block_size", 0)

    def spread(parameter: Array) -> Array:
        parameter = parameter.astype(np.float32)
        if parameter.size == 1:
            return parameter.reshape(())
        if block:
            return np.asarray(parameter.take(np.arange(values.shape[axis]) // block, axis))
        return np.moveaxis(parameter.reshape(-1, *[1] * (values.ndim - 1)), 0, axis)

    centred = values.astype(np.float32) - (0 if zero is None else spread(zero))
    return np.asarray(centred * spread(scale), scale.dtype)
