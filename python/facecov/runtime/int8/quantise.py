"""Writing the int8 graph.

onnxruntime's own recipe leaves PRelu in float, between two conversions, and gives all channels of a
tensor one scale. Here PRelu stays in integers, and each channel has a scale of its own, which the next
layer's weights absorb.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from onnx import NodeProto

from facecov._util.arrays import Pixels
from facecov.runtime.graph.affine import Layer
from facecov.runtime.graph.editor import Array, Graph, attribute
from facecov.runtime.graph.prepare import PORTABLE_PASSES, prepare
from facecov.runtime.graph.source import blaming
from facecov.runtime.graph_spec import GraphSpec
from facecov.runtime.int8.first_layer import CHANNELS_FIRST, CHANNELS_LAST, widen_first_layer
from facecov.runtime.int8.plan import ConvStep, HeadStep, Plan, only_layers_read, plan
from facecov.runtime.int8.rounding import round_keeping_sums, round_with_feedback
from facecov.runtime.int8.statistics import Statistics, observe

# Without VNNI, x86 sums the products of two neighbouring inputs in 16 bits, which hold 255 × 128.
FULL_LIMIT = 127  # of a weight, and of the sum of two neighbours before they are rounded
_SAFE_LIMIT = 64  # of a weight that is rounded with feedback, which moves it further

_HEADROOM = 1.15  # for faces unlike the calibration's: saturating costs more than coarser steps
_TOP = 255
_BIAS_LIMIT = 2**30
_LEAST_SCALE = 0.02  # of the tensor's mean scale, for a channel that the crops left silent
_LEAST_OPSET = 10
_EPSILON = np.finfo(np.float32).eps  # keeps a scale above zero
_CONTRIB = "com.microsoft"


@dataclass(frozen=True)
class _Integers:
    """A uint8 tensor that stands for scale * (value - zero), with a scale for each channel."""

    name: str
    scale: Array
    zero: int


def quantise(file: Path, spec: GraphSpec, crops: Pixels, threads: int = 1) -> bytes:
    """An ONNX model that takes uint8 RGB crops (N, height, width, 3) and gives the file's outputs."""
    graph = prepare(file, spec, PORTABLE_PASSES).graph
    with blaming(file):
        planned = plan(graph)
        if not planned.steps or graph.opsets[""] < _LEAST_OPSET:
            raise ValueError(f"int8 needs a convolutional network of ONNX opset {_LEAST_OPSET} or later")
        layers = [step for step in planned.steps if not isinstance(step, NodeProto)]
        dense = {step.source for step in layers if step.layer.groups == 1}
        statistics = observe(graph, planned.tensors, dense, crops, threads, _HEADROOM)
        write_integers(graph, planned, statistics, _SAFE_LIMIT)
        return graph.to_bytes()


def write_integers(graph: Graph, planned: Plan, statistics: dict[str, Statistics], dense_limit: int) -> None:
    writer = _Writer(graph, planned, statistics, dense_limit)
    for step in planned.steps:
        if isinstance(step, ConvStep):
            writer.convolve(step)
        elif isinstance(step, HeadStep):
            writer.head(step)
        else:
            writer.add(step)
    graph.tidy()
    widen_first_layer(graph)


def _grid(low: Array, high: Array, flipped: Array | bool = False) -> tuple[Array, int]:
    """The scales, and the one zero point, that span these ranges in the finest steps overall."""
    below, above = np.where(flipped, high, -low), np.where(flipped, -low, high)
    zeros = np.arange(1, _TOP)[:, None] if below.any() else np.zeros((1, 1), int)
    scales = np.maximum(below / np.maximum(zeros, 1), above / (_TOP - zeros))
    best = int(np.argmin((scales**2).sum(axis=1)))
    scale = np.maximum(scales[best], _LEAST_SCALE * scales[best].mean() or 1.0)
    return np.where(flipped, -scale, scale), int(zeros[best, 0])


def _largest_pair(layer: Layer) -> Array:
    """For each output, the largest sum of two weights that x86 may pair. onnxruntime keeps channels last."""
    rows = np.moveaxis(layer.weight, 1, -1).reshape(len(layer.weight), -1)
    step = 1 if layer.weight.shape[1] % 2 else 2
    return np.asarray(np.abs(rows[:, :-1:step] + rows[:, 1::step]).max(axis=1, initial=0))


class _Writer:
    def __init__(self, graph: Graph, planned: Plan, statistics: dict[str, Statistics], limit: int) -> None:
        self._graph = graph
        self._statistics = statistics
        self._dense_limit = limit
        self._integers = {
            name: _Integers(graph.add("Transpose", [graph.input.name], perm=CHANNELS_FIRST), np.ones(3), zero)
            for name, zero in planned.pixels.items()
        }
        graph.opsets.setdefault(_CONTRIB, 1)

    def convolve(self, step: ConvStep) -> None:
        layer = step.layer
        low, high = self._statistics[step.ranged].range(per_channel=step.per_channel)
        if step.slope is None:
            scale, zero = _grid(low, np.minimum(high, step.ceiling))
        elif step.twice:
            scale, zero = _grid(low, high, step.slope > 1)
        else:
            reached = step.slope * low
            if not step.per_channel:
                reached = np.full_like(low, max(reached.max(), 0))
            scale, zero = _grid(np.minimum(low, reached), np.maximum(high, reached), step.slope > 1)
        layer.scale_outputs(1 / scale)
        source, (weight, weight_scale, bias) = self._read(step.source), self._round(layer, step.source)
        name = self._convolution(source, (weight, weight_scale, bias), zero, layer.node)
        if step.slope is not None and step.twice:
            # PRelu(x) = Max(x, slope x) up to a slope of 1, and likewise for -x above it.
            slope = np.where(step.slope == 0, _EPSILON, step.slope)
            sloped = weight * np.sign(slope).reshape(-1, 1, 1, 1), weight_scale * np.abs(slope), bias * slope
            name = self._graph.add("Max", [name, self._convolution(source, sloped, zero, layer.node)])
        elif step.slope is not None:
            name = self._prelu(_Integers(name, scale, zero), step.slope)
        self._publish(step.output, _Integers(name, scale, zero))

    def head(self, step: HeadStep) -> None:
        graph, source, output = self._graph, self._read(step.source), step.layer.node.output[0]
        weight, scale, bias = self._round(step.layer, step.source)
        inputs = [graph.add("Flatten", [source.name]), graph.constant(weight.T, np.int8)]
        sums = graph.cast(graph.add("MatMulInteger", [*inputs, graph.constant(source.zero, np.uint8)]))
        graph.remove(step.layer.node)
        graph.add("Add", [graph.add("Mul", [sums, graph.constant(scale)]), graph.constant(bias)], output)

    def add(self, node: NodeProto) -> None:
        scale, zero = _grid(*self._statistics[node.output[0]].range(per_channel=False))
        terms = [(term.name, term.scale[0], term.zero) for term in map(self._read, node.input)]
        self._publish(node.output[0], _Integers(self._sum(terms, scale[0], zero), scale, zero))

    def _prelu(self, values: _Integers, slope: Array) -> str:
        """PRelu(x) = x + Relu((slope - 1) x) up to a slope of 1, and likewise for -x above it."""
        gain = slope.astype(np.float64) - 1
        weight = (
            np.sign(gain).reshape(-1, 1, 1, 1),
            np.abs(gain) + _EPSILON,
            np.zeros_like(gain),
        )
        rectified = self._convolution(values, weight, 0)
        return self._sum([(values.name, 1, values.zero), (rectified, 1, 0)], 1, values.zero)

    def _round(self, layer: Layer, source: str) -> tuple[Array, Array, Array]:
        """Integer weights for the integers of `source`, their scale for each output, and the bias."""
        statistics, input_scale = self._statistics[source], self._read(source).scale
        layer.scale_inputs(input_scale)
        outputs, channels = len(layer.weight), len(input_scale) // layer.groups
        exact = layer.weight.reshape(outputs, channels, -1)
        limit = FULL_LIMIT if layer.depthwise else self._dense_limit
        scale = np.maximum(np.abs(exact).max(axis=(1, 2)) / limit, np.abs(layer.bias) / _BIAS_LIMIT)
        if not layer.depthwise:
            scale = np.maximum(scale, _largest_pair(layer) / FULL_LIMIT)
        scale = np.where(scale > 0, scale, 1).astype(np.float32)
        exact = exact / scale[:, None, None]
        if layer.groups == 1 and statistics.covariance is not None:
            rows = exact.transpose(0, 2, 1).reshape(-1, channels)
            covariance = statistics.covariance / np.outer(input_scale, input_scale)
            rounded = (
                round_with_feedback(rows, covariance, limit).reshape(outputs, -1, channels).transpose(0, 2, 1)
            )
        elif layer.node.op_type == "Conv" and exact.shape[2] > 1:
            rounded = round_keeping_sums(exact).clip(-limit, limit)
        else:
            rounded = exact.round()
        # The bias takes up what the rounding does to the mean input.
        mean = statistics.mean / input_scale[:, None]
        mean = mean if layer.node.op_type == "Gemm" else mean.mean(axis=1, keepdims=True)
        error = (exact - rounded).reshape(layer.groups, outputs // layer.groups, channels, -1)
        drift = (
            (error * mean.astype(np.float32).reshape(layer.groups, 1, channels, -1)).sum(axis=(2, 3)).ravel()
        )
        return rounded.reshape(layer.weight.shape), scale, layer.bias + drift * scale

    def _convolution(
        self, source: _Integers, weights: tuple[Array, Array, Array], zero: int, like: NodeProto | None = None
    ) -> str:
        """Depthwise and 1×1 unless `like` gives its attributes."""
        graph, (weight, scale, bias) = self._graph, weights
        inputs = [
            source.name,
            *self._grid_inputs(1, source.zero),
            graph.constant(weight, np.int8),
            graph.constant(scale),
            graph.constant(np.zeros(len(scale)), np.int8),
            *self._grid_inputs(1, zero),
            graph.constant((bias / scale).round(), np.int32),
        ]
        attributes: dict[str, Any] = (
            {"group": len(weight)}
            if like is None
            else {a.name: attribute(like, a.name) for a in like.attribute}
        )
        return graph.add("QLinearConv", inputs, **attributes)

    def _sum(self, terms: list[tuple[str, float, int]], scale: float, zero: int) -> str:
        inputs = [name for term, *grid in terms for name in (term, *self._grid_inputs(*grid))]
        return self._graph.add("QLinearAdd", [*inputs, *self._grid_inputs(scale, zero)], domain=_CONTRIB)

    def _grid_inputs(self, scale: float, zero: float) -> list[str]:
        return [self._graph.constant(scale), self._graph.constant(zero, np.uint8)]

    def _read(self, name: str) -> _Integers:
        if name not in self._integers:
            graph = self._graph
            scale, zero = _grid(*self._statistics[name].range(per_channel=only_layers_read(graph, name)))
            scaled = graph.add("Mul", [name, graph.constant(1 / scale.reshape(-1, 1, 1))])
            converted = graph.add("QuantizeLinear", [scaled, *self._grid_inputs(1, zero)])
            self._integers[name] = _Integers(converted, scale, zero)
        return self._integers[name]

    def _publish(self, name: str, integers: _Integers) -> None:
        """Replace a float tensor. Where only integer nodes read it, the conversion back is dropped."""
        self._integers[name] = integers
        self._graph.nodes = [node for node in self._graph.nodes if name not in node.output]
        self._graph.add(
            "DequantizeLinear", [integers.name, *self._grid_inputs(integers.scale[0], integers.zero)], name
        )
        for node in self._graph.readers(name):
            if node.op_type == "GlobalAveragePool":
                self._pool(node, integers)

    def _pool(self, node: NodeProto, integers: _Integers) -> None:
        """From exact sums, since a mean varies by less than one of the integers' steps."""
        graph, channels = self._graph, len(integers.scale)
        turned = graph.add("Transpose", [integers.name], perm=CHANNELS_LAST)  # as onnxruntime keeps it
        rows = graph.add("Reshape", [turned, graph.constant([0, -1, channels], np.int64)])
        count = graph.add("Gather", [graph.add("Shape", [rows]), graph.constant([1], np.int64)])
        ones = graph.add("Expand", [graph.constant([[1]], np.uint8), count])
        zeros = (graph.constant(zero, np.uint8) for zero in (0, integers.zero))
        sums = graph.cast(graph.add("MatMulInteger", [ones, rows, *zeros]))
        means = graph.add(
            "Mul", [sums, graph.add("Div", [graph.constant(integers.scale), graph.cast(count)])]
        )
        graph.remove(node)
        graph.add("Reshape", [means, graph.constant([0, channels, 1, 1], np.int64)], node.output[0])
