"""Answering a stream of lines, each `A,B` or a JSON object, one answer for each."""

import json
import os
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Final, NamedTuple, TextIO

from facecov.errors import LONGEST_NAME, short_name
from facecov.faces.image.video import SECONDS
from facecov.tables.text_file import DELIMITERS, SPACES, split_line
from facecov.verifier.inputs import Photo, within_seconds
from facecov.verifier.verifier import Verifier

BAD_LINE: Final = "bad-line"
STANDARD_INPUT = "-"
_BLANK = " \n" + "".join(DELIMITERS)
_LONGEST_LINE = 1 << 17  # what the csv module takes in one field
_LONGEST_JSON_LINE = 64 << 20
_NO_PATHS = "expected two paths, as A,B in UTF-8"
_NO_OBJECT = (
    f'expected {{"id": ..., "a": ..., "b": ...}} of at most {_LONGEST_JSON_LINE >> 20} MiB, '
    "with a short id and two paths or data: URIs"
)


class _Question(NamedTuple):
    pair: tuple[str, str] | None
    echo: dict[str, Any]  # what the answer repeats
    fault: str


def verify_lines(verifier: Verifier, file: str, seconds: float = SECONDS) -> Iterator[dict[str, Any]]:
    """The answers as JSON. A line that is no pair gets one too, to keep them in step. Blank ones get none."""
    asked: deque[tuple[dict[str, Any], str | None]] = deque()
    name = "standard input" if file == STANDARD_INPUT else file

    def pairs() -> Iterator[tuple[Photo, Photo]]:
        # Not sys.stdin: at exit Python would wait for the thread that is reading it.
        source = 0 if file == STANDARD_INPUT else Path(file)
        with open(source, encoding="utf-8-sig", errors="surrogateescape", closefd=source != 0) as lines:
            for number, line in enumerate(_cut_lines(lines), 1):
                if len(line) <= _LONGEST_LINE and not line.strip(_BLANK):
                    continue
                pair, echo, fault = _question(line)
                asked.append((echo, None if pair else f"{name}, line {number}: {fault}"))
                a, b = (within_seconds(each, seconds) for each in pair) if pair else (b"", b"")
                yield a, b

    for result in verifier.verify_many(pairs()):
        echo, fault = asked.popleft()
        if fault:
            result = replace(result, reason=BAD_LINE, message=fault, faces=())
        yield result.to_json() | echo


def _cut_lines(file: TextIO) -> Iterator[str]:
    """Of a line that is too long only the start is held, since the whole may not fit in memory."""
    while line := file.readline(_LONGEST_LINE + 1):
        rest = line
        if _is_json(line) and not line.endswith("\n"):
            line += (rest := file.readline(_LONGEST_JSON_LINE - len(line)))
        while rest and not rest.endswith("\n"):
            rest = file.readline(_LONGEST_LINE)
        yield line


def _is_json(line: str) -> bool:
    return bool(re.match(r'\s*{\s*["}]', line))


def _question(line: str) -> _Question:
    if not _is_json(line):
        cells = _cells(line)
        # A further cell may be a photo: the comma of an unquoted data: URI ends a cell.
        echo = {"columns": [short_name(cell) for cell in cells[2:]]} if cells[2:] else {}
        return _Question((cells[0], cells[1]) if cells else None, echo, _NO_PATHS)
    try:
        record = json.loads(line)
        if len(json.dumps(record.get("id"), allow_nan=False, ensure_ascii=False)) > LONGEST_NAME:
            raise ValueError
    except (ValueError, RecursionError):
        return _Question(None, {}, _NO_OBJECT)
    a, b = record.get("a"), record.get("b")
    pair = (a, b) if isinstance(a, str) and isinstance(b, str) else None
    return _Question(pair, {"id": record["id"]} if "id" in record else {}, _NO_OBJECT)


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
