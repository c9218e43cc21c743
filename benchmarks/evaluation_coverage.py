"""How often the intervals hold the truth, for made-up people: `python benchmarks/evaluation_coverage.py`.

People differ in how noisy their photos are and in how much they resemble everybody, so errors cluster.
The covariates have no effect, so every finding is false.
"""

import argparse
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from facecov._util.arrays import Floats, Indices
from facecov.evaluation import Results, evaluate
from facecov.evaluation.results import RELIABLE_ERRORS, Interval
from facecov.evaluation.stats.intervals import Rate
from facecov.faces.table import FaceTable
from facecov.protocols.protocol import Protocol

DIMENSIONS, SUBJECTS, PHOTOS = 32, 100, 5
FARS = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5)
FMRS = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5)  # of the common threshold, one for each trial in turn


def networks(rng: np.random.Generator, subject: Indices) -> dict[str, Floats]:
    people, shape = subject.max() + 1, (len(subject), DIMENSIONS)
    signature = rng.normal(size=(people, DIMENSIONS))
    signature[:, 0] += 3 * rng.random(people)
    noise = rng.lognormal(-0.5, 0.25, (people, 1))[subject]
    strong = signature[subject] + noise * rng.normal(size=shape)
    both = {"strong": strong, "weak": strong + 0.3 * rng.normal(size=shape)}
    return {
        name: (x / np.linalg.norm(x, axis=1, keepdims=True)).astype(np.float32) for name, x in both.items()
    }


@dataclass(frozen=True)
class Population:
    """One system's sorted scores over very many people."""

    genuine: Floats
    impostor: Floats

    def threshold(self, far: float) -> float:
        return float(self.impostor[-int(far * len(self.impostor))])

    def fnmr(self, far: float) -> float:
        return float(np.searchsorted(self.genuine, self.threshold(far)) / len(self.genuine))


def populations(people: int, group: int = 100) -> dict[str, Population]:
    genuine, impostor = {}, {}
    for name, x in networks(np.random.default_rng(0), np.arange(2 * people) // 2).items():
        genuine[name] = (x[::2] * x[1::2]).sum(axis=1)
        left, right = x.reshape(2, -1, group, DIMENSIONS)
        impostor[name] = (left @ right.transpose(0, 2, 1)).ravel()
    for scores in (genuine, impostor):
        scores["fusion"] = (scores["strong"] + scores["weak"]) / 2
    return {name: Population(np.sort(genuine[name]), np.sort(impostor[name])) for name in genuine}


def trial(seed: int, threshold: float, unequal: bool) -> Results:
    rng = np.random.default_rng(seed + 1)
    subject = np.repeat(np.arange(SUBJECTS), rng.geometric(1 / PHOTOS, SUBJECTS) if unequal else PHOTOS)
    covariates = {
        "half": rng.choice(["a", "b"], SUBJECTS)[subject],
        "group": rng.choice(["a", "b", "c", "d"], SUBJECTS, p=[0.5, 0.3, 0.15, 0.05])[subject],
        "camera": rng.choice(["a", "b", "c"], len(subject)),
    }
    names = subject.astype(str)
    table = FaceTable.pending(
        names, names, covariates={key: x.astype(object) for key, x in covariates.items()}
    )
    vectors = networks(rng, subject)
    return evaluate(
        Protocol("trial", table), embeddings=vectors, by=list(covariates), fars=FARS, threshold=threshold
    )


def simulate(trials: int, people: int = 200_000, unequal: bool = False) -> dict[str, list[bool]]:
    """For each kind of interval, whether it held the truth in each case."""
    truth, held = populations(people), defaultdict(list)

    def record(name: str, interval: Interval | None, true: float, errors: int | None) -> None:
        if interval is not None and errors is not None:
            size = "30 errors or more" if errors >= RELIABLE_ERRORS else "fewer errors"
            held[f"{name}, {size}"].append(interval[0] <= true <= interval[1])

    for seed in range(trials):
        fmr, fused = FMRS[seed % len(FMRS)], truth["fusion"]
        results = trial(seed, fused.threshold(fmr), unequal)
        overall, slices = results.overall, results.systems["fusion"].slices
        at = overall.at_threshold
        record("FMR", at.fmr_interval, fmr, at.false_matches)
        record(
            "FMR as independent pairs",
            Rate(at.false_matches, overall.impostor).interval(),
            fmr,
            at.false_matches,
        )
        record("FNMR", at.fnmr_interval, fused.fnmr(fmr), at.false_non_matches)
        errors = {
            p.far: min(p.false_matches, round((1 - p.tar) * overall.genuine))
            for p in overall.tar_at_far
            if p.false_matches is not None and p.tar is not None
        }
        for point in overall.tar_at_far:
            record("TAR at FAR", point.tar_interval, 1 - fused.fnmr(point.far), errors.get(point.far))
        for found in results.differences:
            if found.far is not None:
                true = fused.fnmr(found.far) - truth[found.system].fnmr(found.far)
                record("paired difference", found.interval, true, errors[found.far])
        for part in slices:
            own = part.at_threshold
            for ratio, mine, total in (
                (part.fmr_ratio, own.false_matches, at.false_matches),
                (part.fnmr_ratio, own.false_non_matches, at.false_non_matches),
            ):
                record("ratio", ratio.interval if ratio else None, 1, min(mine, total - mine))
        ratios = [ratio for part in slices for ratio in (part.fmr_ratio, part.fnmr_ratio) if ratio]
        held["runs with no finding"].append(not any(ratio.significant for ratio in ratios))
    return dict(sorted(held.items()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500)
    parser.add_argument("--unequal", action="store_true", help="give people unequal numbers of photos")
    options = parser.parse_args()
    for name, outcomes in simulate(options.trials, unequal=options.unequal).items():
        print(f"{name:45} {np.mean(outcomes):6.1%} of {len(outcomes)}")
