"""From what a user names as data to the faces and embeddings that fitting needs."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from facecov._util.files import StrPath
from facecov.faces.detection.policy import FaceRule
from facecov.faces.pipeline import Pipeline
from facecov.faces.store.embedding import embed_table
from facecov.faces.store.photos import without_replaced
from facecov.faces.table import OK, PENDING, FaceTable
from facecov.fitting.people import People
from facecov.models.pack import Pack

_SAMPLE_FACES = 160
_SAMPLE_FACES_EACH = 4

_log = logging.getLogger(__name__)


def listed_people(table: FaceTable) -> People:
    """The people of a table, if each photo that is still to be embedded gives a face."""
    return People.of(replace(table, statuses=np.where(table.statuses == PENDING, OK, table.statuses)))


def embedded(
    pack: Pack, table: FaceTable, rule: FaceRule, store: StrPath | None, *, mirror: bool, **settings: Any
) -> FaceTable:
    """`table` itself where the pack embedded it with these settings. Otherwise its photos are read."""
    wanted = pack.signature(mirror=mirror)
    if table.signature == wanted and table.is_embedded:
        return without_replaced(table)
    if table.signature is not None and table.signature != wanted:
        _log.warning(
            "the face table was made with %s, so its photos are embedded again",
            table.signature.difference(wanted),
        )
    return embed_table(Pipeline(pack, mirror=mirror, **settings), table, rule, store)


def located_sample(pack: Pack, table: FaceTable, rule: FaceRule, **settings: Any) -> FaceTable:
    """A few faces of as many people, with their landmarks."""
    sample = listed_people(table).sample(_SAMPLE_FACES, _SAMPLE_FACES_EACH, np.random.default_rng(0))
    return embed_table(Pipeline(replace(pack, networks=()), **settings), table.take(sample.rows), rule)
