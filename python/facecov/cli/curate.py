"""facecov curate"""

from pathlib import Path
from typing import Any

import click

from facecov.cli.options import embedding_options
from facecov.curation.rule import Kind, Rule
from facecov.faces.detection.policy import FaceRule, Policy


@click.command("curate", epilog="Example: facecov curate people/ --out curated/")
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for kept.csv, removed.csv, subjects.csv and label_errors.csv.",
)
@click.option(
    "--rule",
    type=click.Choice(["default", "paper"]),
    default=Rule.kind,
    show_default=True,
    help="paper: go by the minority's share alone. default: also allow for the classifier's errors, "
    "and count only minority faces that differ in embedding.",
)
@click.option("--male-above", default=Rule.male_above, show_default=True, help="A face is male above this.")
@click.option("--female-below", default=Rule.female_below, show_default=True, help="And female below this.")
@click.option("--minority", default=Rule.minority, show_default=True, help="The share that is tolerated.")
@click.option("--error-rate", default=Rule.error_rate, show_default=True, help="The gender classifier's.")
@click.option(
    "--gender-column", metavar="NAME", help="A column of DATA: the probability of male, or male/female."
)
@click.option(
    "--gender-model",
    metavar="NAME_OR_CARD",
    help="[default: a known one whose weights are in --models, or else fairface]",
)
@embedding_options
def command(
    data: Path,
    out: Path,
    rule: Kind,
    male_above: float,
    female_below: float,
    minority: float,
    error_rate: float,
    face: Policy,
    **settings: Any,
) -> None:
    """Find the subjects in DATA that mix photos of different people.

    DATA is a folder of people or a face table. This finds label noise, and says nothing about a person.
    No photo is changed or deleted.
    """
    from facecov.curation.curate import curate
    from facecov.curation.output import (
        KEPT,
        LABEL_ERRORS,
        REMOVED,
        SUBJECTS,
        check_destination,
        write_curation,
    )
    from facecov.protocols import open_faces

    chosen = Rule(rule, male_above, female_below, minority, error_rate)
    check_destination(out, data)
    curation = curate(open_faces(data), chosen, face=FaceRule(face), **settings)
    write_curation(curation, out)
    removed = curation.removed
    people, dropped = len(curation.subjects), sum(subject.removed for subject in curation.subjects)
    click.echo(f"{out / KEPT}: {people - dropped:,} subjects, {(~removed).sum():,} faces")
    click.echo(f"{out / REMOVED}: {dropped:,} subjects ({dropped / people:.1%}), {removed.sum():,} faces")
    click.echo(f"{out / SUBJECTS}: the evidence for each subject")
    click.echo(f"{out / LABEL_ERRORS}: {len(curation.label_errors):,} photos to check")
