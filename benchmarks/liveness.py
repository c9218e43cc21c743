"""APCER and BPCER (ISO/IEC 30107-3) of `facecov-verify --live`.

LIVE and each of ATTACKS is a folder with a subfolder for each person, and each of ATTACKS holds one kind of
attack. A photo that gives no face, or cannot be checked, is rejected.

python benchmarks/liveness.py NUAA/live NUAA/print
"""

from pathlib import Path

import click
import numpy as np

from facecov import load_pack, protocols
from facecov.cli import options
from facecov.evaluation.stats.intervals import Rate
from facecov.faces.detection.policy import FaceRule
from facecov.faces.pipeline import Pipeline
from facecov.faces.pipeline.liveness import LIVENESS, THRESHOLD

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def report(name: str, folder: Path, pipeline: Pipeline, *, live: bool) -> None:
    faces = pipeline.embed(protocols.open_faces(folder), FaceRule("dominant"))
    scores = np.where(faces.acquired, faces.measured[LIVENESS], np.nan)
    people, subjects = np.unique(faces.subjects, return_inverse=True)
    rate = Rate.of_genuine(subjects, (scores >= THRESHOLD) != live)
    low, high = rate.interval()
    print(
        f"{name} {rate.value:.1%} (95% interval {low:.1%} to {high:.1%}): {rate.errors} of {rate.pairs} "
        f"photos of {len(people)} people in {folder.name}; {np.isnan(scores).sum()} could not be checked"
    )


@click.command(help=__doc__)
@click.argument("live", type=FOLDER)
@click.argument("attacks", type=FOLDER, nargs=-1, required=True)
@options.models
def main(live: Path, attacks: tuple[Path, ...], models: tuple[Path, ...]) -> None:
    pipeline = Pipeline(load_pack("default"), live=True, models=models, mirror=False)
    report("BPCER", live, pipeline, live=True)
    for folder in attacks:
        report("APCER", folder, pipeline, live=False)


if __name__ == "__main__":
    main()
