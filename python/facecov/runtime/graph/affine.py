"""Folding batch normalisation, and other per-channel scales and shifts, into the weights beside them."""

from dataclasses import dataclass

import numpy as np
from onnx import NodeProto

from facecov.runtime.graph.editor import Array, Graph, attribute, set_attribute

_DEFAULT_EPSILON = 1e-5
_IMAGE_RANK = 4


@dataclass
class Layer:
    """The weights of a 2-d Conv or of a Gemm, output channels first."""

    node: NodeProto
    weight: Array
    bias: Array

    @classmethod
    def of(cls, graph: Graph, node: NodeProto | None) -> "Layer | None":
        """None unless `node` is such a layer, with constant float32 weights."""
        if node is None or node.domain or node.op_type not in ("Conv", "Gemm"):
            return None
        parameters = [graph.constants.get(name) for name in node.input[1:] if name]
        arrays = [array for array in parameters if array is not None and array.dtype == np.float32]
        if len(arrays) != len(parameters):
            return None
        weight, bias = arrays[0], arrays[1] if len(arrays) > 1 else np.zeros(1, np.float32)
        if node.op_type == "Gemm":
            settings = [attribute(node, "alpha", 1), attribute(node, "beta", 1), attribute(node, "transA", 0)]
            weight = weight if attribute(node, "transB", 0) else weight.T
            if settings != [1, 1, 0] or bias.shape[:-1] not in ((), (1,)):
                return None
        elif weight.ndim != _IMAGE_RANK:
            return None
        return cls(node, weight, np.broadcast_to(bias.reshape(-1), len(weight)))

    @property
    def groups(self) -> int:
        return int(attribute(self.node, "group", 1))

    @property
    def depthwise(self) -> bool:
        return self.groups == len(self.weight) and self.weight.shape[1] == 1

    @property
    def padded(self) -> bool:
        automatic = attribute(self.node, "auto_pad", b"NOTSET").startswith(b"SAME")
        return bool(automatic or any(attribute(self.node, "pads", [])))

    def scale_outputs(self, scale: Array, shift: Array | float = 0.0) -> None:
        """Afterwards it gives scale * y + shift."""
        self.weight = self.weight * scale.astype(np.float32).reshape(-1, *[1] * (self.weight.ndim - 1))
        self.bias = self.bias * scale + shift

    def scale_inputs(self, scale: Array, shift: Array | None = None) -> None:
        """Afterwards it gives for x what it gave for scale * x + shift. A shift needs no padding."""
        grouped = self.weight.reshape(
            self.groups, len(self.weight) // self.groups, len(scale) // self.groups, -1
        )
        by_group = (self.groups, 1, -1, 1)
        if shift is not None:
            sums = grouped.sum(axis=3, keepdims=True, dtype=np.float64)
            self.bias = self.bias + (sums * shift.reshape(by_group)).sum(axis=2).ravel()
        self.weight = (grouped * scale.astype(np.float32).reshape(by_group)).reshape(self.weight.shape)

    def store(self, graph: Graph) -> None:
        self.node.input[1:] = [graph.constant(self.weight), graph.constant(self.bias)]
        if self.node.op_type == "Gemm":
            set_attribute(self.node, "transB", 1)


@dataclass(frozen=True)
class Affine:
    """scale * x + shift, with one of each for all channels or for each channel."""

    source: str
    scale: Array
    shift: Array
    rank: int | None  # the rank of x for which the constants line up with the channels; None for any

    def spread(self, channels: int, rank: int) -> tuple[Array, Array] | None:
        if self.rank not in (None, rank) or self.scale.size not in (1, channels):
            return None
        return np.broadcast_to(self.scale, channels), np.broadcast_to(self.shift, channels)


def fold_affine(graph: Graph) -> None:
    """Into the layer before where there is one, otherwise into the layer after."""
    candidates = ("BatchNormalization", "Mul", "Div", "Add", "Sub")
    graph.tidy()
    for node in graph.find(*candidates):
        if affine := affine_of(graph, node):
            _fold_backward(graph, node, affine)
    for node in reversed(graph.find(*candidates)):
        if affine := affine_of(graph, node):
            _fold_forward(graph, node, affine)
    graph.tidy()


def affine_of(graph: Graph, node: NodeProto) -> Affine | None:
    variables = [name for name in node.input if name not in graph.constants]
    values = [graph.constants[name].astype(np.float64) for name in node.input if name in graph.constants]
    if len(variables) != 1 or not values or len(node.output) != 1:
        return None
    if variables[0] != node.input[0] and node.op_type not in ("Mul", "Add"):
        return None
    if node.op_type == "BatchNormalization":
        gain, offset, mean, variance = (value.ravel() for value in values)
        scale = gain / np.sqrt(variance + attribute(node, "epsilon", _DEFAULT_EPSILON))
        return Affine(variables[0], scale, offset - mean * scale, None)
    shape, value = values[0].shape, values[0].ravel()
    if shape in ((), (1,)):
        rank = None
    elif shape in ((value.size, 1, 1), (1, value.size, 1, 1)):
        rank = _IMAGE_RANK
    elif shape in ((value.size,), (1, value.size)):
        rank = 2
    else:
        return None
    if node.op_type in ("Add", "Sub"):
        return Affine(variables[0], np.ones_like(value), value if node.op_type == "Add" else -value, rank)
    if node.op_type == "Div" and not value.all():
        return None
    return Affine(variables[0], value if node.op_type == "Mul" else 1 / value, np.zeros_like(value), rank)


def _fold_backward(graph: Graph, node: NodeProto, affine: Affine) -> None:
    layer = Layer.of(graph, graph.producer(affine.source))
    if layer is None or graph.only_reader(affine.source) is not node:
        return
    if spread := affine.spread(len(layer.weight), layer.weight.ndim):
        layer.scale_outputs(*spread)
        layer.store(graph)
        layer.node.output[0] = node.output[0]
        graph.remove(node)


def _fold_forward(graph: Graph, node: NodeProto, affine: Affine) -> None:
    first = graph.only_reader(node.output[0])
    if first is None or first.input[0] != node.output[0]:
        return
    flattens = first.op_type == "Flatten" and attribute(first, "axis", 1) == 1
    layer = Layer.of(graph, graph.only_reader(first.output[0]) if flattens else first)
    # Padding adds zeros, which a shift folded into the bias would move.
    if layer is None or (layer.padded and affine.shift.any()):
        return
    if flattens:
        # Only BatchNormalization says which axis holds the channels.
        spread = (affine.scale, affine.shift) if affine.rank is None else None
    else:
        spread = affine.spread(layer.weight.shape[1] * layer.groups, layer.weight.ndim)
    if spread:
        layer.scale_inputs(*spread)
        layer.store(graph)
        first.input[0] = affine.source
        graph.remove(node)
