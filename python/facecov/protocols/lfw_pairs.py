"""Labeled Faces in the Wild: `pairs.txt` and the development lists."""

from pathlib import Path

from facecov._util.files import StrPath
from facecov.errors import InputError, short_errors
from facecov.faces.detection.policy import FaceRule
from facecov.faces.table import FaceTable
from facecov.protocols.protocol import ListedPairs, Protocol
from facecov.tables.text_file import read_lines

_Photo = tuple[str, int]  # a person, and the number of their photo


@short_errors()
def lfw(folder: StrPath, pairs: StrPath | None = None) -> Protocol:
    """The pairs of `pairs`, by default the folder's `pairs.txt`. The folder has a subfolder per person."""
    root = Path(folder)
    file = root / "pairs.txt" if pairs is None else Path(pairs)
    lines = read_lines(file)
    header = lines[0][1].split() if lines else []
    if len(header) not in (1, 2) or not all(word.isdecimal() and int(word) for word in header):
        raise InputError(f"{file}, line 1: expected the folds and the pairs of each kind, as in '10 300'")
    fold_count = int(header[0]) if len(header) == 2 else 1
    per_kind = int(header[-1])
    listed = [_pair(f"{file}, line {number}", line) for number, line in lines[1:]]
    if len(listed) != 2 * per_kind * fold_count:
        raise InputError(f"{file}: the header promises {2 * per_kind * fold_count} pairs, not {len(listed)}")

    photos = sorted({photo for pair in listed for photo in pair})
    row_of = {photo: row for row, photo in enumerate(photos)}
    paths = [f"{name}/{name}_{number:04d}.jpg" for name, number in photos]
    faces = FaceTable.pending(paths, [name for name, _ in photos], root=root)
    folds = [at // (2 * per_kind) for at in range(len(listed))] if fold_count > 1 else None
    chosen = ListedPairs.of([row_of[a] for a, _ in listed], [row_of[b] for _, b in listed], folds)
    return Protocol("lfw", faces, chosen, rule=FaceRule("center", assume_face=True))


def _pair(place: str, line: str) -> tuple[_Photo, _Photo]:
    words = line.split()
    if len(words) == 3:
        words.insert(2, words[0])
    if len(words) != 4 or not (words[1].isdecimal() and words[3].isdecimal()):
        raise InputError(f"{place}: expected 'Name 1 4' or 'Name 1 Other 1', found {line[:100]!r}")
    return (words[0], int(words[1])), (words[2], int(words[3]))
