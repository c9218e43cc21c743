"""How far the estimated yaw is from the true pan of the Pointing'04 photos.

python benchmarks/yaw_error.py POINTING04_DIR --labels pose.csv
"""

import re
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from facecov import protocols
from facecov._util.arrays import Doubles
from facecov.faces.pipeline import Pipeline
from facecov.models.pack_io import load_pack
from facecov.tables.writing import write_csv

POSE = re.compile(r"[+-]\d+([+-]\d+)\.jpg$")  # tilt, then pan


def refit_without_each_person(estimate: Doubles, pan: Doubles, people: np.ndarray) -> Doubles:
    """The shipped gain came from these same people, so its own error could flatter it."""
    held_out = np.empty_like(estimate)
    for person in np.unique(people):
        fit = (people != person) & (abs(estimate) < 90)
        gain = (estimate[fit] @ pan[fit]) / (estimate[fit] @ estimate[fit])
        held_out[people == person] = np.clip(gain * estimate[people == person], -90, 90)
    return held_out


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False))
@click.option("--labels", type=click.Path(path_type=Path), help="Write the true yaw, for facecov-eval.")
def main(folder: str, labels: Path | None) -> None:
    protocol = protocols.folder(folder)
    faces = Pipeline(replace(load_pack("default"), networks=())).embed(protocol.faces, protocol.rule)
    pan = np.array([float(POSE.findall(path)[0]) for path in faces.paths])
    if labels is not None:
        write_csv(labels, [("path", "yaw"), *zip(faces.paths, pan.tolist(), strict=True)])
    found = faces.acquired
    estimate, pan, people = faces.measured["yaw"][found], pan[found], faces.subjects[found]
    print(f"{found.sum()} of {len(faces)} faces found, of {len(set(people))} people")
    for name, yaw in (("shipped", estimate), ("held out", refit_without_each_person(estimate, pan, people))):
        error = abs(yaw - pan)
        within = ", ".join(f"{np.mean(error < reach):.0%} within {reach:g}" for reach in (7.5, 15))
        print(f"{name}: mean error {error.mean():.1f} degrees; {within}")
    print("true  mean estimate  deviation")
    for angle in np.unique(pan):
        print(f"{angle:4.0f}  {estimate[pan == angle].mean():13.1f}  {estimate[pan == angle].std():9.1f}")


if __name__ == "__main__":
    main()
