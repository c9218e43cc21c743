"""Where a photo's time goes. The pipeline's parts are wrapped, so that it carries no timers itself."""

import itertools
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ParamSpec, TypeVar

from facecov._util.arrays import Doubles, Floats, Indices, Pixels
from facecov.bench.results import Stage
from facecov.bench.timing import repeat_for, repeated
from facecov.faces.detection.detector import Detector
from facecov.faces.detection.policy import FaceRule
from facecov.faces.image.decode import read_photo
from facecov.faces.image.photo import Photo
from facecov.faces.pipeline.batch import BatchWorker, _Crops, _CropSources
from facecov.faces.table import FaceTable
from facecov.runtime.session import Session

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class Stopwatch:
    """For one thread. A stage's time leaves out that of the stages which it calls."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}
        self._inner = 0.0

    def timed(self, stage: str, work: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
        self.seconds.setdefault(stage, 0)

        def run(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
            outer, self._inner, start = self._inner, 0, time.perf_counter()
            try:
                return work(*arguments, **keywords)
            finally:
                whole = time.perf_counter() - start
                self.seconds[stage] += whole - self._inner
                self._inner = outer + whole

        return run


class _TimedSession(Session):
    def __init__(self, session: Session, watch: Stopwatch, stage: str) -> None:
        super().__init__(session.device, session.signature, session.precision)
        self._timed_run = watch.timed(stage, session.run)

    def _run(self, images: Pixels) -> list[Floats]:
        return list(self._timed_run(images).values())


@dataclass(frozen=True)
class _TimedDetector(Detector):
    watch: Stopwatch

    def detect(self, images: Pixels) -> tuple[Indices, Doubles]:
        return self.watch.timed("detect", super().detect)(images)


@dataclass(frozen=True)
class _TimedWorker(BatchWorker):
    watch: Stopwatch

    def _align(self, table: FaceTable, rows: list[int], sources: Sequence[_CropSources]) -> _Crops:
        return self.watch.timed("align", super()._align)(table, rows, sources)


def stage_shares(
    seconds: float, worker: BatchWorker, files: Sequence[Path], rule: FaceRule, batch_size: int
) -> tuple[Stage, ...]:
    """On one thread, so that no stage waits for another."""
    watch, photos = Stopwatch(), itertools.cycle(files)
    watch.seconds = dict.fromkeys(("decode", "search", "detect", "align"), 0.0)
    embedders = tuple(
        replace(each, session=_TimedSession(each.session, watch, f"embed {each.card.name}"))
        for each in worker.embedders
    )
    detector = _TimedDetector(worker.detector.session, worker.detector.decoder, watch)
    timed = _TimedWorker(detector, embedders, worker.signature, watch)

    def read(_: int) -> Photo:
        photo = read_photo(next(photos))
        photo._read = watch.timed("decode", photo._read)  # a large JPEG is decoded again for a small face
        return photo

    batch, process = repeated(files, batch_size), watch.timed("search", timed.process)
    count = batch_size * len(repeat_for(seconds, lambda: process(batch, watch.timed("decode", read), rule)))
    total = sum(watch.seconds.values())
    return tuple(Stage(name, 1e3 * taken / count, taken / total) for name, taken in watch.seconds.items())
