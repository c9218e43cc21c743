"""What the commands that write a pack share."""

from pathlib import Path

import click

from facecov.models.pack import Pack
from facecov.models.weights import find_weights

weights_option = click.option(
    "--weights/--no-weights",
    default=None,
    help="Copy the ONNX files into the pack, for use offline.  "
    "[default: where they lie in the pack or beside the card that was given]",
)


def pack_name(folder: Path) -> str:
    return folder.resolve().name


def holds_weights(pack: Pack) -> bool:
    """Whether any weights are found through a card's own folder, which a new pack would not search."""
    return any(
        card.folder and (file := find_weights(card)) and file.is_relative_to(card.folder)
        for card in pack.cards
    )
