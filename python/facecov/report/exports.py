"""The files of `--label-errors` and `--scores`. They name people, so only their owner can read them."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from facecov._util.files import StrPath
from facecov.errors import InputError
from facecov.evaluation.label_errors import LabelCheck, LabelError
from facecov.faces.table import FaceTable
from facecov.report.folder import check_folder, report_folder
from facecov.tables.writing import Row, write_csv

_SCORE_DIGITS = 4


def check_export(path: StrPath, suffix: str) -> None:
    """Refuse, before the work, a name that is taken by anything but an unchanged file of an earlier run."""
    file = Path(path)
    if file.suffix.lower() != suffix:
        raise InputError(f"{file}: the name must end in {suffix}")
    check_folder(file.parent, [file.name], _kind(file))


def export_label_errors(table: FaceTable, path: StrPath, threads: int, *, linked: bool) -> None:
    check = LabelCheck(table, threads)
    if not check.possible:
        raise InputError(
            f"{path} is not written: to check labels, some subjects need several photos, and the model "
            "must score these well above strangers"
        )
    names = check.names(linked=linked)
    # A protocol may use one photo many times.
    copies = [
        each for each in check.duplicates(names) if table.paths[each.row] != table.paths[each.other_row]
    ]
    with _private_file(Path(path)) as file:
        write_csv(file, label_error_rows(table, [*names, *copies]))


def label_error_rows(table: FaceTable, errors: Sequence[LabelError]) -> Iterator[Row]:
    yield "path", "subject", "kind", "own_score", "other_subject", "other_path", "other_score"
    for error in errors:
        other = error.other_row
        yield (
            table.paths[error.row],
            table.subjects[error.row],
            error.kind,
            round(error.own_score, _SCORE_DIGITS),
            *(("", "") if other is None else (table.subjects[other], table.paths[other])),
            round(error.other_score, _SCORE_DIGITS),
        )


def export_scores(scores: Iterable[pa.RecordBatch], path: StrPath) -> None:
    import pyarrow.parquet as pq  # slow to import

    batches = iter(scores)
    first = next(batches)
    coded = [field.name for field in first.schema if not pa.types.is_floating(field.type)]
    # Without Arrow's schema, text reads back as text and not as categories. Statistics would double the time.
    with (
        _private_file(Path(path)) as file,
        pq.ParquetWriter(
            file, first.schema, use_dictionary=coded, store_schema=False, write_statistics=False
        ) as writer,
    ):
        for batch in itertools.chain([first], batches):
            writer.write_batch(batch)


@contextmanager
def _private_file(path: Path) -> Iterator[Path]:
    with report_folder(path.parent, _kind(path)) as staging:
        (staging / path.name).touch(mode=0o600)
        yield staging / path.name


def _kind(path: Path) -> str:
    """Each file has a manifest of its own, so that writing one removes no other."""
    return f"file-{path.name}"
