"""PRelu for the CPU, where onnxruntime's own kernel costs more than all of SFace's convolutions."""

import numpy as np

from facecov.runtime.graph.editor import Graph

# Stands in for 1 - slope where that is 0. It is lost in float32's rounding.
_LEAST_GAP = 1e-8


def rewrite_prelu(graph: Graph) -> None:
    """With g = 1 - slope and u = |g| x, PRelu(x) = sign(g) (slope / g * u + Relu(u)).

    `fold_affine` then moves |g| and the sign into the layers on either side, and onnxruntime fuses the
    sum into the depthwise convolution. That leaves two passes over memory, in its blocked layout.
    """
    for node in graph.find("PRelu"):
        slope = graph.constants.get(node.input[1])
        if slope is None or slope.dtype != np.float32:
            continue
        source, output, channels = node.input[0], node.output[0], slope.size
        if (slope == slope.flat[0]).all():
            graph.remove(node)
            graph.add("LeakyRelu", [source], output, alpha=float(slope.flat[0]))
        elif slope.shape in ((channels, 1, 1), (1, channels, 1, 1)):
            graph.remove(node)
            gap = np.where(slope == 1, _LEAST_GAP, 1 - slope.astype(np.float64))
            scaled = graph.add("Mul", [source, graph.constant(np.abs(gap))])
            weight = graph.constant((slope / gap).reshape(channels, 1, 1, 1))
            linear = graph.add("Conv", [scaled, weight], group=channels, kernel_shape=[1, 1])
            terms = [linear, graph.add("Relu", [scaled])]
            if (gap > 0).all():
                graph.add("Add", terms, output)
            else:
                graph.add("Mul", [graph.add("Add", terms), graph.constant(np.sign(gap))], output)
