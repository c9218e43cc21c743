"""facecov models add"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from facecov._util.files import sha256_of
from facecov._util.text import columns, printable
from facecov.cli import options
from facecov.cli.options import Triple, check_std, shell_line
from facecov.errors import InputError
from facecov.faces.detection.policy import FaceRule, Policy
from facecov.models.card import Card, Crop
from facecov.models.card_io import card_name, check_card, save_card
from facecov.models.pack_io import load_pack
from facecov.runtime.graph_spec import Normalisation

if TYPE_CHECKING:
    from facecov.fitting.preprocessing import Trial


@click.command(
    "add",
    epilog="""\b
Examples:
  facecov models add mine.onnx --photos people/
  facecov models add mine.onnx --channels bgr --mean 127.5 127.5 127.5 --std 128 128 128""",
)
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--photos",
    type=click.Path(exists=True, path_type=Path),
    help="A folder of people or a face table, on which to try whatever is not given below.",
)
@click.option("--channels", type=click.Choice(["rgb", "bgr"]), help="The order that the network takes.")
@click.option("--mean", nargs=3, type=float, help="Subtracted from 0-255 values, in that order.")
@click.option("--std", nargs=3, type=float, callback=check_std, help="Divides them afterwards.")
@click.option("--size", nargs=2, type=click.IntRange(min=1), metavar="W H", help="[default: the file's own]")
@click.option(
    "--template",
    metavar="NAME_OR_POINTS",
    help="arcface, loose, tight, or 'X,Y X,Y X,Y X,Y X,Y': the eyes, nose and mouth corners, "
    "the image's left first.  [default: the best place and size on the photos, or else arcface]",
)
@click.option(
    "--output",
    type=click.IntRange(min=0),
    help="Which output is the embedding, from 0.  [default: the best on the photos, or else the first that "
    "has an embedding's length]",
)
@click.option("--name", help="[default: the file's]")
@click.option("--licence", default=Card.licence, help="The terms of the weights.")
@click.option("--non-commercial", is_flag=True, help="Those terms forbid commercial use.")
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), help="The card.  [default: FILE.toml]"
)
@options.face("largest")
@options.model
@options.models
@options.aligned
@options.threads
def command(
    file: Path,
    photos: Path | None,
    channels: Literal["rgb", "bgr"] | None,
    mean: Triple | None,
    std: Triple | None,
    size: tuple[int, int] | None,
    template: str | None,
    output: int | None,
    name: str | None,
    out: Path | None,
    face: Policy,
    model: str,
    models: tuple[Path, ...],
    aligned: bool | None,
    threads: int | None,
    **described: Any,
) -> None:
    """Write a card for FILE, any ONNX network that turns a face into an embedding.

    The wrong preprocessing loses accuracy without any error, so give it in full, or give --photos to try
    the usual choices. The detector of --model finds the faces in them.
    """
    from facecov.fitting import preprocessing
    from facecov.fitting.data import located_sample
    from facecov.protocols import open_faces

    if (mean is None) != (std is None):
        raise click.UsageError("give --mean and --std together")
    if photos is None and None in (channels, mean):
        raise click.UsageError("give --channels, --mean and --std, or --photos to find them by trial")
    out = out or file.with_suffix(".toml")
    if out.suffix.lower() != ".toml":
        raise click.UsageError("the name of a card must end in .toml")
    if out.exists():
        raise InputError(f"{out} exists: delete it, or choose another --out")
    size = size or preprocessing.input_size(file)
    if size is None:
        raise InputError(f"{file} takes any size of image: give the one that it was trained on with --size")

    crop = _crop(template or "arcface", size)
    normalisations = list(
        dict.fromkeys(
            Normalisation(usual.channels, mean or usual.mean, std or usual.std)
            for usual in preprocessing.USUAL_NORMALISATIONS
            if channels in (None, usual.channels)
        )
    )
    name = name or card_name(file.stem)
    card = Card(name, "embedder", sha256_of(file), file.name, normalisations[0], crop, **described)
    check_card(card, out)
    if photos is not None:
        faces = located_sample(
            load_pack(model),
            open_faces(photos),
            FaceRule(face),
            models=models,
            threads=threads,
            aligned=aligned,
        )
        search = preprocessing.PreprocessingSearch(file, faces, threads)
        trials = search.run(card, normalisations, output, any_template=template is None)
        _show(trials, "found" if template is None else "given")
        if not trials[0].works:
            raise InputError(
                f"{file} tells these people apart under none of these choices, so no card was written: "
                "check the photos' labels and --output, or give its preprocessing"
            )
        card, output = trials[0].card, trials[0].card.output
    embedder = preprocessing.open_embedders(card, file, output, threads)[0]
    card, outputs = embedder.card, embedder.session.signature.outputs
    out.parent.mkdir(parents=True, exist_ok=True)
    save_card(card, out)
    beside = file.resolve().is_relative_to(out.resolve().parent)
    arguments = shell_line(out, "--out", "PACK", *(() if beside else ("--weights", "--models", file.parent)))
    gives = f"{embedder.dimensions} numbers"
    if len(outputs) > 1:
        gives += f" in output {card.output}, {outputs[card.output]}"
    click.echo(printable(f"{out}: {name} takes {size[0]}×{size[1]} pixels and gives {gives}."))
    click.echo(printable(f"To use it, run: facecov models pack {arguments}"))


def _crop(template: str, size: tuple[int, int]) -> Crop:
    from facecov.fitting.preprocessing import FRAMINGS, framed_crop

    if template in FRAMINGS:
        return framed_crop(size, template)
    try:
        numbers = [float(word) for word in re.split(r"[\s,;()\[\]]+", template) if word]
        points = tuple(zip(numbers[::2], numbers[1::2], strict=True))
    except ValueError:
        raise click.UsageError(f"--template must be {', '.join(FRAMINGS)} or five points X,Y") from None
    if not all(0 <= x <= size[0] and 0 <= y <= size[1] for x, y in points) or max(numbers, default=0) <= 1:
        raise click.UsageError(f"the points of --template are pixels within the crop of {size[0]}×{size[1]}")
    return Crop(size, points)


def _show(trials: Sequence["Trial"], unnamed: str) -> None:
    from facecov.fitting.preprocessing import FRAMINGS, framed_crop

    def row(trial: "Trial") -> tuple[str, ...]:
        normalisation, crop = trial.card.normalisation, trial.card.crop
        framing = next((name for name in FRAMINGS if crop and crop == framed_crop(crop.size, name)), unnamed)
        mean, std = (" ".join(f"{x:g}" for x in three) for three in (normalisation.mean, normalisation.std))
        verdict = (
            "best"
            if trial is trials[0]
            else "worse"
            if trials[0].clearly_beats(trial)
            else "too close to call"
        )
        figures = f"{trial.separation.mean:.2f}", f"{trial.eer:.1%}"
        if trial.photos < trials[0].photos:
            figures = "-", "-"
        return verdict, normalisation.channels, mean, std, framing, str(trial.card.output), *figures

    header = ("", "Channels", "Mean", "Std", "Template", "Output", "Separation", "EER")
    click.echo("\n".join(columns([header, *map(row, trials)], header.index("Separation"))))
    if trials[-1].photos < trials[0].photos:
        click.echo(f"Those without figures were clearly worse on {trials[-1].photos} of the photos.")
    if row(trials[0])[header.index("Template")] == "found":
        click.echo(
            "The template found: "
            + " ".join(f"{x:.1f},{y:.1f}" for x, y in trials[0].card.face_crop.template)
        )
