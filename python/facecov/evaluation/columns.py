"""A protocol's covariates, as the arrays from which pairs are labelled."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from facecov.arrays import Doubles, Texts
from facecov.errors import InputError
from facecov.evaluation.results import MIXED, UNKNOWN
from facecov.evaluation.roc.blocks import Labels
from facecov.faces.table import FaceTable
from facecov.protocols.covariates import ANGLES

DETECTION_SCORE = "detection_score"
MAX_SLICES = 500  # of one covariate or crossing

_PROFILE = 90.0


@dataclass(frozen=True, eq=False)
class Column:
    data: Labels | Doubles  # a missing category has the code after the last; a missing number is NaN
    categories: tuple[str, ...] | None = None
    estimated: bool = False
    of_pairs: bool = False  # a score file's: the value is the pair's own, and `data` only stands for them

    @classmethod
    def of(
        cls, name: str, values: Texts | Doubles, *, estimated: bool = False, of_pairs: bool = False
    ) -> Column:
        if values.dtype.kind in "fiu":
            return cls(numbers(name, values, estimated), None, estimated, of_pairs)
        texts = values.tolist()
        distinct = set(texts) - {"", UNKNOWN}
        if len(distinct) > MAX_SLICES:
            raise too_many_values(name, f"{len(distinct):,}")
        known = sorted(distinct, key=_natural)
        codes = {value: code for code, value in enumerate(known)} | {"": len(known), UNKNOWN: len(known)}
        # A face that is labelled "mixed" is not a pair whose faces differ.
        shown = tuple(f"“{value}”" if value == MIXED and not of_pairs else str(value) for value in known)
        return cls(
            np.fromiter(map(codes.__getitem__, texts), np.uint16, len(texts)), shown, estimated, of_pairs
        )


def too_many_values(name: str, count: str) -> InputError:
    return InputError(f"{name} has {count} different values; the limit for slices is {MAX_SLICES}")


def numbers(name: str, values: Texts | Doubles, estimated: bool = False) -> Doubles:
    """Pose counts by its absolute angle, since mirror features are averaged."""
    finite = np.array(values, np.float64)
    finite[np.isinf(finite)] = np.nan
    if name not in ANGLES:
        return finite
    return np.minimum(np.abs(finite), _PROFILE if estimated and name == "yaw" else np.inf)


def column_names(table: FaceTable) -> list[str]:
    detected = [DETECTION_SCORE] * bool(np.isfinite(table.detection_scores).any())
    return list(dict.fromkeys([*table.covariates, *table.measured, *detected]))


def face_columns(table: FaceTable, wanted: Collection[str]) -> dict[str, Column]:
    """The protocol's own labels come before what was measured from the photo."""
    measured = {DETECTION_SCORE: table.detection_scores.astype(np.float64), **table.measured}
    return {
        name: Column.of(name, table.covariates[name])
        if name in table.covariates
        else Column.of(name, measured[name], estimated=True)
        for name in column_names(table)
        if name in wanted
    }


def _natural(value: str) -> list[str | int]:
    """Orders 2 before 10."""
    parts = re.split(r"(\d{1,18})", str(value))
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]
