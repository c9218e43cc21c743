"""A user's ONNX file, and the outputs that every graph prepared from it must reproduce."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnx.version_converter
from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]

from facecov._util.arrays import Pixels
from facecov.errors import FacecovError, InputError
from facecov.runtime.graph.editor import Array, Graph
from facecov.runtime.graph.exports import as_for_inference
from facecov.runtime.graph.pixels import SourceInput
from facecov.runtime.graph_spec import GraphSpec
from facecov.runtime.ort import ERRORS, session_options

_MAX_BYTES = 2**31 - 1  # protobuf's own limit
_GRAPH_ERRORS: tuple[type[Exception], ...] = (
    ValueError,
    RuntimeError,
    onnx.version_converter.ConvertError,
    *ERRORS,
)
_PROBES = 2
_SIGMOID_NOISE = 1e-6  # a detector's scores are all near 0 without a face, and then are mostly rounding
_DIMMED = 0.7
_FREE_PROBE_SIDE = 160


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Report a graph that cannot be read or run as a fault of its file."""
    try:
        yield
    except FacecovError:
        raise
    except _GRAPH_ERRORS as error:
        raise InputError(f"{path} cannot be used: {error}") from error


def read_graph(path: Path, sha256: str | None = None) -> Graph:
    """The file's graph with its weights as plain constants, which is the least that onnxruntime needs."""
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path} is larger than the 2 GB that one ONNX file can hold")
    content = path.read_bytes()
    if sha256 not in (None, hashlib.sha256(content).hexdigest()):
        raise InputError(f"{path} does not have the SHA-256 {sha256}")
    try:
        model = onnx.load_model_from_string(content)
    except DecodeError:
        model = onnx.ModelProto()
    if not model.graph.node:
        raise InputError(f"{path} is not an ONNX model")
    if any(tensor.data_location == onnx.TensorProto.EXTERNAL for tensor in model.graph.initializer):
        raise InputError(
            f"{path} keeps its weights in another file, which its SHA-256 does not cover: "
            "join them with onnx.save(onnx.load(FILE), NEW_FILE)"
        )
    with blaming(path):
        return as_for_inference(model)


def probe_images(width: int, height: int) -> Pixels:
    """Seeded noise with most of its contrast at coarse scales, as in a photo."""
    random = np.random.default_rng(0)
    images = np.full((_PROBES, height, width, 3), 128.0, np.float32)
    for cell, contrast in ((32, 35), (8, 18), (2, 8), (1, 4)):
        noise = random.normal(0, contrast, (_PROBES, height // cell + 1, width // cell + 1, 3))
        images += noise.astype(np.float32).repeat(cell, 1).repeat(cell, 2)[:, :height, :width]
    images[1] *= _DIMMED  # so that a graph which scales by its batch's range shows it
    return images.clip(0, 255).astype(np.uint8)


@dataclass(frozen=True)
class Reference:
    """What the unprepared graph gives for a few images, each run alone and without any optimisation."""

    images: Pixels
    examples: list[Array]  # the first image's outputs, exactly as the graph gives them
    outputs: list[Array]  # one row for each image
    noise: float  # an error of this size in every number is no disagreement

    @classmethod
    def of(cls, graph: Graph, source: SourceInput, spec: GraphSpec) -> "Reference":
        width, height = spec.size or (source.width or _FREE_PROBE_SIDE, source.height or _FREE_PROBE_SIDE)
        if (source.width or width, source.height or height) != (width, height):
            raise ValueError(f"it takes {source.width}×{source.height} pixels, not {width}×{height}")
        images = probe_images(width, height)
        inference = graph.on_cpu(session_options(optimise=False))
        runs = [inference.run(None, source.feed(image, spec.normalisation)) for image in images]
        if not all(isinstance(output, np.ndarray) and output.dtype.kind in "fiub" for output in runs[0]):
            raise ValueError("not all of its outputs are arrays of numbers")
        rows = [[out[0] if out.shape[:1] == (source.batch,) else out for out in run] for run in runs]
        outputs = [np.stack(output).astype(np.float32) for output in zip(*rows, strict=True)]
        return cls(images, runs[0], outputs, 0 if spec.size else _SIGMOID_NOISE)

    def agrees(self, outputs: list[Array], tolerance: float) -> bool:
        """Whether each output of each image is within `tolerance` of the reference, by length."""
        for expected, found in zip(self.outputs, outputs, strict=True):
            if found.shape != expected.shape:
                return False
            wanted = expected.reshape(len(expected), -1).astype(np.float64)
            allowed = tolerance * np.linalg.norm(wanted, axis=1) + self.noise * np.sqrt(wanted.shape[1])
            if not (np.linalg.norm(found.reshape(wanted.shape) - wanted, axis=1) <= allowed).all():
                return False
        return True
