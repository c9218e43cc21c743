"""A curation as tables."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from facecov.curation.rule import Curation
from facecov.errors import InputError
from facecov.protocols.face_lists import write_face_csv
from facecov.report.exports import label_error_rows
from facecov.report.folder import check_folder, report_folder
from facecov.tables.writing import write_csv

_FILES = "kept.csv", "removed.csv", "subjects.csv", "label_errors.csv"
KEPT, REMOVED, SUBJECTS, LABEL_ERRORS = _FILES

_KIND = "curation"
_EVIDENCE = (
    "subject", "decision", "reason", "faces", "male", "female", "undecided",
    "suspects", "similarity", "chance", "suspect_photos",
)  # fmt: skip
_LISTED_SUSPECTS = 20


def check_destination(out: Path, data: Path) -> None:
    """Refuse, before the long work, a folder in which the input or a user's own file would be replaced."""
    if data.resolve() in (out.resolve() / name for name in _FILES):
        raise InputError(f"{data} would be replaced by its own curation; choose another --out")
    check_folder(out, _FILES, kind=_KIND)


def write_curation(curation: Curation, out: Path) -> None:
    removed = curation.removed
    with report_folder(out, kind=_KIND) as staging:
        for name in _FILES:
            (staging / name).touch(mode=0o600)  # they name people
        write_face_csv(curation.table, (~removed).nonzero()[0], staging / KEPT)
        write_face_csv(curation.table, removed.nonzero()[0], staging / REMOVED)
        write_csv(staging / SUBJECTS, _evidence_rows(curation))
        write_csv(staging / LABEL_ERRORS, label_error_rows(curation.table, curation.label_errors))


def _evidence_rows(curation: Curation) -> Iterator[Sequence[object]]:
    """A header, then one row for each subject."""
    yield _EVIDENCE
    for evidence in curation.subjects:
        faces = len(evidence.rows)
        yield (
            evidence.subject,
            "removed" if evidence.removed else "kept",
            evidence.reason,
            faces,
            evidence.male,
            evidence.female,
            faces - evidence.male - evidence.female,
            len(evidence.suspects),
            round(evidence.similarity, 3),
            float(f"{evidence.chance:.3g}"),
            " | ".join(curation.table.paths[evidence.suspects[:_LISTED_SUSPECTS]]),
        )
