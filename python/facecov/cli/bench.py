"""facecov-bench"""

import json
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
from tqdm import tqdm

from facecov.bench import DEFAULT_SECONDS
from facecov.cli import options
from facecov.report.plot_file import check_plot
from facecov.training import require_torch
from facecov.training.recipe import RANDOM_PACKS


@click.command(
    epilog="""\b
Examples:
  facecov-bench
  facecov-bench photos/ --model packs/mine --precision int8 --json
  facecov-bench --architecture paper --device cuda --plot paper.png"""
)
@click.argument("photos", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@click.option(
    "--plot", type=click.Path(dir_okay=False, path_type=Path), help="Draw it to this PNG, SVG or PDF file."
)
@click.option(
    "--seconds",
    type=click.FloatRange(0, 3600, min_open=True),
    default=DEFAULT_SECONDS,
    show_default=True,
    help="About how long to measure, in all.",
)
@click.option(
    "--architecture",
    type=click.Choice(list(RANDOM_PACKS)),
    help="Time this network on random weights, in place of a pack. paper: the five fused. Needs PyTorch.",
)
@options.face("largest")
@options.model
@options.pipeline
@click.pass_context
def command(
    ctx: click.Context,
    /,
    photos: tuple[Path, ...],
    as_json: bool,
    plot: Path | None,
    architecture: str | None,
    **settings: Any,
) -> None:
    """Time a pack on this device, with your PHOTOS (files or folders) or with generated ones."""
    from facecov.bench.run import STEPS, benchmark
    from facecov.bench.text import as_text

    if plot is not None:
        check_plot(plot)
    if architecture is not None:
        if settings["model"] != "default" or settings["precision"] == "int8":
            raise click.UsageError(
                "--architecture makes its own float pack: leave out --model and --precision"
            )
        settings["model"] = Path(ctx.with_resource(TemporaryDirectory(prefix="facecov-")), architecture)
        _build_apart(architecture, settings["model"])

    with tqdm(total=len(STEPS), bar_format="{l_bar}{bar}|", leave=False, disable=None) as bar:

        def announce(step: str) -> None:
            bar.n = list(STEPS).index(step)
            bar.set_description(step)

        result = benchmark(photos, announce=announce, **settings)
    click.echo(json.dumps(asdict(result)) if as_json else as_text(result))
    if plot is not None:
        from facecov.bench.plot import plot_benchmark

        plot_benchmark(result, plot)


def _build_apart(architecture: str, folder: Path) -> None:
    """In another process, so that PyTorch's memory and threads are gone before the timing starts."""
    from facecov.bench.fresh import run_python

    require_torch()
    click.echo(f"Exporting {architecture} on random weights", err=True)
    script = "import sys; from facecov.training.random_pack import random_pack; random_pack(*sys.argv[1:])"
    run_python("-c", script, architecture, folder)
