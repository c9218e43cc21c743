"""Running a graph on a GPU: a few fixed batch shapes, pinned uploads, and bound memory."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from queue import SimpleQueue
from typing import Any, ClassVar, TypeVar
from weakref import WeakSet

import numpy as np

from facecov._util.arrays import Floats, Pixels
from facecov.errors import FacecovError
from facecov.runtime.base import Session, Signature, join
from facecov.runtime.driver import pinned_bytes
from facecov.runtime.gpu_errors import OUT_OF_MEMORY, cause_of
from facecov.runtime.ort import ERRORS, ort

_Returned = TypeVar("_Returned")
Shape = tuple[int, ...]

# cuDNN compiles kernels for each new input shape, which takes seconds in every process.
BATCH_SIZES = (1, 4, 16, 64, 128, 256)
# A detector meets every count at several image sizes, so it has just two batches for each, of these pixels.
_DETECTOR_BATCHES = (4 * 160 * 160, 64 * 160 * 160)
_MOST_SMALL_BATCHES = 3  # enough for a pair's views, which then never wait for a large batch's kernels

_BATCH_BYTES = 256 * 160 * 160 * 3
_STAGING_BUFFERS = 3  # one on the GPU, one waiting, one being filled
_MEMORY = "cuda"  # where inputs and outputs are bound, under TensorRT too
_MAX_LANES = 24  # each holds device memory

# onnxruntime keeps CUDA graphs for each thread, and another thread's allocation breaks a capture.
_gpu_thread = ThreadPoolExecutor(1, thread_name_prefix="facecov-gpu")


def on_gpu_thread(function: Callable[..., _Returned], *arguments: Any) -> _Returned:
    return _gpu_thread.submit(function, *arguments).result()


def embedder_batch(waiting: int, limit: int) -> int:
    """The fixed size for the next batch: one that holds all that wait, unless most of it would be padding."""
    sizes = [size for size in BATCH_SIZES if size < limit] + [limit]
    return next(
        (size for size in sizes if waiting <= size <= 2 * waiting), max(s for s in sizes if s <= waiting)
    )


def detector_batch(waiting: int, limit: int, pixels: int) -> int:
    """The fixed size for the next batch of images that have so many `pixels` each."""
    small, large = (
        max((size for size in BATCH_SIZES if size * pixels <= most), default=1) for most in _DETECTOR_BATCHES
    )
    return min(limit, small if waiting <= _MOST_SMALL_BATCHES * small else large)


@cache
def _staging_buffers() -> "SimpleQueue[Pixels]":
    buffers: SimpleQueue[Pixels] = SimpleQueue()
    for _ in range(_STAGING_BUFFERS):
        buffers.put(pinned_bytes(_BATCH_BYTES))
    return buffers


class _Lane:
    """One input shape, bound to device memory that never moves, as replaying a CUDA graph requires."""

    def __init__(self, inference: Any, signature: Signature, batch: Pixels) -> None:
        uncaptured = ort.RunOptions()
        uncaptured.add_run_config_entry("gpu_graph_id", "-1")
        examples = inference.run(None, {signature.input: batch}, uncaptured)
        self._images, *self._outputs = (
            ort.OrtValue.ortvalue_from_shape_and_type(array.shape, array.dtype.type, _MEMORY, 0)
            for array in (batch, *examples)
        )
        self._inference = inference
        self._binding = inference.io_binding()
        self._binding.bind_ortvalue_input(signature.input, self._images)
        for name, output in zip(signature.outputs, self._outputs, strict=True):
            self._binding.bind_ortvalue_output(name, output)

    def run(self, batch: Pixels) -> list[Floats]:
        self._images.update_inplace(batch)
        self._binding.synchronize_inputs()
        self._inference.run_with_iobinding(self._binding)
        self._binding.synchronize_outputs()
        return [np.array(output.numpy()) for output in self._outputs]


class GpuSession(Session):
    """Callers fill pinned buffers on their own threads while the GPU works on another batch."""

    _open: ClassVar["WeakSet[GpuSession]"] = WeakSet()  # they share the GPU's memory

    def __init__(
        self,
        device: str,
        signature: Signature,
        output_sizes: Sequence[int],
        inference_for: Callable[[Shape], Any],
        max_batch: int,
        precision: str = "float",
    ) -> None:
        super().__init__(device, signature, precision)
        self._output_sizes = output_sizes
        self._inference_for = inference_for
        self._max_batch = max_batch if signature.batched else 1
        self._max_bytes = _BATCH_BYTES
        self._lanes: dict[Shape, _Lane] = {}  # the least recently used first
        self._staging = on_gpu_thread(_staging_buffers)
        on_gpu_thread(self._open.add, self)

    def output_sizes(self, width: int, height: int) -> Sequence[int]:
        return self._output_sizes  # a trial would compile a shape that may never come again

    def _run(self, images: Pixels) -> list[Floats]:
        parts = []
        while len(images):
            size = self._next_batch(images)
            with self._staged(images[:size], size) as batch:
                outputs = on_gpu_thread(self._attempt, batch)
            if outputs is not None:
                parts.append([output[: len(images)] for output in outputs])
                images = images[size:]
        return join(parts)

    def _next_batch(self, images: Pixels) -> int:
        count, height, width, _ = images.shape
        fitting = self._max_bytes // images[0].nbytes
        limit = min(self._max_batch, 1 << max(fitting.bit_length() - 1, 0))
        if self.signature.shape[1]:
            return embedder_batch(count, limit)
        return detector_batch(count, limit, height * width)

    @contextmanager
    def _staged(self, images: Pixels, size: int) -> Iterator[Pixels]:
        if images.nbytes > _BATCH_BYTES:  # a single image
            yield images
            return
        buffer = self._staging.get()
        try:
            batch = buffer[: size * images[0].nbytes].reshape(size, *images.shape[1:])
            batch[: len(images)] = images  # any bytes serve as padding
            yield batch
        finally:
            self._staging.put(buffer)

    def _attempt(self, batch: Pixels) -> list[Floats] | None:
        """None where the images must come again in smaller batches."""
        if len(batch) > 1 and batch.nbytes > self._max_bytes:  # memory ran out while it waited
            return None
        try:
            return self._infer(batch)
        except ERRORS as error:
            if (cause := cause_of(error)) == OUT_OF_MEMORY and self._make_room(batch.shape):
                return None
            raise FacecovError(f"{self.device} failed: {cause}; --device cpu avoids it") from error

    def _make_room(self, wanted: Shape) -> bool:
        """Frees every model's lanes, and halves the largest batch. False where all held single images."""
        shapes = [wanted, *(shape for session in self._open for shape in session._lanes)]
        largest = max((math.prod(shape) for shape in shapes if shape[0] > 1), default=0)
        for session in self._open if largest else ():
            session._max_bytes = min(session._max_bytes, largest // 2)
            session._lanes.clear()
        return largest > 0

    def _infer(self, batch: Pixels) -> list[Floats]:
        lane = self._lanes.pop(batch.shape, None)
        if lane is None:
            if len(self._lanes) == _MAX_LANES:
                del self._lanes[next(iter(self._lanes))]
            lane = _Lane(self._inference_for(batch.shape), self.signature, batch)
        outputs = lane.run(batch)
        self._lanes[batch.shape] = lane
        return outputs
