"""Options that several commands share."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, get_args

import click

from facecov._util.choices import Device, Precision
from facecov.models.pack import Pack
from facecov.models.weights import find_weights

Function = TypeVar("Function", bound=Callable[..., Any])


def together(*options: Callable[[Any], Any]) -> Callable[[Function], Function]:
    """One decorator for several options, which `--help` shows in this order."""

    def decorate(function: Function) -> Function:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


model = click.option(
    "--model",
    default="default",
    metavar="NAME_OR_DIR",
    show_default=True,
    help="The pack: its name or folder.",
)
models = click.option(
    "--models",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder of weights, matched by SHA-256 before any download. Repeats; adds to FACECOV_MODELS.",
)
device = click.option("--device", type=click.Choice(get_args(Device)), default="auto", show_default=True)
mirror = click.option(
    "--mirror/--no-mirror", default=True, help="Average in the mirror image of each face.  [default: on]"
)
precision = click.option(
    "--precision",
    type=click.Choice(get_args(Precision)),
    default="auto",
    show_default=True,
    help="auto is the fastest form that equals float; float repeats bit for bit; int8 needs a fitted pack.",
)
aligned = click.option(
    "--aligned/--no-aligned",
    default=None,
    help="The images are aligned crops of any size: only resize them.  "
    "[default: where a data set plainly is such crops]",
)
threads = click.option("--threads", type=click.IntRange(min=1), help="Cores to use.  [default: all]")
faces = click.option(
    "--faces",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Keep the embeddings in this Parquet file, to resume from and reuse.",
)
scheduler = click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Work on this Dask cluster, such as tcp://HOST:8786, where paths and embeddings travel unencrypted.",
)

# The keywords of `Pipeline`. Take them as `**settings` and pass them on.
pipeline = together(models, device, mirror, precision, aligned, threads)


def face(default: str | None) -> Callable[[Function], Function]:
    return click.option(
        "--face",
        type=click.Choice(["dominant", "largest", "center", "only"]),
        default=default,
        show_default=True,
        help="Which face to take. dominant: the largest, unless another has over half its area. "
        "only: refuse a photo that shows anyone else.",
    )


Triple = tuple[float, float, float]

weights_option = click.option(
    "--weights/--no-weights",
    default=None,
    help="Copy the ONNX files into the pack, for use offline.  "
    "[default: where they lie in the pack or beside the card that was given]",
)

# For a command that embeds the photos of its DATA.
embedding_options = together(faces, face("largest"), model, pipeline)


def check_std(context: click.Context, option: click.Parameter, std: Triple | None) -> Triple | None:
    """torchvision's values, or a factor such as 1/128, would give a network that runs and sees nothing."""
    if std and 0 < max(std) < 1:
        raise click.BadParameter(
            "it divides values from 0 to 255. Multiply a mean and a deviation for 0 to 1, such as "
            "torchvision's, by 255"
        )
    return std


def shell_line(*words: object) -> str:
    """A suggested command, which can be pasted even where a path has spaces."""
    return shlex.join(map(str, words))


def pack_name(folder: Path) -> str:
    return folder.resolve().name


def holds_weights(pack: Pack) -> bool:
    """Whether any weights are found through a card's own folder, which a new pack would not search."""
    return any(
        card.folder and (file := find_weights(card)) and file.is_relative_to(card.folder)
        for card in pack.cards
    )
