"""`facecov.evaluate`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from facecov._util.arrays import Floats
from facecov._util.files import StrPath
from facecov._util.threads import usable_cores
from facecov.cluster import connect
from facecov.errors import InputError, short_errors
from facecov.evaluation.face_run import FaceRun
from facecov.evaluation.request import Request
from facecov.evaluation.results import DEFAULT_FMR, FARS, Results
from facecov.evaluation.roc.exact import Targets
from facecov.evaluation.score_run import evaluate_scores
from facecov.evaluation.slicing import slices
from facecov.evaluation.systems import (
    Embeddings,
    Models,
    choose_packs,
    named_embeddings,
    systems_from_embeddings,
    systems_from_packs,
    with_embeddings,
)
from facecov.faces.settings import SETTING_NAMES, Settings
from facecov.faces.store.current import signature_of
from facecov.faces.table import FaceTable
from facecov.models.pack import VERIFYING_FMR, Fusion
from facecov.protocols.across import only_across
from facecov.protocols.protocol import Protocol, ScoreProtocol

if TYPE_CHECKING:
    from typing_extensions import Unpack


@short_errors()
def evaluate(
    protocol: Protocol | ScoreProtocol,
    *,
    by: slices.By = (),
    across: str | None = None,
    model: Models = None,
    embeddings: Embeddings = (),
    fuse: bool = True,
    tpe: Mapping[str, Floats] = {},
    fusion: Fusion | None = None,
    faces: StrPath | None = None,
    fars: Sequence[float] = FARS,
    fmr: float | None = None,
    threshold: float | Sequence[float] | None = None,
    pack_threshold: bool = False,
    sensitivity: bool = False,
    worst: int = 0,
    pair_scores: bool = False,
    intervals: bool = True,
    default_slices: bool = True,
    scheduler: str | None = None,
    **settings: Unpack[Settings],
) -> Results:
    """Measure each system's errors on all of a protocol's pairs and on each slice of them.

    Args:
        protocol: The faces and pairs, or the scores, from `facecov.protocols`.
        by: More slices: `"camera"`, a crossing such as `"gender,indoor"`, or bins as in `"age:0:30:100"`.
        across: Compare only pairs whose faces differ in this column, such as ID photo against selfie.
        model: A pack, or several to compare. By default the table's own embeddings, or the default pack.
        embeddings: Any model's vectors, one row for each face: .npy files or arrays. Several are fused.
        fuse: False compares each of the `embeddings` with the first instead, as packs are compared.
        tpe: Projections for `embeddings`, by name, each of shape (out, in).
        fusion: The rule for `embeddings`; by default the paper's, where the table has detection scores.
        faces: A face table to keep the embeddings in, and to reuse.
        fars: The false accept rates at which to give the true accept rate.
        fmr: Sets the common threshold on these pairs; by default 1e-3.
        threshold: The common threshold, instead of `fmr`; or one for each system that is compared.
        pack_threshold: Take the pack's calibrated threshold for `fmr` (by default 1e-4) instead.
        sensitivity: Add the paper's table over `thr` and `alpha`.
        worst: How many of the worst false matches, and false non-matches, to name.
        pair_scores: Give the results `pair_scores`, which yields every pair's scores as Arrow batches.
        intervals: False leaves out the confidence intervals, and saves their time and memory.
        default_slices: The paper's slices and those measured from the photos, where their columns exist.
        scheduler: The address of a Dask cluster, which then embeds the photos and scores all pairs.
        settings: `models`, `device`, `threads`, `mirror` and `precision`, as for `Verifier`; and
            `aligned`, which by default is true where the photos plainly are aligned crops.

    Returns:
        Each system's rates, overall and by slice. `to_json()` gives them as report.json holds them.

    Raises:
        InputError: A file or an option is bad, or the protocol cannot give what is asked for.
        FacecovError: The weights, the device or the cluster cannot be reached.

    Example:
        results = facecov.evaluate(facecov.protocols.demo(), by=["gender,indoor"], fmr=1e-4)
        print(results.overall.at_threshold.fnmr_interval)
    """
    if unknown := sorted(settings.keys() - SETTING_NAMES):
        raise TypeError(f"evaluate() got an unexpected keyword argument {unknown[0]!r}")
    check_protocol(protocol)
    if threshold is not None and (fmr is not None or pack_threshold):
        raise InputError("give a threshold or an FMR, not both")
    default_rate = VERIFYING_FMR if pack_threshold else DEFAULT_FMR
    rate = default_rate if fmr is None else fmr
    targets = Targets(
        tuple(dict.fromkeys(map(float, np.ravel(fars)))),
        float(rate),
        None if threshold is None else tuple(map(float, np.ravel(threshold))),
    )
    threads = usable_cores(settings.get("threads"))
    own_embeddings = named_embeddings(embeddings)
    request = Request(
        by=slices.parse(by),
        default_slices=default_slices,
        targets=targets,
        threshold_from="data" if threshold is None else "given",
        intervals=intervals,
        threads=threads,
    )

    if across:
        protocol = only_across(protocol, across)
    if isinstance(protocol, ScoreProtocol):
        unusable = {
            "a model": model,
            "embeddings": own_embeddings,
            "a face table": faces,
            "a sensitivity table": sensitivity,
            "a scheduler": scheduler,
            "--scores": pair_scores,
            "--no-fuse": not fuse,
        }
        _refuse(unusable | {"a pack's threshold": pack_threshold, "faces to show": worst}, "a score file")
        _check_thresholds(targets, len(protocol.systems))
        return evaluate_scores(protocol, request)

    table = protocol.faces
    _require_subjects(table, impostors=threshold is None and not pack_threshold)
    if protocol.synthetic:
        _refuse({"a model": model}, "synthetic data")
    if own_embeddings:
        _refuse({"a model": model, "a face table": faces}, "a run on embeddings")
    packs = {} if own_embeddings else choose_packs(model, table)
    if packs and not model and table.signature and table.is_embedded:
        settings.setdefault("mirror", table.signature.mirror)  # so that the table's own embeddings serve
    if packs:
        own_rules = {"TPE matrices": tpe, "a fusion rule": fusion, "--no-fuse": not fuse}
        _refuse(own_rules, "a run of a pack, which has its own rules,")
    elif not fuse:
        _refuse({"TPE matrices": tpe, "a fusion rule": fusion}, "a comparison of embeddings")
    _check_thresholds(targets, len(packs) or (1 if fuse else len(own_embeddings or table.embeddings)))
    if pack_threshold:
        if not packs:
            raise InputError("only a pack has a calibrated threshold; give one with --threshold")
        calibrated = tuple(pack.threshold(signature_of(pack, settings), rate) for pack in packs.values())
        request = replace(request, targets=replace(targets, thresholds=calibrated), threshold_from="pack")

    if own_embeddings:
        table = with_embeddings(table, own_embeddings)
    with connect(scheduler) as cluster:
        run = FaceRun(protocol, request, cluster)
        if packs:
            systems = systems_from_packs(packs, protocol, faces, settings, cluster)
        else:
            systems = systems_from_embeddings(table, tpe, fusion, threads, fuse=fuse)
        if request.threshold_from == "data":
            for system in systems:
                system.require_faces()
        return run.results(systems, sensitivity=sensitivity, worst=worst, pair_scores=pair_scores)


def check_protocol(protocol: object) -> None:
    if not isinstance(protocol, Protocol | ScoreProtocol):
        raise InputError(
            f"a {type(protocol).__name__} is no protocol: read it with facecov.protocols.scores, "
            "table, pairs or folder"
        )


def _require_subjects(table: FaceTable, *, impostors: bool) -> None:
    if len(table) < 2:
        raise InputError(f"an evaluation needs at least two faces, not {len(table)}")
    if (missing := table.subjects == "").any():
        raise InputError(f"{table.paths[missing.argmax()]} has no subject, so its pairs have no label")
    if impostors and (table.subjects == table.subjects[0]).all():
        raise InputError(
            f"all faces are of one subject, {table.subjects[0]}, so no impostor pair can set a threshold: "
            "add other people, or give --threshold"
        )


def _check_thresholds(targets: Targets, systems: int) -> None:
    if targets.thresholds is not None and len(targets.thresholds) not in (1, systems):
        each = f", or one for each of the {systems} systems" if systems > 1 else ""
        raise InputError(f"give one threshold{each}, not {len(targets.thresholds)}")


def _refuse(options: Mapping[str, object], subject: str) -> None:
    for name, value in options.items():
        if value:
            raise InputError(f"{subject} cannot have {name}")
