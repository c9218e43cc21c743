"""facecov models: the catalogue, and making packs from it."""

from pathlib import Path

import click

from facecov._util.text import columns, printable
from facecov.cli import options
from facecov.cli.models import add, export
from facecov.cli.options import holds_weights, pack_name, shell_line, weights_option
from facecov.models.card import Card
from facecov.models.card_io import catalogue, load_card
from facecov.models.pack import Network, Pack
from facecov.models.pack_io import load_pack, save_pack, shipped_packs
from facecov.models.weights import find_weights, obtain_weights


@click.group("models", epilog="Example: facecov models list")
def command() -> None:
    """List, fetch and add models, and join them into packs."""


@command.command("list", epilog="Example: facecov models list --models weights/")
@options.models
def list_models(models: tuple[Path, ...]) -> None:
    """Show the models and packs that facecov knows, and which weights are on this machine."""

    def whereabouts(card: Card) -> str:
        return "here" if find_weights(card, models) else "to fetch" if card.source else "bring your own"

    cards = [("Model", "Role", "Weights", "Tested", "Terms", "Published accuracy")] + [
        (
            card.name,
            card.role,
            whereabouts(card),
            "yes" if card.tested else "untested",
            card.licence,
            card.accuracy,
        )
        for card in sorted(catalogue(), key=lambda card: card.role)
    ]
    packs = [("Pack", "Models", "Description")] + [
        (pack.name, ", ".join(card.name for card in pack.cards), pack.description)
        for pack in map(load_pack, shipped_packs())
    ]
    click.echo("\n\n".join("\n".join(columns(rows, len(rows[0]))) for rows in (cards, packs)))


@command.command(epilog="Example: facecov models fetch default auraface")
@click.argument("names", nargs=-1, required=True)
@options.models
def fetch(names: tuple[str, ...], models: tuple[Path, ...]) -> None:
    """Download the weights of each of NAMES, a model or a pack, from their publisher into the cache."""

    def cards_of(name: str) -> tuple[Card, ...]:
        is_pack = name in shipped_packs() or (Path(name).is_dir() and name not in known)
        return load_pack(name).cards if is_pack else (load_card(name),)

    known = {card.name for card in catalogue()}
    for card in dict.fromkeys([card for name in names for card in cards_of(name)]):
        click.echo(printable(f"{card.name} ({_terms(card)}): {obtain_weights(card, models)}"))


@command.command(epilog="Example: facecov models pack sface mine.toml --out packs/both")
@click.argument("networks", nargs=-1, required=True)
@click.option("--out", required=True, type=click.Path(path_type=Path), help="The pack's folder.")
@click.option("--detector", default="yunet", show_default=True, metavar="NAME_OR_CARD")
@weights_option
@options.models
def pack(
    networks: tuple[str, ...], out: Path, detector: str, weights: bool | None, models: tuple[Path, ...]
) -> None:
    """Join NETWORKS into a pack: names from the catalogue, or cards from `facecov models add`.

    Their scores are averaged. The pack can be evaluated at once; `facecov fit` gives it thresholds.
    """
    joined = Pack(pack_name(out), load_card(detector), tuple(Network(load_card(name)) for name in networks))
    save_pack(joined, out, weights=holds_weights(joined) if weights is None else weights, folders=models)
    for card in joined.cards:
        click.echo(printable(f"{card.name} ({_terms(card)})"))
    fit = f"facecov fit DATA --model {shell_line(out)} --out PACK"
    click.echo(printable(f"{out} is a pack. For thresholds, run: {fit}"))


@command.command(epilog="Example: facecov models clean packs/ours")
@click.argument("folder", metavar="PACK", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--out", type=click.Path(path_type=Path), help="Write a clean copy here.  [default: PACK]")
def clean(folder: Path, out: Path | None) -> None:
    """Rewrite a PACK fitted by facecov 0.1.0, from which its people's names can be guessed.

    Its scores and thresholds stay the same, and this machine still recognises its people.
    """
    old = load_pack(folder.absolute())
    save_pack(old, out or folder, weights=out is not None and holds_weights(old))
    click.echo(printable(f"{out or folder} holds nothing from which names can be guessed."))
    if old.fitted_subjects:
        click.echo("Earlier copies still do: replace them.")


def _terms(card: Card) -> str:
    notes = [
        card.licence,
        *["NOT for commercial use"] * card.non_commercial,
        *([] if card.tested else ["untested"]),
    ]
    return "; ".join(notes)


command.add_command(add.command)
command.add_command(export.command)
