"""Freeing the batch and size axes, which exporters bake into Reshape and Resize."""

import numpy as np
from onnx import shape_inference

from facecov.runtime.graph.editor import Graph, dimensions, set_attribute


def free_reshapes(graph: Graph, batch: int) -> None:
    """A guess at which targets start with the batch size, so its result must be checked."""
    for node in graph.find("Reshape"):
        target = graph.constants.get(node.input[1])
        if target is not None and target[:1].tolist() == [batch]:
            node.input[1] = graph.constant([0, *target[1:]], np.int64)  # 0 copies the input's axis
            set_attribute(node, "allowzero", None)


def free_resizes(graph: Graph) -> None:
    """Replace fixed output sizes by the whole factors that they stand for."""
    fixed = [node for node in graph.find("Resize") if node.input[3:] and node.input[3] in graph.constants]
    if not fixed:
        return
    inferred = shape_inference.infer_shapes(graph.to_model()).graph
    shapes = {value.name: dimensions(value) for value in (*inferred.input, *inferred.value_info)}
    for node in fixed:
        sizes, shape = graph.constants[node.input[3]], shapes.get(node.input[0], ())
        if len(shape) == len(sizes) and None not in shape and not (sizes % np.array(shape)).any():
            node.input[2:] = [graph.constant(sizes / np.array(shape))]
