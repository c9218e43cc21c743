"""The systems under test: packs, or embeddings that already exist. Photos are embedded here."""

from __future__ import annotations

import logging
import math
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from facecov._util.arrays import Floats
from facecov._util.files import StrPath
from facecov.errors import InputError
from facecov.evaluation.results import Provenance
from facecov.faces.settings import Settings
from facecov.faces.store.current import embed_unless_current, signature_of
from facecov.faces.table import OK, FaceTable
from facecov.models.pack import PAPER_FUSION, Fusion, Pack
from facecov.models.pack_io import load_pack
from facecov.models.signature import ModelSignature
from facecov.protocols.protocol import Protocol
from facecov.protocols.score_systems import file_names
from facecov.scoring import FUSION
from facecov.scoring.scorer import Scorer, Vectors

if TYPE_CHECKING:
    from facecov.cluster.client import Cluster


_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class SystemUnderTest:
    name: str
    table: FaceTable  # embedded
    pack: Pack | None = None
    device: str | None = None
    tpe: Mapping[str, Floats] = field(default_factory=dict)  # these two serve where there is no pack
    fusion: Fusion = field(default_factory=Fusion)

    def scorer(self, table: FaceTable, threads: int) -> Scorer:
        """Of `table`: this system's own, or its templates."""
        if self.pack is not None:
            return Scorer.for_pack(self.pack, table, threads=threads)
        settings: dict[str, Any] = {"tpe": self.tpe, "fusion": self.fusion, "acquired": table.acquired}
        return Scorer(table.embeddings, table.detection_scores, threads=threads, **settings)

    def provenance(self) -> Provenance:
        table, pack, signature = self.table, self.pack, self.table.signature
        fusion = pack.fusion if pack else self.fusion
        provenance = Provenance(
            self.name, tuple(table.embeddings), len(table), self._failures(), fusion.thr, fusion.alpha
        )
        provenance = replace(
            provenance,
            tpe=tuple(self.tpe),
            identity=signature.to_json() if signature else None,
            device=self.device,
            precision="+".join(sorted(set(table.precisions))) if signature else None,
        )
        if pack is None or signature is None:
            return provenance
        return replace(
            provenance,
            tpe=tuple(network.card.name for network in pack.networks if network.tpe is not None),
            weights={network.card.name: float(network.weight) for network in pack.networks},
            scoring_digest=pack.scoring_digest(signature),
            sha256={card.name: card.sha256 for card in pack.cards},
        )

    def require_faces(self) -> None:
        table = self.table
        if not table.acquired.any():
            example = f"; {table.paths[0]}: {table.messages[0]}" if table.messages[0] else ""
            raise InputError(
                f"{self.name}: none of the {len(table):,} faces was acquired ({self._causes()}){example}"
            )

    def notes(self, *, pack_threshold: bool) -> list[str]:
        notes = []
        if failed := int((~self.table.acquired).sum()):
            notes.append(
                f"{self.name}: {failed:,} of {len(self.table):,} faces were not acquired ({self._causes()}). "
                "Their genuine pairs count as false non-matches, and their impostor pairs are not in FMR."
            )
        if self.pack is None:
            if self.table.signature is not None:
                notes.append("No pack was named, so the table's networks are scored without TPE or weights.")
            elif len(self.table.embeddings) > 1:
                notes.append("The embeddings are fused. To compare them with each other, add --no-fuse.")
            return notes
        if self.pack.random_weights:
            notes.append(f"{self.name} has random weights, so its results say nothing about accuracy.")
        if self.pack.fitted_subjects or self.pack.keyed_subjects:
            for note in self._overlap_notes(self.pack):
                notes.append(note)
                _log.warning("%s", note)
        elif (
            pack_threshold
            and self.table.signature
            and (origin := self.pack.calibration(self.table.signature))
        ):
            notes.append(
                f"The threshold of {self.name} comes from {origin.description or 'unlisted people'}. "
                "Only other people can test it."
            )
        return notes

    def _overlap_notes(self, pack: Pack) -> Iterator[str]:
        subjects = set(self.table.subjects)
        if seen := len(pack.fitted_on(subjects)):
            yield (
                f"{seen:,} of the {len(subjects):,} subjects have the names of people that "
                f"{self.name} was fitted on. If they are the same people, its results here are too good."
            )
        if keys := pack.missing_keys():
            yield (
                f"Not checked: whether {self.name} was fitted on these people. Its key ({keys}) is not on "
                "this machine. If it was, its results here are too good."
            )

    def _failures(self) -> dict[str, int]:
        return dict(sorted(Counter(self.table.statuses[~self.table.acquired].tolist()).items()))

    def _causes(self) -> str:
        return ", ".join(f"{count:,} {code}" for code, count in self._failures().items())


Models = StrPath | Pack | Sequence[StrPath | Pack] | None
Embedding = StrPath | NDArray[np.number]
Embeddings = Embedding | Sequence[Embedding] | Mapping[str, Embedding]


def choose_packs(model: Models, table: FaceTable) -> dict[str, Pack]:
    """By name. There are none where no model is named and the table has other embeddings."""
    given = [] if model is None else [model] if isinstance(model, str | os.PathLike | Pack) else list(model)
    if not given:
        own = table.is_embedded
        if own and table.signature is None:
            return {}
        default = load_pack("default")
        if (
            own
            and table.signature
            and table.signature.network_digests != signature_of(default, {}).network_digests
        ):
            return {}
        return {default.name: default}
    packs = [item if isinstance(item, Pack) else load_pack(item) for item in given]
    names = [pack.name for pack in packs]
    return {
        name if names.count(name) == 1 else f"{name} ({n})": packs[n - 1] for n, name in enumerate(names, 1)
    }


def systems_from_packs(
    packs: Mapping[str, Pack],
    protocol: Protocol,
    faces: StrPath | None,
    settings: Settings,
    cluster: Cluster | None,
) -> list[SystemUnderTest]:
    """Packs that make the same embeddings, such as a pack and its fit, embed the photos once."""
    signatures = [signature_of(pack, settings) for pack in packs.values()]
    embedded: dict[ModelSignature, SystemUnderTest] = {}
    systems = []
    for (name, pack), signature in zip(packs.items(), signatures, strict=True):
        if signature not in embedded:
            embedded[signature] = _system_from_pack(name, pack, protocol, faces, settings, cluster)
        systems.append(replace(embedded[signature], name=name, pack=pack))
    return systems


def systems_from_embeddings(
    table: FaceTable, tpe: Mapping[str, Floats], fusion: Fusion | None, threads: int, *, fuse: bool
) -> list[SystemUnderTest]:
    """The table's own. Fused, they get the paper's reweighting where it has detection scores."""
    if not fuse:
        alone = {
            name: replace(table, embeddings={name: vectors}) for name, vectors in table.embeddings.items()
        }
        return [SystemUnderTest(name, _screened(each, threads)) for name, each in alone.items()]
    if fusion is None:
        reweighted = table.signature is None and np.isfinite(table.detection_scores).any()
        fusion = PAPER_FUSION if reweighted else Fusion()
    return [SystemUnderTest("embeddings", _screened(table, threads), tpe=tpe, fusion=fusion)]


def _system_from_pack(
    name: str,
    pack: Pack,
    protocol: Protocol,
    store: StrPath | None,
    settings: Settings,
    cluster: Cluster | None,
) -> SystemUnderTest:
    table, pipeline = embed_unless_current(protocol.faces, pack, protocol.rule, store, cluster, **settings)
    if pipeline is None and store is not None:
        _log.warning("The face table already holds these embeddings, so %s is not written.", store)
    return SystemUnderTest(name, table, pack, pipeline.device if pipeline else None)


def _screened(table: FaceTable, threads: int) -> FaceTable:
    bad = np.zeros(len(table), bool)
    for vectors in table.embeddings.values():
        bad |= np.isnan(Vectors.of(vectors, threads).scales)
    return replace(table, statuses=np.where(bad & table.acquired, "bad-embedding", table.statuses))


def named_embeddings(embeddings: Embeddings) -> dict[str, Embedding]:
    """A file is named by the end of its path, since a report shows the name and folders may name people."""
    if isinstance(embeddings, Mapping):
        return {name: _file_or_array(item) for name, item in embeddings.items()}
    single = isinstance(embeddings, str | os.PathLike) or hasattr(embeddings, "__array__")
    given: Any = [embeddings] if single else embeddings
    items = list(map(_file_or_array, given))
    paths = [
        Path(f"embeddings_{n}" if isinstance(item, np.ndarray) else item) for n, item in enumerate(items, 1)
    ]
    if twice := [path for path in paths if paths.count(path) > 1]:
        raise InputError(f"{twice[0]} is given twice as embeddings")

    def name(path: Path) -> str:
        alike = [other for other in paths if other.stem == path.stem]
        return path.name if alike == [path] and path.stem == FUSION else file_names(alike)[alike.index(path)]

    return dict(zip(map(name, paths), items, strict=True))


def _file_or_array(item: object) -> Embedding:
    """A data frame or a tensor becomes an array."""
    if isinstance(item, str | os.PathLike):
        return item
    if not hasattr(item, "__array__"):
        raise InputError(
            f"embeddings are .npy files or arrays, not {type(item).__name__}: use np.array(rows)"
        )
    return np.asarray(item)


def with_embeddings(table: FaceTable, embeddings: Mapping[str, Embedding]) -> FaceTable:
    rows = len(table)
    return replace(
        table,
        embeddings={name: _load_embeddings(name, source, rows) for name, source in embeddings.items()},
        statuses=np.full(rows, OK, object),
        messages=np.full(rows, "", object),
        signature=None,
    )


def _load_embeddings(name: str, source: Embedding, rows: int) -> Floats:
    if isinstance(source, np.ndarray):
        vectors = source
    else:
        name = str(source)
        try:
            with Path(source).open("rb") as file:
                vectors = np.lib.format.read_array(file, allow_pickle=False)
        except OSError as error:
            raise InputError(f"{name}: {error.strerror or error}") from error
        except (ValueError, MemoryError) as error:
            advice = "it holds Python objects; save np.stack(rows)" if "allow_pickle" in str(error) else error
            raise InputError(f"{name}: not a whole .npy file of numbers ({advice})") from error
    if vectors.ndim > 2 and max(vectors.shape[1:]) == math.prod(vectors.shape[1:]):
        # A network's outputs, stacked as they came.
        vectors = vectors.reshape(len(vectors), max(vectors.shape[1:]))
    if vectors.ndim != 2 or vectors.shape[1] == 0 or vectors.dtype.kind not in "fiu":
        raise InputError(
            f"{name}: embeddings are a matrix of numbers, not {vectors.dtype} of shape {vectors.shape}"
        )
    if len(vectors) != rows:
        raise InputError(
            f"{name}: {len(vectors):,} rows, but the protocol has {rows:,} faces (see --list-faces)"
        )
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(vectors, np.float32)
