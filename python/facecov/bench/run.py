"""The whole benchmark, one measurement after another."""

import math
import statistics
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from facecov._util.files import StrPath
from facecov.bench import DEFAULT_SECONDS, scores, timing
from facecov.bench.fresh import FreshRun, run_fresh
from facecov.bench.machine import describe_machine
from facecov.bench.photos import generate_photos, sample_photos
from facecov.bench.results import Benchmark, Photos
from facecov.bench.stages import stage_shares
from facecov.bench.timing import Workload
from facecov.errors import InputError
from facecov.faces.detection.policy import Policy
from facecov.runtime.devices import PROVIDERS
from facecov.runtime.ort import CPU

# Each measurement's share of the time.
STEPS = {
    "first pass": 0.1,
    "cold start": 0.08,
    "pairs": 0.28,
    "batches": 0.28,
    "stages": 0.08,
    "memory": 0.08,
    "scores": 0.10,
}
_NOT_PHOTOS = ("unreadable", "too-large")
_STAGE_BATCH = 16


def benchmark(
    photos: Sequence[StrPath] = (),
    *,
    model: StrPath = "default",
    face: Policy = "largest",
    seconds: float = DEFAULT_SECONDS,
    announce: Callable[[str], object] = lambda step: None,
    **settings: Any,
) -> Benchmark:
    """Time a pack for about `seconds`, on files and folders of `photos` or else on generated ones.

    `settings` are keywords of `Pipeline`. `announce` hears of each of the STEPS as it begins.
    """
    if not 0 < seconds < math.inf:
        raise InputError(f"seconds must be a positive number, not {seconds:g}")

    def begin(step: str) -> float:
        announce(step)
        return seconds * STEPS[step]

    with TemporaryDirectory(prefix="facecov-") as folder:
        files = sample_photos(photos) if photos else generate_photos(Path(folder))
        return _measure(Workload(model, face, settings), files, not photos, begin)


def _measure(
    workload: Workload, offered: list[Path], generated: bool, begin: Callable[[str], float]
) -> Benchmark:
    pipeline, rule = workload.pipeline(), workload.rule
    pack, device = pipeline.pack, pipeline.device
    on_gpu = device != "cpu"

    pass_seconds = begin("first pass")
    table = timing.embed_for(pass_seconds, pipeline, offered, rule)
    if not table.acquired.any():
        raise InputError(f"no photo has a usable face; {table.paths[0]}: {table.messages[0]}")
    drift = None
    if on_gpu or pipeline.precision != "float":
        exact = workload.pipeline(device="cpu", precision="float")
        drift = scores.drift(pack, table, timing.embed_for(pass_seconds, exact, offered[: len(table)], rule))
        del exact
    files = [table.file(row) for row, status in enumerate(table.statuses) if status not in _NOT_PHOTOS]
    faces = [table.file(row) for row, acquired in enumerate(table.acquired) if acquired]

    starts: list[FreshRun] = []
    timing.repeat_for(
        begin("cold start"), lambda: starts.append(run_fresh(workload, faces[:2], on_gpu=on_gpu))
    )
    latency = timing.pair_latency(begin("pairs"), workload.verifier(), files)
    rates = timing.throughput(begin("batches"), pipeline, files, rule)
    batch_size = min(_STAGE_BATCH, rates[-1].batch_size)
    stages = stage_shares(begin("stages"), pipeline.worker(), files, rule, batch_size)
    photos = max(pipeline.threads, round(begin("memory") * rates[-1].photos_per_second))
    return Benchmark(
        pack=pack.name,
        networks=pipeline.signature.networks,
        random_weights=pack.random_weights,
        device=device,
        providers=tuple(PROVIDERS.get(each, CPU) for each in device.split("+")),
        precision=pipeline.precision,
        mirror=pipeline.signature.mirror,
        threads=pipeline.threads,
        machine=describe_machine(device),
        photos=Photos(generated, len(files), len(files) - len(faces), len(table) - len(files)),
        cold_start_ms=1e3 * statistics.median(start.seconds for start in starts),
        pair=latency,
        throughput=rates,
        stages=stages,
        pair_memory=starts[0].memory,
        batch_memory=run_fresh(workload, files, on_gpu=on_gpu, photos=photos).memory,
        drift=drift,
        pairs_per_second=scores.pair_rates(begin("scores"), pack, table, pipeline.threads),
    )
