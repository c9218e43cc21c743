"""Columns of text for a terminal."""

import re
from collections.abc import Sequence

LINE_WIDTH = 100  # of wrapped sentences

_GAP = "  "
_NARROW = re.compile("[ -~×±–]*")  # all that facecov itself prints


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
    widths = {at: max(display_width(row[at]) for row in cells) for at in used}

    def pad(cell: str, at: int) -> str:
        room = " " * (widths[at] - display_width(cell))
        return cell + room if at < labels else room + cell

    return [_GAP.join(pad(row[at], at) for at in used).rstrip() for row in cells]


def display_width(text: str) -> int:
    """The cells that printable text takes in a terminal."""
    if _NARROW.fullmatch(text):
        return len(text)
    from wcwidth import wcswidth  # its tables take 45 ms to load

    return wcswidth(text)
