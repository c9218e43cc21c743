"""A pack's models, opened, and the threads that take photos through them."""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from facecov._util.choices import Device, Precision
from facecov._util.files import StrPath
from facecov._util.threads import map_in_order, notify_after_fork, usable_cores
from facecov.errors import InputError
from facecov.faces.detection.detector import Detector
from facecov.faces.detection.policy import FaceRule
from facecov.faces.image.decode import read_photo
from facecov.faces.image.photo import Photo
from facecov.faces.pipeline.batch import BatchWorker, Embedder
from facecov.faces.pipeline.liveness import LivenessCheck, LivenessWorker
from facecov.faces.settings import Settings
from facecov.faces.table import FaceTable
from facecov.models.loading import open_model
from facecov.models.pack import Network, Pack

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from facecov.runtime.session import Session

# Changes a row's photo before its face is sought.
Edit = Callable[[Photo, int], Photo]

_CPU_BATCH = 16
_GPU_BATCH = 64


def _existing_folders(models: StrPath | Sequence[StrPath]) -> list[Path]:
    folders = [Path(models)] if isinstance(models, str | os.PathLike) else [Path(each) for each in models]
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"{folder}: no such folder of models")
    return [folder.absolute() for folder in folders]  # a service may change its directory


class BasePipeline:
    """A pack and its checked settings, whether its models run here or on a cluster."""

    def __init__(
        self,
        pack: Pack,
        *,
        models: StrPath | Sequence[StrPath] = (),
        device: Device = "auto",
        threads: int | None = None,
        mirror: bool = True,
        precision: Precision = "auto",
        aligned: bool | None = None,
    ) -> None:
        self.pack = pack
        self.signature = pack.signature(mirror=mirror, precision=precision)
        self.requested_precision = precision
        self.threads = usable_cores(threads)
        self._folders = _existing_folders(models)
        self._requested_device = device
        self._aligned = aligned

    def rule_for(self, rule: FaceRule) -> FaceRule:
        """The setting `aligned` overrides a protocol's own."""
        return rule if self._aligned is None else replace(rule, aligned=self._aligned)

    @property
    def folders(self) -> list[Path]:
        return self._folders


class Pipeline(BasePipeline):
    """Safe to share between threads. A row's result does not depend on the rows beside it."""

    def __init__(self, pack: Pack, *, live: bool = False, **settings: Unpack[Settings]) -> None:
        super().__init__(pack, **settings)
        self._liveness = LivenessCheck.open(self._folders) if live else None
        self._workers: dict[int, BatchWorker] = {}
        self._opening = threading.Lock()
        self._detector = open_model(pack.detector, folders=self._folders, device=self._requested_device)
        self.on_gpu = self._detector.device != "cpu"
        notify_after_fork(self)

    def after_fork(self) -> None:
        self._opening = threading.Lock()  # a thread of the parent may have held it

    @property
    def device(self) -> str:
        """What really runs the networks."""
        return "+".join(dict.fromkeys([self._detector.device, *(each.device for each in self._sessions())]))

    @property
    def precision(self) -> str:
        """The form in which the embedders really run."""
        return "+".join(dict.fromkeys(each.precision for each in self._sessions()))

    def _sessions(self) -> list[Session]:
        worker = next(iter(self._workers.values()), None) or self.worker()
        return [embedder.session for embedder in worker.embedders]

    def worker(self, threads: int = 1) -> BatchWorker:
        """One whose networks split each face over `threads` cores. One core a face gives most throughput."""
        threads = 1 if self.on_gpu else threads
        with self._opening:
            if threads not in self._workers:
                embedders = tuple(self._embedder(network, threads) for network in self.pack.networks)
                detector = Detector(self._detector, str(self.pack.detector.decoder))
                worker = BatchWorker(detector, embedders, self.signature)
                if self._liveness:
                    worker = LivenessWorker(**vars(worker), check=self._liveness)
                self._workers[threads] = worker
            return self._workers[threads]

    def _embedder(self, network: Network, threads: int) -> Embedder:
        card, guard = network.card_for(self.signature.precision), network.guard
        session = open_model(
            card,
            folders=self._folders,
            device=self._requested_device,
            threads=threads,
            layers=guard.layers if guard else (),
            fastest=self.requested_precision == "auto",
        )
        return Embedder.of(card, session, guard)

    def embed(self, table: FaceTable, rule: FaceRule, *, edit: Edit | None = None) -> FaceTable:
        """Every row, embedded from its file. A row's box chooses the face; its landmarks skip detection."""
        return FaceTable.concatenate(list(self.stream(table, rule, edit=edit)))

    def stream(
        self, table: FaceTable, rule: FaceRule, *, edit: Edit | None = None, batch_size: int | None = None
    ) -> Iterator[FaceTable]:
        """As `embed`, in consecutive slices."""
        worker, rule = self.worker(), self.rule_for(rule)
        if batch_size is None:
            most = _GPU_BATCH if self.on_gpu else _CPU_BATCH
            batch_size = max(1, min(most, len(table) // (2 * self.threads)))
        # Even parts: a short last one would be a new shape for a GPU to compile.
        parts = max(1, math.ceil(len(table) / batch_size))
        spans = (slice(len(table) * part // parts, len(table) * (part + 1) // parts) for part in range(parts))

        def process(span: slice) -> FaceTable:
            def read(row: int) -> Photo:
                photo = read_photo(table.file(span.start + row))
                return photo if edit is None else edit(photo, span.start + row)

            return worker.process(table.take(span), read, rule)

        return map_in_order(process, spans, self.threads)
