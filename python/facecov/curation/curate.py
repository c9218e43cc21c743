"""From a face table to the verdict on each of its subjects."""

import logging
from collections.abc import Sequence

import numpy as np

from facecov._util.choices import Device, Precision
from facecov._util.files import StrPath
from facecov._util.threads import usable_cores
from facecov.curation.rule import Curation, Rule, apply_rule
from facecov.errors import InputError
from facecov.faces import gender
from facecov.faces.detection.policy import FaceRule
from facecov.faces.settings import Settings
from facecov.faces.store.current import with_faces
from facecov.faces.table import FaceTable
from facecov.models.card import Card
from facecov.models.card_io import catalogue, load_card
from facecov.models.loading import open_model
from facecov.models.weights import find_weights

_FETCHED_GENDER_MODEL = "fairface"

_log = logging.getLogger(__name__)


def curate(
    table: FaceTable,
    rule: Rule = Rule(),  # noqa: B008
    *,
    gender_column: str | None = None,
    gender_model: StrPath | None = None,
    model: StrPath = "default",
    face: FaceRule = FaceRule(),  # noqa: B008
    faces: StrPath | None = None,
    models: Sequence[StrPath] = (),
    device: Device = "auto",
    mirror: bool = True,
    threads: int | None = None,
    precision: Precision = "auto",
    aligned: bool | None = None,
) -> Curation:
    """Apply `rule` to a column's probabilities, or else a gender model's. Photos are only ever read."""
    settings: Settings = {
        "models": models,
        "device": device,
        "mirror": mirror,
        "threads": threads,
        "precision": precision,
        "aligned": aligned,
    }

    def found() -> FaceTable:
        # A stored table must keep its embeddings, whichever rule this run takes.
        embeddings = rule.kind == "default" or faces is not None
        result = with_faces(table, model, face, faces, embeddings=embeddings, **settings)
        if failed := np.count_nonzero(~result.acquired):
            _log.warning("%d of %d photos gave no face; they stay with their subjects", failed, len(result))
        return result

    if gender_column is not None:
        if gender_model is not None:
            raise InputError("give a gender column or a gender model, not both")
        probabilities = gender.from_column(table, gender_column)
        if rule.kind == "default" and not table.embeddings:
            if any(table.file(row).is_file() for row in range(len(table))):
                table = found()
            else:
                _log.warning("none of the photos exists, such as %s: judging by gender alone", table.file(0))
    else:
        card = _gender_card(gender_model, models)
        session = open_model(card, folders=models, device=device)  # before the long part, in case it fails
        table = found()
        probabilities = gender.from_model(table, card, session, mirror=mirror, threads=threads)
    if np.isnan(probabilities).all():
        raise InputError("no face has a gender probability, so there is nothing to judge by")
    return apply_rule(table, probabilities, rule, usable_cores(threads))


def _gender_card(named: StrPath | None, folders: Sequence[StrPath]) -> Card:
    if named is None:
        at_hand = (card for card in catalogue() if card.role == "gender" and find_weights(card, folders))
        return next(at_hand, None) or load_card(_FETCHED_GENDER_MODEL)
    card = load_card(named)
    if card.role != "gender":
        raise InputError(f"{named} is not a gender model: its role is {card.role}")
    return card
