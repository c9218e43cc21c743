"""Embedding a table's photos only where the table lacks what is needed."""

from __future__ import annotations

import logging
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from facecov._util.files import StrPath
from facecov.faces.settings import Settings
from facecov.faces.store.remeasuring import check_dimensions
from facecov.faces.table import PENDING, FaceTable
from facecov.models.pack import Pack
from facecov.models.pack_io import load_pack
from facecov.models.signature import ModelSignature

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from facecov.cluster.client import Cluster
    from facecov.faces.detection.policy import FaceRule
    from facecov.faces.pipeline import Pipeline
    from facecov.faces.pipeline.cluster import ClusterPipeline

_log = logging.getLogger(__name__)


class CurrentTable(NamedTuple):
    table: FaceTable
    pipeline: Pipeline | ClusterPipeline | None  # that embedded it; None where it was current already


def signature_of(pack: Pack, settings: Settings) -> ModelSignature:
    return pack.signature(mirror=settings.get("mirror", True), precision=settings.get("precision", "auto"))


def embed_unless_current(
    table: FaceTable,
    pack: Pack,
    rule: FaceRule,
    store: StrPath | None,
    cluster: Cluster | None = None,
    **settings: Unpack[Settings],
) -> CurrentTable:
    """`table` itself where `pack` embedded it with these settings. Otherwise its photos are embedded."""
    signature = signature_of(pack, settings)
    exact_enough = settings.get("precision") != "float" or "int8" not in table.precisions
    if table.signature == signature and table.is_embedded and exact_enough:
        check_dimensions(table, pack)
        if settings.get("aligned") not in (None, table.is_aligned):
            _log.warning("--aligned does not change the faces that this table holds: give it to `embed`")
        return CurrentTable(table, None)
    if table.signature is not None and table.signature != signature:
        cause = table.signature.difference(signature)
        _log.warning("The face table was made with %s, so %s embeds its photos again.", cause, pack.name)
    return _embed(table, pack, rule, store, cluster, settings)


def with_faces(
    table: FaceTable,
    model: StrPath,
    rule: FaceRule,
    store: StrPath | None,
    *,
    embeddings: bool,
    **settings: Unpack[Settings],
) -> FaceTable:
    """`table` with landmarks and, if asked, embeddings. Those that it has will do, whatever made them."""
    from facecov.faces.store.photos import without_replaced

    if not (table.statuses == PENDING).any() and (table.embeddings or not embeddings):
        return without_replaced(table)
    pack = load_pack(model)
    if not embeddings:
        pack = replace(pack, networks=())
    return _embed(table, pack, rule, store, None, settings).table


def _embed(
    table: FaceTable,
    pack: Pack,
    rule: FaceRule,
    store: StrPath | None,
    cluster: Cluster | None,
    settings: Settings,
) -> CurrentTable:
    # Imported here, since a table that is current needs no inference library.
    from facecov.faces.pipeline.cluster import open_pipeline
    from facecov.faces.store.embedding import embed_table

    pipeline = open_pipeline(pack, cluster, **settings)
    return CurrentTable(embed_table(pipeline, table, rule, store), pipeline)
