"""What the commands that make a card, a pack or a training set share."""

import shlex
from pathlib import Path

import click

from facecov.cli import options
from facecov.models.pack import Pack
from facecov.models.weights import find_weights

Triple = tuple[float, float, float]

weights_option = click.option(
    "--weights/--no-weights",
    default=None,
    help="Copy the ONNX files into the pack, for use offline.  "
    "[default: where they lie in the pack or beside the card that was given]",
)

# For a command that embeds the photos of its DATA.
embedding_options = options.together(options.faces, options.face("largest"), options.model, options.pipeline)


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
