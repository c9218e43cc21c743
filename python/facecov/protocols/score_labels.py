"""Covariates of subjects, carried over to the pairs of a score file."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from facecov.arrays import Doubles, Texts
from facecov.protocols.protocol import Codes, ScoreBlock, ScoreProtocol

_UNKNOWN, _MIXED = 0, 1


def with_subject_covariates(protocol: ScoreProtocol, columns: dict[str, Texts | Doubles]) -> ScoreProtocol:
    """Each column has a value for each of `protocol.subjects`.

    A pair gets the shared category, `mixed` or none; for a number, the mean and `NAME_difference`.
    """
    numbers = {name: values.astype(np.float64) for name, values in columns.items() if values.dtype != object}
    categories, codes = {}, {}
    for name in columns.keys() - numbers.keys():
        known = {"": _UNKNOWN, "mixed": _MIXED}
        codes[name] = np.array([known.setdefault(value, len(known)) for value in columns[name]], np.int32)
        categories[name] = np.array(list(known), object)

    def blocks() -> Iterator[ScoreBlock]:
        for block in protocol.blocks():
            added: dict[str, Codes | Doubles] = {}
            for name, values in numbers.items():
                a, b = values[block.subject_a], values[block.subject_b]
                added |= {name: (a + b) / 2, f"{name}_difference": np.abs(a - b)}
            for name, coded in codes.items():
                first, second = coded[block.subject_a], coded[block.subject_b]
                shared = np.where(first == second, first, np.int32(_MIXED))
                added[name] = np.where((first == _UNKNOWN) | (second == _UNKNOWN), np.int32(_UNKNOWN), shared)
            yield replace(block, covariates=block.covariates | added)

    new_numbers = [each for name in numbers for each in (name, f"{name}_difference")]
    replaced = {*new_numbers, *categories}
    kept = {name: values for name, values in protocol.categories.items() if name not in replaced}
    return replace(
        protocol,
        blocks=blocks,
        categories=kept | {name: categories[name] for name in columns if name in categories},
        numbers=(*(name for name in protocol.numbers if name not in replaced), *new_numbers),
    )
