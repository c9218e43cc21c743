"""Sessions on the CPU, opened from a graph that onnxruntime has already optimised for this processor."""

from __future__ import annotations

import platform
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import xxhash

from facecov._util.arrays import Floats, Pixels
from facecov.errors import FacecovError
from facecov.runtime.base import GRAPH_FILE, Session, Signature, join, open_cached
from facecov.runtime.graph_spec import GraphSpec
from facecov.runtime.ort import ERRORS, cpu_inference, session_options

if TYPE_CHECKING:
    from facecov.runtime.graph.editor import Graph

# For each thread. A larger batch pushes the first layers out of the processor's cache, and a
# smaller one reads an embedder's last weights, or pays for a detector's many small nodes, more often.
_EMBEDDER_BATCH_PIXELS = 2 * 112 * 112
_DETECTOR_BATCH_PIXELS = 2 * 160 * 160
_INT8_BATCH_PIXELS = 4 * 112 * 112
_PRECISION_FILE = "precision.txt"
_CPU_INFO = Path("/proc/cpuinfo")
_OUT_OF_MEMORY = re.compile("bad_alloc|Failed to allocate memory")


class CpuSession(Session):
    def __init__(self, open_inference: Callable[[], Any], threads: int = 1, precision: str = "float") -> None:
        inference = open_inference()
        image = inference.get_inputs()[0]
        shape = [axis if isinstance(axis, int) else None for axis in image.shape]
        outputs = [output.name for output in inference.get_outputs()]
        super().__init__("cpu", Signature(image.name, shape, outputs), precision)
        self._inference, self._open_inference, self._threads = inference, open_inference, threads
        embedder_pixels = _INT8_BATCH_PIXELS if precision == "int8" else _EMBEDDER_BATCH_PIXELS
        self._batch_pixels = threads * (embedder_pixels if shape[1] else _DETECTOR_BATCH_PIXELS)

    def _run(self, images: Pixels) -> list[Floats]:
        if self._inherited and self._threads > 1:
            self._inherited = False
            # For threads of its own. Where it can no longer read the files, it computes on the caller's.
            with suppress(OSError, FacecovError, *ERRORS):
                self._inference = self._open_inference()
        count, height, width, _ = images.shape
        step = max(1, self._batch_pixels // (height * width)) if self.signature.batched else 1
        batches = (images[start : start + step] for start in range(0, count, step))
        try:
            return join([self._inference.run(None, {self.signature.input: batch}) for batch in batches])
        except ERRORS as error:
            if _OUT_OF_MEMORY.search(str(error)):
                raise MemoryError from error
            raise


def open_uncached(spec: GraphSpec, file: Path, threads: int = 1, ranges: bytes | None = None) -> Session:
    """Prepare a graph in memory, and leave nothing in the cache."""
    graph, precision = _prepare(spec, file, ranges)
    return CpuSession(lambda: graph.on_cpu(session_options(threads)), threads, precision)


def open_on_cpu(
    spec: GraphSpec, source: Callable[[], Path], threads: int, ranges: bytes | None = None
) -> Session:
    def build(folder: Path) -> None:
        options = session_options()
        options.optimized_model_filepath = str(folder / GRAPH_FILE)
        # Weights in a file of their own are mapped, not parsed, and processes share their pages.
        options.add_session_config_entry(
            "session.optimized_model_external_initializers_file_name", "weights.bin"
        )
        graph, precision = _prepare(spec, source(), ranges)
        graph.on_cpu(options)
        (folder / _PRECISION_FILE).write_text(precision)

    def load(folder: Path) -> Session:
        graph, precision = str(folder / GRAPH_FILE), (folder / _PRECISION_FILE).read_text()
        return CpuSession(
            lambda: cpu_inference(graph, session_options(threads, optimise=False)), threads, precision
        )

    hardware = _processor() + (xxhash.xxh3_128_hexdigest(ranges) if ranges else "")
    return open_cached(spec, hardware, build, load, lambda: open_uncached(spec, source(), threads, ranges))


def _prepare(spec: GraphSpec, file: Path, ranges: bytes | None) -> tuple[Graph, str]:
    """The graph, and its precision."""
    from facecov.runtime.graph.prepare import CPU_PASSES, PORTABLE_PASSES, prepare
    from facecov.runtime.int8.equivalent import equivalent_form
    from facecov.runtime.int8.ranges import Ranges

    if ranges and (
        graph := equivalent_form(prepare(file, spec, PORTABLE_PASSES), Ranges.from_content(ranges))
    ):
        return graph, "int8"
    graph = prepare(file, spec, CPU_PASSES).graph
    return graph, "int8" if graph.find("QLinearConv") else "float"


@cache
def _processor() -> str:
    """The layout of an optimised graph's weights depends on the vector width, and caches get shared."""
    if not _CPU_INFO.exists():
        return platform.machine()
    with _CPU_INFO.open() as lines:
        return next((line for line in lines if line.startswith(("flags", "Features"))), platform.machine())
