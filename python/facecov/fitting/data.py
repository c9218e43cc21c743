"""From what a user names as data to the faces and embeddings that fitting needs."""

from dataclasses import replace
from typing import Any

import numpy as np

from facecov._util.files import StrPath
from facecov.faces.detection.policy import FaceRule
from facecov.faces.pipeline import Pipeline
from facecov.faces.store.current import embed_unless_current
from facecov.faces.store.embedding import embed_table
from facecov.faces.store.photos import without_replaced
from facecov.faces.table import OK, PENDING, FaceTable
from facecov.fitting.people import People
from facecov.models.pack import Pack

_SAMPLE_FACES = 160
_SAMPLE_FACES_EACH = 4


def listed_people(table: FaceTable, across: str | None = None) -> People:
    """The people of a table, if each photo that is still to be embedded gives a face."""
    return People.of(replace(table, statuses=np.where(table.statuses == PENDING, OK, table.statuses)), across)


def embedded(
    pack: Pack, table: FaceTable, rule: FaceRule, store: StrPath | None, *, mirror: bool, **settings: Any
) -> FaceTable:
    """`table` itself where the pack embedded it with these settings. Otherwise its photos are read."""
    table, pipeline = embed_unless_current(table, pack, rule, store, mirror=mirror, **settings)
    return table if pipeline else without_replaced(table)


def located_sample(pack: Pack, table: FaceTable, rule: FaceRule, **settings: Any) -> FaceTable:
    """A few faces of as many people, with their landmarks."""
    sample = listed_people(table).sample(_SAMPLE_FACES, _SAMPLE_FACES_EACH, np.random.default_rng(0))
    return embed_table(Pipeline(replace(pack, networks=()), **settings), table.take(sample.rows), rule)
