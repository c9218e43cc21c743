"""A scored pair's covariates from those of its two sides, as a pair of faces gets them.

It has the category that both share, `mixed` or none; for a number, the mean and `NAME_difference`.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from facecov._util.arrays import Codes, Doubles, Texts
from facecov.covariates import DIFFERENCE, SIDES, base_column, describe, is_score
from facecov.protocols.label_columns import Categories
from facecov.protocols.protocol import ScoreBlock, ScoreProtocol

MIXED = "mixed"

_UNKNOWN, _MIXED = 0, 1

_Sides = Callable[[ScoreBlock, str], Sequence[NDArray[Any]]]  # a covariate's two numbers, or two codes


def with_subject_covariates(protocol: ScoreProtocol, columns: Mapping[str, Texts | Doubles]) -> ScoreProtocol:
    """Each column has a value for each of `protocol.subjects`."""
    categories = {}
    coded: dict[str, NDArray[Any]] = dict(columns)
    for name, values in columns.items():
        if values.dtype == object:
            categories[name], coded[name] = _coded(name, coded[name])

    def sides(block: ScoreBlock, name: str) -> list[NDArray[Any]]:
        return [coded[name][block.subject_a], coded[name][block.subject_b]]

    return _with_joined(protocol, categories, [name for name in columns if name not in categories], sides)


def with_side_covariates(protocol: ScoreProtocol) -> ScoreProtocol:
    """`gender` from the columns `gender_a` and `gender_b`, unless the file has that too."""
    names = (*protocol.categories, *protocol.numbers)
    columns, categories, recoded = {}, {}, {}
    for name in dict.fromkeys(map(base_column, names)):
        if name in names or is_score(name):
            continue
        for a, b in ([side.format(name) for side in both] for both in SIDES):
            if a in protocol.categories and b in protocol.categories:
                first, second = protocol.categories[a], protocol.categories[b]
                categories[name], codes = _coded(name, np.concatenate([first, second]))
                recoded[a], recoded[b] = np.split(codes, [len(first)])
            elif a not in protocol.numbers or b not in protocol.numbers:
                continue
            columns[name] = a, b

    def sides(block: ScoreBlock, name: str) -> list[NDArray[Any]]:
        own: dict[str, NDArray[Any]] = {side: block.covariates[side] for side in columns[name]}
        return [recoded[side][values] if side in recoded else values for side, values in own.items()]

    return _with_joined(protocol, categories, [name for name in columns if name not in categories], sides)


def _coded(name: str, values: Texts) -> tuple[Texts, Codes]:
    """The values that a pair can have, and the code of each of `values` among them."""
    distinct, codes = np.unique(values, return_inverse=True)
    # A face that is labelled "mixed" is not a pair whose faces differ.
    distinct = np.where(distinct == MIXED, f"“{MIXED}”", distinct)
    known = Categories(name)
    known.add(np.zeros(0, np.int32), np.array([""], object))
    common = known.add(codes.astype(np.int32), distinct)
    return np.insert(known.values(), _MIXED, MIXED), common + (common != _UNKNOWN)


def _with_joined(
    protocol: ScoreProtocol, categories: dict[str, Texts], numbers: Sequence[str], sides: _Sides
) -> ScoreProtocol:
    def blocks() -> Iterator[ScoreBlock]:
        for block in protocol.blocks():
            added: dict[str, Codes | Doubles] = {}
            for name in numbers:
                a, b = (np.abs(side) if describe(name).absolute else side for side in sides(block, name))
                added |= {name: (a + b) / 2, name + DIFFERENCE: np.abs(a - b)}
            for name in categories:
                a, b = sides(block, name)
                shared = np.where(a == b, a, np.int32(_MIXED))
                added[name] = np.where((a == _UNKNOWN) | (b == _UNKNOWN), np.int32(_UNKNOWN), shared)
            yield replace(block, covariates=block.covariates | added)

    new_numbers = [each for name in numbers for each in (name, name + DIFFERENCE)]
    replaced = {*new_numbers, *categories}
    kept = {name: values for name, values in protocol.categories.items() if name not in replaced}
    return replace(
        protocol,
        blocks=blocks,
        categories=kept | categories,
        numbers=(*(name for name in protocol.numbers if name not in replaced), *new_numbers),
    )
