"""What the sessions of all devices share."""

import ctypes
import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from facecov import __version__
from facecov._util.arrays import Floats, Pixels
from facecov._util.threads import notify_after_fork
from facecov.errors import FacecovError, warn_once
from facecov.runtime.cache import cache_folder, cached
from facecov.runtime.graph_spec import GraphSpec
from facecov.runtime.ort import ERRORS, ort

GRAPH_FILE = "graph.onnx"

# Raise it with any change to a pass, so that graphs prepared by the old one are not used.
_PREPARATION_VERSION = 4


@dataclass(frozen=True)
class Signature:
    """What a prepared graph takes and gives."""

    input: str
    shape: Sequence[int | None]  # batch, height, width, 3; None for a free axis
    outputs: Sequence[str]

    @property
    def batched(self) -> bool:
        """False where the graph is right for only one image at a time, and so is run that way."""
        return self.shape[0] is None


class Session(ABC):
    """A prepared network on one device. Any number of threads may call it at once."""

    def __init__(self, device: str, signature: Signature, precision: str = "float") -> None:
        self.device = device  # "cpu", "cuda" or "tensorrt": the one that really runs it
        self.signature = signature
        self.precision = precision  # "float", "float16" or "int8", likewise
        self._inherited = False  # from the process that forked this one
        notify_after_fork(self)

    def after_fork(self) -> None:
        """Never free what the parent opened: onnxruntime would wait for threads that are not here."""
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(dict(vars(self))))
        self._inherited = True

    def run(self, images: Pixels) -> dict[str, Floats]:
        """Outputs by name, in the graph's order, for uint8 RGB images (N, height, width, 3)."""
        if self._inherited and self.device != "cpu":
            raise FacecovError(
                "CUDA does not work in a process that was forked after the models were opened: "
                "make the Verifier in each worker, or start the workers with spawn"
            )
        shape = self.signature.shape
        fits = images.ndim == len(shape) and all(
            wanted in (None, axis) for wanted, axis in zip(shape[1:], images.shape[1:], strict=True)
        )
        if images.dtype != np.uint8 or not fits or images.size == 0:
            wanted = ", ".join(str(axis or "any") for axis in shape[1:])
            raise ValueError(
                f"expected uint8 images of shape (N, {wanted}), not {images.dtype} {images.shape}"
            )
        return dict(zip(self.signature.outputs, self._run(np.ascontiguousarray(images)), strict=True))

    def output_sizes(self, width: int, height: int) -> Sequence[int]:
        """How many numbers each of an embedder's outputs holds for one crop of its size."""
        return [output.size for output in self.run(np.zeros((1, height, width, 3), np.uint8)).values()]

    @abstractmethod
    def _run(self, images: Pixels) -> list[Floats]: ...


def join(parts: Sequence[list[Floats]]) -> list[Floats]:
    """The outputs of consecutive batches as those of one."""
    return parts[0] if len(parts) == 1 else [np.concatenate(output) for output in zip(*parts, strict=True)]


def open_cached(
    spec: GraphSpec,
    hardware: str,
    build: Callable[[Path], None],
    load: Callable[[Path], Session],
    uncached: Callable[[], Session],
) -> Session:
    """Open a graph through the cache, or by `uncached` where the cache is read-only or full."""
    settings = repr((spec, hardware, ort.__version__, __version__, _PREPARATION_VERSION))
    key = f"{spec.sha256[:12]}-{hashlib.sha256(settings.encode()).hexdigest()[:20]}"
    try:
        return cached(key, build, load, ERRORS)
    except OSError as error:
        cause = error.strerror
    except ERRORS:  # onnxruntime writes the optimised graph itself, and names only its own source code
        cause = "the disk may be full"
    session = uncached()
    warn_once(
        f"cannot write to the cache {cache_folder()} ({cause}), so every start prepares the models again; "
        "FACECOV_CACHE moves it"
    )
    return session
