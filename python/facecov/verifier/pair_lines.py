"""Answering a stream of `A,B` lines, one answer for each."""

import os
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Final, TextIO

from facecov.tables.text_file import DELIMITERS, split_line
from facecov.verifier.result import Verification
from facecov.verifier.verifier import Photo, Verifier

BAD_LINE: Final = "bad-line"
STANDARD_INPUT = "-"
_BLANK = " \n" + "".join(DELIMITERS)
_LONGEST_LINE = 1 << 17  # what the csv module takes in one field


def verify_lines(verifier: Verifier, file: str) -> Iterator[Verification]:
    """A line that is no pair gets "cannot-compare" too, to keep answers in step. Blank ones get none."""
    faults: deque[str | None] = deque()
    name = "standard input" if file == STANDARD_INPUT else file

    def pairs() -> Iterator[tuple[Photo, Photo]]:
        # Not sys.stdin: at exit Python would wait for the thread that is reading it.
        source = 0 if file == STANDARD_INPUT else Path(file)
        with open(source, encoding="utf-8-sig", errors="surrogateescape", closefd=source != 0) as lines:
            for number, line in enumerate(_cut_lines(lines), 1):
                if len(line) <= _LONGEST_LINE and not line.strip(_BLANK):
                    continue
                pair = _two_paths(line)
                faults.append(None if pair else f"{name}, line {number}: expected two paths, as A,B in UTF-8")
                yield pair or (b"", b"")

    for result in verifier.verify_many(pairs()):
        fault = faults.popleft()
        yield result if fault is None else replace(result, reason=BAD_LINE, message=fault, faces=())


def _cut_lines(file: TextIO) -> Iterator[str]:
    """Of a line that is too long only the start is held, since the whole may not fit in memory."""
    while line := file.readline(_LONGEST_LINE + 1):
        rest = line
        while rest and not rest.endswith("\n"):
            rest = file.readline(_LONGEST_LINE)
        yield line


def _two_paths(line: str) -> tuple[str, str] | None:
    if "\0" in line or len(line) > _LONGEST_LINE:
        return None
    readings = []
    for delimiter in sorted(DELIMITERS):  # a tie goes to the first: tab, comma, semicolon, bar
        paths = [cell.strip() for cell in split_line(line, delimiter) if cell.strip()]
        if len(paths) == 2:
            readings.append((paths[0], paths[1]))
    # A spreadsheet that saves semicolons leaves the comma of "Doe, Jo.jpg" unquoted.
    # The files that exist tell which reading is meant.
    return max(readings, key=lambda pair: sum(map(os.path.exists, pair)), default=None)
