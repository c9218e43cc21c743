"""Running the pipeline only where a table lacks what is needed."""

from dataclasses import replace
from typing import Any

from facecov._util.files import StrPath
from facecov.faces.detection.policy import FaceRule
from facecov.faces.pipeline import Pipeline
from facecov.faces.store.embedding import embed_table
from facecov.faces.store.photos import without_replaced
from facecov.faces.table import PENDING, FaceTable
from facecov.models.pack_io import load_pack


def with_faces(
    table: FaceTable,
    model: StrPath,
    rule: FaceRule,
    store: StrPath | None,
    *,
    embeddings: bool,
    **settings: Any,
) -> FaceTable:
    """`table` with landmarks and, if asked, embeddings. `settings` are keywords of `Pipeline`."""
    if not (table.statuses == PENDING).any() and (table.embeddings or not embeddings):
        return without_replaced(table)
    pack = load_pack(model)
    return embed_table(
        Pipeline(pack if embeddings else replace(pack, networks=()), **settings), table, rule, store
    )
