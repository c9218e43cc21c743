"""What a stress test found."""

from dataclasses import dataclass

from facecov.evaluation.results import Interval


@dataclass(frozen=True)
class StressPoint:
    grade: float | None  # None: the photo is unchanged
    failed_to_acquire: float
    fnmr: float  # a failure to acquire is a false non-match
    fnmr_interval: Interval
    false_non_matches: int
    worse: bool  # than unchanged, by the paired difference, allowing for all the grades tried
    fmr: float | None  # of the changed photos against the unchanged ones of the other subjects
    fmr_interval: Interval | None
    false_matches: int
    impostor_acquired: int
    # Of the changed photos of different subjects against each other.
    shared_pairs: int = 0
    shared_over_threshold: int = 0
    shared_matches: int = 0  # as `facecov-verify` would decide


@dataclass(frozen=True)
class StressCurve:
    condition: str
    unit: str
    points: tuple[StressPoint, ...]  # unchanged first, then by rising harshness

    @property
    def worse(self) -> bool:
        return any(point.worse for point in self.points)


@dataclass(frozen=True)
class Stress:
    genuine: int
    subjects: int
    seed: int
    threshold: float
    curves: tuple[StressCurve, ...]
