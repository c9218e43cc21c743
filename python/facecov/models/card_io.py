"""Cards as TOML files, and the catalogue of them that ships with facecov."""

import re
from dataclasses import replace
from pathlib import Path

from facecov import _core
from facecov._util.files import StrPath
from facecov.errors import InputError, warn_once
from facecov.models.card import Card
from facecov.models.records import from_table, read_toml, to_table, write_toml

CATALOGUE = Path(_core.__file__).parent / "cards"

_LANDMARKS = 5
_MAX_CROP_SIDE = 1024


def catalogue() -> tuple[Card, ...]:
    return tuple(load_card(file.stem) for file in sorted(CATALOGUE.glob("*.toml")))


def load_card(name_or_file: StrPath) -> Card:
    """A card of the catalogue, or a user's .toml file, whose weights may lie beside it."""
    file = Path(name_or_file)
    if file.suffix.lower() == ".toml":
        return replace(_read(file), folder=file.absolute().parent)
    if file.suffix.lower() == ".onnx":
        raise InputError(f"{file} needs a card, which `facecov models add` writes for an embedding network")
    names = sorted(shipped.stem for shipped in CATALOGUE.glob("*.toml"))
    if str(name_or_file) not in names:
        raise InputError(f"no model is named {name_or_file}: give a card's .toml file, or {', '.join(names)}")
    return _read(CATALOGUE / f"{name_or_file}.toml")


def show_terms(card: Card) -> None:
    if card.non_commercial:
        warn_once(f"{card.name} is not for commercial use (its terms: {card.licence})")


def card_name(text: str) -> str:
    """`text` in the characters that a card's name allows."""
    return re.sub(r"[^\w.+-]+", "-", text).strip(".+-")


def save_card(card: Card, file: StrPath) -> None:
    check_card(card, Path(file))
    write_toml(Path(file), to_table(card))


def check_card(card: Card, path: Path) -> None:
    """Refuses values that have the right type and make no sense. `path` is for the message."""
    crop, source = card.crop, card.source
    rules = [
        (re.fullmatch(r"\w[\w.+-]*", card.name), "its name may hold only letters, digits and _ . + -"),
        (card.name != "fusion", "that name is reserved for the fused score"),
        (re.fullmatch(r"[0-9a-f]{64}", card.sha256), "sha256 must be 64 lower-case hexadecimal digits"),
        (min(card.normalisation.std) > 0, "normalisation.std must be above 0"),
        (card.output >= 0, "output must not be negative"),
        ((card.role == "detector") == (card.decoder is not None), "only a detector has a decoder, and must"),
        (card.role == "detector" or crop, "crop is missing"),
        (
            not crop or card.role == "liveness" or len(set(crop.template)) == _LANDMARKS,
            f"crop.template needs {_LANDMARKS} distinct points",
        ),
        (
            not crop or all(0 < side <= _MAX_CROP_SIDE for side in crop.size),
            f"crop.size must lie between 1 and {_MAX_CROP_SIDE}",
        ),
        (
            card.role != "gender" or {"female", "male"} <= set(card.classes),
            "classes must name female and male",
        ),
        (
            card.role != "liveness" or ("live" in card.classes and crop and (crop.box_scale or 0) >= 1),
            "classes must name live, and crop.box_scale must be at least 1",
        ),
        (not source or (source.repo is None) != (source.url is None), "source needs either repo or url"),
        (not source or source.revision is None or source.repo, "source.revision needs source.repo"),
    ]
    for holds, fault in rules:
        if not holds:
            raise InputError(f"{path}: card {card.name}: {fault}")


def _read(file: Path) -> Card:
    card = from_table(Card, read_toml(file), file)
    check_card(card, file)
    return card
