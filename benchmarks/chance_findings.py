"""How often a report states a finding where nothing was planted, and how often it misses what was.

python benchmarks/chance_findings.py --runs 200
"""

from dataclasses import replace

import click

import facecov
from facecov.report.findings import find

PLANTED = {("yaw_difference", "fnmr"), ("nose_mouth_visible", "fnmr"), ("indoor", "fnmr"), ("gender", "fmr")}


def findings(subjects: int, seed: int, effects: bool) -> set[tuple[str | None, str]]:
    """Of one network: the demo's two differ even where no covariate matters."""
    protocol = facecov.protocols.demo(subjects, seed=seed, effects=effects)
    faces = replace(protocol.faces, embeddings={"network_a": protocol.faces.embeddings["network_a"]})
    found = find(facecov.evaluate(replace(protocol, faces=faces)))
    return {(finding.covariate, finding.metric) for finding in found}


@click.command(help=__doc__)
@click.option("--runs", default=200, help="With no effect. A tenth as many have the planted effects.")
@click.option("--subjects", default=200, help="In the runs with no effect.")
def main(runs: int, subjects: int) -> None:
    by_chance = sum(bool(findings(subjects, seed, effects=False)) for seed in range(runs))
    print(f"no effect, {subjects} subjects: {by_chance} of {runs} runs state a finding")
    complete = sum(findings(600, seed, effects=True) >= PLANTED for seed in range(runs // 10))
    print(f"planted effects, 600 subjects: {complete} of {runs // 10} runs find all {len(PLANTED)}")


if __name__ == "__main__":
    main()
