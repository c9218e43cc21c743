"""facecov fit"""

from __future__ import annotations

from dataclasses import replace
from functools import reduce
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import click
import numpy as np

from facecov._util.text import columns, printable
from facecov.cli.options import embedding_options, holds_weights, pack_name, shell_line, weights_option
from facecov.faces.detection.policy import FaceRule, Policy
from facecov.models.pack import VERIFYING_FMR
from facecov.models.pack_io import check_destination, load_pack, save_pack
from facecov.models.weights import obtain_weights

if TYPE_CHECKING:
    from facecov.faces.table import FaceTable
    from facecov.fitting import Fit


@click.command("fit", epilog="Example: facecov fit people/ --out packs/ours --weights")
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--out", required=True, type=click.Path(path_type=Path), help="The new pack's folder.")
@click.option(
    "--thresholds-only", is_flag=True, help="Learn no TPE or fusion, and spend all people on the thresholds."
)
@click.option(
    "--across", metavar="COLUMN", help="Use only pairs that differ in it, such as ID photo against selfie."
)
@click.option(
    "--worst-group", metavar="COLUMN", help="Set thresholds at which each of its groups meets the FMR."
)
@click.option(
    "--labels",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="Those columns, by path or by subject, where DATA lacks them. Repeats.",
)
@click.option("--seed", default=0, type=click.IntRange(min=0), show_default=True)
@weights_option
@embedding_options
def command(
    data: Path,
    out: Path,
    thresholds_only: bool,
    across: str | None,
    worst_group: str | None,
    labels: tuple[Path, ...],
    seed: int,
    weights: bool | None,
    faces: Path | None,
    face: Policy,
    model: str,
    precision: str,
    **settings: Any,
) -> None:
    """Fit the pack --model to the people in DATA, a folder with one subfolder for each, or a face table.

    It learns a TPE for each network and their fusion, and keeps the steps that help on unseen people. It
    then sets the threshold for each false match rate on people that no step has seen. A network without a
    guard against shared flaws gets one. With --precision int8 it also quantises the networks on these photos,
    and sets thresholds for that form too.
    """
    from facecov import fitting
    from facecov.fitting.data import embedded
    from facecov.fitting.fitter import check_size
    from facecov.fitting.guard import coverage
    from facecov.protocols import Protocol, open_faces, with_labels

    pack, table, described = load_pack(model), open_faces(data), printable(data.resolve().name)
    table = reduce(with_labels, labels, Protocol(described, table)).faces
    weights = holds_weights(pack) if weights is None else weights
    # Whatever can be refused is refused before the photos are embedded.
    check_destination(out)
    check_size(table, described, across, worst_group)
    for card in pack.cards if weights else ():
        obtain_weights(card, settings["models"])

    first = "auto" if precision == "int8" else precision  # the int8 form is yet to be made
    table = embedded(pack, table, FaceRule(face), faces, precision=first, **settings)
    fitted = fitting.fit(
        pack,
        table,
        described,
        seed=seed,
        thresholds_only=thresholds_only,
        across=across,
        worst_group=worst_group,
        threads=settings["threads"],
    )
    fitted = replace(fitted, pack=fitting.add_guards(fitted.pack, table, seed=seed, **settings))
    with TemporaryDirectory(prefix="facecov-") as scratch:
        if precision == "int8":
            fitted = fitting.add_int8(fitted, table, scratch, seed=seed, **settings)
        aims = (f", across {across}" if across else "") + (f", worst {worst_group}" if worst_group else "")
        description = printable(f"{pack.name}{aims}, fitted on {described}")
        named = replace(fitted.pack, name=pack_name(out), description=description)
        save_pack(named, out, weights=weights, folders=settings["models"])
    sections = (
        _people(fitted, table),
        _steps(fitted),
        _thresholds(fitted),
        coverage(fitted.pack),
        _advice(fitted, out, settings["mirror"]),
    )
    click.echo("\n\n".join("\n".join(map(printable, lines)) for lines in sections if lines))


def _people(fitted: Fit, table: FaceTable) -> list[str]:
    from facecov.fitting.people import People
    from facecov.protocols.across import NO_KIND

    split = fitted.split
    parts = {"learning": split.learning, "judging steps": split.judging, "thresholds": split.calibrating}
    rows = [(use, f"{len(part):,}", f"{len(part.rows):,}") for use, part in parts.items() if len(part)]
    lines = columns([("Used for", "People", "Faces"), *rows])
    if fitted.across:
        lines.append(f"Only pairs that differ in {fitted.across} are used.")
    if unlabelled := np.count_nonzero(split.calibrating.kinds == NO_KIND):
        lines.append(f"{unlabelled:,} photos have no {fitted.across}, and are left out.")
    if faceless := len(table) - len(People.of(table).rows):
        pairs = fitted.thresholds["float"].failures.genuine_pairs
        lines.append(
            f"{faceless:,} of {len(table):,} photos have no usable face. Each TAR counts their "
            f"{pairs:,} genuine pairs among the people of the thresholds as rejected."
        )
    return lines


def _steps(fitted: Fit) -> list[str]:
    rows = [
        (
            step.name,
            step.verdict,
            f"{100 * step.gain.mean:+.2f} ± {100 * step.gain.error:.2f}" if step.gain else "",
            _percent(step.tar),
        )
        for step in fitted.steps
    ]
    legend = [
        "Gain: points of TAR at low FARs on the judging people, ± one standard error. It decides.",
        "TAR: on the people of the thresholds, whom no step has seen.",
    ]
    if fitted.whitening:
        legend = [
            "Gain: points of TAR at low FARs, ± one standard error. It decides.",
            "The people are too few to divide, so each pair is scored by a TPE that saw neither of its two.",
        ]
    return columns([("Step", "", "Gain", f"TAR at FAR {fitted.far:g}"), *rows], 2) + legend if rows else []


def _thresholds(fitted: Fit) -> list[str]:
    header = ["FMR"]
    rows = {fmr: [f"{fmr:g}"] for fmr in fitted.thresholds["float"].points}
    for precision, found in fitted.thresholds.items():
        header += [
            f"{precision} {name}".removeprefix("float ") for name in ("Threshold", "False matches", "TAR")
        ]
        for fmr, point in found.points.items():
            rows.setdefault(fmr, []).extend(
                [f"{point.threshold:.4f}", f"{point.false_matches:,}", _percent(point.tar)]
            )
    if groups := fitted.thresholds["float"].worst_groups:
        header.append(f"Worst {fitted.worst_group}")
        for fmr, group in groups.items():
            rows[fmr].append(group)
    legend = ["False matches are the worst group's, and TAR is everyone's."] if groups else []
    return columns([header, *rows.values()]) + legend


def _advice(fitted: Fit, out: Path, mirror: bool) -> list[str]:
    found = fitted.thresholds["float"]
    lowest, kept = found.lowest_fmr, found.calibration
    lines = [f"{kept.impostor_pairs:,} pairs of {kept.subjects:,} people support FMRs down to {lowest:g}."]
    if len(fitted.split.learning) and not fitted.worst_group and fitted.reach_without_steps < lowest:
        lines.append(
            f"With --thresholds-only, all of the people would support {fitted.reach_without_steps:g}."
        )
    if unused := [network.card.name for network in fitted.pack.networks if not network.weight]:
        lines.append(f"Weight 0, so a pack without them scores the same and is faster: {', '.join(unused)}.")
    needed = [
        *(["--fmr", f"{lowest:g}"] if lowest > VERIFYING_FMR else []),
        *([] if mirror else ["--no-mirror"]),
        *(["--precision", "int8"] if "int8" in fitted.thresholds else []),
    ]
    return [*lines, f"To use it, run: facecov-verify A B --model {shell_line(out, *needed)}"]


def _percent(rate: float | None) -> str:
    return "" if rate is None else f"{rate:.2%}"
