"""Opening a network on a device."""

from collections.abc import Callable
from pathlib import Path

from facecov.errors import FacecovError, InputError, warn_once
from facecov.runtime.base import Session
from facecov.runtime.cpu import open_on_cpu
from facecov.runtime.devices import DEVICES, NO_GPU, gpu_fault
from facecov.runtime.graph_spec import GraphSpec

__all__ = ["Session", "device_for_one_pair", "open_session"]


def open_session(
    spec: GraphSpec,
    source: Callable[[], Path],
    *,
    device: str = "auto",
    threads: int = 1,
    ranges: bytes | None = None,
) -> Session:
    """`source` gives the ONNX file, and is called only where the prepared graph is not cached.

    "auto" takes CUDA where it works, and otherwise the CPU. `threads` and `ranges` are for the CPU, which
    with activation ranges takes the int8 form if that proves equivalent.
    """
    if device not in DEVICES:
        raise InputError(f"the device must be one of {', '.join(DEVICES)}, not {device!r}")
    if device == "cpu":
        return open_on_cpu(spec, source, threads, ranges)
    gpu = "cuda" if device == "auto" else device
    fault = gpu_fault(gpu)
    if fault is None:
        from facecov.runtime.gpu import UnusableGpuError, open_on_gpu

        try:
            return open_on_gpu(spec, source, gpu)
        except UnusableGpuError as error:
            fault = str(error)
    if device != "auto":
        raise FacecovError(f"cannot use {device}: {fault}")
    _explain(fault)
    return open_on_cpu(spec, source, threads, ranges)


def device_for_one_pair(device: str) -> str:
    """Where a process ends after two photos, "auto" is the CPU: it finishes before cuDNN has its plans."""
    if device != "auto":
        return device
    _explain(gpu_fault("cuda", convolve=False))
    return "cpu"


def _explain(fault: str | None) -> None:
    if fault not in (None, NO_GPU):
        warn_once(f"running on the CPU, because {fault}")
