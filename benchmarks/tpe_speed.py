"""The time to fit a TPE, counted in all-pairs passes over 10,000 of the same embeddings.

python benchmarks/tpe_speed.py
"""

import argparse
import time
from collections.abc import Callable
from itertools import combinations_with_replacement
from unittest.mock import patch

import numpy as np

from facecov._util.threads import map_in_order, usable_cores
from facecov.faces.table import OK, FaceTable
from facecov.fitting import tpe
from facecov.fitting.people import People
from facecov.fitting.validation import ValidationPairs
from facecov.scoring import Scorer

DIMENSIONS, FACES_EACH, PASS_FACES, TILE = 512, 10, 10_000, 500


def population(faces: int, informative: int) -> FaceTable:
    """People differ in `informative` directions, and photos in all, but most of all in a few."""
    random = np.random.default_rng(0)
    person = np.arange(faces) // FACES_EACH
    vectors = random.standard_normal((faces, DIMENSIONS), np.float32) * np.float32((informative / 250) ** 0.5)
    vectors[:, :16] *= 3
    vectors[:, :informative] += random.standard_normal((person[-1] + 1, informative), np.float32)[person]
    names = [f"{number:07d}" for number in person]
    return FaceTable.pending(names, names, statuses=np.full(faces, OK, object), embeddings={"net": vectors})


def all_pairs_pass(vectors: np.ndarray, threads: int) -> None:
    """The scores alone, without a ROC: the strictest yardstick."""
    scorer = Scorer({"net": vectors}, threads=threads)
    spans = [range(start, min(start + TILE, len(vectors))) for start in range(0, len(vectors), TILE)]
    for _ in map_in_order(
        lambda tile: scorer.score_tile(*tile), combinations_with_replacement(spans, 2), threads
    ):
        pass


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def compare(table: FaceTable, threads: int) -> str:
    vectors, fitted = table.embeddings["net"], []

    def fit() -> None:
        random = np.random.default_rng(0)
        everyone = People.of(table)
        validation = ValidationPairs(everyone, random)
        fitted.append(tpe.fit_tpe(vectors, everyone.without(validation.people), validation, random, threads))

    def one_pass() -> float:
        return seconds(lambda: all_pairs_pass(vectors[:PASS_FACES], threads))

    with patch.object(tpe, "_PATIENCE", tpe.MAX_STEPS):  # no early stop: the slowest case
        before, fitting, after = one_pass(), seconds(fit), one_pass()
    (found,), yardstick = fitted, min(before, after)
    return (
        f"to {len(found.matrix)}-d, all {found.steps_tried} steps: {fitting:.2f} s, "
        f"or {fitting / yardstick:.1f} passes of {yardstick:.2f} s; "
        f"mean TAR {100 * found.gain.mean:+.1f} points"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--faces", type=int, default=100_000)
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    for informative in (100, DIMENSIONS):
        table = population(arguments.faces, informative)
        print(f"{len(table):,} × {DIMENSIONS}", compare(table, usable_cores(arguments.threads)))


if __name__ == "__main__":
    main()
