"""Columns of text for a terminal."""

import unicodedata
from collections.abc import Sequence

LINE_WIDTH = 100  # of wrapped sentences

_GAP = "  "


def printable(text: str) -> str:
    """Users' text cannot move the cursor or change colours."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def columns(rows: Sequence[Sequence[str]], labels: int = 1) -> list[str]:
    """The first row is the header. `labels` columns are set left, the rest right; empty ones are dropped."""
    length = max(map(len, rows))
    cells = [[printable(cell) for cell in row] + [""] * (length - len(row)) for row in rows]
    used = [at for at in range(length) if any(row[at] for row in cells[1:])]
    widths = {at: max(_width(row[at]) for row in cells) for at in used}

    def pad(cell: str, at: int) -> str:
        room = " " * (widths[at] - _width(cell))
        return cell + room if at < labels else room + cell

    return [_GAP.join(pad(row[at], at) for at in used).rstrip() for row in cells]


def _width(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    return len(text) + wide - sum(bool(unicodedata.combining(letter)) for letter in text)
