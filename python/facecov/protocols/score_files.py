"""Scores that another system computed: CSV, bob.measure, bob.bio and pyeer. All are streamed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from facecov._util.arrays import Codes, Doubles, Flags, Texts
from facecov._util.files import StrPath
from facecov.errors import InputError, short_errors
from facecov.protocols.columns import (
    SUBJECTS,
    Columns,
    as_number,
    first_names,
    headers,
    names_by_role,
    read_labels,
    require_names,
    table_with_roles,
)
from facecov.protocols.folds import with_fold_column, with_folds_by_order
from facecov.protocols.label_columns import (
    MAX_CATEGORIES,
    Categories,
    Vocabulary,
    holds_numbers,
    subject_names,
)
from facecov.protocols.pair_covariates import with_side_covariates
from facecov.protocols.protocol import ScoreBlock, ScoreProtocol
from facecov.protocols.score_counts import COUNT_NAMES, expand, may_be_counts
from facecov.protocols.score_systems import file_names, joined
from facecov.protocols.sources import (
    Data,
    Source,
    find_header,
    one_or_several,
    open_source,
    path_of,
    with_header,
)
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


_BOB_SUBJECTS = ("bio_ref_subject_id", "probe_subject_id")
_HEADERS = (("label", "score"), (*SUBJECTS, "score"))
_ROLES = ("label", "score", "fold", "a", "b", *SUBJECTS)
_HEADERLESS = {
    2: ("label", "score"),
    4: ("subject_a", "subject_b", "", "score"),
    5: ("subject_a", "", "subject_b", "", "score"),
}


class _Source(NamedTuple):
    table: TextTable
    genuine: bool | None = None  # the class of all its scores, where it has no labels
    name: str = ""  # its value of the covariate `file`, where files are stacked


@short_errors()
def scores(
    file: Data | Sequence[Data] | None = None,
    *,
    genuine: StrPath | None = None,
    impostor: StrPath | None = None,
    distances: bool = False,
    columns: Columns = (),
    stack: bool = False,
    folds: int | None = None,
    histogram: bool | None = None,
) -> ScoreProtocol:
    """Labelled scores, or one file for each class.

    Args:
        file: A file or a data frame of labelled scores. Several on the same pairs are several systems.
        genuine: The scores of genuine pairs, one a line.
        impostor: Those of impostor pairs.
        distances: Lower is more alike.
        columns: The header's own names, as in `{"label": "issame", "score": ["old", "new"]}`.
            Several columns of scores are several systems.
        stack: The files hold different pairs, and are one list with the covariate `file`.
        folds: Cut each file into this many folds by the order of its rows.
        histogram: Whether `impostor` holds counts, as pyeer's histogram does. By default it holds
            scores, and is refused if it looks like counts.
    """
    sources = [open_source(each) for each in one_or_several(() if file is None else file)]
    paths = [path_of(source) for source in sources]
    names, systems = first_names(columns), names_by_role(columns).get("score", ["score"])
    read = partial(_read, systems=systems, distances=distances, folds=folds)
    if not paths and genuine is not None and impostor is not None:
        if folds:
            raise InputError("--folds needs a file of labelled scores")
        files = _class_files(Path(genuine), Path(impostor), systems, histogram, distances=distances)
        return read([_Source(files[0], True), _Source(files[1], False)])
    if not paths or genuine is not None or impostor is not None:
        raise InputError("give one file of labelled scores, or both a genuine and an impostor file")
    if histogram:
        raise InputError("--histogram needs --genuine and --impostor")
    if len(paths) > 1 and not stack:
        own = [_own_systems(source, systems) for source in sources]
        if lacking := [name for name in systems if not any(name in each for each in own)]:
            raise InputError(f"none of the files has the column {lacking[0]}")
        tables = [_labelled_file(source, names, each) for source, each in zip(sources, own, strict=True)]
        return joined([read([_Source(t)], systems=each) for t, each in zip(tables, own, strict=True)], tables)
    tables = [_labelled_file(source, names, systems) for source in sources]
    for table in tables:
        if set(table.names) - {""} != set(tables[0].names) - {""}:
            raise InputError(
                f"{table.path}: its columns are not those of {paths[0]}, so they cannot be stacked"
            )
    stacked = file_names(paths) if stack else [""]
    return read([_Source(table, None, name) for table, name in zip(tables, stacked, strict=True)])


def _read(sources: list[_Source], *, systems: list[str], distances: bool, folds: int | None) -> ScoreProtocol:
    reader = _Reader(sources, systems, -1.0 if distances else 1.0)
    files = tuple(source.table.path for source in sources if source.table.path.is_file())
    blocks = replayable(reader.read, _size, files)
    for kind, count in zip(("impostor", "genuine"), reader.counts, strict=True):
        if not count:
            source = sources[0] if kind == "genuine" else sources[-1]
            raise InputError(f"{source.table.path}: there is no {kind} score")
    table = sources[0].table
    is_bob_bio = table.names in (_HEADERLESS[4], _HEADERLESS[5])
    if is_bob_bio and all(np.isin(np.nan_to_num(block.scores), (-1, 0, 1)).all() for block in blocks()):
        raise InputError(f"{table.path}: every score is 0 or 1; the columns may be in another order")
    kept = [*reader.categories, *reader.numbers]

    def with_kept_covariates() -> Iterator[ScoreBlock]:
        for block in blocks():
            yield replace(block, covariates={name: block.covariates[name] for name in kept})

    protocol = ScoreProtocol(
        "scores",
        with_kept_covariates,
        subjects=reader.subjects.values() if len(reader.subjects) else None,
        categories={name: values.values() for name, values in reader.categories.items()},
        numbers=reader.numbers,
        distances=distances,
        left_out=tuple(reader.left_out),
        notes=reader.notes(),
        systems=tuple(systems) if len(systems) > 1 else ("scores",),
        files=files,
    )
    protocol = with_side_covariates(protocol)
    if folds:
        return with_folds_by_order(protocol, folds, reader.lengths)
    return with_fold_column(protocol, sum(reader.lengths)) if "fold" in table.names else protocol


def _own_systems(source: Source, systems: list[str]) -> list[str]:
    """Those columns of scores that this one of several files has. Each vendor may have its own name."""
    table = find_header(source, *([name] for name in systems))
    return ["score"] if table is None else [name for name in systems if name in table.names]


def _labelled_file(source: Source, names: Mapping[str, str], systems: list[str]) -> TextTable:
    """A single column of scores is called `score`. Several keep their names."""
    names = {**names, "score": systems[0]}
    choices = [*headers(_HEADERS, names), (*_BOB_SUBJECTS, systems[0])]
    table = find_header(source, *choices)
    if table is None and isinstance(source, Path):
        cells = first_row(source).cells
        if as_number(cells[-1]) is not None and systems == ["score"]:
            if len(cells) == 1:
                raise InputError(
                    f"{source}: these scores have no labels; give --genuine FILE and --impostor FILE"
                )
            if len(cells) in _HEADERLESS:
                return TextTable.headerless(source, _HEADERLESS[len(cells)])
    if table is None:
        try:
            table = with_header(source, *choices)
        except InputError as error:
            raise InputError(f"{error}. --column ROLE=NAME gives your own names for them") from None
    if SUBJECTS[0] not in table.names and set(_BOB_SUBJECTS) & set(table.names):
        names = dict(zip(SUBJECTS, _BOB_SUBJECTS, strict=True)) | names
    _require_scores(table, systems)
    if len(systems) > 1:
        del names["score"]
    return table_with_roles(table, names, _ROLES)


def _require_scores(table: TextTable, systems: list[str]) -> None:
    for name in systems:
        require_names(table.path, table.names, {"score": name}, ["score"])


def _class_files(
    genuine: Path, impostor: Path, systems: list[str], histogram: bool | None, *, distances: bool
) -> list[TextTable]:
    """A table that has a column `count` is a histogram."""
    tables = [_class_file(path, systems) for path in (genuine, impostor)]
    counted = [_as_histogram(table, alone=table is tables[1]) for table in tables]
    if histogram:
        if counted[1] is None or len(systems) > 1:
            raise InputError(f"{impostor}: a histogram has a count a line, or a score and its count")
        return [each or table for each, table in zip(counted, tables, strict=True)]
    if histogram is None:
        highest = np.inf
        if not distances and "score" in tables[0].names:
            highest = np.fmax.reduce(_head(tables[0]).numbers("score"), initial=0)
        for each, table, limit in zip(counted, tables, (np.inf, highest), strict=True):
            has_header = each is not None and each.names.index("count") != table.names.index("score")
            if each is not None and (has_header or may_be_counts(_head(each), limit)):
                raise InputError(
                    f"{table.path}: these look like counts. Give --histogram if they are, "
                    "or --no-histogram if each line is one score"
                )
    return tables


def _class_file(path: Path, systems: list[str]) -> TextTable:
    """The columns of `systems`, or else the last word of each line."""
    table = TextTable.find_header(path, systems[:1])
    if table is None and systems == ["score"]:
        row = first_row(path, SPACES)
        return TextTable(path, (*[""] * (len(row.cells) - 1), "score"), SPACES, row.start)
    table = table or TextTable.with_header(path, systems)
    _require_scores(table, systems)
    roles = {name: name if len(systems) > 1 else "score" for name in systems}
    return replace(table, names=tuple(roles.get(name, "") for name in table.names))


def _as_histogram(table: TextTable, *, alone: bool) -> TextTable | None:
    """The same file as scores and their counts. With `alone`, a single column may be the counts."""
    if "score" not in table.names:
        return None
    header = TextTable.find_header(table.path, *([name] for name in COUNT_NAMES))
    if header is not None and header.start == table.start:
        names = zip(header.names, table.names, strict=True)
        return replace(table, names=tuple("count" if own in COUNT_NAMES else role for own, role in names))
    cells = first_row(table.path, SPACES).cells
    if len(cells) == 1 and as_number(cells[0]) is None:
        cells = first_row(table.path).cells
    if any(as_number(cell) is None for cell in cells) or len(cells) not in ((1, 2) if alone else (2,)):
        return None
    return TextTable.headerless(table.path, ("score", "count")[-len(cells) :])


def _head(table: TextTable) -> Rows:
    return next(table.stream(lambda rows: rows, {}))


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

    def __init__(self, sources: list[_Source], systems: list[str], sign: float) -> None:
        self._sources = sources
        self._systems = systems if len(systems) > 1 else ["score"]
        self._sign = sign
        table = sources[0].table
        names = [name for name in table.names if name not in ("", "label", *self._systems, *SUBJECTS)]
        if sources[0].genuine is not None:
            names = []
        head = _head(table) if names else None
        self.numbers = tuple(
            name for name in names if head is not None and name != "fold" and holds_numbers(head, name)
        )
        if sources[0].name:
            self.numbers = tuple(name for name in self.numbers if name != "file")
            names.append("file")
        self.categories = {name: Categories(name) for name in names if name not in self.numbers}
        self.lengths: list[int] = []  # of each source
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
            lack = "have no score" if len(self._systems) == 1 else "lack one system's score or more"
            notes.append(f"{genuine:,} genuine and {impostor:,} impostor rows {lack}: failures to acquire.")
        return tuple(notes)

    def read(self) -> Iterator[ScoreBlock]:
        counts, unscored = np.zeros((2, 2), np.int64)
        lengths = []
        for source in self._sources:
            lengths.append(0)
            for parsed in self._stream(source):
                missing = np.isnan(np.atleast_2d(parsed.scores)).any(axis=0)
                unscored += np.bincount(parsed.genuine[missing], minlength=2)
                matches = np.count_nonzero(parsed.genuine)
                counts += (len(parsed.genuine) - matches, matches)
                lengths[-1] += len(parsed.genuine)
                yield self._with_common_codes(parsed)
        self.counts, self._unscored, self.lengths = counts - unscored, unscored, lengths

    def _stream(self, source: _Source) -> Iterator[_Parsed]:
        if source.genuine is None or "count" not in source.table.names:
            return source.table.stream(
                partial(self._parse, source), dict.fromkeys(self._systems, pa.float64())
            )
        return (
            _Parsed(self._sign * scores, np.full(len(scores), source.genuine), None, {}, {})
            for scores in expand(source.table)
        )

    def _parse(self, source: _Source, rows: Rows) -> _Parsed:
        if source.name:
            rows = replace(rows, columns=rows.columns | {"file": pa.repeat(source.name, len(rows))})
        genuine = np.full(len(rows), bool(source.genuine))
        if "label" in rows.columns:
            genuine = read_labels(rows)
        subjects = None
        if SUBJECTS[0] in rows.columns:
            subjects = encode(pa.concat_arrays([subject_names(rows, name) for name in SUBJECTS]))
            same = np.equal(*subjects[0].reshape(2, -1))
            if "label" in rows.columns:
                rows.refuse(same != genuine, "label", "contradicts subject_a and subject_b")
            genuine = same
        categories = {name: encode(rows.text(name)) for name in list(self.categories)}
        numbers = {name: rows.numbers(name) for name in self.numbers}
        scores = [rows.numbers(name) for name in self._systems]
        signed = self._sign * (scores[0] if len(scores) == 1 else np.stack(scores))
        return _Parsed(signed, genuine, subjects, categories, numbers)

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
