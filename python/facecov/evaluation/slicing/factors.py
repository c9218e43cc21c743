"""A protocol's covariates as columns, and the factors that label each pair from them."""

from __future__ import annotations

import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from facecov import _core
from facecov._util.arrays import Codes, Doubles, Texts
from facecov.covariates import DETECTION_SCORE, describe
from facecov.errors import InputError
from facecov.evaluation.results import MIXED, UNKNOWN
from facecov.evaluation.roc.blocks import Labels
from facecov.faces.table import BITS, FaceTable

MAX_SLICES = 500  # of one covariate or crossing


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
        data = np.fromiter(map(codes.__getitem__, texts), np.uint16, len(texts))
        return cls(data, shown, estimated, of_pairs)


def too_many_values(name: str, count: str) -> InputError:
    return InputError(f"{name} has {count} different values; the limit for slices is {MAX_SLICES}")


def numbers(name: str, values: Texts | Doubles, estimated: bool = False) -> Doubles:
    """The values as they are sliced: an angle loses its sign, and an infinity counts as missing."""
    finite = np.array(values, np.float64)
    finite[np.isinf(finite)] = np.nan
    covariate = describe(name)
    if covariate.absolute:
        finite = np.abs(finite)
    return np.minimum(finite, covariate.estimate_limit) if estimated else finite


def column_names(table: FaceTable) -> list[str]:
    detected = [DETECTION_SCORE] if np.isfinite(table.detection_scores).any() else []
    measured = [name for name in table.measured if name != BITS]
    return list(dict.fromkeys([*table.covariates, *measured, *detected]))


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


PairValue = _core.pairs.PairValue

_QUARTILES = (0.25, 0.5, 0.75)
_EDGE_DIGITS = 2  # below the leading digit of the spread
_DISCARDED_SHARES = np.linspace(0, 0.5, 21)


@dataclass(frozen=True, eq=False)
class Factor:
    column: str
    values: tuple[str, ...]  # of the labels; the label after the last means none
    table: Labels
    kind: _core.pairs.PairValue | None = None  # None for categories
    edges: tuple[float, ...] = ()

    def label(self, data: Labels | Doubles, a: Codes, b: Codes) -> Labels:
        if self.kind is None:
            return _core.pairs.label_categories(np.asarray(data, np.uint16), self.table, a, b)
        return _core.pairs.label_numbers(
            np.asarray(data, np.float64), self.kind, np.array(self.edges), self.table, a, b
        )


def shared_category(name: str, column: Column) -> Factor:
    """The value that both faces have, or MIXED, or UNKNOWN."""
    values = list(column.categories or ())
    count = len(values)
    table = np.full((count + 1, count + 1), count, np.uint16)
    table[range(count), range(count)] = range(count)
    if count > 1 and not column.of_pairs:
        values.append(MIXED)
    table[count, :] = table[:, count] = len(values)
    if (column.data == count).any():
        values.append(UNKNOWN)
    return Factor(name, tuple(values), table)


def category_pairs(name: str, column: Column) -> Factor:
    """One label for each unordered pair of categories, in the order of `np.triu_indices`."""
    categories = column.categories or ()
    first, second = np.triu_indices(len(categories))
    table = np.full((len(categories) + 1,) * 2, len(first), np.uint16)
    table[first, second] = table[second, first] = range(len(first))
    return Factor(
        name, tuple(f"{categories[i]}, {categories[j]}" for i, j in zip(first, second, strict=True)), table
    )


def binned(name: str, column: Column, kind: _core.pairs.PairValue, edges: tuple[float, ...] | None) -> Factor:
    """Bins are [low, high), the last one closed. Without `edges` they are the quartiles of random pairs."""
    known = np.sort(column.data[~np.isnan(column.data)]).astype(np.float64)
    if len(known) == 0:
        return Factor(name, (UNKNOWN,), np.zeros(2, np.uint16), kind)
    difference = kind == PairValue.difference
    lowest, highest = float(known[0]), float(known[-1])
    if difference:
        lowest, highest = 0.0, highest - lowest
    if edges is None:
        others = known if column.of_pairs else np.random.default_rng(0).permutation(known)
        of_pairs = np.abs(known - others) if difference else (known + others) / 2
        edges = _quartile_edges(of_pairs, lowest, highest)

    shown = [f"{edge + 0.0:.12g}" for edge in edges]
    dash = "–" if edges[0] >= 0 else " to "
    values = [
        f"below {shown[0]}",
        *(dash.join(ends) for ends in pairwise(shown)),
        f"above {shown[-1]}",
        UNKNOWN,
    ]
    possible = [
        lowest < edges[0],
        *[True] * (len(edges) - 1),
        highest > edges[-1],
        len(known) < len(column.data),
    ]
    table = np.where(possible, np.cumsum(possible) - 1, sum(possible)).astype(np.uint16)
    kept = tuple(value for value, wanted in zip(values, possible, strict=True) if wanted)
    return Factor(name, kept, table, kind, (*edges[:-1], math.nextafter(edges[-1], math.inf)))


def lowest_quality(name: str, column: Column) -> Factor:
    """Steps of the pair's lower value. Label k starts at edge k."""
    # Of random pairs, a share s holds one of the worst 1 - √(1 - s) of the faces.
    edges = np.unique(np.nanquantile(column.data, 1 - np.sqrt(1 - _DISCARDED_SHARES), method="lower"))
    table = np.array([len(edges), *range(len(edges) + 1)], np.uint16)
    return Factor(name, tuple(map(str, edges)), table, PairValue.minimum, tuple(edges.tolist()))


def _quartile_edges(values: Doubles, lowest: float, highest: float) -> tuple[float, ...]:
    if lowest == highest:
        return lowest, highest
    inner = np.quantile(values, _QUARTILES)
    digits = _EDGE_DIGITS - math.floor(math.log10(float(inner[-1] - inner[0]) or highest - lowest)) - 1
    step = 10.0**-digits
    low, high = round(lowest, digits), round(highest, digits)
    ends = (
        low if low <= lowest else round(low - step, digits),
        high if high >= highest else round(high + step, digits),
    )
    return tuple(sorted({*ends, *(round(float(edge), digits) for edge in inner)}))
