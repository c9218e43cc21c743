"""facecov train"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from facecov.cli import options
from facecov.faces.detection.policy import FaceRule, Policy
from facecov.training import require_torch
from facecov.training.recipe import ARCHITECTURES, HOLDOUT, Design, Recipe

if TYPE_CHECKING:
    from facecov.training.checkpoint import Epoch

_DATA = click.Path(exists=True, path_type=Path)


@click.command(
    "train",
    epilog="""\b
Examples:
  facecov train people/ --architecture cnn1 --out runs/cnn1
  torchrun --nproc-per-node 4 -m facecov train people/ --out runs/mine""",
)
@click.argument("data", type=_DATA)
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The run's folder. A run that is already there is resumed.",
)
@click.option(
    "--architecture",
    type=click.Choice(list(ARCHITECTURES)),
    default="iresnet50",
    show_default=True,
    help=", ".join(
        f"{name}: {known.title}" for name, known in ARCHITECTURES.items() if name.startswith("cnn")
    )
    + ".",
)
@click.option("--size", type=int, help="The side of the crop in pixels.  [default: the architecture's]")
@click.option("--width", default=Design.width, show_default=True, help="Multiplies the number of channels.")
@click.option("--epochs", default=Recipe.epochs, show_default=True)
@click.option("--batch-size", default=Recipe.batch_size, show_default=True, help="Over all processes.")
@click.option("--learning-rate", default=Recipe.learning_rate, show_default=True, help="At its peak.")
@click.option("--alpha", type=float, help="The radius of L2-softmax.  [default: twice its lower bound]")
@click.option("--seed", default=Recipe.seed, show_default=True)
@click.option(
    "--holdout", default=HOLDOUT, show_default=True, help="The share of people kept for validation."
)
@click.option("--validate", type=_DATA, help="Validate on these people instead: a folder or a face table.")
@options.face("largest")
@options.aligned
@options.model
@options.models
@click.option("--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto", show_default=True)
@options.threads
def command(
    data: Path,
    out: Path,
    architecture: str,
    size: int | None,
    width: float,
    epochs: int,
    batch_size: int,
    learning_rate: float,
    alpha: float | None,
    seed: int,
    face: Policy,
    aligned: bool | None,
    **settings: Any,
) -> None:
    """Train a network with L2-softmax on DATA: a folder of people, or a face table.

    The detector of --model finds the faces that have no landmarks yet.
    """
    recipe = Recipe(Design.of(architecture, size, width), epochs, batch_size, learning_rate, alpha, seed)
    require_torch()
    from facecov.training.run import train

    train(data, out, recipe, face=FaceRule(face, aligned=aligned), on_epoch=_print_epoch, **settings)


def _print_epoch(epoch: "Epoch") -> None:
    parts = [f"epoch {epoch.epoch:>3}", "untrained  " if epoch.loss is None else f"loss {epoch.loss:6.3f}"]
    if epoch.auc is not None and epoch.eer is not None:
        parts.append(f"unseen people: AUC {epoch.auc:.4f}, EER {epoch.eer:.2%}")
    click.echo("  ".join(parts))
