"""The one reader of delimited text: face tables, labels, pair lists and score files all pass through it."""

from __future__ import annotations

import codecs
import csv
import gzip
import io
import re
import unicodedata
import zlib
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, TypeVar

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from facecov.cores import usable_cores
from facecov.errors import InputError
from facecov.protocols.rows import Rows

T = TypeVar("T")

MAX_WHOLE_BYTES = 1 << 30  # of a file that is read whole; pair lists and scores are streamed
SPACES = " "  # as a delimiter: any run of spaces and tabs
_DELIMITERS = (";", "\t", "|", ",", SPACES)
_HEAD_BYTES = 1 << 16
_HEAD_LINES = 20  # titles and export details may stand above the header
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n|$)")  # splitlines would split the whole head
_CHUNK_BYTES = 1 << 22
_MAX_CHUNK_BYTES = 1 << 24
_MAX_CELL_LINES = 1000
_MAX_READERS = 8


def column_name(heading: str) -> str:
    """`Skin Tone` and `skin-tone` are both `skin_tone`."""
    return re.sub(r"[\s-]+", "_", unicodedata.normalize("NFC", heading).strip().lower())


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The lines of a file that are not blank, with their numbers."""
    lines = enumerate(_Chunk(path, 0, _read_whole(path)).lines(), 1)
    return [(number, line.strip()) for number, line in lines if line.strip()]


class FirstRow(NamedTuple):
    cells: list[str]
    delimiter: str
    start: int
    end: int


def first_row(path: Path, delimiter: str | None = None) -> FirstRow:
    """The first line that is no comment, split by `delimiter` or by the first one that it holds."""
    lines = (splits for splits in _head_lines(path) if splits[-1].cells[0] != "#")
    line = next(lines, None) or next(_head_lines(path))
    splits = [row for row in line if delimiter in (None, row.delimiter)]
    row = next((row for row in splits if len(row.cells) > 1), splits[-1])
    while len(row.cells) > 1 and not row.cells[-1].strip():
        row.cells.pop()
    return row


@dataclass(frozen=True)
class TextTable:
    path: Path
    names: tuple[str, ...]  # "" for a column that is passed over
    delimiter: str
    start: int  # the offset of the first row, in bytes

    @classmethod
    def find_header(cls, path: Path, *choices: Sequence[str]) -> TextTable | None:
        """The table under the first line that has all the columns of one of `choices`."""
        for row in chain.from_iterable(_head_lines(path)):
            names = tuple(map(column_name, row.cells))
            names = names[1:] if names[0] == "#" and row.delimiter == SPACES else names  # numpy.savetxt's
            if any(set(choice) <= set(names) for choice in choices):
                return cls(path, distinct_names(path, names), row.delimiter, row.end)
        return None

    @classmethod
    def with_header(cls, path: Path, *choices: Sequence[str]) -> TextTable:
        table = cls.find_header(path, *choices)
        if table is None:
            row = first_row(path)
            raise missing_columns(_Chunk(path, row.start, b"").place(1), row.cells, choices)
        return table

    @classmethod
    def headerless(cls, path: Path, names: Sequence[str]) -> TextTable:
        row = first_row(path)
        return cls(path, tuple(names), row.delimiter, row.start)

    def read(self) -> Rows:
        rows = self._parse(_Chunk(self.path, self.start, _read_whole(self.path)[self.start :]), {})
        if not len(rows):
            raise InputError(f"{self.path}: there are no rows under the header")
        return rows

    def stream(
        self, convert: Callable[[Rows], T], types: Mapping[str, pa.DataType], chunk_bytes: int = 0
    ) -> Iterator[T]:
        """Parse and convert the file in pieces, on several cores, and yield the results in order.

        `types` only makes clean numbers faster: `convert` must check its cells all the same.
        `chunk_bytes` asks for larger pieces, where each one has a fixed cost.
        """

        def work(chunk: _Chunk) -> T:
            return convert(self._parse(chunk, types))

        chunks = self._chunks(min(max(chunk_bytes, _CHUNK_BYTES), _MAX_CHUNK_BYTES))
        first = list(islice(chunks, 2))
        if not first:
            raise InputError(f"{self.path}: there are no rows under the header")
        if len(first) == 1:  # starting a thread takes longer than a small file
            yield work(first[0])
            return
        readers = min(usable_cores(), _MAX_READERS)
        with ThreadPoolExecutor(readers) as pool:
            running = deque(pool.submit(work, chunk) for chunk in first)
            del first
            for chunk in chunks:
                running.append(pool.submit(work, chunk))
                if len(running) > readers:
                    yield running.popleft().result()
            for future in running:
                yield future.result()

    def _chunks(self, size: int) -> Iterator[_Chunk]:
        with _open(self.path) as file:
            offset = file.seek(self.start)
            while data := file.read(size):
                lines = [data, file.readline()]
                quotes = sum(part.count(b'"') for part in lines if b'"' in part)
                while quotes % 2 and len(lines) < _MAX_CELL_LINES:  # do not cut inside a quoted cell
                    lines.append(file.readline())
                    quotes += lines[-1].count(b'"')
                yield _Chunk(self.path, offset, b"".join(lines))
                offset = file.tell()

    def _parse(self, chunk: _Chunk, types: Mapping[str, pa.DataType]) -> Rows:
        def place(row: int) -> str:
            return chunk.place(next(islice(chunk.records(self.delimiter), row, None))[0])

        columns = self._parse_tidy(chunk.data, types) or self._parse_untidy(chunk)
        named = {name: column for name, column in zip(self.names, columns, strict=True) if name}
        return Rows(named, place, decimal_comma=self.delimiter != ",")

    def _parse_tidy(self, data: bytes, types: Mapping[str, pa.DataType]) -> list[pa.Array] | None:
        """Arrow's fast reader. None where it fails, or might differ from the careful one."""
        quoted = self.delimiter != SPACES and b'"' in data
        if self.delimiter == SPACES and b"\t" in data:
            return None
        if quoted and b' "' in data and re.search(f'(?:^|[\r\n{self.delimiter}]) +"'.encode(), data):
            return None  # Arrow keeps the quotes of a cell that starts with a space
        if b"\0" in data:
            return None  # older releases of Arrow overlook a separator or a line end just after it
        column_types = {str(at): types.get(name, pa.string()) for at, name in enumerate(self.names)}
        try:
            table = arrow_csv.read_csv(
                pa.py_buffer(data),
                arrow_csv.ReadOptions(column_names=list(column_types), use_threads=False),
                arrow_csv.ParseOptions(
                    delimiter=self.delimiter, quote_char=quoted and '"', newlines_in_values=quoted
                ),
                arrow_csv.ConvertOptions(column_types=column_types, null_values=[]),
            )
        except pa.ArrowInvalid:
            return None
        columns = [column.combine_chunks() for column in table.columns]
        texts = [column for column in columns if column.type == pa.string()]
        if quoted and any(pc.any(pc.match_substring(text, end)).as_py() for text in texts for end in "\r\n"):
            return None  # Arrow lets an unclosed quote swallow the rest of the file
        if len(texts) < len(columns):
            return columns
        filled = pa.scalar(False)
        for text in texts:
            filled = pc.or_(filled, pc.not_equal(pc.utf8_trim_whitespace(text), ""))
            if not filled.false_count:
                return columns
        return [column.filter(filled) for column in columns]

    def _parse_untidy(self, chunk: _Chunk) -> list[pa.Array]:
        width = len(self.names)
        needed = max(at for at, name in enumerate(self.names, 1) if name)
        columns: list[list[str]] = [[] for _ in self.names]
        for line, cells in chunk.records(self.delimiter):
            if len(cells) < needed or any(cell.strip() for cell in cells[width:]):
                raise InputError(f"{chunk.place(line)}: expected {width} cells, found {len(cells)}")
            for column, cell in zip(columns, cells + [""] * width, strict=False):
                column.append(cell)
        return [pa.array(column, pa.string()) for column in columns]


def distinct_names(path: Path, names: tuple[str, ...]) -> tuple[str, ...]:
    for name in filter(None, names):
        if names.count(name) > 1:
            raise InputError(f"{path}: two columns are named {name!r}")
    return names


def missing_columns(place: str, found: Sequence[str], choices: Sequence[Sequence[str]]) -> InputError:
    wanted = ", or ".join(" and ".join(choice) for choice in choices)
    return InputError(
        f"{place}: the header must have the columns {wanted}; it has {', '.join(found)[:200]!r}"
    )


@dataclass(frozen=True)
class _Chunk:
    """Whole lines of a file. Lines are counted only when an error needs a number."""

    path: Path
    offset: int
    data: bytes

    def place(self, line: int) -> str:
        with _open(self.path) as file:
            left = self.offset
            while left and (data := file.read(min(left, _CHUNK_BYTES))):
                line += data.count(b"\n") or data.count(b"\r")
                left -= len(data)
        return f"{self.path}, line {line}"

    def lines(self) -> Iterator[str]:
        try:
            return io.StringIO(self.data.decode("utf-8-sig"), newline="")
        except UnicodeDecodeError as error:
            place = self.place(self.data.count(b"\n", 0, error.start) + 1)
            raise InputError(f"{place}: this is not UTF-8 text; save the file as CSV in UTF-8") from None

    def records(self, delimiter: str) -> Iterator[tuple[int, list[str]]]:
        """The rows that are not blank, each with the number of its first line in this chunk."""
        if delimiter == SPACES:
            yield from ((at, cells) for at, line in enumerate(self.lines(), 1) if (cells := line.split()))
            return
        reader = csv.reader(self.lines(), delimiter=delimiter, skipinitialspace=True, strict=True)
        line = 1
        try:
            for cells in reader:
                if any(cell.strip() for cell in cells):
                    yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"{self.place(line)}: a quote is out of place or not closed ({error})") from None


def _head_lines(path: Path) -> Iterator[list[FirstRow]]:
    """The first lines that are not blank, each split by every delimiter, and last by spaces."""
    with _open(path) as file:
        head = file.read(_HEAD_BYTES) + file.readline(_HEAD_BYTES)
    start = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
    empty = True
    for line in (match[0] for match in islice(_LINE.finditer(head, start), _HEAD_LINES)):
        text = "".join(_Chunk(path, start, line).lines()).rstrip("\r\n").replace("\0", "")
        if text.strip():
            empty = False
            held = [each for each in _DELIMITERS if each in text or each in (_DELIMITERS[0], SPACES)]
            yield [FirstRow(_split(text, each), each, start, start + len(line)) for each in held]
        start += len(line)
    if empty:
        raise InputError(f"{path}: the file is empty")


def _split(line: str, delimiter: str) -> list[str]:
    if delimiter == SPACES:
        return line.split()
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))


def _read_whole(path: Path) -> bytes:
    too_large = InputError(f"{path}: the file is larger than the limit of {MAX_WHOLE_BYTES >> 30} GiB")
    with _open(path) as file:
        if path.stat().st_size > MAX_WHOLE_BYTES:
            raise too_large
        pieces = list(islice(iter(lambda: file.read(_CHUNK_BYTES), b""), MAX_WHOLE_BYTES // _CHUNK_BYTES))
        if file.read(1):
            raise too_large
    return b"".join(pieces)


@contextmanager
def _open(path: Path) -> Iterator[io.BufferedIOBase]:
    if not path.is_file():
        cause = "not a regular file (a pipe cannot be read twice)" if path.exists() else "no such file"
        raise InputError(f"{path}: {'a folder, not a file' if path.is_dir() else cause}")
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: the compressed file is damaged ({error})") from None
