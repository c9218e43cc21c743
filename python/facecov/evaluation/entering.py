"""From the packs or embeddings that a run names to its entrants. Photos are embedded here."""

from __future__ import annotations

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from facecov.arrays import Floats
from facecov.evaluation.entrants import Entrant
from facecov.faces.settings import Settings
from facecov.faces.table import FaceTable
from facecov.files import StrPath
from facecov.models.identity import Identity
from facecov.models.pack import PAPER_FUSION, Fusion, Pack
from facecov.models.pack_io import load_pack
from facecov.protocols.protocol import Protocol
from facecov.scoring.scorer import Vectors

if TYPE_CHECKING:
    from facecov.cluster.client import Cluster

Models = StrPath | Pack | Sequence[StrPath | Pack] | None

_log = logging.getLogger(__name__)


def identity_of(pack: Pack, settings: Settings) -> Identity:
    return pack.identity(mirror=settings.get("mirror", True), precision=settings.get("precision", "float"))


def choose_packs(model: Models, table: FaceTable) -> dict[str, Pack]:
    """By name. There are none where no model is named and the table has other embeddings."""
    given = [] if model is None else [model] if isinstance(model, str | os.PathLike | Pack) else list(model)
    if not given:
        own = table.is_embedded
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
    settings: Settings,
    cluster: Cluster | None,
) -> list[Entrant]:
    """Packs that make the same embeddings, such as a pack and its fit, embed the photos once."""
    identities = [identity_of(pack, settings) for pack in packs.values()]
    embedded: dict[Identity, Entrant] = {}
    entrants = []
    for (name, pack), identity in zip(packs.items(), identities, strict=True):
        if identity not in embedded:
            embedded[identity] = _enter_pack(name, pack, protocol, faces, settings, cluster)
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


def _enter_pack(
    name: str,
    pack: Pack,
    protocol: Protocol,
    store: StrPath | None,
    settings: Settings,
    cluster: Cluster | None,
) -> Entrant:
    """Embeds the photos, unless the table already holds this pack's embeddings."""
    table, identity = protocol.faces, identity_of(pack, settings)
    if table.identity == identity and table.is_embedded:
        if store is not None:
            _log.warning("The face table already holds these embeddings, so %s is not written.", store)
        return Entrant(name, table, pack)

    # Imported here, since evaluating embeddings or scores needs no inference library.
    from facecov.faces.cluster_pipeline import open_pipeline
    from facecov.faces.resume import embed_table

    if table.identity is not None and table.identity != identity:
        cause = table.identity.difference(identity)
        _log.warning("The face table was made with %s, so %s embeds its photos again.", cause, name)
    pipeline = open_pipeline(pack, cluster, **settings)
    return Entrant(name, embed_table(pipeline, table, protocol.rule, store), pack, pipeline.device)


def _screened(table: FaceTable, threads: int) -> FaceTable:
    bad = np.zeros(len(table), bool)
    for vectors in table.embeddings.values():
        bad |= np.isnan(Vectors.of(vectors, threads).scales)
    return replace(table, statuses=np.where(bad & table.acquired, "bad-embedding", table.statuses))
