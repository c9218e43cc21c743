"""The forms of a graph to try on a GPU, fastest first, each with the check that it must pass there."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from onnx import TensorProto
from onnxruntime.transformers.float16 import convert_float_to_float16

from facecov._util.arrays import Floats, Pixels
from facecov.runtime.base import Signature
from facecov.runtime.graph.biases import postpone_biases
from facecov.runtime.graph.editor import Graph, dimensions
from facecov.runtime.graph.prepare import PORTABLE_PASSES, prepare
from facecov.runtime.graph.source import Reference
from facecov.runtime.graph.top_rows import at_kept_rows, keep_top_rows
from facecov.runtime.graph_spec import GraphSpec

# Relative errors. The first moves the cosine of 128 numbers by about 0.001. The second only shows
# that the device computes this graph, since TensorRT rounds float32 convolutions to TF32.
_FLOAT16_TOLERANCE = 0.01
_FLOAT32_TOLERANCE = 0.05


@dataclass(frozen=True)
class Form:
    model: bytes
    signature: Signature
    reference: Reference
    float16: bool = False
    top_rows: bool = False

    def passes(self, run: Callable[[Pixels], dict[str, Floats]]) -> bool:
        run(255 - self.reference.images)  # a CUDA graph that went on giving these outputs must fail
        outputs = run(self.reference.images)
        reference = at_kept_rows(self.reference, outputs) if self.top_rows else self.reference
        tolerance = _FLOAT16_TOLERANCE if self.float16 else _FLOAT32_TOLERANCE
        return reference.agrees(list(outputs.values())[: len(reference.outputs)], tolerance)


def gpu_forms(file: Path, spec: GraphSpec) -> Iterator[Form]:
    """Detectors stay in float32: their landmarks place the crop, so their rounding would move every score."""
    prepared = prepare(file, spec, PORTABLE_PASSES)
    graph = prepared.graph
    plain = Form(graph.to_bytes(), _signature(graph), prepared.reference)
    if spec.size is not None:
        postponed = graph.copy()
        postpone_biases(postponed)
        for each in (postponed, graph):
            yield replace(plain, model=_in_float16(each), float16=True)
    elif keep_top_rows(graph, prepared.reference):
        yield Form(graph.to_bytes(), _signature(graph), prepared.reference, top_rows=True)
    yield plain


def _signature(graph: Graph) -> Signature:
    return Signature(graph.input.name, dimensions(graph.input), tuple(graph.outputs))


def _in_float16(graph: Graph) -> bytes:
    model = graph.to_model()
    for output in model.graph.output:
        output.type.tensor_type.elem_type = TensorProto.FLOAT
    return bytes(convert_float_to_float16(model, keep_io_types=True).SerializeToString())
