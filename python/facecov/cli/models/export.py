"""facecov models export"""

from pathlib import Path
from typing import Literal

import click
from click.core import ParameterSource

from facecov.cli.options import Triple, check_std
from facecov.models.card import ARCFACE_CROP
from facecov.runtime.graph_spec import Normalisation
from facecov.training import require_torch
from facecov.training.recipe import NORMALISATION, square_crop

_MODULE_OPTIONS = ("weights", "size", "channels", "mean", "std")


@click.command(
    "export",
    epilog="""\b
Examples:
  facecov models export runs/mine --out packs/mine
  facecov models export --module net.py:build --weights net.pt --out packs/net""",
)
@click.argument("checkpoints", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The pack's folder."
)
@click.option(
    "--name", "names", multiple=True, help="A network's name. Repeats.  [default: its run's or file's]"
)
@click.option(
    "--module",
    metavar="FILE.py:NAME",
    help="Your own torch.nn.Module, or a function that makes one. PACKAGE.MODULE:NAME also works.",
)
@click.option(
    "--weights",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The module's state dict, loaded as weights only.",
)
@click.option(
    "--size", default=ARCFACE_CROP.size[0], show_default=True, help="The side of the module's crop."
)
@click.option(
    "--channels", type=click.Choice(["rgb", "bgr"]), default="rgb", show_default=True, help="Its order."
)
@click.option(
    "--mean", nargs=3, default=NORMALISATION.mean, show_default=True, help="Subtracted from 0-255 values."
)
@click.option(
    "--std",
    nargs=3,
    default=NORMALISATION.std,
    show_default=True,
    callback=check_std,
    help="Divides them afterwards.",
)
@click.pass_context
def command(
    ctx: click.Context,
    checkpoints: tuple[Path, ...],
    out: Path,
    names: tuple[str, ...],
    module: str | None,
    weights: Path | None,
    size: int,
    channels: Literal["rgb", "bgr"],
    mean: Triple,
    std: Triple,
) -> None:
    """Turn checkpoints of `facecov train`, or a PyTorch module, into a pack.

    Each network becomes an ONNX file with a free batch axis and a card, checked against PyTorch's output.
    """
    if bool(checkpoints) == (module is not None):
        raise click.UsageError("give either checkpoints or --module")
    for option in _MODULE_OPTIONS:
        if checkpoints and ctx.get_parameter_source(option) != ParameterSource.DEFAULT:
            raise click.UsageError(f"--{option} goes with --module: a checkpoint knows its own")
    if names and len(names) != (len(checkpoints) or 1):
        raise click.UsageError("give one --name for each network, or none")
    require_torch()
    from facecov.training.export import card_file, export_pack
    from facecov.training.exportable import Exportable, default_name, from_checkpoint, load_module

    if module is None:
        named = zip(checkpoints, names or map(default_name, checkpoints), strict=True)
        sources = [from_checkpoint(path, name) for path, name in named]
    else:
        name = names[0] if names else default_name(weights or out)
        sources = [
            Exportable(
                name, load_module(module, weights), square_crop(size), Normalisation(channels, mean, std)
            )
        ]
    for network in export_pack(sources, out):
        click.echo(f"{out / network.card.file}: cosine to PyTorch {network.cosine:.6f}")
        if network.gender_card:
            click.echo(f"{out / card_file(network.gender_card)}: its gender head, for --gender-model")
    click.echo(f"{out} is a pack. `facecov fit` gives it the thresholds that verifying needs.")
