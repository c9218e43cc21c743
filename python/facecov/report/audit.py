"""`facecov.audit`: an evaluation with its findings, release gate and stress test."""

import json
import logging
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from facecov._util.choices import Device
from facecov._util.files import StrPath
from facecov._util.threads import usable_cores
from facecov.errors import InputError, short_errors
from facecov.evaluation.evaluate import check_protocol, evaluate
from facecov.evaluation.gate import Requirement, judge
from facecov.evaluation.results import Results
from facecov.evaluation.stress_results import Stress
from facecov.evaluation.systems import choose_packs, named_embeddings
from facecov.faces.detection.policy import Policy
from facecov.faces.settings import SETTING_NAMES
from facecov.models.pack import Pack
from facecov.protocols import Protocol, ScoreProtocol, with_labels
from facecov.protocols.across import only_across
from facecov.protocols.columns import Columns
from facecov.protocols.sources import Data, one_or_several
from facecov.report.exports import check_export, export_label_errors, export_scores
from facecov.report.folder import MARK, check_folder, report_folder
from facecov.report.section import Contents
from facecov.report.sections import SECTIONS
from facecov.tables.writing import write_csv

_PAGE = "report.html"

_CSV_FILES = {name: rows for section in SECTIONS for name, rows in section.csv_files.items()}

FILE_NAMES = (MARK, *_CSV_FILES, _PAGE)

_WORST_PAIRS = 12  # of each kind

_log = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False)
class Audit(Contents):
    """One run's results, with all that was concluded from them: the contents of a report."""

    def write(self, out: StrPath) -> None:
        """Replace the report in the folder `out`. It shows faces only where the results have `worst`."""
        from facecov.report.page import write_page  # a run that writes no files loads no templates

        with report_folder(out) as staging:
            text = json.dumps(self.to_json(), indent=1, allow_nan=False)
            (staging / MARK).write_text(text + "\n", encoding="utf-8")
            for name, make_rows in _CSV_FILES.items():
                header, *rows = make_rows(self)
                if rows:
                    write_csv(staging / name, [header, *rows])
            write_page(self, staging / _PAGE)


@short_errors()
def audit(
    protocol: Protocol | ScoreProtocol | Callable[[], Protocol | ScoreProtocol],
    *,
    out: StrPath | None = None,
    labels: Data | Sequence[Data] = (),
    columns: Columns = (),
    require: str | Requirement | Sequence[str | Requirement] = (),
    face: Policy | None = None,
    stress: bool = False,
    stress_pairs: int | None = None,
    show_faces: bool = False,
    label_errors: StrPath | None = None,
    scores: StrPath | None = None,
    title: str | None = None,
    device: Device = "auto",
    command: str | None = None,
    on_result: Callable[[Audit], object] | None = None,
    **options: Any,
) -> Audit:
    """Do all that `facecov-eval` does. The keywords are named after its options.

    Args:
        protocol: From `facecov.protocols`. A function that reads one is called once `out` is checked.
        out: A folder to write the report to.
        labels: Files, folders or data frames of covariates, by path or by subject.
        columns: The names that the `labels` have for their columns, as in `{"subject": "Class_ID"}`.
        require: The limits of a release gate, such as "fnmr<=0.01". They are judged at `threshold`,
            or else at the pack's threshold for `fmr`.
        face: Which face of a photo to take, in place of the protocol's own choice.
        stress: Also measure errors under graded roll, blur, exposure and more.
        stress_pairs: How many genuine pairs the stress test samples. It implies `stress`.
        show_faces: Put the worst pairs in report.html, with names and faces.
        label_errors: A CSV file to list the probable label errors in, with names and paths.
        scores: A Parquet file to write every pair's scores to, with names and paths.
        title: The report's heading.
        device: Where the networks run.
        command: The command that repeats the run, for the report to show.
        on_result: Called with the audit at the end, even if the stress test or writing `out` failed.
        options: Any keyword of `facecov.evaluate`, such as `by`, `model`, `fmr` or `threshold`.

    Returns:
        The `results` and `findings`, with the gate's `verdict` and the `stress` test where asked for.

    Raises:
        InputError: A file or an option is bad, or `out` holds a file of yours that the report would replace.
        FacecovError: The weights, the device or the cluster cannot be reached.

    Example:
        report = facecov.audit(facecov.protocols.demo(), threshold=0.3, require="fnmr<=0.15", out="report")
        print(report.verdict.outcome)
    """
    limits = [require] if isinstance(require, str | Requirement) else require
    requirements = [Requirement.parse(limit) if isinstance(limit, str) else limit for limit in limits]
    if out is not None:
        check_folder(out, FILE_NAMES)
    if label_errors is not None:
        check_export(label_errors, ".csv")
    if scores is not None:
        check_export(scores, ".parquet")
        options["pair_scores"] = True
    protocol = _prepared(protocol() if callable(protocol) else protocol, labels, columns, face)
    if across := options.pop("across", None):
        protocol = only_across(protocol, across)  # here, so that the stress test samples those pairs too

    if label_errors is not None and not isinstance(protocol, Protocol):
        raise InputError("a score file cannot have --label-errors, which needs photos or embeddings")
    options["device"] = device
    by = options.get("by", ())
    by = [by] if isinstance(by, str) else [each if isinstance(each, str) else tuple(each) for each in by]
    options["by"] = tuple(dict.fromkeys([*by, *(each.by for each in requirements if each.by)]))
    if show_faces:
        options.setdefault("worst", _WORST_PAIRS)
    stress = stress or stress_pairs is not None
    needs_threshold = bool(requirements) and options.get("threshold") is None
    packs = _packs(protocol, options) if stress or needs_threshold else []
    if stress and not packs:
        raise InputError(
            "--stress changes photos and embeds them again, so it needs photos and their --model"
        )
    if needs_threshold:
        if not packs:
            raise InputError(
                "--require needs --threshold here: no known pack made these scores, and a gate must not "
                "judge at a threshold chosen on the same data"
            )
        options["pack_threshold"] = True

    results = evaluate(protocol, **options)
    verdict = judge(results, requirements, pack=packs) if requirements else None
    report = Audit(results, verdict, command=command, title=title, files=_input_files(protocol, options))
    try:
        if scores is not None and results.pair_scores is not None:
            export_scores(results.pair_scores, scores)
        if label_errors is not None and results.faces is not None and isinstance(protocol, Protocol):
            threads = usable_cores(options.get("threads"))
            export_label_errors(results.faces, label_errors, threads, linked=protocol.linked)
        if stress and isinstance(protocol, Protocol):
            report = replace(report, stress=_stress_test(protocol, results, packs[0], stress_pairs, options))
    finally:
        _deliver(report, out, on_result)  # a stress test that is interrupted does not cost the evaluation
    return report


def _prepared(
    protocol: Protocol | ScoreProtocol,
    labels: Data | Sequence[Data],
    columns: Columns,
    face: Policy | None,
) -> Protocol | ScoreProtocol:
    check_protocol(protocol)
    for file in one_or_several(labels):
        protocol = with_labels(protocol, file, columns=columns)
    if face is None:
        return protocol
    if not isinstance(protocol, Protocol):
        raise InputError("a score file cannot have a choice of face")
    if protocol.faces.is_embedded:
        _log.warning("--face does not change the faces that this table holds: give it to `embed`")
    return replace(protocol, rule=replace(protocol.rule, policy=face))


def _input_files(protocol: Protocol | ScoreProtocol, options: Mapping[str, Any]) -> tuple[Path, ...]:
    embeddings = named_embeddings(options.get("embeddings", ())).values()
    files = [*protocol.files, *(Path(each) for each in embeddings if isinstance(each, str | os.PathLike))]
    return tuple(dict.fromkeys(file.absolute() for file in files))


def _packs(protocol: Protocol | ScoreProtocol, options: Mapping[str, Any]) -> list[Pack]:
    """Empty where no known pack is behind the scores."""
    own_embeddings = named_embeddings(options.get("embeddings", ()))
    if not isinstance(protocol, Protocol) or protocol.synthetic or own_embeddings:
        return []
    return list(choose_packs(options.get("model"), protocol.faces).values())


def _stress_test(
    protocol: Protocol, results: Results, pack: Pack, pairs: int | None, options: Mapping[str, Any]
) -> Stress:
    # Imported here, since scores and embeddings need no image library.
    from facecov.evaluation.stress import stress_test
    from facecov.evaluation.stress.sample import DEFAULT_PAIRS
    from facecov.faces.pipeline import Pipeline

    assert results.faces is not None
    assert results.faces.signature is not None
    settings = {name: options[name] for name in SETTING_NAMES & options.keys()}
    settings["mirror"] = results.faces.signature.mirror
    pairs = DEFAULT_PAIRS if pairs is None else pairs
    return stress_test(protocol, results, Pipeline(pack, **settings), pairs=pairs)


def _deliver(report: Audit, out: StrPath | None, on_result: Callable[[Audit], object] | None) -> None:
    """Files come first, so that a closed pipe loses none. A full disk does not hide the results."""
    try:
        if out is not None:
            report.write(out)
    finally:
        if on_result is not None:
            on_result(report)
