"""Scores that another system computed: CSV, bob.measure, bob.bio and pyeer. All are streamed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import pyarrow as pa

from facecov._util.arrays import Codes, Doubles, Flags, Texts
from facecov._util.files import StrPath
from facecov.errors import InputError, short_errors
from facecov.protocols.label_columns import (
    MAX_CATEGORIES,
    Categories,
    Vocabulary,
    holds_numbers,
    subject_names,
)
from facecov.protocols.protocol import ScoreBlock, ScoreProtocol
from facecov.tables.rows import Rows, encode
from facecov.tables.text_file import SPACES
from facecov.tables.text_table import TextTable, first_row

Block = TypeVar("Block")

KEPT_BYTES = 400 << 20


def replayable(
    read: Callable[[], Iterator[Block]], size: Callable[[Block], int], files: Sequence[Path]
) -> Callable[[], Iterator[Block]]:
    """Read the stream now, so that a bad line shows before any long work, and keep it if it is small.

    A longer one is parsed again for each pass.
    """

    def versions() -> list[tuple[int, int]]:
        return [(file.stat().st_size, file.stat().st_mtime_ns) for file in files]

    def read_again() -> Iterator[Block]:
        yield from read()
        if versions() != before:
            raise InputError(f"{' or '.join(map(str, files))} changed while it was being read")

    before = versions()
    kept: list[Block] = []
    total = 0
    for block in read_again():
        total += size(block)
        kept.append(block)
        if total > KEPT_BYTES:
            kept.clear()
    return read_again if total > KEPT_BYTES else lambda: iter(kept)


_SUBJECTS = ("subject_a", "subject_b")
_BOB_SUBJECTS = ("bio_ref_subject_id", "probe_subject_id")
_HEADERS = (("label", "score"), (*_SUBJECTS, "score"), (*_BOB_SUBJECTS, "score"))
_HEADERLESS = {
    2: ("label", "score"),
    4: ("subject_a", "subject_b", "", "score"),
    5: ("subject_a", "", "subject_b", "", "score"),
}
_GENUINE = ("true", "yes", "genuine", "same", "match", "mated")
_IMPOSTOR = ("false", "no", "impostor", "imposter", "different", "non-match", "non-mated")
_LABELS = dict.fromkeys(_GENUINE, 1) | dict.fromkeys(_IMPOSTOR, 0)
_LABEL_NUMBERS = {1.0: 1, 0.0: 0, -1.0: 0}


@short_errors()
def scores(
    file: StrPath | None = None,
    *,
    genuine: StrPath | None = None,
    impostor: StrPath | None = None,
    distances: bool = False,
) -> ScoreProtocol:
    """One file of labelled scores, or one file for each class. With `distances`, lower is more alike."""
    sources: list[tuple[TextTable, bool | None]]
    if file is not None and genuine is None and impostor is None:
        sources = [(_labelled_file(Path(file)), None)]
    elif file is None and genuine is not None and impostor is not None:
        sources = [(_class_file(Path(genuine)), True), (_class_file(Path(impostor)), False)]
    else:
        raise InputError("give one file of labelled scores, or both a genuine and an impostor file")
    reader = _Reader(sources, -1.0 if distances else 1.0)
    blocks = replayable(reader.read, _size, [table.path for table, _ in sources])
    for kind, count in zip(("impostor", "genuine"), reader.counts, strict=True):
        if not count:
            table, _ = sources[0] if kind == "genuine" else sources[-1]
            raise InputError(f"{table.path}: there is no {kind} score")
    is_bob_bio = sources[0][0].names in (_HEADERLESS[4], _HEADERLESS[5])
    if is_bob_bio and all(np.isin(np.nan_to_num(block.scores), (-1, 0, 1)).all() for block in blocks()):
        raise InputError(f"{sources[0][0].path}: every score is 0 or 1; the columns may be in another order")
    kept = [*reader.categories, *reader.numbers]

    def with_kept_covariates() -> Iterator[ScoreBlock]:
        for block in blocks():
            yield replace(block, covariates={name: block.covariates[name] for name in kept})

    return ScoreProtocol(
        "scores",
        with_kept_covariates,
        subjects=reader.subjects.values() if len(reader.subjects) else None,
        categories={name: values.values() for name, values in reader.categories.items()},
        numbers=reader.numbers,
        distances=distances,
        left_out=tuple(reader.left_out),
        notes=reader.notes(),
    )


def _labelled_file(path: Path) -> TextTable:
    table = TextTable.find_header(path, *_HEADERS)
    if table is None:
        cells = first_row(path).cells
        if len(cells) == 1 and _is_number(cells[0]):
            raise InputError(f"{path}: these scores have no labels; give --genuine FILE and --impostor FILE")
        if len(cells) in _HEADERLESS and _is_number(cells[-1]):
            return TextTable.headerless(path, _HEADERLESS[len(cells)])
        table = TextTable.with_header(path, *_HEADERS)
    renamed = {} if _SUBJECTS[0] in table.names else dict(zip(_BOB_SUBJECTS, _SUBJECTS, strict=True))
    names = tuple(renamed.get(name, name) for name in table.names)
    if (_SUBJECTS[0] in names) != (_SUBJECTS[1] in names):
        raise InputError(f"{path}: the header must name both subject_a and subject_b, or neither")
    return replace(table, names=names)


def _class_file(path: Path) -> TextTable:
    """The column `score`, or else the last word of each line."""
    table = TextTable.find_header(path, ("score",))
    if table is not None:
        return replace(table, names=tuple(name if name == "score" else "" for name in table.names))
    row = first_row(path, SPACES)
    passed_over = ("",) * (len(row.cells) - 1)
    return TextTable(path, (*passed_over, "score"), SPACES, row.start)


def _is_number(cell: str) -> bool:
    try:
        float(cell.replace(",", "."))
    except ValueError:
        return False
    return True


def _size(block: ScoreBlock) -> int:
    parts = [block.scores, block.genuine, block.subject_a, block.subject_b, *block.covariates.values()]
    return sum(part.nbytes for part in parts if part is not None)


@dataclass(frozen=True)
class _Parsed:
    """A block whose text still has codes of its own."""

    scores: Doubles
    genuine: Flags
    subjects: tuple[Codes, Texts] | None  # both sides, one after the other
    categories: dict[str, tuple[Codes, Texts]]
    numbers: dict[str, Doubles]


class _Reader:
    """Gives every block the same codes, and keeps the counts of the last pass."""

    def __init__(self, sources: list[tuple[TextTable, bool | None]], sign: float) -> None:
        self._sources = sources
        self._sign = sign
        table = sources[0][0]
        names = [name for name in table.names if name not in ("", "label", "score", *_SUBJECTS)]
        head = next(table.stream(lambda rows: rows, {}), None) if names else None
        self.numbers = tuple(name for name in names if head is not None and holds_numbers(head, name))
        self.categories = {name: Categories(name) for name in names if name not in self.numbers}
        self.subjects = Vocabulary()
        self.counts = np.zeros(2, np.int64)  # impostor, genuine
        self._unscored = np.zeros(2, np.int64)
        self.left_out: list[str] = []

    def notes(self) -> tuple[str, ...]:
        notes = [
            f"The column {name} has over {MAX_CATEGORIES:,} values, and is left out."
            for name in self.left_out
        ]
        if self._unscored.any():
            impostor, genuine = self._unscored
            notes.append(
                f"{genuine:,} genuine and {impostor:,} impostor rows have no score: failures to acquire."
            )
        return tuple(notes)

    def read(self) -> Iterator[ScoreBlock]:
        counts, unscored = np.zeros((2, 2), np.int64)
        for table, genuine in self._sources:
            for parsed in table.stream(partial(self._parse, genuine), {"score": pa.float64()}):
                unscored += np.bincount(parsed.genuine[np.isnan(parsed.scores)], minlength=2)
                matches = np.count_nonzero(parsed.genuine)
                counts += (len(parsed.genuine) - matches, matches)
                yield self._with_common_codes(parsed)
        self.counts, self._unscored = counts - unscored, unscored

    def _parse(self, whole_class: bool | None, rows: Rows) -> _Parsed:
        genuine = np.full(len(rows), bool(whole_class))
        if "label" in rows.columns:
            genuine = _labels(rows)
        subjects = None
        if _SUBJECTS[0] in rows.columns:
            subjects = encode(pa.concat_arrays([subject_names(rows, name) for name in _SUBJECTS]))
            same = np.equal(*subjects[0].reshape(2, -1))
            if "label" in rows.columns:
                rows.refuse(same != genuine, "label", "contradicts subject_a and subject_b")
            genuine = same
        categories = {name: encode(rows.text(name)) for name in list(self.categories)}
        numbers = {name: rows.numbers(name) for name in self.numbers}
        return _Parsed(self._sign * rows.numbers("score"), genuine, subjects, categories, numbers)

    def _with_common_codes(self, parsed: _Parsed) -> ScoreBlock:
        covariates: dict[str, Codes | Doubles] = dict(parsed.numbers)
        for name, categories in list(self.categories.items()):
            codes, values = parsed.categories[name]
            if max(len(values), len(categories)) > MAX_CATEGORIES:
                del self.categories[name]
                self.left_out.append(name)
            else:
                covariates[name] = categories.add(codes, values)
        a = b = None
        if parsed.subjects is not None:
            a, b = self.subjects.add(*parsed.subjects).reshape(2, -1)
        return ScoreBlock(parsed.scores, parsed.genuine, a, b, covariates)


def _labels(rows: Rows) -> Flags:
    def meaning(word: str) -> int:
        if _is_number(word):
            return _LABEL_NUMBERS.get(float(word.replace(",", ".")), -1)
        return _LABELS.get(word.lower(), -1)

    codes, words = encode(rows.text("label"))
    classes = np.array([meaning(word) for word in words], np.int8)[codes]
    rows.refuse(classes < 0, "label", "is neither 1 (genuine) nor 0 or -1 (impostor)")
    return np.asarray(classes == 1)
