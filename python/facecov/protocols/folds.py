"""Folds: from the order of a list's pairs, or from a column."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from facecov._util.arrays import Codes, Flags
from facecov.errors import InputError
from facecov.protocols.protocol import ScoreProtocol

FOLDS = 10
MAX_FOLDS = 100
MAX_FOLDED_PAIRS = 2_000_000  # their scores are sorted


def consecutive_folds(pairs: int, folds: int = FOLDS) -> Codes:
    """As scikit-learn's KFold cuts, which the benchmarks' own scripts use."""
    sizes = pairs // folds + (np.arange(folds) < pairs % folds)
    return np.repeat(np.arange(folds, dtype=np.int32), sizes)


def folds_by_order(genuine: Flags, count: int = FOLDS, *, deal: bool = False) -> Codes | None:
    """Consecutive parts. Where one would hold a single kind of pair, each kind is cut on its own.

    That gives the benchmark's folds for a list with all its genuine pairs first, such as CPLFW's.
    With `deal`, each kind is dealt out at random instead: a table of scores may be sorted by them too,
    and parts, or rows in turn, would then differ too much or too little.
    None where a kind has too few pairs, or the list too many.
    """
    if min(genuine.sum(), (~genuine).sum()) < count or len(genuine) > MAX_FOLDED_PAIRS:
        return None
    folds = consecutive_folds(len(genuine), count)
    if any(len(np.unique(folds[kind])) < count for kind in (genuine, ~genuine)):
        random = np.random.default_rng(0)
        for kind in (genuine, ~genuine):
            parts = consecutive_folds(int(kind.sum()), count)
            folds[kind] = random.permutation(parts) if deal else parts
    return folds


def with_folds_by_order(protocol: ScoreProtocol, count: int, lengths: Sequence[int]) -> ScoreProtocol:
    """`lengths` are those of the stacked files, each of which is cut on its own."""
    if not 2 <= count <= MAX_FOLDS or sum(lengths) > MAX_FOLDED_PAIRS:
        raise InputError(f"--folds takes 2 to {MAX_FOLDS} folds, and at most {MAX_FOLDED_PAIRS:,} pairs")
    genuine = np.concatenate([block.genuine for block in protocol.blocks()])
    parts = []
    for part in np.split(genuine, np.cumsum(lengths)[:-1]):
        if (folds := folds_by_order(part, count, deal=True)) is None:
            raise InputError(f"{count} folds need at least {count} pairs of each kind in a file")
        parts.append(folds)
    return replace(protocol, folds=np.concatenate(parts))


def with_fold_column(protocol: ScoreProtocol, pairs: int) -> ScoreProtocol:
    """The column stays a covariate too."""
    names = protocol.categories.get("fold")
    if names is None or len(names) > MAX_FOLDS or "" in names or pairs > MAX_FOLDED_PAIRS:
        note = (
            f"There is no accuracy: it needs a fold in every row, at most {MAX_FOLDS} folds "
            f"and at most {MAX_FOLDED_PAIRS:,} pairs."
        )
        return replace(protocol, notes=(*protocol.notes, note))
    folds = np.concatenate([block.covariates["fold"] for block in protocol.blocks()]).astype(np.int32)
    return replace(protocol, folds=folds) if len(names) > 1 else protocol
