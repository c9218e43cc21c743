"""From a card to a running network."""

from collections.abc import Sequence

from facecov._util.files import StrPath
from facecov.errors import InputError
from facecov.models.card import Card
from facecov.models.card_io import show_terms
from facecov.models.ranges import shipped_ranges
from facecov.models.weights import obtain_weights
from facecov.runtime.graph_spec import GraphSpec
from facecov.runtime.session import Session, open_session


def graph_spec(card: Card, layers: tuple[str, ...] = ()) -> GraphSpec:
    """An int8 file has lost its layers' names, and gives the channel means that it was made with."""
    size = card.crop.size if card.crop else None
    return GraphSpec(card.sha256, card.normalisation, size, () if card.int8 else layers)


def open_model(
    card: Card,
    *,
    folders: Sequence[StrPath] = (),
    device: str = "auto",
    threads: int = 1,
    layers: tuple[str, ...] = (),
    fastest: bool = False,
) -> Session:
    """The weights are looked for, and then fetched, only where the prepared graph is not cached.

    `fastest` allows an int8 form that is equivalent to the card's own.
    """
    show_terms(card)
    if card.int8:
        if device not in ("auto", "cpu"):
            raise InputError(f"int8 runs on the CPU only, not on {device}")
        device = "cpu"
    spec, ranges = graph_spec(card, layers), shipped_ranges(card) if fastest else None
    return open_session(
        spec, lambda: obtain_weights(card, folders), device=device, threads=threads, ranges=ranges
    )
