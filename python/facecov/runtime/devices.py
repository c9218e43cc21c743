"""Which device can really run a network, and why another cannot."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from functools import cache
from typing import Any, get_args

import numpy as np

from facecov._util.choices import Device
from facecov.runtime import remedies
from facecov.runtime.driver import DriverError, find_gpu
from facecov.runtime.gpu_errors import NO_KERNELS, OUT_OF_MEMORY, cause_of
from facecov.runtime.ort import ERRORS, ort, session_options

Provider = tuple[str, dict[str, Any]]

DEVICES = get_args(Device)
PROVIDERS = {"cuda": "CUDAExecutionProvider", "tensorrt": "TensorrtExecutionProvider"}

NO_GPU = "no NVIDIA GPU was found"

_CONVOLUTION = """
<ir_version: 8, opset_import: ["": 13]>
probe (float[1, 1, 4, 4] x) => (float[1, 1, 3, 3] y) <float[1, 1, 2, 2] w = {1, 1, 1, 1}> { y = Conv(x, w) }
"""


def inference_on(model: bytes | str, providers: Sequence[Provider], options: Any = None) -> Any:
    """A session on the first provider. Where that fails, onnxruntime silently takes the next."""
    inference = ort.InferenceSession(model, options or session_options(), list(providers), enable_fallback=0)
    inference.disable_fallback()
    if providers[0][0] not in inference.get_providers():
        raise RuntimeError(f"onnxruntime could not load {providers[0][0]}")
    return inference


def run_example(provider: str) -> None:
    """Run a one-node graph that ships with onnxruntime."""
    from onnxruntime.datasets import get_example

    _run_once(get_example("sigmoid.onnx"), (provider, {}))


def _run_convolution() -> None:
    """Nothing less loads cuDNN."""
    from onnx.parser import parse_model

    cuda = (PROVIDERS["cuda"], {"cudnn_conv_algo_search": "HEURISTIC"})
    _run_once(parse_model(_CONVOLUTION).SerializeToString(), cuda)


def _run_once(model: bytes | str, provider: Provider) -> None:
    inference = inference_on(model, [provider])
    example = inference.get_inputs()[0]
    inference.run(None, {example.name: np.zeros(example.shape, np.float32)})


@cache
def gpu_fault(device: str, *, convolve: bool = True) -> str | None:
    """Why "cuda" or "tensorrt" cannot be used, and what to do. None once it has run small graphs."""
    try:
        gpu = find_gpu()
    except DriverError as error:
        return f"{error}; check `nvidia-smi`, and reboot after a driver update"
    if gpu is None:
        return NO_GPU
    if PROVIDERS[device] not in ort.get_available_providers():
        return f"this build of onnxruntime has no {PROVIDERS[device]}; `facecov doctor` says how to mend that"
    built_for = str(getattr(ort, "cuda_version", "") or "0")
    if int(built_for.split(".")[0]) > gpu.cuda[0]:
        return (
            f"onnxruntime {ort.__version__} needs CUDA {built_for}, and the driver of the {gpu.name} "
            f"runs at most {gpu.cuda[0]}.{gpu.cuda[1]}; {remedies.for_old_driver()}"
        )
    # It finds the libraries that pip installed. Its complaints would corrupt a result on stdout.
    with redirect_stdout(io.StringIO()) as complaints:
        ort.preload_dlls()
    try:
        run_example(PROVIDERS[device])
        if convolve and device == "cuda":
            _run_convolution()
    except ERRORS as error:
        cause = cause_of(error)
        if cause == OUT_OF_MEMORY:
            return cause
        if cause == NO_KERNELS:
            remedy = remedies.for_missing_kernels()
        else:
            cause, remedy = cause_of(complaints.getvalue() or error), remedies.for_gpu_libraries(device)
        return f"onnxruntime cannot use the {gpu.name} ({cause}); {remedy}"
    return None
