"""Thresholds for each false match rate that the data supports."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from facecov._util.arrays import Indices
from facecov.errors import InputError
from facecov.evaluation.pairs import BlockScorer, ScoredPairs
from facecov.evaluation.results import RELIABLE_ERRORS, UNKNOWN
from facecov.evaluation.roc import Layout, Point
from facecov.evaluation.roc.exact import Targets, measure
from facecov.evaluation.worst_group import worst_group_points
from facecov.faces.table import FaceTable
from facecov.fitting.people import People
from facecov.models.pack import Calibration, Pack
from facecov.models.signature import ModelSignature
from facecov.protocols.across import NO_KIND, label_column, pairs_across
from facecov.protocols.protocol import AllPairs
from facecov.scoring import Scorer
from facecov.tables.rows import column_name

FMR_GRID = (1e-1, *(float(f"{digit}e-{power}") for power in range(2, 8) for digit in (5, 2, 1)))
FACES_EACH = 32  # more photos of one person cost time, and support no lower FMR

_LEAST_USEFUL_FMR = 1e-2
_REGROUP = "add people to it, join it to another, or leave its label blank"


@dataclass(frozen=True)
class Failures:
    """Photos without a usable face. Each of their genuine pairs is a false non-match."""

    rows: Indices
    genuine_pairs: int

    @classmethod
    def of(cls, table: FaceTable, people: People) -> "Failures":
        """Those of `people`, thinned as their usable photos were, and those of people who have no other."""
        usable = People.of(table).rows
        unusable = np.setdiff1d(np.arange(len(table)), usable)
        if people.kinds is not None:
            usable, unusable = (rows[people.kinds[rows] != NO_KIND] for rows in (usable, unusable))
        failed = People.among(table, unusable, people.kinds)
        had, kept = Counter(table.subjects[usable]), Counter(table.subjects[people.rows])
        names = table.subjects[failed.rows[failed.starts]]
        shares = np.array([kept[name] / had[name] if had[name] else 1 for name in names])
        quota = np.minimum(np.round(shares * failed.sizes), FACES_EACH)
        rows = failed.rows[np.arange(len(failed.rows)) - failed.starts[failed.person] < quota[failed.person]]
        both = People.among(table, np.append(people.rows, rows), people.kinds)
        return cls(rows, both.genuine_pairs - people.genuine_pairs)


@dataclass(frozen=True)
class Thresholds:
    calibration: Calibration  # what a pack keeps
    points: dict[float, Point]  # by FMR, with the errors behind each threshold
    failures: Failures  # which each TAR counts
    worst_groups: dict[float, str]  # by FMR, where the thresholds are those of the worst group

    @property
    def lowest_fmr(self) -> float:
        return min(self.points)


def supported_fmrs(people: People) -> tuple[float, ...]:
    """Those that rest on enough false matches, and are no rarer than one pair of people.

    Many photos of a few people give many pairs, but none of the look-alikes who decide a low FMR.
    """
    reach = min(people.impostor_pairs / RELIABLE_ERRORS, people.pairs_of_people)
    return tuple(fmr for fmr in FMR_GRID if fmr * reach >= 1)


def fmrs_of_all_groups(table: FaceTable, people: People, column: str) -> tuple[float, ...]:
    """Those that each category of the column supports by itself. Numbers are binned by pair instead."""
    values, fmrs = label_column(table, column)[people.rows], supported_fmrs(people)
    for group in sorted(set(values) - {"", UNKNOWN}) if values.dtype == object else ():
        members = People.among(table, people.rows[values == group], people.kinds)
        own = supported_fmrs(members)
        if _LEAST_USEFUL_FMR not in own:
            raise InputError(
                f"{column} {group!r} has {len(members):,} people for the thresholds, and FMR "
                f"{_LEAST_USEFUL_FMR:g} needs about 20 with 5 photos each: {_REGROUP}. "
                "With --thresholds-only, all people serve the thresholds"
            )
        fmrs = min(fmrs, own, key=len)
    return fmrs


def require_enough(people: People, description: str) -> None:
    if _LEAST_USEFUL_FMR not in supported_fmrs(people):
        raise InputError(
            f"{description}: {len(people.rows):,} usable faces of {len(people):,} people are too few for a "
            f"threshold. FMR {_LEAST_USEFUL_FMR:g} needs about 20 people with 5 photos each, "
            "1e-3 needs 50, and 1e-4 needs 160"
        )


def embedded_signature(pack: Pack, table: FaceTable, description: str) -> ModelSignature:
    """The table's signature, once it is known to be one of the pack's."""
    if table.signature is None:
        raise InputError(f"{description}: no pack made its embeddings, so no pack can be fitted on them")
    wanted = pack.signature(mirror=table.signature.mirror, precision=table.signature.precision)
    if table.signature != wanted:
        raise InputError(f"{description} is not of pack {pack.name}: {table.signature.difference(wanted)}")
    return wanted


def operating_points(
    scorer: Scorer,
    table: FaceTable,
    people: People,
    fmrs: Sequence[float],
    worst_group: str | None = None,
) -> tuple[dict[float, Point], dict[float, str]]:
    """The exact threshold and errors at each FMR over the pairs of `people`, and the group that set each.

    `scorer` has their rows. With `worst_group`, the false matches are that group's.
    """
    person = people.person.astype(np.int32)
    pairs = AllPairs() if people.kinds is None else pairs_across(people.kinds[people.rows])
    source = ScoredPairs.of(BlockScorer((scorer,), person), pairs, scorer.threads)
    systems, _ = measure(source, Layout(len(scorer.systems)), Targets(tuple(fmrs)))
    points = {fmr: point for fmr, point in systems[-1][0][0].at_far.items() if point}
    groups = {}
    if worst_group:
        values = label_column(table, worst_group)[people.rows]
        worst = worst_group_points(scorer, person, column_name(worst_group), values, fmrs, pairs)
        if not worst:
            raise InputError(f"a group of {worst_group} has too few pairs for a threshold: {_REGROUP}")
        # Those of few pairs may be judged at one rate and not at the next, where no threshold must fall.
        strictest = "all", points[fmrs[0]]
        for fmr in worst:
            strictest = max(worst[fmr], strictest, ("all", points[fmr]), key=lambda each: each[1].threshold)
            groups[fmr], points[fmr] = strictest
        points = {fmr: points[fmr] for fmr in worst}

    failed = Failures.of(table, people).genuine_pairs
    genuine = np.sort(scorer.score(*people.genuine())[-1])

    def with_failures(point: Point) -> Point:
        missed, total = failed + int(np.count_nonzero(genuine < point.threshold)), failed + len(genuine)
        return replace(point, false_non_matches=missed, fnmr=missed / total if total else None)

    return {fmr: with_failures(point) for fmr, point in points.items()}, groups


def calibrate(
    pack: Pack,
    table: FaceTable,
    description: str,
    people: People | None = None,
    threads: int | None = None,
    *,
    worst_group: str | None = None,
    scorer: Scorer | None = None,
) -> Thresholds:
    """From all pairs of a table that the pack embedded, or of `people` in it.

    `scorer` scores their rows in the pack's place, where the pack has learned from them.
    """
    signature = embedded_signature(pack, table, description)
    people = People.of(table) if people is None else people
    require_enough(people, description)
    fmrs = fmrs_of_all_groups(table, people, worst_group) if worst_group else supported_fmrs(people)
    scorer = scorer or Scorer.for_pack(pack, table.take(people.rows), threads=threads)
    points, groups = operating_points(scorer, table, people, fmrs, worst_group)
    thresholds = {fmr: point.threshold for fmr, point in points.items()}
    kept = Calibration(
        pack.scoring_digest(signature), thresholds, description, people.impostor_pairs, len(people)
    )
    return Thresholds(kept, points, Failures.of(table, people), groups)
