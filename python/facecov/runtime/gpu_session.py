"""Running a graph on a GPU: a few fixed batch shapes, pinned uploads, and CUDA graphs for small batches."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from queue import SimpleQueue
from typing import Any, TypeVar

import numpy as np

from facecov.arrays import Floats, Pixels
from facecov.errors import FacecovError
from facecov.runtime.base import Session, join
from facecov.runtime.driver import pinned_bytes
from facecov.runtime.ort import ERRORS, ort

Result = TypeVar("Result")

# Each new input shape costs a search among cuDNN's algorithms.
BATCH_SIZES = (1, 4, 16, 64, 256)

_BATCH_BYTES = 256 * 160 * 160 * 3
_STAGING_BUFFERS = 3  # one on the GPU, one waiting, one being filled
_MAX_CAPTURED_BATCH = 16  # larger batches hide the cost of launching kernels
_MAX_CAPTURED_SHAPES = 32  # each holds device memory for good
_NOT_CAPTURED = -1
_OUT_OF_MEMORY = ("failed to allocate memory", "available memory of", "out of memory", "alloc_failed")

# onnxruntime keeps CUDA graphs for each thread, and another thread's allocation breaks a capture.
_gpu_thread = ThreadPoolExecutor(1, thread_name_prefix="facecov-gpu")


def on_gpu_thread(function: Callable[..., Result], *arguments: Any) -> Result:
    return _gpu_thread.submit(function, *arguments).result()


def batch_size(waiting: int, limit: int) -> int:
    """The fixed size for the next batch: one that holds all that wait, unless most of it would be padding."""
    sizes = [size for size in BATCH_SIZES if size < limit] + [limit]
    return next(
        (size for size in sizes if waiting <= size <= 2 * waiting), max(s for s in sizes if s <= waiting)
    )


@cache
def _staging_buffers() -> "SimpleQueue[Pixels]":
    buffers: SimpleQueue[Pixels] = SimpleQueue()
    for _ in range(_STAGING_BUFFERS):
        buffers.put(pinned_bytes(_BATCH_BYTES))
    return buffers


@dataclass(frozen=True)
class _Captured:
    """A CUDA graph, and the device memory that it is tied to."""

    images: Any
    outputs: list[Any]
    binding: Any
    options: Any


class GpuSession(Session):
    """Callers fill pinned buffers on their own threads while the GPU works on another batch."""

    def __init__(
        self, inference: Any, device: str, *, max_batch: int, capture: bool, memory: str = "cuda"
    ) -> None:
        """`memory` is onnxruntime's name for the device that holds a captured graph's inputs and outputs."""
        super().__init__(inference)
        self.device = device
        self._max_batch = max_batch if self.batched else 1
        self._max_bytes = _BATCH_BYTES
        self._memory = memory
        self._capture = capture
        self._captured: dict[tuple[int, ...], _Captured] = {}
        self._uncaptured = _run_options(_NOT_CAPTURED)
        self._staging = on_gpu_thread(_staging_buffers)

    def _run(self, images: Pixels) -> list[Floats]:
        parts = []
        while len(images):
            fitting = self._max_bytes // images[0].nbytes
            size = batch_size(len(images), min(self._max_batch, 1 << max(fitting.bit_length() - 1, 0)))
            try:
                with self._staged(images[:size], size) as batch:
                    outputs = on_gpu_thread(self._infer, batch)
            except ERRORS as error:
                if size == 1 or not any(sign in str(error).lower() for sign in _OUT_OF_MEMORY):
                    raise FacecovError(f"{self.device} failed; --device cpu avoids it: {error}") from error
                self._max_bytes = min(self._max_bytes, size // 2 * images[0].nbytes)
                continue
            parts.append([output[: len(images)] for output in outputs])
            images = images[size:]
        return join(parts)

    @contextmanager
    def _staged(self, images: Pixels, size: int) -> Iterator[Pixels]:
        if images.nbytes > _BATCH_BYTES:  # a single image
            yield images
            return
        buffer = self._staging.get()
        try:
            batch = buffer[: size * images[0].nbytes].reshape(size, *images.shape[1:])
            batch[: len(images)] = images
            batch[len(images) :] = 0
            yield batch
        finally:
            self._staging.put(buffer)

    def _infer(self, batch: Pixels) -> list[Floats]:
        captured = self._captured.get(batch.shape)
        if captured is None:
            outputs = self._launch(batch)
            room = len(self._captured) < _MAX_CAPTURED_SHAPES
            if not (self._capture and room and len(batch) <= _MAX_CAPTURED_BATCH):
                return outputs
            captured = self._captured[batch.shape] = self._bind(batch, outputs)
        captured.images.update_inplace(batch)
        captured.binding.synchronize_inputs()
        self._inference.run_with_iobinding(captured.binding, captured.options)  # the first one captures
        captured.binding.synchronize_outputs()
        return [np.array(output.numpy()) for output in captured.outputs]

    def _launch(self, batch: Pixels) -> list[Floats]:
        binding = self._inference.io_binding()
        binding.bind_cpu_input(self._input, batch)
        for name in self._outputs:
            binding.bind_output(name)
        binding.synchronize_inputs()
        self._inference.run_with_iobinding(binding, self._uncaptured)
        outputs: list[Floats] = binding.copy_outputs_to_cpu()
        return outputs

    def _bind(self, batch: Pixels, examples: list[Floats]) -> _Captured:
        images, *outputs = (
            ort.OrtValue.ortvalue_from_shape_and_type(array.shape, array.dtype.type, self._memory, 0)
            for array in (batch, *examples)
        )
        binding = self._inference.io_binding()
        binding.bind_ortvalue_input(self._input, images)
        for name, output in zip(self._outputs, outputs, strict=True):
            binding.bind_ortvalue_output(name, output)
        return _Captured(images, outputs, binding, _run_options(len(self._captured) + 1))


def _run_options(graph_id: int) -> Any:
    options = ort.RunOptions()
    options.add_run_config_entry("gpu_graph_id", str(graph_id))
    return options
