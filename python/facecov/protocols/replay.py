"""Streams that the evaluation reads several times."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from facecov.errors import InputError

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
