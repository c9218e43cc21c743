"""Opening a network on CUDA or TensorRT, in the fastest form that gives the right numbers there."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from facecov.errors import FacecovError
from facecov.runtime.base import GRAPH_FILE, Session, open_cached
from facecov.runtime.devices import PROVIDERS, gpu_inference
from facecov.runtime.driver import find_gpu
from facecov.runtime.gpu_session import BATCH_SIZES, GpuSession, on_gpu_thread
from facecov.runtime.graph_spec import GraphSpec
from facecov.runtime.ort import ERRORS

_SETTINGS_FILE = "settings.json"

# TensorRT reserves memory for the largest shape of its profile, which must fit a Jetson.
_ENGINE_BATCH = 64
_ENGINE_DETECTOR_BATCH = 8
_ENGINE_DETECTOR_SIDES = {"min": 32, "opt": 160, "max": 1024}


class UnusableGpuError(FacecovError):
    """No form of the graph ran correctly on the GPU."""


@dataclass(frozen=True)
class Settings:
    """How a cached graph passed its check, and so how to open it again."""

    input: str
    batched: bool
    float16: bool
    capture: bool


def open_on_gpu(spec: GraphSpec, source: Callable[[], Path], device: str) -> Session:
    def build(folder: Path) -> None:
        from facecov.runtime.graph.gpu_forms import gpu_forms

        fault = "its outputs differ from the CPU's"
        for form in gpu_forms(source(), spec):
            # onnxruntime refuses to capture a graph that has any node on the CPU.
            for capture in (True, False) if device == "cuda" else (False,):
                for stale in folder.iterdir():  # TensorRT would take another form's engine for this one's
                    stale.unlink()
                settings = Settings(form.input, form.batched, form.float16, capture)
                (folder / GRAPH_FILE).write_bytes(form.model)
                (folder / _SETTINGS_FILE).write_text(json.dumps(asdict(settings)))
                try:
                    if form.passes(load(folder).run):
                        return
                except (FacecovError, *ERRORS) as error:
                    fault = str(error)
        raise UnusableGpuError(f"{source().name} does not run on {device}: {fault}")

    def load(folder: Path) -> Session:
        settings = Settings(**json.loads((folder / _SETTINGS_FILE).read_text()))
        return _open(folder, spec, device, settings)

    def uncached() -> Session:
        with TemporaryDirectory(prefix="facecov-") as folder:
            build(Path(folder))
            return load(Path(folder))

    return open_cached(spec, f"{device} {find_gpu()}", build, load, uncached)


def provider_options(
    folder: Path, spec: GraphSpec, device: str, settings: Settings
) -> list[tuple[str, dict[str, Any]]]:
    cuda = {
        "prefer_nhwc": int(settings.float16),  # what tensor cores take; float32 gains nothing by it
        "enable_cuda_graph": int(settings.capture),
        "arena_extend_strategy": "kSameAsRequested",  # a Jetson shares its memory with the host
    }
    if device == "cuda":
        return [(PROVIDERS["cuda"], cuda)]
    # With a profile the engine is built once, when the session opens, and so is sealed into the entry.
    tensorrt = {
        "trt_fp16_enable": settings.float16,
        "trt_engine_cache_enable": True,
        "trt_engine_cache_path": str(folder),
    }
    for bound, side in _ENGINE_DETECTOR_SIDES.items():
        batch = 1 if bound == "min" or not settings.batched else _max_batch(spec, device)
        width, height = spec.size or (side, side)
        if settings.batched or spec.size is None:
            tensorrt[f"trt_profile_{bound}_shapes"] = f"{settings.input}:{batch}x{height}x{width}x3"
    return [(PROVIDERS["tensorrt"], tensorrt), (PROVIDERS["cuda"], {})]


def _max_batch(spec: GraphSpec, device: str) -> int:
    if device == "cuda":
        return max(BATCH_SIZES)
    return _ENGINE_BATCH if spec.size else _ENGINE_DETECTOR_BATCH


def _open(folder: Path, spec: GraphSpec, device: str, settings: Settings) -> Session:
    providers = provider_options(folder, spec, device, settings)
    inference = on_gpu_thread(gpu_inference, str(folder / GRAPH_FILE), providers)
    return GpuSession(inference, device, max_batch=_max_batch(spec, device), capture=settings.capture)
