"""Labeled Faces in the Wild, and the lists in its style that RFW, XQLFW and MFR2 have."""

from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from facecov._util.arrays import Codes, Texts
from facecov._util.files import StrPath
from facecov.errors import InputError, short_errors
from facecov.faces.detection.policy import FaceRule
from facecov.faces.table import FaceTable
from facecov.protocols.folds import consecutive_folds, folds_by_order
from facecov.protocols.paths import find_photos, is_photo, sorted_photos
from facecov.protocols.protocol import ListedPairs, Protocol
from facecov.tables.text_file import Chunk, read_whole
from facecov.tables.text_table import FirstRow, head_lines

# The person meant is in the middle of each photo, and others may be larger.
LFW_RULE = FaceRule("center", assume_face=True)


class NamedPairs(NamedTuple):
    paths: Texts
    subjects: Texts
    a: Codes
    b: Codes
    folds: Codes | None


@short_errors()
def lfw(folder: StrPath, pairs: StrPath | None = None) -> Protocol:
    """The pairs of `pairs`, by default the folder's `pairs.txt`. The folder has a subfolder per person."""
    root = Path(folder)
    file = root / "pairs.txt" if pairs is None else Path(pairs)
    listed = read_lfw_style(file, needs_header=True)
    faces = FaceTable.pending(find_photos(root, listed.paths), listed.subjects, root=root)
    return Protocol(
        "lfw", faces, ListedPairs.of(listed.a, listed.b, listed.folds), rule=LFW_RULE, files=(file,)
    )


def is_lfw_style(cells: list[str]) -> bool:
    """`Name 1 4`, or `Name 1 Other 1`."""
    words = _words(cells)
    return len(words) in (3, 4) and words[1].isdecimal() and words[-1].isdecimal() and not is_photo(words[0])


def read_lfw_style(file: Path, *, needs_header: bool = False) -> NamedPairs:
    """A header `10 300` gives the folds and the pairs of each kind in a fold. `300` alone gives no folds."""
    header: list[int] = []
    first: FirstRow | None = None
    for row in chain.from_iterable(head_lines(file)):
        words = _words(row.cells)
        # A pair with a slip in it is no title, which would be passed over.
        if len(words) in (3, 4) and (words[1].isdecimal() or (words[2].isdecimal() and len(words) == 3)):
            first = row
            break
        if len(words) in (1, 2) and all(word.isdecimal() and int(word) for word in words):
            header = [int(word) for word in words]
    if first is None or (needs_header and not header):
        raise InputError(
            f"{file}, line 1: expected the folds and the pairs of each kind, as in '10 300', and then pairs. "
            "`facecov-eval pairs` takes other lists"
        )

    chunk = Chunk(file, first.start, read_whole(file)[first.start :])
    paths = []
    for line, cells in chunk.records(" " if first.delimiter == "\t" else first.delimiter):
        words = _words(cells)
        if not is_lfw_style(words):
            found = " ".join(words)[:100]
            raise InputError(f"{chunk.place(line)}: expected 'Name 1 4' or 'Name 1 Other 1', found {found!r}")
        for name, number in (words[:2], (words[-2] if len(words) == 4 else words[0], words[-1])):
            paths.append(f"{name}/{name}_{int(number):04d}.jpg")
    codes, photos = sorted_photos(pa.array(paths, pa.string()))
    a, b = codes.reshape(-1, 2).T
    subjects = np.array([photo.partition("/")[0] for photo in photos], object)
    if not header:
        return NamedPairs(photos, subjects, a, b, folds_by_order(subjects[a] == subjects[b]))
    fold_count = header[0] if len(header) == 2 else 1
    if len(a) != 2 * header[-1] * fold_count:
        raise InputError(f"{file}: the header promises {2 * header[-1] * fold_count} pairs, not {len(a)}")
    if fold_count == 1:
        return NamedPairs(photos, subjects, a, b, None)
    folds = folds_by_order(subjects[a] == subjects[b], fold_count)
    return NamedPairs(
        photos, subjects, a, b, consecutive_folds(len(a), fold_count) if folds is None else folds
    )


def _words(cells: list[str]) -> list[str]:
    return [word for cell in cells if (word := cell.strip())]
