"""The one reader of delimited text: face tables, labels, pair lists and score files all pass through it."""

from __future__ import annotations

import codecs
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, TypeVar

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from facecov._util.threads import map_in_order, usable_cores
from facecov.errors import InputError
from facecov.tables.rows import Rows, column_name, distinct_names, missing_columns
from facecov.tables.text_file import DELIMITERS, SPACES, Chunk, open_bytes, read_whole, split_line

T = TypeVar("T")

_HEAD_BYTES = 1 << 16
_HEAD_LINES = 20  # titles and export details may stand above the header
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n|$)")  # splitlines would split the whole head
_CHUNK_BYTES = 1 << 22
_MAX_CHUNK_BYTES = 1 << 24
_MAX_CELL_LINES = 1000
_MAX_READERS = 8


class FirstRow(NamedTuple):
    cells: list[str]
    delimiter: str
    start: int
    end: int


def first_row(path: Path, delimiter: str | None = None) -> FirstRow:
    """The first line that is no comment, split by `delimiter` or by the first one that it holds."""
    lines = (splits for splits in head_lines(path) if splits[-1].cells[0] != "#")
    line = next(lines, None) or next(head_lines(path))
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
        for row in chain.from_iterable(head_lines(path)):
            names = tuple(map(column_name, row.cells))
            if names[0] == "#" and row.delimiter == SPACES:  # the header that numpy.savetxt writes
                names = names[1:]
            if any(set(choice) <= set(names) for choice in choices):
                return cls(path, distinct_names(path, names), row.delimiter, row.end)
        return None

    @classmethod
    def with_header(cls, path: Path, *choices: Sequence[str]) -> TextTable:
        table = cls.find_header(path, *choices)
        if table is None:
            row = first_row(path)
            raise missing_columns(Chunk(path, row.start, b"").place(1), row.cells, choices)
        return table

    @classmethod
    def headerless(cls, path: Path, names: Sequence[str]) -> TextTable:
        row = first_row(path)
        return cls(path, tuple(names), row.delimiter, row.start)

    def read(self) -> Rows:
        rows = self._parse(Chunk(self.path, self.start, read_whole(self.path)[self.start :]), {})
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

        def work(chunk: Chunk) -> T:
            return convert(self._parse(chunk, types))

        chunks = self._chunks(min(max(chunk_bytes, _CHUNK_BYTES), _MAX_CHUNK_BYTES))
        first = list(islice(chunks, 2))
        if not first:
            raise InputError(f"{self.path}: there are no rows under the header")
        if len(first) == 1:  # starting a thread takes longer than a small file
            yield work(first[0])
            return
        readers = min(usable_cores(), _MAX_READERS)
        every_chunk = chain(iter(first), chunks)
        del first  # so that its chunks are freed once they are parsed
        yield from map_in_order(work, every_chunk, readers, ahead=readers + 1)

    def _chunks(self, size: int) -> Iterator[Chunk]:
        with open_bytes(self.path) as file:
            offset = file.seek(self.start)
            while data := file.read(size):
                lines = [data, file.readline()]
                quotes = sum(part.count(b'"') for part in lines if b'"' in part)
                while quotes % 2 and len(lines) < _MAX_CELL_LINES:  # do not cut inside a quoted cell
                    lines.append(file.readline())
                    quotes += lines[-1].count(b'"')
                yield Chunk(self.path, offset, b"".join(lines))
                offset = file.tell()

    def _parse(self, chunk: Chunk, types: Mapping[str, pa.DataType]) -> Rows:
        def place(row: int) -> str:
            return chunk.place(next(islice(chunk.records(self.delimiter), row, None))[0])

        columns = self._parse_with_arrow(chunk.data, types) or self._parse_with_csv(chunk)
        named = {name: column for name, column in zip(self.names, columns, strict=True) if name}
        return Rows(named, place, decimal_comma=self.delimiter != ",")

    def _parse_with_arrow(self, data: bytes, types: Mapping[str, pa.DataType]) -> list[pa.Array] | None:
        """The fast parser. None where it fails, or might differ from `_parse_with_csv`."""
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
        if len(texts) < len(columns):  # a blank row would have failed to parse as a number
            return columns
        return _without_blank_rows(columns)

    def _parse_with_csv(self, chunk: Chunk) -> list[pa.Array]:
        """The slow parser. Unlike Arrow's it takes ragged rows, and names the line of an error."""
        width = len(self.names)
        needed = max(at for at, name in enumerate(self.names, 1) if name)
        columns: list[list[str]] = [[] for _ in self.names]
        for line, cells in chunk.records(self.delimiter):
            if len(cells) < needed or any(cell.strip() for cell in cells[width:]):
                raise InputError(f"{chunk.place(line)}: expected {width} cells, found {len(cells)}")
            for column, cell in zip(columns, cells + [""] * width, strict=False):
                column.append(cell)
        return [pa.array(column, pa.string()) for column in columns]


def _without_blank_rows(columns: list[pa.Array]) -> list[pa.Array]:
    filled = pa.scalar(False)
    for column in columns:
        filled = pc.or_(filled, pc.not_equal(pc.utf8_trim_whitespace(column), ""))
        if not filled.false_count:
            return columns
    return [column.filter(filled) for column in columns]


def head_lines(path: Path) -> Iterator[list[FirstRow]]:
    """The first lines that are not blank, each split by every delimiter, and last by spaces."""
    with open_bytes(path) as file:
        head = file.read(_HEAD_BYTES) + file.readline(_HEAD_BYTES)
    start = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
    empty = True
    for line in (match[0] for match in islice(_LINE.finditer(head, start), _HEAD_LINES)):
        text = "".join(Chunk(path, start, line).lines()).rstrip("\r\n").replace("\0", "")
        if text.strip():
            empty = False
            # The first delimiter is tried even where it is absent: the table may have one column.
            tried = [each for each in DELIMITERS if each in text or each == DELIMITERS[0]]
            end = start + len(line)
            yield [FirstRow(split_line(text, each), each, start, end) for each in (*tried, SPACES)]
        start += len(line)
    if empty:
        raise InputError(f"{path}: the file is empty")
