"""What is being evaluated: packs, or embeddings that already exist."""

from __future__ import annotations

import logging
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from facecov.arrays import Floats
from facecov.errors import InputError
from facecov.evaluation.results import Source
from facecov.faces.table import PENDING, FaceTable
from facecov.files import StrPath
from facecov.models.identity import Identity
from facecov.models.pack import PAPER_FUSION, Fusion, Pack, subject_hashes
from facecov.models.pack_io import load_pack
from facecov.protocols.protocol import Protocol
from facecov.scoring.scorer import Scorer, Vectors

if TYPE_CHECKING:
    from facecov.cluster.client import Cluster

Models = StrPath | Pack | Sequence[StrPath | Pack] | None

PIPELINE_SETTINGS = {"models", "device", "threads", "mirror", "precision"}

_STORE_DIGITS = 8  # of the digest in the name of a further pack's face table

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Entrant:
    name: str
    table: FaceTable  # embedded
    pack: Pack | None = None
    device: str | None = None
    tpe: Mapping[str, Floats] = field(default_factory=dict)  # these two serve where there is no pack
    fusion: Fusion = field(default_factory=Fusion)

    @classmethod
    def of_pack(
        cls,
        name: str,
        pack: Pack,
        protocol: Protocol,
        store: Path | None,
        settings: Mapping[str, Any],
        cluster: Cluster | None,
    ) -> Entrant:
        """Embeds the photos, unless the table already holds this pack's embeddings."""
        table, identity = protocol.faces, identity_of(pack, settings)
        if table.identity == identity and is_embedded(table):
            return cls(name, table, pack)

        # Imported here, since evaluating embeddings or scores needs no inference library.
        from facecov.faces.cluster_pipeline import open_pipeline
        from facecov.faces.resume import embed_table

        if table.identity is not None and table.identity != identity:
            cause = table.identity.difference(identity)
            _log.warning("The face table was made with %s, so %s embeds its photos again.", cause, name)
        pipeline = open_pipeline(pack, cluster, **settings)
        return cls(name, embed_table(pipeline, table, protocol.rule, store), pack, pipeline.device)

    def scorer(self, table: FaceTable, threads: int) -> Scorer:
        """Of `table`: this entrant's own, or its templates."""
        if self.pack is not None:
            return Scorer.for_pack(self.pack, table, threads=threads)
        settings: dict[str, Any] = {"tpe": self.tpe, "fusion": self.fusion, "acquired": table.acquired}
        return Scorer(table.embeddings, table.detection_scores, threads=threads, **settings)

    def source(self) -> Source:
        table, pack, identity = self.table, self.pack, self.table.identity
        fusion = pack.fusion if pack else self.fusion
        source = Source(
            self.name, tuple(table.embeddings), len(table), self._failures(), fusion.thr, fusion.alpha
        )
        source = replace(
            source, tpe=tuple(self.tpe), identity=identity.to_json() if identity else None, device=self.device
        )
        if pack is None or identity is None:
            return source
        return replace(
            source,
            tpe=tuple(network.card.name for network in pack.networks if network.tpe is not None),
            weights={network.card.name: float(network.weight) for network in pack.networks},
            scoring_digest=pack.scoring_digest(identity),
            sha256={card.name: card.sha256 for card in pack.cards},
        )

    def require_faces(self) -> None:
        table = self.table
        if not table.acquired.any():
            example = f"; {table.paths[0]}: {table.messages[0]}" * bool(table.messages[0])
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
            if self.table.identity is not None:
                notes.append("No pack was named, so the table's networks are scored without TPE or weights.")
            elif len(self.table.embeddings) > 1:
                notes.append("The embeddings are fused. To compare them with each other, add --no-fuse.")
            return notes
        if any(card.random_weights for card in self.pack.cards):
            notes.append(f"{self.name} has random weights, so its results say nothing about accuracy.")
        if self.pack.fitted_subjects:
            subjects = subject_hashes(self.table.subjects)
            if seen := len(subjects & self.pack.fitted_subjects):
                notes.append(
                    f"{seen:,} of the {len(subjects):,} subjects have the names of people that "
                    f"{self.name} was fitted on. If they are the same people, its results here are too good."
                )
                _log.warning("%s", notes[-1])
        elif (
            pack_threshold and self.table.identity and (origin := self.pack.calibration(self.table.identity))
        ):
            notes.append(
                f"The threshold of {self.name} comes from {origin.description or 'unlisted people'}. "
                "Only other people can test it."
            )
        return notes

    def _failures(self) -> dict[str, int]:
        return dict(sorted(Counter(self.table.statuses[~self.table.acquired].tolist()).items()))

    def _causes(self) -> str:
        return ", ".join(f"{count:,} {code}" for code, count in self._failures().items())


def identity_of(pack: Pack, settings: Mapping[str, Any]) -> Identity:
    return pack.identity(mirror=settings.get("mirror", True), precision=settings.get("precision", "float"))


def is_embedded(table: FaceTable) -> bool:
    return bool(table.embeddings) and not (table.statuses == PENDING).any()


def choose_packs(model: Models, table: FaceTable) -> dict[str, Pack]:
    """By name. There are none where no model is named and the table has other embeddings."""
    given = [] if model is None else [model] if isinstance(model, str | os.PathLike | Pack) else list(model)
    if not given:
        own = is_embedded(table)
        if own and table.identity is None:
            return {}
        default = load_pack("default")
        if (
            own
            and table.identity
            and table.identity.network_digests != identity_of(default, {}).network_digests
        ):
            return {}
        return {default.name: default}
    packs = [item if isinstance(item, Pack) else load_pack(item) for item in given]
    names = [pack.name for pack in packs]
    return {
        name if names.count(name) == 1 else f"{name} ({n})": packs[n - 1] for n, name in enumerate(names, 1)
    }


def enter_packs(
    packs: Mapping[str, Pack],
    protocol: Protocol,
    faces: StrPath | None,
    settings: Mapping[str, Any],
    cluster: Cluster | None,
) -> list[Entrant]:
    """Packs that make the same embeddings, such as a pack and its fit, embed the photos once."""
    identities = [identity_of(pack, settings) for pack in packs.values()]
    stores = _stores(Path(faces), identities) if faces is not None else {}
    embedded: dict[Identity, Entrant] = {}
    entrants = []
    for (name, pack), identity in zip(packs.items(), identities, strict=True):
        if identity not in embedded:
            embedded[identity] = Entrant.of_pack(
                name, pack, protocol, stores.get(identity), settings, cluster
            )
        entrants.append(replace(embedded[identity], name=name, pack=pack))
    return entrants


def enter_embeddings(
    table: FaceTable, tpe: Mapping[str, Floats], fusion: Fusion | None, threads: int, *, fuse: bool
) -> list[Entrant]:
    """The table's own. Fused, they get the paper's reweighting where it has detection scores."""
    if not fuse:
        alone = {
            name: replace(table, embeddings={name: vectors}) for name, vectors in table.embeddings.items()
        }
        return [Entrant(name, _screened(each, threads)) for name, each in alone.items()]
    if fusion is None:
        reweighted = table.identity is None and np.isfinite(table.detection_scores).any()
        fusion = PAPER_FUSION if reweighted else Fusion()
    return [Entrant("embeddings", _screened(table, threads), tpe=tpe, fusion=fusion)]


def require_subjects(table: FaceTable, *, impostors: bool) -> None:
    if len(table) < 2:
        raise InputError(f"an evaluation needs at least two faces, not {len(table)}")
    if (missing := table.subjects == "").any():
        raise InputError(f"{table.paths[missing.argmax()]} has no subject, so its pairs have no label")
    if impostors and (table.subjects == table.subjects[0]).all():
        raise InputError(
            f"all faces are of one subject, {table.subjects[0]}, so no impostor pair can set a threshold: "
            "add other people, or give --threshold"
        )


def _screened(table: FaceTable, threads: int) -> FaceTable:
    bad = np.zeros(len(table), bool)
    for vectors in table.embeddings.values():
        bad |= np.isnan(Vectors.of(vectors, threads).scales)
    return replace(table, statuses=np.where(bad & table.acquired, "bad-embedding", table.statuses))


def _stores(path: Path, identities: Sequence[Identity]) -> dict[Identity, Path]:
    """A face table for each, or they would replace each other's. `path` stays with the pack that made it."""
    from facecov.faces.table_io import is_face_table, read_table  # only a stored table needs pyarrow

    contested = len(set(identities)) > 1 and path.is_file() and is_face_table(path)
    maker = read_table(path).identity if contested else None
    keeper = maker if maker in identities else identities[0]
    return {
        each: path if each == keeper else path.with_stem(f"{path.stem}.{each.digest[:_STORE_DIGITS]}")
        for each in identities
    }
