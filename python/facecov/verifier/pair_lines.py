"""Answering a stream of `A,B` lines, one answer for each."""

import os
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Final, TextIO

from facecov.tables.text_file import DELIMITERS, SPACES, split_line
from facecov.verifier.verifier import Photo, Verifier

BAD_LINE: Final = "bad-line"
STANDARD_INPUT = "-"
_BLANK = " \n" + "".join(DELIMITERS)
_LONGEST_LINE = 1 << 17  # what the csv module takes in one field


def verify_lines(verifier: Verifier, file: str) -> Iterator[dict[str, Any]]:
    """The answers as JSON. A line that is no pair gets one too, to keep them in step. Blank ones get none."""
    asked: deque[tuple[int, list[str]]] = deque()
    name = "standard input" if file == STANDARD_INPUT else file

    def pairs() -> Iterator[tuple[Photo, Photo]]:
        # Not sys.stdin: at exit Python would wait for the thread that is reading it.
        source = 0 if file == STANDARD_INPUT else Path(file)
        with open(source, encoding="utf-8-sig", errors="surrogateescape", closefd=source != 0) as lines:
            for number, line in enumerate(_cut_lines(lines), 1):
                if len(line) <= _LONGEST_LINE and not line.strip(_BLANK):
                    continue
                cells = _cells(line)
                asked.append((number, cells))
                yield (cells[0], cells[1]) if cells else (b"", b"")

    for result in verifier.verify_many(pairs()):
        number, cells = asked.popleft()
        if cells:
            yield result.to_json() | ({"columns": cells[2:]} if cells[2:] else {})
        else:
            fault = f"{name}, line {number}: expected two paths, as A,B in UTF-8"
            yield replace(result, reason=BAD_LINE, message=fault, faces=()).to_json()


def _cut_lines(file: TextIO) -> Iterator[str]:
    """Of a line that is too long only the start is held, since the whole may not fit in memory."""
    while line := file.readline(_LONGEST_LINE + 1):
        rest = line
        while rest and not rest.endswith("\n"):
            rest = file.readline(_LONGEST_LINE)
        yield line


def _cells(line: str) -> list[str]:
    """Two paths, and then any further cells. Empty where the line is no pair."""
    if "\0" in line or len(line) > _LONGEST_LINE:
        return []
    readings = []
    for delimiter in (*sorted(DELIMITERS), SPACES):  # a tie goes to the first: tab, comma, semicolon, bar
        cells = [cell.strip() for cell in split_line(line, delimiter)]
        filled = [at for at, cell in enumerate(cells) if cell]
        if len(filled) >= 2:
            paths = [cells[at] for at in filled[:2]]
            existing = sum(map(os.path.exists, paths))
            if existing or delimiter != SPACES:
                readings.append((existing, paths + cells[filled[1] + 1 : filled[-1] + 1]))
    # A spreadsheet that saves semicolons leaves the comma of "Doe, Jo.jpg" unquoted.
    # The files that exist tell which reading is meant.
    return max(readings, key=lambda reading: reading[0], default=(0, []))[1]
