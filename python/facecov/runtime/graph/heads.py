"""Joining a detector's narrow heads, since onnxruntime's fast kernels take channels in blocks of 8 or 16."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from onnx import NodeProto

from facecov.runtime.graph.affine import Layer
from facecov.runtime.graph.editor import Graph, attribute, set_attribute

_BLOCK = 16


def join_heads(graph: Graph) -> None:
    """Separable convolutions of one tensor, such as YuNet's four heads at each stride, become one."""
    heads: dict[tuple[str, ...], list[tuple[Layer, Layer]]] = defaultdict(list)
    for node in graph.find("Conv"):
        dense, depthwise = Layer.of(graph, node), Layer.of(graph, graph.only_reader(node.output[0]))
        if not dense or not depthwise or dense.groups > 1 or len(dense.weight) >= _BLOCK:
            continue
        if depthwise.node.op_type == "Conv" and depthwise.depthwise:
            heads[node.input[0], _geometry(dense), _geometry(depthwise)].append((dense, depthwise))
    for siblings in (each for each in heads.values() if len(each) > 1):
        denses, depthwises = zip(*siblings, strict=True)
        ends = np.cumsum([len(layer.weight) for layer in depthwises])
        joined = _joined(graph, denses, denses[0].node.input[0], groups=1)
        joined = _joined(graph, depthwises, joined, groups=int(ends[-1]))
        for layer, end in zip(depthwises, ends, strict=True):
            channels = graph.constant(np.arange(end - len(layer.weight), end), np.int64)
            graph.remove(layer.node)
            graph.add("Gather", [joined, channels], layer.node.output[0], axis=1)
    graph.tidy()


def _geometry(layer: Layer) -> str:
    settings = [attribute(layer.node, name) for name in ("auto_pad", "dilations", "pads", "strides")]
    return str([layer.weight.shape[1:], *settings])


def _joined(graph: Graph, layers: Sequence[Layer], source: str, groups: int) -> str:
    node = NodeProto(op_type="Conv", input=[source], output=[graph.new_name()])
    node.attribute.extend(layers[0].node.attribute)
    set_attribute(node, "group", groups)
    weight, bias = np.concatenate([x.weight for x in layers]), np.concatenate([x.bias for x in layers])
    Layer(node, weight, bias).store(graph)
    graph.nodes.append(node)
    return str(node.output[0])
