"""Sessions on the CPU, opened from a graph that onnxruntime has already optimised for this processor."""

import platform
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from facecov._util.arrays import Floats, Pixels
from facecov.errors import FacecovError
from facecov.runtime.base import GRAPH_FILE, Session, Signature, join, open_cached
from facecov.runtime.graph_spec import GraphSpec
from facecov.runtime.ort import ERRORS, cpu_inference, session_options

# For each thread. A larger batch pushes the first layers out of the processor's cache, and a
# smaller one reads an embedder's last weights, or pays for a detector's many small nodes, more often.
_EMBEDDER_BATCH_PIXELS = 2 * 112 * 112
_DETECTOR_BATCH_PIXELS = 2 * 160 * 160
_CPU_INFO = Path("/proc/cpuinfo")
_OUT_OF_MEMORY = re.compile("bad_alloc|Failed to allocate memory")


class CpuSession(Session):
    def __init__(self, open_inference: Callable[[], Any], threads: int = 1) -> None:
        inference = open_inference()
        image = inference.get_inputs()[0]
        shape = [axis if isinstance(axis, int) else None for axis in image.shape]
        super().__init__(
            "cpu", Signature(image.name, shape, [output.name for output in inference.get_outputs()])
        )
        self._inference, self._open_inference, self._threads = inference, open_inference, threads
        self._batch_pixels = threads * (_EMBEDDER_BATCH_PIXELS if shape[1] else _DETECTOR_BATCH_PIXELS)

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


def open_uncached(spec: GraphSpec, file: Path, threads: int = 1) -> Session:
    """Prepare a graph in memory, and leave nothing in the cache."""
    return CpuSession(lambda: _prepare(spec, file, session_options(threads)), threads)


def open_on_cpu(spec: GraphSpec, source: Callable[[], Path], threads: int) -> Session:
    def build(folder: Path) -> None:
        options = session_options()
        options.optimized_model_filepath = str(folder / GRAPH_FILE)
        # Weights in a file of their own are mapped, not parsed, and processes share their pages.
        options.add_session_config_entry(
            "session.optimized_model_external_initializers_file_name", "weights.bin"
        )
        _prepare(spec, source(), options)

    def load(folder: Path) -> Session:
        graph = str(folder / GRAPH_FILE)
        return CpuSession(lambda: cpu_inference(graph, session_options(threads, optimise=False)), threads)

    return open_cached(spec, _processor(), build, load, lambda: open_uncached(spec, source(), threads))


def _prepare(spec: GraphSpec, file: Path, options: Any) -> Any:
    from facecov.runtime.graph.prepare import CPU_PASSES, prepare

    return prepare(file, spec, CPU_PASSES).graph.on_cpu(options)


@cache
def _processor() -> str:
    """The layout of an optimised graph's weights depends on the vector width, and caches get shared."""
    if not _CPU_INFO.exists():
        return platform.machine()
    with _CPU_INFO.open() as lines:
        return next((line for line in lines if line.startswith(("flags", "Features"))), platform.machine())
