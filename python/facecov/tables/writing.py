"""Writing CSV files that a spreadsheet opens safely."""

import csv
import math
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from facecov.tables.rows import FORMULA

Row = Sequence[Any]

_FORMULA = re.compile(FORMULA)
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def write_csv(path: Path, rows: Iterable[Row], errors: str = "backslashreplace") -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front.

    Excel takes a file for UTF-8 only if it starts with a byte order mark.
    """
    with path.open("w", encoding="utf-8-sig", errors=errors, newline="") as file:
        csv.writer(file).writerows(map(_cell, row) for row in rows)


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, str):
        return _text(value)
    return str(value).lower() if isinstance(value, bool) else value


@lru_cache(256)  # a table's keys repeat in row after row
def _text(value: str) -> str:
    text = value.replace("\0", r"\x00")  # Python 3.10's csv cannot write a NUL
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
