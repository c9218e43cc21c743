"""What `facecov-eval` does with a protocol: label it, evaluate it, and report."""

import csv
import logging
import shlex
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np
from click.core import ParameterSource

import facecov
from facecov.evaluation.gate import Requirement, judge
from facecov.evaluation.results import Results
from facecov.evaluation.stress.sample import DEFAULT_PAIRS
from facecov.evaluation.stress_results import Stress
from facecov.evaluation.systems import choose_packs
from facecov.faces.detection.policy import Policy
from facecov.faces.settings import SETTING_NAMES
from facecov.models.pack import Pack
from facecov.protocols import Protocol, ScoreProtocol, with_labels
from facecov.report.audit import FILE_NAMES, Audit
from facecov.report.conclusions import format_conclusions
from facecov.report.folder import check_folder
from facecov.report.terminal import format_results

_STATUSES = {"pass": 0, "fail": 1, "inconclusive": 3}
_WORST_PAIRS = 12  # of each kind

_log = logging.getLogger(__name__)


def run(
    read: Callable[[], Protocol | ScoreProtocol],
    *,
    out: Path | None,
    labels: Sequence[Path],
    by: Sequence[str],
    require: Sequence[str],
    list_faces: bool = False,
    face: Policy | None = None,
    model: Sequence[str] = (),
    stress: bool = False,
    stress_pairs: int | None = None,
    show_faces: bool = False,
    **keywords: Any,
) -> None:
    """`keywords` are those of `facecov.evaluate`."""
    if keywords["fmr"] is not None and keywords["threshold"] is not None:
        raise click.UsageError("give --fmr or --threshold, not both")
    if show_faces and out is None:
        raise click.UsageError("--show-faces puts faces in report.html, so it needs --out")
    context = click.get_current_context()
    if context.get_parameter_source("mirror") is ParameterSource.DEFAULT:
        del keywords["mirror"]  # a face table's own setting then holds
    requirements = [Requirement.parse(text) for text in require]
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
            if protocol.faces.is_embedded:
                _log.warning("--face does not change the faces that this table holds: give it to `embed`")
            protocol = replace(protocol, rule=replace(protocol.rule, policy=face))

    stress = stress or stress_pairs is not None
    pack_threshold = bool(requirements) and keywords["threshold"] is None
    pack = _first_pack(protocol, model, keywords) if stress or pack_threshold else None
    if stress and pack is None:
        raise click.UsageError(
            "--stress changes photos and embeds them again, so it needs photos and their --model"
        )
    if pack_threshold and pack is None:
        raise click.UsageError(
            "--require needs --threshold here: no known pack made these scores, and a gate must not "
            "judge at a threshold chosen on the same data"
        )
    results = facecov.evaluate(
        protocol,
        model=model,
        by=tuple(dict.fromkeys([*by, *(each.by for each in requirements if each.by)])),
        pack_threshold=pack_threshold,
        worst=_WORST_PAIRS * show_faces,
        **keywords,
    )
    verdict = judge(results, requirements, pack=pack) if requirements else None
    audit = Audit(
        results, verdict, command=shlex.join([Path(sys.argv[0]).name, *map(_without_folders, sys.argv[1:])])
    )
    try:
        if stress and pack is not None and isinstance(protocol, Protocol):
            audit = replace(
                audit, stress=_stress(protocol, results, pack, stress_pairs or DEFAULT_PAIRS, keywords)
            )
    finally:
        _report(audit, out)  # a stress test that is interrupted does not cost the evaluation
    if verdict is not None:
        context.exit(_STATUSES[verdict.outcome])


def _first_pack(
    protocol: Protocol | ScoreProtocol, model: Sequence[str], keywords: dict[str, Any]
) -> Pack | None:
    """None where no known pack is behind the scores."""
    if not isinstance(protocol, Protocol) or protocol.synthetic or keywords["embeddings"]:
        return None
    return next(iter(choose_packs(model, protocol.faces).values()), None)


def _stress(protocol: Protocol, results: Results, pack: Pack, pairs: int, keywords: dict[str, Any]) -> Stress:
    # Imported here, since scores and embeddings need no image library.
    from facecov.evaluation.stress import stress_test
    from facecov.faces.pipeline import Pipeline

    settings = {name: keywords[name] for name in SETTING_NAMES - {"mirror"}}
    assert results.faces is not None
    assert results.faces.signature is not None
    pipeline = Pipeline(pack, mirror=results.faces.signature.mirror, **settings)
    return stress_test(protocol, results, pipeline, pairs=pairs)


def _report(audit: Audit, out: Path | None) -> None:
    try:
        if out is not None:
            audit.write(out)
    finally:
        # Files first, so that a closed pipe loses none; the table shows even where the disk is full.
        click.echo(f"{format_results(audit.results)}\n\n{format_conclusions(audit)}")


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
