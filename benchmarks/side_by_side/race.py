"""Timing contenders in turns, so that a busy spell of the machine slows them all."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np

# The round that warms up leaves bytecode, as an ordinary installation has.
ENVIRONMENT = {"ORT_DISABLE_TELEMETRY": "1", "OPENCV_LOG_LEVEL": "ERROR", "PYTHONDONTWRITEBYTECODE": ""}


class Lap(NamedTuple):
    seconds: float
    result: Any = None
    cpu_seconds: float = 0.0  # of whole commands only


@dataclass(frozen=True)
class Contender:
    name: str  # configurations of one peer share it, and the fastest stands for the peer
    configuration: str
    function: str  # "module.function" in this package
    arguments: Mapping[str, object]
    python: Path | str = sys.executable


class Finish(NamedTuple):
    name: str
    configuration: str
    seconds: float
    result: Any


def in_turns(runners: Sequence[Callable[[], Lap]], rounds: int) -> list[Lap]:
    """Each one's median time and last result. A first round warms up, and does not count."""
    laps = [[run() for run in runners] for _ in range(rounds + 1)][1:]
    return [
        Lap(median(lap.seconds for lap in own), own[-1].result, median(lap.cpu_seconds for lap in own))
        for own in zip(*laps, strict=True)
    ]


def race(contenders: Sequence[Contender], rounds: int, *, one_core: bool = False) -> list[Finish]:
    """Each name's fastest configuration, in the order given."""
    with ExitStack() as processes:
        laps = in_turns([processes.enter_context(_started(each, one_core)) for each in contenders], rounds)
    best: dict[str, Finish] = {}
    for contender, lap in zip(contenders, laps, strict=True):
        if contender.name not in best or lap.seconds < best[contender.name].seconds:
            best[contender.name] = Finish(contender.name, contender.configuration, lap.seconds, lap.result)
    return list(best.values())


def once(contender: Contender) -> Lap:
    """Its time is that of the whole process."""
    start = time.perf_counter()
    with _started(contender, one_core=False) as run:
        result = run().result
    return Lap(time.perf_counter() - start, result)


def median_cosine(one: Sequence[Any], other: Sequence[Any]) -> float:
    """Over the photos in which both found a face. It shows that two contenders do the same job."""
    both = [(a, b) for a, b in zip(one, other, strict=False) if np.any(a) and np.any(b)]
    return float(np.median([np.dot(a, b) / np.linalg.norm(a) / np.linalg.norm(b) for a, b in both]))


@contextmanager
def _started(contender: Contender, one_core: bool) -> Iterator[Callable[[], Lap]]:
    pinned = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))] if one_core else []
    with subprocess.Popen(
        [*pinned, contender.python, "-m", "side_by_side.worker"],
        cwd=Path(__file__).parents[1],
        env=os.environ | ENVIRONMENT,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        request = json.dumps([contender.function, contender.arguments], default=os.fspath)
        print(request, file=process.stdin, flush=True)

        def run() -> Lap:
            print(file=process.stdin, flush=True)
            if not (answer := process.stdout.readline()):
                raise RuntimeError(f"{contender.name} ({contender.configuration}) failed; its error is above")
            return Lap(*json.loads(answer))

        yield run
