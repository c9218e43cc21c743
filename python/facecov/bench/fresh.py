"""Work in a process of its own: the only true measure of a cold start, and of peak memory."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict
from typing import NamedTuple

from facecov.bench.memory import gpu_free_mb, host_peak_mb
from facecov.bench.results import Memory
from facecov.bench.workload import Workload, repeated
from facecov.errors import FacecovError
from facecov.files import StrPath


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
