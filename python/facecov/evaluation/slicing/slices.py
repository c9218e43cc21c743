"""Which slices a run has: the paper's, those measured from the photos, and those asked for."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from facecov import _core
from facecov._util.arrays import Codes, Doubles
from facecov.covariates import ABSOLUTE_YAW, DEFAULT_SLICES, DETECTION_SCORE, DIFFERENCE, describe
from facecov.errors import InputError
from facecov.evaluation.results import CROSS, MIXED, UNKNOWN
from facecov.evaluation.roc.blocks import Labels, Layout
from facecov.evaluation.slicing import factors
from facecov.evaluation.slicing.factors import MAX_SLICES, Column, Factor, PairValue
from facecov.tables.rows import column_name

By = str | Sequence[str | Sequence[str]]

MAX_RESULTS = 5000  # slices times systems

_MAX_MATRIX_GROUPS = 12


class Term(NamedTuple):
    name: str
    edges: tuple[float, ...] | None = None

    def __str__(self) -> str:
        return ":".join([self.name, *(f"{edge:.12g}" for edge in self.edges or ())])


Crossing = tuple[Term, ...]  # often of a single covariate


@dataclass(frozen=True, eq=False)
class Slicing:
    """One way to divide the pairs."""

    name: str
    values: tuple[str, ...]
    groups: tuple[bool, ...]  # False for MIXED and UNKNOWN pairs
    estimated: bool
    factors: tuple[Factor, ...]
    crossings: tuple[Labels, ...] = ()  # each joins the labels so far with those of the next factor
    role: Literal["slices", "matrix", "discard"] = "slices"
    categories: tuple[str, ...] = ()  # of a matrix


def parse(by: By) -> list[Crossing]:
    """`"a,b"` is a crossing, and `"age:0:30:100"` gives the edges of a number's bins."""
    items = [by] if isinstance(by, str) else by
    return [tuple(map(_term, item.split(",") if isinstance(item, str) else item)) for item in items]


def names(by: By) -> list[str]:
    """What the results call each covariate or crossing."""
    return [_name(request) for request in parse(by)]


def require_columns(requests: Sequence[Crossing], available: Collection[str]) -> None:
    for term in (term for request in requests for term in request):
        if source_column(term.name, available) is None:
            choices = ", ".join(available) or "none"
            raise InputError(
                f"cannot slice by {term.name!r}: there is no such column. The columns are: {choices}"
            )


def columns_needed(requests: Sequence[Crossing], available: Collection[str], defaults: bool) -> set[str]:
    terms = (term for request in [*requests, *_defaults(defaults)] for term in request)
    return {source for term in terms if (source := source_column(term.name, available))}


def plan(requests: Sequence[Crossing], columns: Mapping[str, Column], defaults: bool) -> tuple[Slicing, ...]:
    require_columns(requests, columns)
    chosen = {_name(request): (request, False) for request in _defaults(defaults)}
    chosen |= {_name(request): (request, True) for request in requests}
    if len({_name(request) for request in requests}) < len(set(requests)):
        raise InputError("a covariate is asked for twice, with different bins")
    planner = _Planner(columns)
    slicings = [
        planner.slicing(request, asked)
        for request, asked in chosen.values()
        if asked or all(_can_make(term.name, columns) for term in request)
    ]
    for name, column in columns.items():
        wanted = name in chosen and (chosen[name][1] or describe(name).fmr_matrix)
        if wanted and not column.of_pairs and 1 < len(column.categories or ()) <= _MAX_MATRIX_GROUPS:
            matrix = _single(name, factors.category_pairs(name, column), column)
            slicings.append(replace(matrix, role="matrix", categories=column.categories or ()))
    quality = columns.get(DETECTION_SCORE)
    if defaults and quality and quality.categories is None and np.isfinite(quality.data).any():
        steps = _single(DETECTION_SCORE, factors.lowest_quality(DETECTION_SCORE, quality), quality)
        slicings.append(replace(steps, role="discard"))
    return tuple(slicing for slicing in slicings if slicing.values)


def layout(slicings: Sequence[Slicing], systems: int) -> Layout:
    sizes = tuple(len(slicing.values) for slicing in slicings)
    if sum(sizes) * systems > MAX_RESULTS:
        raise InputError(
            f"{sum(sizes):,} slices for each of {systems} systems exceed the limit of {MAX_RESULTS:,} "
            "results; ask for fewer in one run"
        )
    rates_only = frozenset(p for p, slicing in enumerate(slicings, 1) if slicing.role != "slices")
    return Layout(systems, sizes, rates_only)


def label(
    slicings: Sequence[Slicing], data: Mapping[str, Labels | Doubles], a: Codes, b: Codes
) -> tuple[Labels, ...]:
    distinct = {factor for slicing in slicings for factor in slicing.factors}
    parts = {factor: factor.label(data[factor.column], a, b) for factor in distinct}
    labelled = []
    for slicing in slicings:
        labels = parts[slicing.factors[0]]
        for factor, table in zip(slicing.factors[1:], slicing.crossings, strict=True):
            labels = _core.pairs.cross(labels, parts[factor], table)
        labelled.append(labels)
    return tuple(labelled)


class _Planner:
    def __init__(self, columns: Mapping[str, Column]) -> None:
        self._columns = columns
        self._factors: dict[Term, Factor] = {}  # shared, so that each is computed once for a block

    def slicing(self, request: Crossing, asked: bool) -> Slicing:
        """The paper's crossings leave out mixed and unknown pairs; those that were asked for keep them."""
        parts = [self._part(term) for term in request]
        joint = parts[0]
        for part in parts[1:]:
            kept = [[i for i, group in enumerate(side.groups) if asked or group] for side in (joint, part)]
            joint = _cross(joint, part, *kept)
        return joint

    def _part(self, term: Term) -> Slicing:
        source = source_column(term.name, self._columns) or ""
        if term.name == ABSOLUTE_YAW and source != ABSOLUTE_YAW:
            mean, difference = self._part(Term("yaw", term.edges)), self._part(Term("yaw_difference"))
            known = [i for i, group in enumerate(mean.groups) if group]
            within = _cross(mean, difference, known, [0])
            return replace(within, name=ABSOLUTE_YAW, values=tuple(mean.values[i] for i in known))
        if term not in self._factors:
            self._factors[term] = self._factor(term, source)
        return _single(term.name, self._factors[term], self._columns[source])

    def _factor(self, term: Term, source: str) -> Factor:
        column = self._columns[source]
        derived = term.name != source
        if derived and column.of_pairs:
            raise InputError(f"cannot slice by {term.name!r}: a score file has one {source} for each pair")
        if column.categories is not None:
            if derived or term.edges:
                raise InputError(
                    f"cannot slice by {term.name!r} in bins: {source} holds categories, not numbers"
                )
            return factors.shared_category(source, column)
        edges = term.edges or describe(term.name).edges(column.estimated)
        return factors.binned(source, column, PairValue.difference if derived else PairValue.mean, edges)


@cache
def _defaults(wanted: bool) -> tuple[Crossing, ...]:
    return tuple(parse(DEFAULT_SLICES if wanted else ()))


def _single(name: str, factor: Factor, column: Column) -> Slicing:
    groups = tuple(value not in (MIXED, UNKNOWN) for value in factor.values)
    return Slicing(name, factor.values, groups, column.estimated, (factor,))


def _cross(first: Slicing, second: Slicing, rows: list[int], columns: list[int]) -> Slicing:
    name, count = first.name + CROSS + second.name, len(rows) * len(columns)
    if count > MAX_SLICES:
        raise InputError(f"{name} has {count:,} slices; the limit is {MAX_SLICES}")
    if second.crossings:
        raise InputError(f"in a crossing, {second.name} must come first")
    table = np.full((len(first.values) + 1, len(second.values) + 1), count, np.uint16)
    table[np.ix_(rows, columns)] = np.arange(count).reshape(len(rows), len(columns))
    return Slicing(
        name,
        tuple(first.values[i] + CROSS + second.values[j] for i in rows for j in columns),
        tuple(first.groups[i] and second.groups[j] for i in rows for j in columns),
        first.estimated or second.estimated,
        first.factors + second.factors,
        (*first.crossings, table),
    )


def _name(request: Crossing) -> str:
    return CROSS.join(term.name for term in request)


def source_column(name: str, available: Collection[str]) -> str | None:
    """The column that a covariate is made from."""
    base = "yaw" if name == ABSOLUTE_YAW else name.removesuffix(DIFFERENCE)
    return next((found for found in (name, base) if found in available), None)


def _can_make(name: str, columns: Mapping[str, Column]) -> bool:
    """A score file has one value for each pair, so no difference."""
    source = source_column(name, columns)
    return source is not None and (source == name or not columns[source].of_pairs)


def _term(text: str) -> Term:
    name, *written = text.split(":")
    try:
        edges = tuple(map(float, written))
    except ValueError:
        edges = (math.nan,)
    rising = all(map(math.isfinite, edges)) and all(low < high for low, high in pairwise(edges))
    if not rising or len(edges) == 1 or len(edges) > MAX_SLICES:
        raise InputError(f"cannot slice by {text!r}: bins need rising edges, as in age:0:30:60:100")
    return Term(column_name(name), edges or None)
