"""Simulated audits in which women's photos are harder: how often does a finding about gender stand?

python benchmarks/adjusted_effects.py --runs 100
"""

from collections.abc import Callable
from functools import partial

import click
import numpy as np

import facecov
from facecov.faces.table import FaceTable
from facecov.protocols.protocol import Protocol, ScoreBlock, ScoreProtocol
from facecov.report.findings import Finding, find

PEOPLE, PAIRS_EACH = 1000, 10
PEOPLE_WITH_FACES, FACES_EACH, DIMENSIONS = 240, 4, 32

Random = np.random.Generator


def of_scores(kind: str, random: Random, confounded: bool, real: bool) -> list[Finding]:
    """Genuine scores fall with the pose and the blur of a pair, and each person has an ease of their own."""
    person = np.repeat(np.arange(PEOPLE), PAIRS_EACH)
    female, count = person % 2 == 1, len(person)
    profile, blurred = random.random((2, count)) < np.where(female & confounded, 0.6, 0.2)
    yaw = np.abs(random.normal(0, np.where(female & confounded, 35, 18)))
    hardness = {"category": 0.2 * profile, "number": yaw / 250, "two": 0.12 * profile + 0.12 * blurred}[kind]
    ease = random.normal(0, 0.04, PEOPLE)[person] - 0.04 * real * female
    scores = np.append(random.normal(0.65 + ease - hardness, 0.1), random.normal(0.05, 0.1, count))
    stranger = (person + 2 * random.integers(1, PEOPLE // 2, count)) % PEOPLE
    flags = {"gender": female, "profile": profile, "blurred": blurred}
    block = ScoreBlock(
        scores,
        np.repeat([True, False], count),
        np.tile(person, 2).astype(np.int32),
        np.append(person, stranger).astype(np.int32),
        {name: np.tile(flag, 2).astype(np.int32) for name, flag in flags.items()} | {"yaw": np.tile(yaw, 2)},
    )
    categories = {name: np.array(["no", "yes"], object) for name in flags}
    categories["gender"] = np.array(["male", "female"], object)
    names = np.arange(PEOPLE).astype(str).astype(object)
    protocol = ScoreProtocol("simulated", lambda: iter([block]), names, categories, ("yaw",))
    return list(
        find(facecov.evaluate(protocol, by="gender", default_slices=False, threshold=0.35, threads=1))
    )


def of_faces(random: Random, confounded: bool, real: bool) -> list[Finding]:
    """All pairs. Faces in glasses resemble each other, which raises FMR."""
    person = np.repeat(np.arange(PEOPLE_WITH_FACES), FACES_EACH)
    female = person % 2 == 1
    glasses = random.random(len(person)) < np.where(female & confounded, 0.6, 0.2)
    identities = random.normal(size=(PEOPLE_WITH_FACES, DIMENSIONS))[person]
    vectors = identities + 0.5 * random.normal(size=identities.shape)
    vectors = np.column_stack([vectors, 2.5 * glasses, 1.5 * (female & real)])
    labels = {"gender": np.where(female, "female", "male"), "glasses": np.where(glasses, "yes", "no")}
    faces = FaceTable.pending(
        [str(row) for row in range(len(person))],
        person.astype(str).tolist(),
        covariates={name: values.astype(object) for name, values in labels.items()},
    )
    results = facecov.evaluate(Protocol("simulated", faces), embeddings=vectors, threshold=0.45, threads=1)
    return list(find(results))


AUDITS: dict[str, tuple[Callable[[Random, bool, bool], list[Finding]], str]] = {
    "a category": (partial(of_scores, "category"), "fnmr"),
    "a number": (partial(of_scores, "number"), "fnmr"),
    "two categories": (partial(of_scores, "two"), "fnmr"),
    "a category, in FMR": (of_faces, "fmr"),
}


@click.command(help=__doc__)
@click.option("--runs", default=100)
@click.option("--seed", default=0)
def main(runs: int, seed: int) -> None:
    print("Confounder: raw gap found, and it stands; a real gap stands; any finding with no effect")
    for number, (name, (audit, metric)) in enumerate(AUDITS.items()):
        raw = false = true = chance = 0
        for run in range(runs):
            random = np.random.default_rng([seed, number, run])
            spurious, real = (
                [finding for finding in audit(random, True, effect) if finding.metric == metric]
                for effect in (False, True)
            )
            raw += bool(spurious)
            false += any(not finding.explained_by for finding in spurious)
            true += any(finding.value == "female" and not finding.explained_by for finding in real)
            chance += bool(audit(random, False, False))
        print(f"{name}: {raw}, {false}; {true}; {chance} of {runs}", flush=True)


if __name__ == "__main__":
    main()
