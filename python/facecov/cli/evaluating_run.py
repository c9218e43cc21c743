"""What `facecov-eval` does with a protocol: label it, evaluate it, and report."""

import csv
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np

import facecov
from facecov.faces.policy import Policy
from facecov.protocols import Protocol, ScoreProtocol, with_labels
from facecov.report.data_files import FILE_NAMES, write_data_files
from facecov.report.folder import check_folder, report_folder
from facecov.report.terminal import format_results


def run(
    read: Callable[[], Protocol | ScoreProtocol],
    *,
    out: Path | None,
    labels: Sequence[Path],
    list_faces: bool = False,
    face: Policy | None = None,
    model: Sequence[str] = (),
    **keywords: Any,
) -> None:
    """`keywords` are those of `facecov.evaluate`."""
    if keywords["fmr"] is not None and keywords["threshold"] is not None:
        raise click.UsageError("give --fmr or --threshold, not both")
    if out is not None:
        check_folder(out, FILE_NAMES)
    protocol = read()
    for file in labels:
        protocol = with_labels(protocol, file)
    if isinstance(protocol, Protocol):
        if list_faces:
            _list_faces(protocol)
            return
        if face is not None:
            protocol = replace(protocol, rule=replace(protocol.rule, policy=face))

    results = facecov.evaluate(protocol, model=model or None, **keywords)
    try:
        if out is not None:
            with report_folder(out) as staging:
                write_data_files(results, staging)
    finally:
        # Files first, so that a closed pipe loses none; the table shows even where the disk is full.
        click.echo(format_results(results))


def _list_faces(protocol: Protocol) -> None:
    faces = protocol.faces
    root = faces.root.resolve()
    columns = {"path": faces.paths, "subject": faces.subjects}
    if not protocol.synthetic:
        columns["file"] = np.array([str(root / path) for path in faces.paths], object)
    if np.isfinite(faces.boxes).any():
        boxes = np.where(np.isnan(faces.boxes), "", faces.boxes.astype(str))
        columns |= dict(zip(("x", "y", "width", "height"), boxes.T, strict=True))
    with click.open_file("-", "w", encoding="utf-8", errors="surrogateescape") as stdout:
        writer = csv.writer(stdout, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows(zip(*columns.values(), strict=True))
