"""A text file's bytes, lines and records, with errors that name the line.

`facecov-verify` imports this module, so it must not import pyarrow.
"""

from __future__ import annotations

import csv
import gzip
import io
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from facecov.errors import InputError

if TYPE_CHECKING:
    from _csv import Reader

MAX_WHOLE_BYTES = 1 << 30  # of a file that is read whole; pair lists and scores are streamed
DELIMITERS = (";", "\t", "|", ",")  # the comma is last, since it may stand in a number or a name
SPACES = " "  # as a delimiter: any run of spaces and tabs
_READ_BYTES = 1 << 22


@dataclass(frozen=True)
class Chunk:
    """Whole lines of a file. Lines are counted only when an error needs a number."""

    path: Path
    offset: int
    data: bytes

    def place(self, line: int) -> str:
        with open_bytes(self.path) as file:
            left = self.offset
            while left and (data := file.read(min(left, _READ_BYTES))):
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
            for number, text in enumerate(self.lines(), 1):
                if cells := split_line(text, SPACES):
                    yield number, cells
            return
        reader = _csv_reader(self.lines(), delimiter, strict=True)
        line = 1
        try:
            for cells in reader:
                if any(cell.strip() for cell in cells):
                    yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"{self.place(line)}: a quote is out of place or not closed ({error})") from None


def split_line(line: str, delimiter: str) -> list[str]:
    """The cells of one line. A quoted cell may hold the delimiter, unless that is `SPACES`."""
    if delimiter == SPACES:
        return line.split()
    return next(_csv_reader([line], delimiter, strict=False))


def _csv_reader(lines: Iterable[str], delimiter: str, strict: bool) -> Reader:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The lines of a file that are not blank, with their numbers."""
    lines = enumerate(Chunk(path, 0, read_whole(path)).lines(), 1)
    return [(number, line.strip()) for number, line in lines if line.strip()]


def read_whole(path: Path) -> bytes:
    too_large = InputError(f"{path}: the file is larger than the limit of {MAX_WHOLE_BYTES >> 30} GiB")
    with open_bytes(path) as file:
        if path.stat().st_size > MAX_WHOLE_BYTES:
            raise too_large
        reads = iter(lambda: file.read(_READ_BYTES), b"")  # a compressed file's size is not known ahead
        pieces = list(islice(reads, MAX_WHOLE_BYTES // _READ_BYTES))
        if file.read(1):
            raise too_large
    return b"".join(pieces)


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedIOBase]:
    if not path.exists():
        raise InputError(f"{path}: no such file")
    if path.is_dir():
        raise InputError(f"{path}: a folder, not a file")
    if not path.is_file():
        raise InputError(f"{path}: not a regular file (a pipe cannot be read twice)")
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: the compressed file is damaged ({error})") from None
