"""Opening a network on CUDA or TensorRT, in the fastest form that gives the right numbers there."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from facecov.errors import FacecovError
from facecov.runtime.base import GRAPH_FILE, Session, Signature, open_cached
from facecov.runtime.devices import PROVIDERS, inference_on
from facecov.runtime.driver import find_gpu
from facecov.runtime.gpu_errors import cause_of
from facecov.runtime.gpu_session import BATCH_SIZES, GpuSession, Shape, on_gpu_thread
from facecov.runtime.graph_spec import FREE_AXES, GraphSpec
from facecov.runtime.ort import ERRORS, session_options

_SETTINGS_FILE = "settings.json"
_DEVICE_ERRORS: tuple[type[Exception], ...] = (FacecovError, *ERRORS)

# TensorRT reserves memory for the largest shape of its profile, which must fit a Jetson.
_ENGINE_BATCH = 64
_ENGINE_DETECTOR_BATCH = 8
_ENGINE_DETECTOR_SIDES = {"min": 32, "opt": 160, "max": 1024}


class UnusableGpuError(FacecovError):
    """No form of the graph ran correctly on the GPU."""


@dataclass(frozen=True)
class _CheckedForm:
    """How a cached graph passed its check, and so how to open it again."""

    signature: Signature
    output_sizes: list[int]
    float16: bool
    capture: bool

    @property
    def precision(self) -> str:
        return "float16" if self.float16 else "float"


def open_on_gpu(spec: GraphSpec, source: Callable[[], Path], device: str) -> Session:
    def build(folder: Path) -> None:
        from facecov.runtime.graph.gpu_forms import gpu_forms

        fault = "its outputs differ from the CPU's"
        for form in gpu_forms(source(), spec):
            sizes = [output[0].size for output in form.reference.outputs]
            # onnxruntime refuses to capture a graph that has any node on the CPU.
            for capture in (True, False) if device == "cuda" else (False,):
                for stale in folder.iterdir():  # TensorRT would take another form's engine for this one's
                    stale.unlink()
                settings = _CheckedForm(form.signature, sizes, form.float16, capture)
                (folder / GRAPH_FILE).write_bytes(form.model)
                (folder / _SETTINGS_FILE).write_text(json.dumps(asdict(settings)))
                try:
                    if form.passes(load(folder).run):
                        return
                except _DEVICE_ERRORS as error:
                    fault = cause_of(error)
        raise UnusableGpuError(f"{source().name} does not run on {device}: {fault}")

    def load(folder: Path) -> Session:
        stored = json.loads((folder / _SETTINGS_FILE).read_text())
        settings = _CheckedForm(**(stored | {"signature": Signature(**stored["signature"])}))
        return _on_cuda(folder, settings) if device == "cuda" else _on_tensorrt(folder, settings)

    def uncached() -> Session:
        with TemporaryDirectory(prefix="facecov-") as folder:
            build(Path(folder))
            return load(Path(folder))

    return open_cached(spec, f"{device} {find_gpu()}", build, load, uncached)


def _on_cuda(folder: Path, settings: _CheckedForm) -> Session:
    model = (folder / GRAPH_FILE).read_bytes()
    cuda = {
        "prefer_nhwc": int(settings.float16),  # the layout that tensor cores take
        # TF32 moves a detector's landmarks, and with them every score. float16 cannot do without it.
        "use_tf32": int(settings.float16),
        "cudnn_conv_algo_search": "HEURISTIC",  # plans a detector's smaller shapes in a twentieth of the time
        "fuse_conv_bias": int(settings.float16),  # saves a pass over memory, which is half of SFace's time
        "enable_cuda_graph": int(settings.capture),
        "arena_extend_strategy": "kSameAsRequested",  # a Jetson shares its memory with the host
    }

    def inference_for(shape: Shape) -> Any:
        """One for each shape: onnxruntime plans every convolution anew whenever its input's shape changes."""
        options = session_options()
        for axis, length in zip(FREE_AXES, shape, strict=False):
            options.add_free_dimension_override_by_name(axis, length)
        return inference_on(model, [(PROVIDERS["cuda"], cuda)], options)

    return GpuSession(
        "cuda", settings.signature, settings.output_sizes, inference_for, max(BATCH_SIZES), settings.precision
    )


def _on_tensorrt(folder: Path, settings: _CheckedForm) -> Session:
    signature = settings.signature
    fixed_batch, height, width, _ = signature.shape
    max_batch = fixed_batch or (_ENGINE_BATCH if height else _ENGINE_DETECTOR_BATCH)
    tensorrt = {
        "trt_fp16_enable": settings.float16,
        "trt_engine_cache_enable": True,
        "trt_engine_cache_path": str(folder),
    }
    # With a profile the engine is built once, as the session opens, and so is sealed into the entry.
    if None in signature.shape:
        for bound, side in _ENGINE_DETECTOR_SIDES.items():
            batch = 1 if bound == "min" else max_batch
            tensorrt[f"trt_profile_{bound}_shapes"] = (
                f"{signature.input}:{batch}x{height or side}x{width or side}x3"
            )
    providers = [(PROVIDERS["tensorrt"], tensorrt), (PROVIDERS["cuda"], {"use_tf32": int(settings.float16)})]
    inference = on_gpu_thread(inference_on, str(folder / GRAPH_FILE), providers)
    return GpuSession(
        "tensorrt", signature, settings.output_sizes, lambda shape: inference, max_batch, settings.precision
    )
