"""Opening a network on a device."""

from collections.abc import Callable
from pathlib import Path

from facecov.runtime.base import Session
from facecov.runtime.cpu import open_on_cpu
from facecov.runtime.graph_spec import GraphSpec

__all__ = ["Session", "open_session"]


def open_session(
    spec: GraphSpec, source: Callable[[], Path], *, device: str = "auto", threads: int = 1
) -> Session:
    """`source` gives the ONNX file, and is called only where the prepared graph is not cached."""
    return open_on_cpu(spec, source, threads)
