"""Passing the options of `facecov-eval` to `facecov.audit`, and printing what it finds."""

import csv
import shlex
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click
import numpy as np
from click.core import ParameterSource

from facecov.protocols import Protocol, ScoreProtocol
from facecov.report.audit import Audit, audit
from facecov.report.terminal import format_conclusions, format_results

_STATUSES = {"pass": 0, "fail": 1, "inconclusive": 3}


def run(read: Callable[[], Protocol | ScoreProtocol], *, list_faces: bool = False, **options: Any) -> None:
    """Each of the `options` is a keyword of `facecov.audit` or of `facecov.evaluate`, by the same name."""
    options["threshold"] = options["threshold"] or None
    if options["fmr"] is not None and options["threshold"] is not None:
        raise click.UsageError("give --fmr or --threshold, not both")
    if options.get("show_faces") and options["out"] is None:
        raise click.UsageError("--show-faces puts faces in report.html, so it needs --out")
    if list_faces:
        protocol = read()
        assert isinstance(protocol, Protocol)  # `scores` lacks the option
        _list_faces(protocol)
        return
    context = click.get_current_context()
    if context.get_parameter_source("mirror") is ParameterSource.DEFAULT:
        del options["mirror"]  # a face table's own setting then holds
    command = shlex.join([Path(sys.argv[0]).name, *map(_without_folders, sys.argv[1:])])
    report = audit(read, command=command, on_result=_print, **options)
    if report.verdict is not None:
        context.exit(_STATUSES[report.verdict.outcome])


def _print(report: Audit) -> None:
    click.echo(f"{format_results(report.results)}\n\n{format_conclusions(report)}")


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


def _without_folders(argument: str) -> str:
    """A report is handed on, and the folders above a file often name a user, a client or a site."""
    option = argument[: argument.find("=") + 1] if argument.startswith("--") else ""
    path = Path(argument.removeprefix(option))
    with suppress(OSError):  # too long for a path
        if len(path.parts) > 1 and (path.is_absolute() or path.parent.is_dir()):
            return f"{option}.../{path.name}"
    return argument
