"""The activation ranges that facecov ships, for the networks whose int8 form is measured to equal float."""

from pathlib import Path

from facecov.models.card import Card
from facecov.models.card_io import CATALOGUE
from facecov.models.signature import card_digest

SHIPPED = CATALOGUE / "ranges"


def ranges_file(card: Card) -> Path:
    """Named for the weights and their preprocessing, whichever pack holds them. It need not exist."""
    return SHIPPED / f"{card_digest(card)[:16]}.npz"


def shipped_ranges(card: Card) -> bytes | None:
    file = ranges_file(card)
    return file.read_bytes() if file.is_file() else None
