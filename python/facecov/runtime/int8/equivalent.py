"""The int8 form that may stand in for a float graph, proven on this processor before it is used."""

import logging
from dataclasses import replace

import numpy as np
from onnx import TensorProto, helper

from facecov.runtime.graph.editor import Graph
from facecov.runtime.graph.prepare import Prepared
from facecov.runtime.int8.quantise import FULL_LIMIT
from facecov.runtime.int8.ranges import Ranges
from facecov.runtime.ort import ERRORS, session_options

# Generated crops have short embeddings, so their error is judged by its length, against that of faces.
_MOST_NOISE = 2.0
_MEANS_TOLERANCE = 0.15
_PROBE_CHANNELS = 64
_FAULTS: tuple[type[Exception], ...] = (ValueError, *ERRORS)

_log = logging.getLogger(__name__)


def equivalent_form(prepared: Prepared, ranges: Ranges) -> Graph | None:
    """None where this processor or this onnxruntime does not give the float graph's outputs."""
    reference = prepared.reference
    try:
        if not sums_exactly():
            return None
        graph = ranges.apply(prepared.graph)
        features, *means = graph.on_cpu(session_options()).run(None, {graph.input.name: reference.images})
    except _FAULTS as error:
        _log.debug("int8 does not run here: %s", error)
        return None
    noise = np.linalg.norm(features - reference.outputs[0], axis=-1).max() / ranges.noise
    _log.debug("int8 has %.2f times its usual error", noise)
    means_agree = replace(reference, outputs=reference.outputs[1:]).agrees(means, _MEANS_TOLERANCE)
    return graph if noise <= _MOST_NOISE and means_agree else None


def sums_exactly() -> bool:
    """False where kernels saturate on other pairs than neighbours. Generated crops need not show that."""
    shape = (1, _PROBE_CHANNELS, 1, 1)
    graph = Graph(helper.make_tensor_value_info("x", TensorProto.UINT8, shape), [], [], {}, {"": 13}, [])
    pairs = np.tile([FULL_LIMIT, 1], (_PROBE_CHANNELS, _PROBE_CHANNELS // 2, 1))
    weight = np.random.default_rng(0).permuted(pairs, axis=2).reshape(_PROBE_CHANNELS, -1)
    exact = 255 * weight[0].sum()
    one, zero = graph.constant(1), graph.constant(0, np.uint8)
    kernel = [graph.constant(weight[..., None, None], np.int8), one, graph.constant(0, np.int8)]
    graph.outputs = [
        graph.add("QLinearConv", ["x", one, zero, *kernel, graph.constant(exact / 200), zero]),
        graph.add("MatMulInteger", [graph.add("Flatten", ["x"]), graph.constant(weight.T, np.int8)]),
    ]
    convolved, product = graph.on_cpu(session_options()).run(None, {"x": np.full(shape, 255, np.uint8)})
    return bool((convolved == 200).all() and (product == exact).all())
