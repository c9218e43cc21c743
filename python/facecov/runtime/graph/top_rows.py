"""Cutting a detector's outputs to their best rows, so that a GPU copies back only those."""

from collections.abc import Mapping
from dataclasses import replace
from functools import reduce

import numpy as np
from onnx import TensorProto, helper

from facecov.runtime.graph.editor import Array, Graph
from facecov.runtime.graph.source import Reference
from facecov.runtime.graph_spec import STRIDES

TOP_ROWS = 256

_LEAST_OPSET = 11  # for GatherElements, and a TopK whose k is a tensor


def _levels(reference: Reference) -> dict[int, list[int]]:
    """For each stride, the positions of the outputs that describe it. Finer strides have more rows."""
    if any(output.ndim != 3 for output in reference.outputs):
        return {}
    rows = [output.shape[1] for output in reference.outputs]
    levels = [
        [at for at, count in enumerate(rows) if count == wanted] for wanted in sorted(set(rows), reverse=True)
    ]
    return dict(zip(STRIDES, levels, strict=True)) if len(levels) == len(STRIDES) else {}


def keep_top_rows(graph: Graph, reference: Reference) -> bool:
    """Rank each stride's rows by the product of its one-column outputs, which are the scores.

    Outputs keep their names and order, and rows_8, rows_16 and rows_32 follow with the numbers of the
    rows that were kept. False, with nothing changed, where the graph is not such a detector.
    """
    widths = [output.shape[-1] for output in reference.outputs]
    levels = _levels(reference)
    scored = all(any(widths[at] == 1 for at in level) for level in levels.values())
    if not levels or not scored or graph.opsets[""] < _LEAST_OPSET:
        return False
    for stride, level in levels.items():
        whole = {at: graph.detach_output(graph.outputs[at]) for at in level}
        score = reduce(lambda a, b: graph.add("Mul", [a, b]), [whole[at] for at in level if widths[at] == 1])
        rows = graph.new_name()
        graph.nodes.append(
            helper.make_node("TopK", [score, _kept_count(graph, score)], [graph.new_name(), rows], axis=1)
        )
        for at in level:
            spread = graph.add("Expand", [rows, graph.constant([1, 1, widths[at]], np.int64)])
            graph.add("GatherElements", [whole[at], spread], graph.outputs[at], axis=1)
        graph.outputs.append(graph.add("Flatten", [graph.cast(rows)], f"rows_{stride}"))
    return True


def _kept_count(graph: Graph, score: str) -> str:
    """min(rows, TOP_ROWS), in floats because Min takes no integers before opset 12."""
    rows = graph.add("Gather", [graph.add("Shape", [score]), graph.constant([1], np.int64)])
    return graph.cast(graph.add("Min", [graph.cast(rows), graph.constant([TOP_ROWS])]), TensorProto.INT64)


def at_kept_rows(reference: Reference, outputs: Mapping[str, Array]) -> Reference:
    """The reference, cut to the rows that a graph from `keep_top_rows` kept."""
    cut = list(reference.outputs)
    for stride, level in _levels(reference).items():
        rows = outputs[f"rows_{stride}"].astype(np.int64)[..., None]
        for at in level:
            cut[at] = np.take_along_axis(cut[at], rows.clip(0, cut[at].shape[1] - 1), axis=1)
    return replace(reference, outputs=cut)
