"""`facecov-eval`: one subcommand for each protocol. What they share is in `options` and `run`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from facecov import protocols
from facecov.cli.eval.options import FILE, demo_options, photo_options, report_options
from facecov.cli.eval.run import run
from facecov.cli.options import threads

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.group(epilog="Example: facecov-eval demo --out report")
def command() -> None:
    """Measure how well faces are verified: overall, and for each slice of the pairs."""


@command.command(epilog="Example: facecov-eval demo --by gender,indoor --out report")
@report_options
@demo_options
def demo(**options: Any) -> None:
    """Synthetic embeddings with planted effects; needs no model."""
    run(protocols.demo, **options)


@command.command(epilog="Example: facecov-eval lfw lfw-deepfunneled --faces lfw.parquet")
@click.argument("folder", metavar="DIR", type=_FOLDER)
@click.option("--pairs", type=FILE, help="The list of pairs.  [default: DIR/pairs.txt]")
@click.option("--all-pairs", is_flag=True, help="Compare each of the list's photos with every other.")
@report_options
@photo_options
def lfw(folder: Path, pairs: Path | None, all_pairs: bool, **options: Any) -> None:
    """Labeled Faces in the Wild."""

    def read() -> protocols.Protocol:
        listed = protocols.lfw(folder, pairs)
        return replace(listed, pairs=protocols.AllPairs()) if all_pairs else listed

    run(read, **options)


@command.command(name="pairs", epilog="Example: facecov-eval pairs pairs_CPLFW.txt --root cplfw/images")
@click.argument("file", metavar="LIST", type=FILE)
@click.option("--root", type=_FOLDER, help="Where the list's paths start.  [default: beside the list]")
@report_options
@photo_options
def pair_list(file: Path, root: Path | None, **options: Any) -> None:
    """Labelled pairs: 'a b label', CALFW, CPLFW, RFW, XQLFW or MFR2."""
    run(lambda: protocols.pairs(file, root, columns=options["columns"]), **options)


@command.command(name="bin", epilog="Example: facecov-eval bin cfp_fp.bin")
@click.argument("file", type=FILE)
@report_options
@photo_options
def validation_pack(file: Path, **options: Any) -> None:
    """One of InsightFace's validation packs. No code in the file is run."""
    run(lambda: protocols.bin(file), **options)


@command.command(epilog="Example: facecov-eval cfp cfp-dataset --setting ff")
@click.argument("folder", metavar="DIR", type=_FOLDER)
@click.option(
    "--setting",
    type=click.Choice(["ff", "fp"]),
    default="fp",
    show_default=True,
    help="Frontal against frontal, or against profile.",
)
@report_options
@photo_options
def cfp(folder: Path, setting: str, **options: Any) -> None:
    """Celebrities in Frontal-Profile, with the splits that are present."""
    run(lambda: protocols.cfp(folder, setting), **options)


@command.command(epilog="Example: facecov-eval ijb IJB-C --embeddings mine.npy --out report")
@click.argument("folder", metavar="DIR", type=_FOLDER)
@click.option(
    "--setting",
    type=click.Choice(["covariate", "plain"]),
    help="Which 1:1 protocol.  [default: covariate, where its files are present]",
)
@report_options
@photo_options
def ijb(folder: Path, setting: str | None, **options: Any) -> None:
    """IJB-A, IJB-B or IJB-C, in NIST's layout or in InsightFace's."""
    run(lambda: protocols.ijb(folder, setting), **options)


@command.command(epilog="Example: facecov-eval folder people --labels people.csv --by glasses")
@click.argument("people", metavar="DIR", type=_FOLDER)
@report_options
@photo_options
def folder(people: Path, **options: Any) -> None:
    """All pairs of a folder that has one subfolder for each person."""
    run(lambda: protocols.folder(people), **options)


@command.command(epilog="Example: facecov-eval table faces.csv --embeddings mine.npy")
@click.argument("file", metavar="FACES", type=FILE)
@click.option("--pairs", type=FILE, help="A CSV whose columns a and b hold paths.  [default: all pairs]")
@report_options
@photo_options
def table(file: Path, pairs: Path | None, **options: Any) -> None:
    """A CSV or Parquet table with the columns path and subject."""
    run(lambda: protocols.table(file, pairs, columns=options["columns"]), **options)


@command.command(epilog="Example: facecov-eval scores scores.csv --threshold 0.4")
@click.argument("files", metavar="[FILE]...", type=FILE, nargs=-1)
@click.option("--genuine", type=FILE, help="Scores of pairs that show one person, one a line.")
@click.option("--impostor", type=FILE, help="Scores of pairs that show two people.")
@click.option("--distances", is_flag=True, help="Lower is more alike.")
@click.option(
    "--histogram/--no-histogram",
    default=None,
    help="Whether --impostor holds counts, as pyeer's histogram does.  [default: no; refused if it seems to]",
)
@click.option("--stack", is_flag=True, help="The files hold different pairs. --by file then compares them.")
@click.option("--folds", type=int, help="Cut each file into this many folds, by the order of its rows.")
@report_options
@threads
def scores(files: tuple[Path, ...], **options: Any) -> None:
    """Scores from any system: CSV, bob.measure, bob.bio or pyeer.

    Several files on the same pairs are several systems, and each is compared with the first.
    """
    own = ("genuine", "impostor", "distances", "histogram", "stack", "folds")
    reading = {name: options.pop(name) for name in own}
    run(lambda: protocols.scores(files, columns=options["columns"], **reading), **options)
