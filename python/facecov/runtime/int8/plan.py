"""Which parts of a graph become integers. All else stays in float, between conversions."""

from dataclasses import dataclass, replace

import numpy as np
from onnx import NodeProto

from facecov.runtime.graph.affine import Layer, affine_of
from facecov.runtime.graph.editor import Array, Graph, attribute
from facecov.runtime.int8.first_layer import centre_pixels

# The first layers may stay in float, up to one that sums this many inputs. Their rounding errors add up over
# flat areas, which can make all faces with black borders more alike.
_LEAST_FIRST_INPUTS = 128
# In integers they are cheap to run twice, which spends all 256 steps on the values that their PRelu leaves.
_LAYERS_RUN_TWICE = 5


@dataclass(frozen=True)
class ConvStep:
    """A convolution and the activation after it."""

    layer: Layer
    output: str  # after the activation
    slope: Array | None  # a PRelu's. Relu and Clip need no node: the integers saturate
    per_channel: bool  # whether each channel of the output has its own scale
    ceiling: float = np.inf  # a Clip's
    twice: bool = False  # whether a PRelu's negative side has a convolution of its own

    @property
    def source(self) -> str:
        return str(self.layer.node.input[0])

    @property
    def ranged(self) -> str:
        """The tensor whose values the integers must span."""
        return self.output if self.slope is None or self.twice else str(self.layer.node.output[0])


@dataclass(frozen=True)
class HeadStep:
    """Flatten and Gemm, which give floats."""

    layer: Layer
    source: str


PlanStep = ConvStep | HeadStep | NodeProto  # the last is the Add of a residual connection


@dataclass(frozen=True)
class Plan:
    steps: list[PlanStep]  # in the order in which they run
    pixels: dict[str, int]  # the tensor that holds the image's own bytes, with its zero point

    @property
    def tensors(self) -> list[str]:
        """Those whose statistics it needs."""
        names = [step.output[0] if isinstance(step, NodeProto) else step.source for step in self.steps]
        names += [step.ranged for step in self.steps if isinstance(step, ConvStep)]
        return list(dict.fromkeys(names))


def plan(graph: Graph, *, from_pixels: bool = False) -> Plan:
    """`from_pixels` takes the first layers too, and is for a network whose result will be measured."""
    _normalise_by_convolution(graph)
    # MobileFaceNet's second layer has two channels in each group, which is several times slower in integers.
    layers = filter(None, (Layer.of(graph, node) for node in graph.find("Conv")))
    grouped = any(layer.groups > 1 and not layer.depthwise for layer in layers)
    pixels = centre_pixels(graph) if from_pixels and not grouped else {}
    steps: list[PlanStep] = []
    integers: set[str] = set()
    for node in graph.find("Conv", "Flatten", "Add"):
        if node.op_type == "Add" and integers.issuperset(node.input):
            steps.append(node)
            integers.add(node.output[0])
        elif (head := _head(graph, node)) and head.source in integers:
            steps.append(head)
        elif (layer := Layer.of(graph, node)) and (
            steps or pixels or layer.weight[0].size >= _LEAST_FIRST_INPUTS
        ):
            step = _conv_step(graph, layer)
            steps.append(replace(step, twice=bool(pixels) and len(steps) < _LAYERS_RUN_TWICE))
            integers.add(step.output)
    return Plan(steps, pixels)


def only_layers_read(graph: Graph, name: str) -> bool:
    """They alone, and the means of channels, can absorb a scale for each channel."""
    absorbed = all(
        Layer.of(graph, node) or _head(graph, node) or node.op_type == "GlobalAveragePool"
        for node in graph.readers(name)
    )
    return absorbed and name not in graph.outputs


def _normalise_by_convolution(graph: Graph) -> None:
    """Batch normalisation that could not be folded has no int8 kernel. A depthwise 1×1 convolution has."""
    for node in graph.find("BatchNormalization"):
        reader, affine = graph.only_reader(node.output[0]), affine_of(graph, node)
        if affine and reader is not None and reader.op_type == "Conv":
            inputs = [
                affine.source,
                graph.constant(affine.scale.reshape(-1, 1, 1, 1)),
                graph.constant(affine.shift),
            ]
            graph.remove(node)
            graph.add("Conv", inputs, node.output[0], group=affine.scale.size, kernel_shape=[1, 1])
    graph.tidy()


def _head(graph: Graph, node: NodeProto) -> HeadStep | None:
    if node.op_type != "Flatten" or attribute(node, "axis", 1) != 1:
        return None
    layer = Layer.of(graph, graph.only_reader(node.output[0]))
    return HeadStep(layer, node.input[0]) if layer else None


def _conv_step(graph: Graph, layer: Layer) -> ConvStep:
    raw = layer.node.output[0]
    activation = graph.only_reader(raw)
    if activation is not None:
        output = activation.output[0]
        if ceiling := _ceiling(graph, activation):
            return ConvStep(layer, output, None, only_layers_read(graph, output), ceiling)
        slope = _slope(graph, activation, len(layer.weight))
        # A slope above 1 needs a negative scale for its channel.
        if slope is not None and (only_layers_read(graph, output) or slope.max() <= 1):
            return ConvStep(layer, output, slope, only_layers_read(graph, output))
    return ConvStep(layer, raw, None, only_layers_read(graph, raw))


def _ceiling(graph: Graph, node: NodeProto) -> float | None:
    """The upper bound of an activation that clips at zero, and None for any other."""
    if node.op_type != "Clip":
        return np.inf if node.op_type == "Relu" else None
    low, high = (
        graph.constants.get(name) if name else attribute(node, bound, default)
        for name, bound, default in zip(
            [*node.input[1:], "", ""], ("min", "max"), (None, np.inf), strict=False
        )
    )
    return float(high) if low == 0 and high is not None else None


def _slope(graph: Graph, node: NodeProto, channels: int) -> Array | None:
    slope = graph.constants.get(node.input[1]) if node.op_type == "PRelu" else None
    if slope is None or not (slope.size == 1 or slope.shape[-3:] == (channels, 1, 1)):
        return None
    return np.broadcast_to(slope.ravel(), channels)
