"""What every reader returns: faces and the pairs to compare, or scores that were computed elsewhere."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from facecov._util.arrays import Codes, Doubles, Flags, Indices, Texts
from facecov.faces.detection.policy import FaceRule
from facecov.faces.table import FaceTable

BLOCK_PAIRS = 1 << 22  # no block of pairs or of scores is longer


@dataclass(frozen=True)
class Templates:
    """Faces that are pooled: within each medium first, then across media."""

    of_face: Indices  # for each face, its template, from 0 to count - 1
    media: Indices  # for each face, its medium; only equality within a template matters
    count: int


class PairBlock(NamedTuple):
    a: Codes  # templates, or faces where the protocol has no templates
    b: Codes
    folds: Codes | None = None  # from 0


@dataclass(frozen=True)
class ListedPairs:
    """A stream of pairs. Each call of `blocks` starts it again."""

    blocks: Callable[[], Iterator[PairBlock]]
    fold_count: int = 0
    threshold_step: float | None = None  # where a benchmark tries only a grid of cosines for each fold

    @classmethod
    def of(cls, a: ArrayLike, b: ArrayLike, folds: ArrayLike | None = None) -> ListedPairs:
        """Pairs that are already in memory."""
        first, second = np.asarray(a, np.int32), np.asarray(b, np.int32)
        fold = None if folds is None else np.asarray(folds, np.int32)

        def blocks() -> Iterator[PairBlock]:
            for start in range(0, len(first), BLOCK_PAIRS):
                rows = slice(start, start + BLOCK_PAIRS)
                yield PairBlock(first[rows], second[rows], None if fold is None else fold[rows])

        return cls(blocks, 0 if fold is None else int(fold.max()) + 1)


@dataclass(frozen=True)
class AllPairs:
    """Every unordered pair of distinct templates."""


@dataclass(frozen=True)
class Protocol:
    """Faces and pairs. A pair is genuine where its subjects agree."""

    name: str
    faces: FaceTable
    pairs: ListedPairs | AllPairs = field(default_factory=AllPairs)
    templates: Templates | None = None  # None: each face is a template of its own
    rule: FaceRule = field(default_factory=FaceRule)
    synthetic: bool = False
    notes: tuple[str, ...] = ()  # what a reader of the results must know
    files: tuple[Path, ...] = ()  # the lists and tables that it was read from
    linked: bool = False  # it names nobody: subjects are chains of genuine pairs, and a person may be several


@dataclass(frozen=True)
class ScoreBlock:
    scores: Doubles  # (pairs,) or (systems, pairs); higher is more alike; NaN is a failure to acquire
    genuine: Flags
    subject_a: Codes | None = None  # indices into ScoreProtocol.subjects
    subject_b: Codes | None = None
    covariates: dict[str, Codes | Doubles] = field(default_factory=dict)  # of the pair


@dataclass(frozen=True)
class ScoreProtocol:
    """A stream of scored pairs. Each call of `blocks` starts it again."""

    name: str
    blocks: Callable[[], Iterator[ScoreBlock]]
    subjects: Texts | None = None  # None where the file names no subjects
    categories: dict[str, Texts] = field(default_factory=dict)  # text covariates: the value of each code
    numbers: tuple[str, ...] = ()  # covariates that blocks hold as doubles; NaN is missing
    distances: bool = False  # the file held distances, and the scores are their negatives
    left_out: tuple[str, ...] = ()  # text columns with too many values to be covariates
    notes: tuple[str, ...] = ()
    systems: tuple[str, ...] = ("scores",)  # each is compared with the first
    folds: Codes | None = None  # of every pair, in the order of the blocks; from 0
    files: tuple[Path, ...] = ()
