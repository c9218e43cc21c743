"""The outcome of both stages, for one slice of one system."""

from __future__ import annotations

from dataclasses import dataclass, field

from facecov.arrays import Indices
from facecov.evaluation.results import Distribution
from facecov.evaluation.roc.summary import Roc


@dataclass(frozen=True)
class Point:
    """Exact errors where a pair matches at `threshold` or above."""

    threshold: float
    false_matches: int
    false_non_matches: int  # failures to acquire among them
    fmr: float | None
    fnmr: float | None
    rung: int = field(default=0, repr=False, compare=False)  # its place among the slice's thresholds

    @property
    def tar(self) -> float | None:
        return None if self.fnmr is None else 1 - self.fnmr


@dataclass(frozen=True, eq=False)
class Sketches:
    """Laid out as cpp/roc/sketch.hpp and cpp/roc/tally.hpp describe."""

    pairs: Indices
    errors: Indices
    subject_cells: int


@dataclass(frozen=True)
class ExactRoc:
    roc: Roc
    at_far: dict[float, Point | None]  # None where the FAR is below 1 / impostor pairs
    at_threshold: Point  # at the system's common threshold
    distribution: Distribution = field(repr=False)
    subjects: int | None = None
    sketches: Sketches | None = field(default=None, repr=False, compare=False)
