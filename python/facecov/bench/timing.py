"""Latency and throughput, each measured for about a given number of seconds."""

import itertools
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from facecov.bench.results import Latency, Throughput
from facecov.bench.workload import repeated
from facecov.faces.detection.policy import FaceRule
from facecov.faces.pipeline import Pipeline
from facecov.faces.table import FaceTable
from facecov.verifier import Verifier

_CPU_BATCH_SIZES = (1, 4, 16, 64)
_GPU_BATCH_SIZES = (*_CPU_BATCH_SIZES, 256)
_GPU_WARM_UP_PAIRS = 32  # each new input shape is slow once


def repeat_for(seconds: float, work: Callable[[], object]) -> list[float]:
    """How long each call took. There is always one."""
    taken: list[float] = []
    end = time.perf_counter() + seconds
    while not taken or time.perf_counter() < end:
        start = time.perf_counter()
        work()
        taken.append(time.perf_counter() - start)
    return taken


def embed_for(seconds: float, pipeline: Pipeline, files: Sequence[Path], rule: FaceRule) -> FaceTable:
    """The first of `files`: as many as the time allows, and two faces if there are that many."""
    end, rows, faces = time.perf_counter() + seconds, [], 0
    for row in pipeline.stream(repeated(files, len(files)), rule, batch_size=1):
        rows.append(row)
        faces += int(row.acquired.sum())
        if faces >= 2 and time.perf_counter() > end:
            break
    return FaceTable.concatenate(rows)


def pair_latency(seconds: float, verifier: Verifier, files: Sequence[Path]) -> Latency:
    photos = itertools.cycle(files)

    def verify() -> None:
        verifier.verify(next(photos), next(photos))

    for _ in range(1 if verifier.device == "cpu" else _GPU_WARM_UP_PAIRS):
        verify()
    milliseconds = 1e3 * np.array(repeat_for(seconds, verify))
    slow = np.quantile(milliseconds, 0.99, method="higher")
    return Latency(len(milliseconds), float(np.median(milliseconds)), float(slow))


def throughput(
    seconds: float, pipeline: Pipeline, files: Sequence[Path], rule: FaceRule
) -> tuple[Throughput, ...]:
    """It stops at the batch size where one batch for each thread would overrun all of `seconds`."""
    on_cpu = pipeline.device == "cpu"
    sizes = _CPU_BATCH_SIZES if on_cpu else _GPU_BATCH_SIZES

    def rate_of(size: int, rounds: int) -> float:
        table = repeated(files, size * pipeline.threads * rounds)

        def embed() -> None:
            for _ in pipeline.stream(table, rule, batch_size=size):
                pass

        if not on_cpu:
            embed()  # each new input shape is slow once
        return len(table) / repeat_for(0, embed)[0]

    rate, found = rate_of(1, 1), list[Throughput]()
    for size in sizes:
        round_seconds = size * pipeline.threads / rate
        if found and round_seconds > seconds:
            break
        rate = rate_of(size, max(1, round(seconds / len(sizes) / round_seconds)))
        found.append(Throughput(size, rate))
    return tuple(found)
