"""What is timed, and its latency and throughput, each measured for about a given number of seconds."""

import itertools
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from facecov._util.files import StrPath
from facecov.bench.results import Latency, Throughput
from facecov.faces.detection.policy import FaceRule, Policy
from facecov.faces.pipeline import Pipeline
from facecov.faces.table import FaceTable
from facecov.models.pack_io import load_pack
from facecov.verifier import Verifier

_CPU_BATCH_SIZES = (1, 4, 16, 64)
_GPU_BATCH_SIZES = (*_CPU_BATCH_SIZES, 256)
_GPU_WARM_UP_PAIRS = 32  # each new input shape is slow once
_ANY_THRESHOLD = 0.5


@dataclass(frozen=True)
class Workload:
    model: StrPath
    face: Policy
    settings: dict[str, Any]  # keywords of Pipeline

    @property
    def rule(self) -> FaceRule:
        return FaceRule(self.face)

    def pipeline(self, **changes: Any) -> Pipeline:
        return Pipeline(load_pack(self.model), **(self.settings | changes))

    def verifier(self) -> Verifier:
        """Its decisions are thrown away, so random weights will do, and it needs no calibration."""
        pack = load_pack(self.model)
        networks = tuple(replace(net, card=replace(net.card, random_weights=False)) for net in pack.networks)
        return Verifier(
            replace(pack, networks=networks), threshold=_ANY_THRESHOLD, face=self.face, **self.settings
        )


def repeated(files: Sequence[StrPath], count: int) -> FaceTable:
    """A table of `count` photos, which goes round `files` as often as that takes."""
    return FaceTable.pending([str(files[row % len(files)]) for row in range(count)], [""] * count)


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
