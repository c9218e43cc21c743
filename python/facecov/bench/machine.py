"""The hardware and versions that a figure belongs to."""

import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np

from facecov import __version__, _core
from facecov.bench.results import Machine
from facecov.runtime.driver import find_gpu
from facecov.runtime.ort import ort

_BOARD_NAME = Path("/proc/device-tree/model")
_CPU_INFO = Path("/proc/cpuinfo")


def describe_machine(device: str) -> Machine:
    gpu = None if device == "cpu" else find_gpu()
    versions = {
        "facecov": __version__,
        "Python": platform.python_version(),
        "onnxruntime": ort.__version__,
        "NumPy": np.__version__,
    }
    return Machine(_processor(), _core.isa.active(), gpu.name if gpu else None, _power_mode(), versions)


def _processor() -> str:
    if _BOARD_NAME.exists():
        return _BOARD_NAME.read_text().rstrip("\0")
    named = _CPU_INFO.exists() and re.search(r"model name\s*: (.+)", _CPU_INFO.read_text())
    return named[1] if named else platform.machine()


def _power_mode() -> str | None:
    """A Jetson's, which sets its clocks and how many of its cores are on."""
    tool = shutil.which("nvpmodel", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))
    if tool is None:
        return None
    answer = subprocess.run([tool, "-q"], capture_output=True, text=True, stdin=subprocess.DEVNULL)
    mode = re.search(r"Power Mode: *(.+)", answer.stdout)
    return mode[1].strip() if mode else "unknown"
