"""Thresholds for each false match rate that the data supports."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from facecov.errors import InputError
from facecov.evaluation.pairs import BlockScorer, ScoredPairs
from facecov.evaluation.results import RELIABLE_ERRORS
from facecov.evaluation.roc import Layout, Point
from facecov.evaluation.roc.exact import Targets, measure
from facecov.faces.table import FaceTable
from facecov.fitting.people import People
from facecov.models.pack import Calibration, Pack
from facecov.models.signature import ModelSignature
from facecov.scoring import Scorer

FMR_GRID = (1e-1, *(float(f"{digit}e-{power}") for power in range(2, 8) for digit in (5, 2, 1)))
_LEAST_USEFUL_FMR = 1e-2


@dataclass(frozen=True)
class Thresholds:
    calibration: Calibration  # what a pack keeps
    points: dict[float, Point]  # by FMR, with the errors behind each threshold

    @property
    def lowest_fmr(self) -> float:
        return min(self.points)


def supported_fmrs(people: People) -> tuple[float, ...]:
    """Those that rest on enough false matches, and are no rarer than one pair of people.

    Many photos of a few people give many pairs, but none of the look-alikes who decide a low FMR.
    """
    reach = min(people.impostor_pairs / RELIABLE_ERRORS, people.pairs_of_people)
    return tuple(fmr for fmr in FMR_GRID if fmr * reach >= 1)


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
    pack: Pack, table: FaceTable, people: People, fmrs: Sequence[float], threads: int | None = None
) -> dict[float, Point]:
    """The exact threshold and errors of the pack at each FMR, over all pairs of `people`."""
    scorer = Scorer.for_pack(pack, table.take(people.rows), threads=threads)
    pairs = ScoredPairs.all(BlockScorer((scorer,), people.person.astype(np.int32)), scorer.threads)
    systems, _ = measure(pairs, Layout(len(scorer.systems)), Targets(tuple(fmrs)))
    return {fmr: point for fmr, point in systems[-1][0][0].at_far.items() if point}


def calibrate(
    pack: Pack, table: FaceTable, description: str, people: People | None = None, threads: int | None = None
) -> Thresholds:
    """From all pairs of a table that the pack embedded, or of `people` in it."""
    signature = embedded_signature(pack, table, description)
    people = People.of(table) if people is None else people
    require_enough(people, description)
    points = operating_points(pack, table, people, supported_fmrs(people), threads)
    thresholds = {fmr: point.threshold for fmr, point in points.items()}
    digest = pack.scoring_digest(signature)
    return Thresholds(
        Calibration(digest, thresholds, description, people.impostor_pairs, len(people)), points
    )
