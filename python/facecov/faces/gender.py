"""The probability that a face is male, from a column of the table or from a gender model."""

import logging
import math

import numpy as np
from tqdm import tqdm

from facecov._util.arrays import Doubles, Indices, Pixels
from facecov._util.threads import map_in_order, usable_cores
from facecov.errors import InputError, PhotoError
from facecov.faces.store.photos import aligned_crops
from facecov.faces.table import FaceTable
from facecov.models.card import Card
from facecov.models.classifier import class_probabilities
from facecov.runtime.session import Session
from facecov.tables.rows import column_name

_LABELS = {"": math.nan, "female": 0.0, "f": 0.0, "woman": 0.0, "male": 1.0, "m": 1.0, "man": 1.0}
_BATCH = 32

_log = logging.getLogger(__name__)


def from_column(table: FaceTable, name: str) -> Doubles:
    """Numbers from 0 to 1, or the labels male and female. An empty cell gives NaN."""
    column = table.covariates.get(name, table.covariates.get(column_name(name)))
    if column is None:
        raise InputError(
            f"there is no column {name!r}; the table has {', '.join(table.covariates) or 'no labels'}"
        )
    values = np.array([_number(cell) for cell in column] if column.dtype == object else column, np.float64)
    wrong = np.flatnonzero((values < 0) | (values > 1))
    if len(wrong):
        raise InputError(
            f"{name} of {table.paths[wrong[0]]} is {str(column[wrong[0]])!r}, "
            "and must be male, female, or the probability of male from 0 to 1"
        )
    return values


def _number(cell: str) -> float:
    try:
        return _LABELS[cell.lower()] if cell.lower() in _LABELS else float(cell)
    except ValueError:
        return math.inf


def from_model(
    table: FaceTable, card: Card, session: Session, *, mirror: bool, threads: int | None
) -> Doubles:
    """NaN for the rows of `table` that have no face, or whose photo can no longer be read."""
    faults: list[str] = []

    def classify(rows: Indices) -> tuple[list[int], Doubles]:
        crops = {}
        for row in rows.tolist():
            try:
                crops[row] = aligned_crops(table.take(slice(row, row + 1)), card.face_crop)[0]
            except PhotoError as error:
                faults.append(str(error))
        found = _classify(np.stack(list(crops.values())), card, session, mirror) if crops else np.empty(0)
        return list(crops), found

    rows = np.flatnonzero(table.acquired)
    batches = [rows[start : start + _BATCH] for start in range(0, len(rows), _BATCH)]
    probabilities = np.full(len(table), np.nan)
    results = map_in_order(classify, batches, usable_cores(threads))
    with tqdm(total=len(rows), desc="Classifying", unit=" faces", disable=None, leave=False) as progress:
        for batch, (readable, result) in zip(batches, results, strict=True):
            probabilities[readable] = result
            progress.update(len(batch))
    if faults:
        _log.warning(
            "%d photos are unreadable and count for neither gender, such as %s", len(faults), faults[0]
        )
    return probabilities


def _classify(crops: Pixels, card: Card, session: Session, mirror: bool) -> Doubles:
    views = np.concatenate([crops, crops[:, :, ::-1]]) if mirror else crops
    scores = class_probabilities(card, session, views)
    male, female = (scores[:, card.classes.index(gender)] for gender in ("male", "female"))
    mean: Doubles = (male / (male + female)).reshape(-1, len(crops)).mean(axis=0)
    return mean
