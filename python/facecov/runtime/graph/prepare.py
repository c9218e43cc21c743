"""From a user's file to a float32 graph that takes uint8 images, and is shown to agree with the file."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np

from facecov.runtime.graph.affine import fold_affine
from facecov.runtime.graph.axes import free_reshapes, free_resizes
from facecov.runtime.graph.channel_means import add_channel_means, pool_before_scaling
from facecov.runtime.graph.constants import drop_identities
from facecov.runtime.graph.editor import Graph
from facecov.runtime.graph.heads import join_heads
from facecov.runtime.graph.pixels import SourceInput, give_batches_of_floats, take_pixels
from facecov.runtime.graph.prelu import rewrite_prelu, take_integer_maxima
from facecov.runtime.graph.source import Reference, blaming, read_graph
from facecov.runtime.graph_spec import GraphSpec
from facecov.runtime.ort import ERRORS, session_options

Pass = Callable[[Graph], None]

PORTABLE_PASSES: tuple[Pass, ...] = (drop_identities, fold_affine)
CPU_PASSES: tuple[Pass, ...] = (
    *PORTABLE_PASSES,
    rewrite_prelu,
    pool_before_scaling,
    fold_affine,
    take_integer_maxima,
    join_heads,
)

# A relative error of 1e-3 is a cosine of 0.9999995.
_TOLERANCE = 1e-3
# Where activations are rounded, the least change spreads until it is as large as that rounding's noise.
_QUANTISED_TOLERANCE = 0.2
_OTHER_SIZE = (1, 96, 128, 3)


@dataclass(frozen=True)
class Prepared:
    graph: Graph
    reference: Reference


def prepare(path: Path, spec: GraphSpec, passes: Sequence[Pass]) -> Prepared:
    """The fastest form that agrees with the file: with `passes` or without, batched or image by image."""
    original = read_graph(path, spec.sha256)
    with blaming(path):
        if spec.layers:
            add_channel_means(original, spec.layers)
        source = SourceInput.of(original)
        reference = Reference.of(original, source, spec)
        if not all(np.isfinite(output).all() for output in reference.outputs):
            raise ValueError("it gives numbers that are not finite; check its normalisation")
        free_resizes(original)
        for batched, chosen in product((True, False), (passes, ())):
            graph = original.copy()
            if batched:
                free_reshapes(graph, source.batch)
            take_pixels(graph, source, spec, batched=batched)
            give_batches_of_floats(graph, source, reference.examples, batched=batched)
            for rewrite in chosen:
                rewrite(graph)
            fault = _fault(graph, reference, spec, batched=batched)
            if fault is None:
                return Prepared(graph, reference)
            logging.getLogger(__name__).debug(
                "%s, batched %s, %d passes: %s", path, batched, len(chosen), fault
            )
        raise ValueError(fault)


def _fault(graph: Graph, reference: Reference, spec: GraphSpec, *, batched: bool) -> str | None:
    images, quantised = reference.images, graph.find("QuantizeLinear", "DynamicQuantizeLinear")
    try:
        inference = graph.on_cpu(session_options())
        runs = [inference.run(None, {graph.input.name: image[None]}) for image in images]
        alone = [np.concatenate(output) for output in zip(*runs, strict=True)]
        if not reference.agrees(alone, _QUANTISED_TOLERANCE if quantised else _TOLERANCE):
            return "its outputs change from one run to the next, or when onnxruntime optimises it"
        if batched:
            together = inference.run(None, {graph.input.name: images})
            if not replace(reference, outputs=alone).agrees(together, _TOLERANCE):
                return "an image's outputs depend on its batch"
    except ERRORS as error:
        return str(error)
    if spec.size is None:
        try:
            inference.run(None, {graph.input.name: np.zeros(_OTHER_SIZE, np.uint8)})
        except ERRORS as error:
            return f"a detector must take images of any size that is a multiple of 32: {error}"
    return None
