"""What an evaluation found. `Results.to_json` gives the contents of report.json.

Rates are fractions, intervals are 95% intervals, and an undefined value is None.
"""

from __future__ import annotations

import html
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from typing import TYPE_CHECKING, Any, Literal

from facecov._util.arrays import Codes, Doubles, Flags, Indices
from facecov._util.text import printable
from facecov.errors import FacecovError
from facecov.tables.records import record_rows
from facecov.tables.writing import Row

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    import pyarrow as pa
    from numpy.typing import NDArray

    from facecov.faces.table import FaceTable

FORMAT = 1
FARS = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7)
DEFAULT_FMR = 1e-3
RELIABLE_ERRORS = 30  # a rate that rests on fewer errors is flagged

CROSS = " × "  # joins the parts of a crossing's name, and of its values
MIXED = "mixed"  # the two faces of the pair differ
UNKNOWN = "unknown"  # a face of the pair has no value

Interval = tuple[float, float]  # the upper end of a ratio's may be inf, which JSON holds as null

Rates = Literal["fmr", "fnmr"]
RATES: tuple[Rates, ...] = ("fmr", "fnmr")

SLICE_KEYS = ("system", "covariate", "value")  # of a table's rows

_NOT_IN_JSON = {"json": False}


def is_unknown(value: str) -> bool:
    return UNKNOWN in value.split(CROSS)


def in_one_group(value: str) -> bool:
    """Whether the pairs of a slice with this value are neither mixed nor unknown."""
    return {MIXED, UNKNOWN}.isdisjoint(value.split(CROSS))


@dataclass(frozen=True)
class TarAtFar:
    far: float
    tar: float | None  # None where far is below 1 / impostor pairs, or there is no genuine pair
    tar_interval: Interval | None
    threshold: float | None
    false_matches: int | None
    reliable: bool  # it rests on RELIABLE_ERRORS false matches or more


@dataclass(frozen=True)
class AtThreshold:
    """Errors at the threshold that all of a system's slices share."""

    threshold: float
    fmr: float | None  # over acquired pairs
    fmr_interval: Interval | None
    false_matches: int
    fmr_reliable: bool
    fnmr: float | None  # a failure to acquire is a false non-match
    fnmr_interval: Interval | None
    false_non_matches: int
    fnmr_reliable: bool
    fnmr_acquired: float | None  # without the failures to acquire


@dataclass(frozen=True)
class MeanStd:
    mean: float
    std: float


@dataclass(frozen=True, eq=False)
class Curve:
    """Points of the ROC, by rising FAR, spaced for a logarithmic axis. Each point is exact."""

    far: Doubles
    tar: Doubles
    threshold: Doubles


@dataclass(frozen=True, eq=False)
class Distribution:
    """Counts of acquired pairs between `edges`, which all of a system's slices share."""

    edges: Doubles
    genuine: Doubles
    impostor: Doubles


@dataclass(frozen=True, kw_only=True)
class Result:
    genuine: int  # pairs, acquired or not
    impostor: int
    impostor_acquired: int  # the denominator of FMR and FAR
    subjects: int | None  # None where a score file names none
    failed_to_acquire: float  # the share of pairs with a face that was not acquired
    auc: float | None
    auc_bound: float | None  # the exact value lies within this distance
    eer: float | None
    eer_bound: float | None
    tar_at_far: tuple[TarAtFar, ...]
    at_threshold: AtThreshold
    accuracy: MeanStd | None = None  # these three need folds
    fold_auc: MeanStd | None = None
    fold_eer: MeanStd | None = None
    curve: Curve | None = field(default=None, repr=False, metadata=_NOT_IN_JSON)  # needs both classes
    distribution: Distribution | None = field(default=None, repr=False, metadata=_NOT_IN_JSON)

    def counts(self, rate: Rates) -> tuple[int, int]:
        """The errors and the pairs of a rate at the common threshold."""
        if rate == "fmr":
            return self.at_threshold.false_matches, self.impostor_acquired
        return self.at_threshold.false_non_matches, self.genuine


@dataclass(frozen=True)
class Ratio:
    """A slice's error rate over that of the covariate's other slices, without mixed and unknown pairs."""

    rate: float
    rest: float
    ratio: float | None  # None where the rest has no errors
    interval: Interval
    # Widened so that all of the system's comparisons hold together, 95 times in 100.
    simultaneous_interval: Interval
    significant: bool  # the simultaneous interval leaves out 1, so this may be stated as a finding


@dataclass(frozen=True, kw_only=True)
class Slice(Result):
    covariate: str
    value: str
    estimated: bool = False  # measured from the photo, not labelled
    group: bool = True  # it enters a differential: not UNKNOWN pairs, and MIXED ones only if genuine
    fmr_ratio: Ratio | None = None
    fnmr_ratio: Ratio | None = None


@dataclass(frozen=True)
class Spread:
    """How one error rate varies over a covariate's groups."""

    groups: int
    worst: str
    best: str
    max_over_min: float | None  # ratios are undefined where a group has no errors
    max_over_min_interval: Interval | None  # allows for the choice of the extremes
    max_over_geomean: float | None
    gini: float | None
    reliable: bool = True  # every group has RELIABLE_ERRORS errors or more


@dataclass(frozen=True)
class Differential:
    covariate: str
    fmr: Spread | None  # None with fewer than two groups
    fnmr: Spread | None
    garbe: float | None
    fdr: float | None
    reliable: bool = True  # as both spreads are


@dataclass(frozen=True)
class FmrCell:
    a: str
    b: str
    impostor: int  # acquired pairs with one face from each group
    false_matches: int
    fmr: float | None
    fmr_interval: Interval | None


@dataclass(frozen=True)
class FmrMatrix:
    covariate: str
    groups: tuple[str, ...]
    cells: tuple[FmrCell, ...]  # each unordered pair of groups once, in the order of `groups`


@dataclass(frozen=True)
class GroupErrors:
    value: str
    at_threshold: AtThreshold


@dataclass(frozen=True)
class WorstGroupThreshold:
    """The loosest threshold at which each slice of a covariate meets `fmr`, on these pairs."""

    covariate: str
    fmr: float
    threshold: float
    worst: str  # the slice that needs it
    reliable: bool  # it rests on RELIABLE_ERRORS of that slice's false matches, or more
    groups: tuple[GroupErrors, ...]  # at that threshold, in the order of the covariate's slices


@dataclass(frozen=True)
class DiscardPoint:
    """Errors at the common threshold among the pairs whose detection scores are at least `quality`."""

    quality: float
    discarded: float  # the share of acquired pairs
    fmr: float | None
    fnmr: float | None


@dataclass(frozen=True)
class ErrorPair:
    a: int  # rows of Results.faces; for a template, its first acquired face
    b: int
    score: float


@dataclass(frozen=True)
class WorstPairs:
    false_matches: tuple[ErrorPair, ...]  # worst first
    false_non_matches: tuple[ErrorPair, ...]


@dataclass(frozen=True)
class System:
    overall: Result
    slices: tuple[Slice, ...] = ()  # those of a covariate are adjacent, in order; none is empty
    differentials: tuple[Differential, ...] = ()
    fmr_matrices: tuple[FmrMatrix, ...] = ()
    discard: tuple[DiscardPoint, ...] = ()  # by rising share; needs detection scores
    comparisons: int = 0  # how many ratios the simultaneous intervals allow for
    worst_group_thresholds: tuple[WorstGroupThreshold, ...] = ()

    @property
    def covariates(self) -> dict[str, tuple[Slice, ...]]:
        names = dict.fromkeys(part.covariate for part in self.slices)
        return {name: tuple(part for part in self.slices if part.covariate == name) for name in names}


@dataclass(frozen=True)
class Difference:
    """`system` minus `baseline`, on the same pairs. FMR and FNMR are at each one's common threshold."""

    system: str
    baseline: str
    metric: Literal["tar", "fmr", "fnmr"]
    far: float | None  # for "tar"
    difference: float
    interval: Interval
    simultaneous_interval: Interval  # allows for all of the run's differences
    significant: bool  # the simultaneous interval leaves out 0


@dataclass(frozen=True)
class SliceDifference(Difference):
    """Of FMR or FNMR in one slice. Its simultaneous interval allows for all such differences."""

    covariate: str
    value: str


@dataclass(frozen=True, eq=False)
class PairSample:
    """Errors and right decisions of one class of pairs, each drawn at random."""

    wrong: Flags
    subjects: tuple[Codes, Codes] | None
    slices: Mapping[str, tuple[tuple[str, ...], NDArray[np.uint16]]]  # a covariate's values, and each pair's
    strata: Mapping[str, Indices]  # by column: pairs that are alike in it have the same code


@dataclass(frozen=True)
class DecisionRates:
    pairs: int  # acquired or not
    match: float
    no_match: float
    cannot_compare: float


@dataclass(frozen=True)
class DecisionSlice:
    covariate: str
    value: str
    genuine: DecisionRates | None
    impostor: DecisionRates | None


@dataclass(frozen=True)
class Decisions:
    """What `facecov-verify` would answer with one pack."""

    system: str
    threshold: float  # the run's, where that was fixed; otherwise the pack's for FMR 1e-4
    overall: DecisionSlice
    slices: tuple[DecisionSlice, ...]


@dataclass(frozen=True)
class SensitivityRow:
    varied: Literal["thr", "alpha"]
    thr: float
    alpha: float
    tar_at_far: tuple[TarAtFar, ...]  # without intervals


@dataclass(frozen=True)
class Provenance:
    """What made a set of scores: a pack, or the user's own embeddings."""

    name: str
    networks: tuple[str, ...]
    faces: int
    failures: Mapping[str, int]  # faces, by the code of the failure
    thr: float
    alpha: float
    tpe: tuple[str, ...] = ()  # the networks that have one
    weights: Mapping[str, float] = field(default_factory=dict)
    identity: Mapping[str, Any] | None = None  # ModelSignature.to_json(); None for the user's embeddings
    scoring_digest: str | None = None
    sha256: Mapping[str, str] = field(default_factory=dict)  # of each model's file
    device: str | None = None  # the provider that ran; None where no network did
    precision: str | None = None  # the forms that made the embeddings, such as "float+int8"


@dataclass(frozen=True)
class Run:
    """What is needed to repeat the run, and to read its results. No result is drawn at random."""

    protocol: str
    version: str
    instruction_set: str
    sources: tuple[Provenance, ...]  # none for a score file
    by: tuple[str, ...]
    # "data": chosen on these pairs to give `fmr`. "given": the caller's. "pack": calibrated for `fmr`.
    threshold_from: Literal["data", "given", "pack"]
    fmr: float | None
    intervals: Literal["subjects", "independent pairs"] | None
    face_policy: str | None = None
    folds: int = 0
    synthetic: bool = False
    distances: bool = False  # scores and thresholds are distances: a pair matches at or below
    notes: tuple[str, ...] = ()  # sentences to show beside the results


@dataclass(frozen=True)
class Results:
    """What `facecov.evaluate` gives. `overall` is the primary system's result on all pairs."""

    primary: str  # the fused system, the only one, or the first pack's
    systems: Mapping[str, System]
    run: Run
    differences: tuple[Difference, ...] = ()  # each other system against the primary one
    sensitivity: tuple[SensitivityRow, ...] = ()
    # These two name people, so they stay out of the JSON. Both are of the primary system.
    worst: WorstPairs | None = field(default=None, repr=False, metadata=_NOT_IN_JSON)
    faces: FaceTable | None = field(default=None, repr=False, compare=False, metadata=_NOT_IN_JSON)
    slice_differences: tuple[SliceDifference, ...] = ()
    decisions: tuple[Decisions, ...] = ()  # of each pack that has a threshold
    # For the gate, where a pack refused a pair that reached a fixed threshold: the errors of its decisions.
    decided: Results | None = field(default=None, repr=False, compare=False, metadata=_NOT_IN_JSON)
    # Of the primary system, for the adjusted effects of findings.
    samples: Mapping[Rates, PairSample] = field(
        default_factory=dict, repr=False, compare=False, metadata=_NOT_IN_JSON
    )
    # Only on request, since it names people and holds on to the scorer.
    pair_scores: Iterable[pa.RecordBatch] | None = field(default=None, compare=False, metadata=_NOT_IN_JSON)

    @property
    def overall(self) -> Result:
        return self.systems[self.primary].overall

    @property
    def compared(self) -> tuple[str, ...]:
        """The systems that are compared with the primary one. A fusion comes last, and has none."""
        first, *others = self.systems
        return tuple(others) if first == self.primary else ()

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT, **plain(self)}

    def keyed_results(self) -> Iterator[tuple[Row, Result]]:
        """Each system's result on all pairs, then on each slice, after its SLICE_KEYS."""
        for name, system in self.systems.items():
            yield (name, "overall", ""), system.overall
            yield from (((name, part.covariate, part.value), part) for part in system.slices)

    def slice_rows(self) -> Iterator[Row]:
        """The header and the rows of slices.csv."""
        return record_rows(Slice, SLICE_KEYS, self.keyed_results())

    def to_pandas(self) -> pd.DataFrame:
        """The table of slices.csv: a row for each system and slice, with "overall" first."""
        try:
            import pandas as pd
        except ImportError as error:
            raise FacecovError("to_pandas needs pandas: pip install pandas") from error
        header, *rows = self.slice_rows()
        return pd.DataFrame(rows, columns=header)

    def __repr__(self) -> str:
        at, count = self.overall.at_threshold, len(self.systems[self.primary].slices)
        return (
            f"<Results of {self.primary} on {self.run.protocol}: FMR {_rate(at.fmr)} and "
            f"FNMR {_rate(at.fnmr)} at threshold {at.threshold:g}, {count} slices>"
        )

    def _repr_html_(self) -> str:
        rows = [["System", "Genuine pairs", "Impostor pairs", "Threshold", "FMR", "FNMR"]]
        for name, system in self.systems.items():
            overall, at = system.overall, system.overall.at_threshold
            rates = _rate(at.fmr, at.fmr_interval), _rate(at.fnmr, at.fnmr_interval)
            rows.append([name, f"{overall.genuine:,}", f"{overall.impostor:,}", f"{at.threshold:g}", *rates])
        sliced = ", ".join(self.systems[self.primary].covariates) or "nothing"
        table = "".join(f"<tr>{_elements('td' if at else 'th', row)}</tr>" for at, row in enumerate(rows))
        notes = _elements("p", [f"Protocol {self.run.protocol}, sliced by {sliced}.", *self.run.notes])
        # The classes keep Jupyter from reading a label's dollar signs as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore"><table>{table}</table>{notes}</div>'


def _rate(rate: float | None, interval: Interval | None = None) -> str:
    ends = " [{:.3g}, {:.3g}]".format(*interval) if interval else ""
    return "undefined" if rate is None else f"{rate:.3g}{ends}"


def _elements(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{html.escape(printable(text))}</{tag}>" for text in texts)


def plain(value: Any) -> Any:
    """`value` as lists, dictionaries and scalars, with None for any number that is not finite."""
    if is_dataclass(value):
        kept = (item.name for item in fields(value) if item.metadata.get("json", True))
        return {name: plain(getattr(value, name)) for name in kept}
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
