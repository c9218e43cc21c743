"""A further output: the mean of each channel of some layers, which tells much about a photo's flaws."""

from collections.abc import Sequence

from facecov.runtime.graph.affine import affine_of
from facecov.runtime.graph.editor import Graph
from facecov.runtime.graph_spec import channel_means_output

_ACTIVATIONS = ("PRelu", "Relu", "LeakyRelu", "Clip", "HardSwish", "Gelu")


def activations(graph: Graph) -> list[str]:
    """The outputs of a convolutional network's activations, in order. A transformer has none of these."""
    graph.tidy()
    images, found = set[str](), []
    for node in graph.nodes:
        keeps_shape = node.op_type in (*_ACTIVATIONS, "BatchNormalization", "Add", "Mul")
        if node.op_type == "Conv" or (keeps_shape and images.intersection(node.input)):
            images.add(node.output[0])
            if node.op_type in _ACTIVATIONS:
                found.append(node.output[0])
    return found


def add_channel_means(graph: Graph, layers: Sequence[str]) -> None:
    if missing := set(layers).difference(*(node.output for node in graph.nodes)):
        raise ValueError(f"it has no layer {min(missing)}, which its guard reads")
    means = [graph.add("GlobalAveragePool", [name]) for name in layers]
    joined = graph.add("Concat", means, axis=1)
    graph.outputs.append(graph.add("Flatten", [joined], channel_means_output(layers)))


def pool_before_scaling(graph: Graph) -> None:
    """A second reader would keep `fold_affine` from moving the scale into the next layer."""
    for node in graph.find("GlobalAveragePool"):
        scaling = graph.producer(node.input[0])
        if scaling is not None and scaling.op_type == "Mul" and (affine := affine_of(graph, scaling)):
            graph.remove(node)
            mean = graph.add("GlobalAveragePool", [affine.source])
            graph.add("Mul", [mean, graph.constant(affine.scale.reshape(-1, 1, 1))], node.output[0])
