"""Work in a process of its own: the only true measure of a cold start, and of peak memory."""

import ctypes
import json
import os
import re
import resource
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from facecov._util.files import StrPath
from facecov.bench.results import Memory
from facecov.bench.timing import Workload, repeated
from facecov.errors import FacecovError

_STATUS = Path("/proc/self/status")
_MEGABYTE = 1e6


def host_peak_mb() -> float:
    if not _STATUS.exists():  # macOS, which counts in bytes
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / _MEGABYTE
    # On Linux getrusage would count the parent's peak too.
    return int(re.findall(r"VmHWM:\s*(\d+) kB", _STATUS.read_text())[0]) * 1024 / _MEGABYTE


def gpu_free_mb() -> float | None:
    """Of the whole GPU, since neither a Jetson nor a container tells one process's share."""
    driver = ctypes.CDLL("libcuda.so.1")
    device, context = ctypes.c_int(), ctypes.c_void_p()
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    failed = (
        driver.cuInit(0)
        or driver.cuDeviceGet(ctypes.byref(device), 0)
        or driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device)
        or driver.cuCtxSetCurrent(context)
        or driver.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total))
    )
    return None if failed else free.value / _MEGABYTE


class FreshRun(NamedTuple):
    seconds: float
    memory: Memory


def run_fresh(workload: Workload, files: Sequence[StrPath], *, on_gpu: bool, photos: int = 0) -> FreshRun:
    """Embed this many `photos`, or else verify the first file against the last."""
    request = json.dumps([asdict(workload), files, on_gpu, photos], default=os.fspath)
    start = time.perf_counter()
    answer = run_python("-m", __name__, given=request)
    return FreshRun(time.perf_counter() - start, Memory(**json.loads(answer)))


def run_python(*arguments: StrPath, given: str = "") -> str:
    """What a new interpreter prints, with `given` as its input."""
    environment = os.environ | {"PYTHONSAFEPATH": "1"}  # a user's random.py must not pass for the library's
    done = subprocess.run(
        [sys.executable, *arguments], input=given, capture_output=True, text=True, env=environment
    )
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
        raise FacecovError(f"a process of the benchmark failed: {cause}")
    return done.stdout


def _work(workload: Workload, files: list[str], on_gpu: bool, photos: int) -> Memory:
    free_before = gpu_free_mb() if on_gpu else None
    # The models stay open until the GPU is read: onnxruntime keeps its peak allocation for that long.
    if photos:
        pipeline = workload.pipeline()
        pipeline.embed(repeated(files, photos), workload.rule)
    else:
        verifier = workload.verifier()
        verifier.verify(files[0], files[-1])
    free_after = gpu_free_mb() if on_gpu else None
    taken = None if free_before is None or free_after is None else max(0, free_before - free_after)
    return Memory(host_peak_mb(), taken)


if __name__ == "__main__":
    fields, *arguments = json.load(sys.stdin)
    print(json.dumps(asdict(_work(Workload(**fields), *arguments))))
