"""onnxruntime, imported with its telemetry off, and the settings that every session shares."""

import os
from typing import Any

# It is read once, at the import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime as ort
from onnxruntime.capi import onnxruntime_pybind11_state as _binding

__all__ = ["CPU", "ERRORS", "cpu_inference", "ort", "session_options"]

ort.disable_telemetry_events()

CPU = "CPUExecutionProvider"

# onnxruntime's exceptions share no base class.
ERRORS: tuple[type[Exception], ...] = (
    RuntimeError,
    *(kind for kind in vars(_binding).values() if isinstance(kind, type) and issubclass(kind, Exception)),
)

_LOG_FATAL_ONLY = 4  # failures arrive as exceptions; the log would repeat them on stderr


def session_options(threads: int = 1, *, optimise: bool = True) -> Any:
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = _LOG_FATAL_ONLY
    # Between runs the cores belong to decoding and to the other networks.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if not optimise:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    return options


def cpu_inference(model: bytes | str, options: Any = None) -> Any:
    # Its fallback would print to stdout, and then try the same provider again.
    return ort.InferenceSession(model, options or session_options(), providers=[CPU], enable_fallback=0)
