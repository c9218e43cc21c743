"""The pipeline on a cluster: each worker reads photos from its own file system, and sends back rows."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from facecov._util.choices import Device, Precision
from facecov._util.files import sha256_of
from facecov._util.threads import map_in_order
from facecov.errors import FacecovError, PhotoError
from facecov.faces.detection.policy import FaceRule
from facecov.faces.image.decode import MAX_FILE_BYTES, read_photo
from facecov.faces.pipeline import BasePipeline, Pipeline
from facecov.faces.settings import Settings
from facecov.faces.table import FaceTable
from facecov.models.card import Card
from facecov.models.guard import Guard
from facecov.models.pack import Network, Pack
from facecov.models.signature import ModelSignature

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from facecov.cluster.client import Cluster

_LARGEST_SHARD = 256  # photos: a few seconds of one core
_SHARDS_PER_THREAD = 4  # at least, so that a small table too is spread evenly

_Embedded = tuple[FaceTable, str]  # and the device that ran

_opening = threading.Lock()


def open_pipeline(
    pack: Pack, cluster: Cluster | None, **settings: Unpack[Settings]
) -> Pipeline | ClusterPipeline:
    return Pipeline(pack, **settings) if cluster is None else ClusterPipeline(pack, cluster, **settings)


@dataclass(frozen=True)
class _Setup:
    """All that a worker needs of a pack. Its TPE, thresholds and fitted subjects stay here."""

    detector: Card
    networks: tuple[tuple[Card, Card | None, bytes | None], ...]  # in float, in int8, and its own guard
    signature: ModelSignature
    folders: tuple[Path, ...]
    device: Device
    precision: Precision


class ClusterPipeline(BasePipeline):
    """Streams the rows that `Pipeline` would. This machine opens no model."""

    def __init__(self, pack: Pack, cluster: Cluster, **settings: Unpack[Settings]) -> None:
        super().__init__(pack, **settings)
        self._cluster = cluster
        self._devices: set[str] = set()
        folders = [*(card.folder for card in pack.cards if card.folder), *self._folders]
        networks = tuple(
            (each.card, each.int8, each.own_guard.content if each.own_guard else None)
            for each in pack.networks
        )
        absolute = tuple(dict.fromkeys(folder.absolute() for folder in folders))
        self._setup = _Setup(
            pack.detector,
            networks,
            self.signature,
            absolute,
            self._requested_device,
            self.requested_precision,
        )

    @property
    def device(self) -> str | None:
        """What has run the networks so far."""
        return "+".join(sorted(self._devices)) or None

    def stream(self, table: FaceTable, rule: FaceRule) -> Iterator[FaceTable]:
        """Consecutive slices of the rows, embedded."""
        size = min(_LARGEST_SHARD, len(table) // (_SHARDS_PER_THREAD * max(1, self._cluster.threads)) + 1)
        spans = [slice(start, start + size) for start in range(0, len(table), size)]

        def shard(span: slice) -> partial[_Embedded]:
            rows = table.take(span)
            blank = np.full(len(rows), "", object)
            unnamed = replace(
                rows, subjects=blank, covariates={}, embeddings={}, nuisances={}, root=rows.root.absolute()
            )
            return partial(_embed, self._setup, unnamed, rule, _checksums(rows))

        early: dict[int, FaceTable] = {}
        due = 0
        for number, (found, device) in self._cluster.run(map_in_order(shard, spans, self.threads)):
            _confirm_unreadable(found)
            self._devices.update(device.split("+"))
            given = table.take(spans[number])
            early[number] = replace(
                found, subjects=given.subjects, covariates=given.covariates, root=given.root
            )
            while due in early:
                yield early.pop(due)
                due += 1


def _checksums(rows: FaceTable) -> list[str | None]:
    return [_checksum(rows.file(row)) for row in range(len(rows))]


def _checksum(file: Path) -> str | None:
    """Tells another file at the same path. None for one that cannot or will not be read."""
    try:
        return sha256_of(file) if file.is_file() and file.stat().st_size <= MAX_FILE_BYTES else None
    except OSError:
        return None


def _confirm_unreadable(found: FaceTable) -> None:
    """A worker's failing disk or missing decoder must not pass for a bad photo."""
    for row in np.flatnonzero(found.statuses == "unreadable").tolist():
        try:
            read_photo(found.file(row)).pixels()
        except PhotoError:
            continue
        raise FacecovError(f"{found.file(row)} opens here, but not on a worker: {found.messages[row]}")


def _embed(setup: _Setup, rows: FaceTable, rule: FaceRule, expected: list[str | None]) -> _Embedded:
    """Runs on a worker."""
    for row, (seen, wanted) in enumerate(zip(_checksums(rows), expected, strict=True)):
        if seen != wanted:
            fault = "cannot be read there" if seen is None else "is not the file that this machine sees"
            raise FacecovError(f"{rows.file(row)} {fault}. Each worker needs the photos at the same path")
    with _opening:
        pipeline = _opened(setup)
    if pipeline.signature != setup.signature:
        raise FacecovError(f"it would embed with {pipeline.signature.difference(setup.signature)}")
    return pipeline.embed(rows, rule), pipeline.device


@lru_cache(maxsize=2)  # two runs may share a cluster
def _opened(setup: _Setup) -> Pipeline:
    """A worker's threads share one pipeline, and each gives it one core."""
    networks = tuple(
        Network(card, int8=int8, own_guard=Guard.from_content(guard) if guard else None)
        for card, int8, guard in setup.networks
    )
    pack = Pack("cluster", setup.detector, networks)
    return Pipeline(
        pack,
        models=[folder for folder in setup.folders if folder.is_dir()],
        device=setup.device,
        threads=1,
        mirror=setup.signature.mirror,
        precision=setup.precision,
    )
