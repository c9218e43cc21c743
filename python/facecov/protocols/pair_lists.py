"""Lists of pairs that carry their own labels, and need no table of subjects."""

import posixpath
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa

from facecov._util.arrays import Codes, Flags, Texts
from facecov._util.files import StrPath
from facecov.errors import InputError, short_errors
from facecov.faces.detection.policy import FaceRule
from facecov.faces.table import FaceTable
from facecov.protocols.columns import (
    SUBJECTS,
    Columns,
    as_number,
    first_names,
    headers,
    is_genuine,
    read_labels,
    table_with_roles,
)
from facecov.protocols.folds import FOLDS, MAX_FOLDS, folds_by_order
from facecov.protocols.label_columns import subject_names
from facecov.protocols.lfw_pairs import LFW_RULE, NamedPairs, is_lfw_style, read_lfw_style
from facecov.protocols.linking import link
from facecov.protocols.paths import find_photos, is_photo, sorted_photos
from facecov.protocols.protocol import ListedPairs, Protocol
from facecov.protocols.sources import Data, Source, files_among, open_source, path_of, with_header
from facecov.tables.frames import FrameTable
from facecov.tables.rows import Rows, column_name, encode
from facecov.tables.text_table import FirstRow, TextTable, head_lines

_HEADERS = (("a", "b", "label"), ("a", "b", *SUBJECTS))
_ROLES = ("a", "b", "label", "fold", *SUBJECTS)
_TWO_LINES = ("photo", "label")
_NO_HEADING = ("1", "0", "-1", "true", "false")  # labels that, unlike `same`, cannot be a column's name
_NUMBERED = re.compile(r"([^\W\d].*)_\d+\.\w+")  # Name_0001.jpg
_MOST_CONTRADICTED = 0.02  # beyond this share of the pairs, names show something other than the person
_LINKED = "The list's names do not show who is who: photos that genuine pairs link count as one subject."


@short_errors()
def pairs(file: Data, root: StrPath | None = None, *, columns: Columns = ()) -> Protocol:
    """A list as `a b label`, as CALFW's and CPLFW's two lines a pair, or in LFW's style.

    Args:
        file: The list, with or without a header, or a data frame.
        root: Where its paths start. By default the list's folder, or the data set's usual one for photos.
        columns: The header's own names, such as `{"a": "img1", "b": "img2", "label": "issame"}`.
    """
    source = open_source(file)
    path = path_of(source)
    table = _find_table(source, first_names(columns))
    notes: list[str] = []
    if table is None:
        listed = read_lfw_style(path)
    else:
        rows = table.read()
        listed = _named_pairs(_one_row_a_pair(rows) if table.names == _TWO_LINES else rows, notes)
    home = _photo_folder(path, listed.paths) if root is None else Path(root)
    faces = FaceTable.pending(find_photos(home, listed.paths), listed.subjects, root=home)
    like_lfw = all(_name_in_file(photo) == subject for photo, subject in zip(*listed[:2], strict=True))
    return Protocol(
        path.name.partition(".")[0] or path.name,
        faces,
        ListedPairs.of(listed.a, listed.b, listed.folds),
        rule=LFW_RULE if like_lfw else FaceRule(),
        notes=tuple(notes),
        files=files_among(file),
        linked=_LINKED in notes,
    )


def _find_table(path: Source, names: Mapping[str, str]) -> TextTable | None:
    """None for a list in LFW's style."""
    choices = headers(_HEADERS, names)
    if isinstance(path, FrameTable):
        return table_with_roles(with_header(path, *choices), names, _ROLES)
    if table := TextTable.find_header(path, *choices):
        return table_with_roles(table, names, _ROLES)
    lines = list(head_lines(path))
    with_photos = [at for at, line in enumerate(lines) if any(_photo_cells(row) for row in line)]
    if names.keys() & set(_ROLES):
        pass  # the header that they belong to is missing
    elif with_photos:
        # The first line that names a photo is data, whatever its label. What stands above it is a heading.
        row = max(lines[with_photos[0]], key=lambda row: (len(_photo_cells(row)), len(row.cells) > 1))
        above = lines[with_photos[0] - 1] if with_photos[0] else []
        heading = next((each.cells for each in above if each.delimiter == row.delimiter), [])
        if roles := _roles(row, heading):
            return TextTable(path, roles, row.delimiter, row.start)
    else:
        for row in chain.from_iterable(lines):
            if is_lfw_style(row.cells):
                return None
            if len(row.cells) == 3 and row.cells[2].strip().lower() in _NO_HEADING:
                return TextTable(path, _HEADERS[0], row.delimiter, row.start)
    raise InputError(
        f"{path}: expected lines such as 'a.jpg b.jpg 1', 'a.jpg 1' or 'Name 1 4', or a header with the "
        f"columns {', '.join(choices[0])}. --column ROLE=NAME gives your own names for them"
    )


def _photo_cells(row: FirstRow) -> list[int]:
    return [at for at, cell in enumerate(row.cells) if is_photo(cell.strip())]


def _roles(row: FirstRow, heading: list[str]) -> tuple[str, ...]:
    """Of the columns, as the first row shows them. Empty where it leaves a doubt."""
    photos = _photo_cells(row)
    named = dict(enumerate(map(column_name, heading))) if len(heading) == len(row.cells) else {}
    others = [at for at, cell in enumerate(row.cells) if at not in photos and cell.strip()]
    if photos == [0] and others == [1]:
        return _TWO_LINES
    roles = {at: named[at] for at in others if named.get(at) in _ROLES[2:]}
    unnamed = [at for at in others if at not in roles and named.get(at) != ""]  # pandas' index has no name
    if len(unnamed) > 1:
        unnamed = [at for at in unnamed if is_genuine(row.cells[at]) is not None]
    if "label" not in roles.values() and len(unnamed) == 1:
        roles[unnamed[0]] = "label"
    if len(photos) != 2 or "label" not in roles.values():
        return ()
    roles |= dict(zip(photos, "ab", strict=True))
    return tuple(roles.get(at, "") for at in range(len(row.cells)))


def _one_row_a_pair(rows: Rows) -> Rows:
    """CPLFW labels a genuine pair 1. CALFW gives the number of its fold instead."""
    if len(rows) % 2:
        raise rows.error(len(rows) - 1, "this list has two lines a pair, and the last pair lacks its second")
    codes, words = encode(rows.filled("label"))
    numbers = np.array([_fold_or_label(word) for word in words])[codes]
    rows.refuse(numbers < 0, "label", f"is neither 0 (impostor) nor from 1 to {FOLDS} (genuine)")
    second_differs = np.zeros(len(rows), bool)
    second_differs[1::2] = numbers[::2] != numbers[1::2]
    rows.refuse(second_differs, "label", "differs from that of the pair's first line")
    photos, numbers = rows.filled("photo"), numbers[::2]
    genuine = numbers > 0
    columns = {"a": photos[::2], "b": photos[1::2], "label": pa.array(genuine.astype(np.int32))}
    count = int(numbers.max())
    if count > 1 and (folds := folds_by_order(genuine, count)) is not None:
        columns["fold"] = pa.array(np.where(genuine, numbers - 1, folds))
    return replace(rows, columns=columns, place=lambda row: rows.place(2 * row))


def _fold_or_label(word: str) -> int:
    genuine, number = is_genuine(word), as_number(word)
    if genuine is not None:
        return int(genuine)
    return int(number) if number is not None and number in range(2, FOLDS + 1) else -1


def _named_pairs(rows: Rows, notes: list[str]) -> NamedPairs:
    codes, photos = sorted_photos(pa.concat_arrays([rows.filled("a"), rows.filled("b")]))
    a, b = codes.reshape(2, -1)
    if SUBJECTS[0] in rows.columns:
        subjects, evidence = _given_subjects(rows, codes, len(photos)), "subject_a and subject_b"
    elif (named := _subjects_in_names(photos, a, b, read_labels(rows))) is not None:
        subjects, evidence = named, "the names of its photos; columns subject_a and subject_b overrule names"
    elif _subjects_in_names(photos, a, b, ~read_labels(rows)) is not None and len(set(read_labels(rows))) > 1:
        raise rows.error(0, "by the photos' names, the labels are reversed: 1 must mean the same person")
    else:
        linked = read_labels(rows)
        subjects, evidence = photos[link([(a[linked], b[linked])], len(photos))], "a chain of genuine pairs"
        notes.append(_LINKED)
    genuine = subjects[a] == subjects[b]
    if "label" in rows.columns:
        rows.refuse(read_labels(rows) != genuine, "label", f"contradicts {evidence}")
    if "fold" not in rows.columns:
        return NamedPairs(photos, subjects, a, b, folds_by_order(genuine))
    folds, names = rows.ids("fold")
    rows.refuse(folds >= MAX_FOLDS, "fold", f"is one too many: a list has at most {MAX_FOLDS} folds")
    return NamedPairs(photos, subjects, a, b, folds if len(names) > 1 else None)


def _given_subjects(rows: Rows, photo_codes: Codes, count: int) -> Texts:
    codes, names = encode(pa.concat_arrays([subject_names(rows, name) for name in SUBJECTS]))
    of_photo = np.empty(count, np.int32)
    of_photo[photo_codes] = codes
    for name, differs in zip(SUBJECTS, (of_photo[photo_codes] != codes).reshape(2, -1), strict=True):
        rows.refuse(differs, name, "is not the subject that another row gives this photo")
    return names[of_photo]


def _name_in_file(photo: str) -> str:
    match = _NUMBERED.fullmatch(posixpath.basename(photo))
    return match[1] if match else ""


def _folder_name(photo: str) -> str:
    return posixpath.basename(posixpath.dirname(photo))


def _first_word(photo: str) -> str:
    return re.split(r"[-_ .]", posixpath.basename(photo), maxsplit=1)[0]


def _subjects_in_names(photos: Texts, a: Codes, b: Codes, genuine: Flags) -> Texts | None:
    """By the way of naming people that the labels bear out best. None where they bear out none."""
    ways: tuple[Callable[[str], str], ...] = (
        _name_in_file,
        _folder_name,
        posixpath.dirname,
        lambda photo: photo.partition("/")[0],
        lambda photo: posixpath.basename(photo).rpartition("_")[0],
        _first_word,
    )
    best, fewest = None, max(1, _MOST_CONTRADICTED * len(genuine)) + 1
    for way in ways:
        codes, names = encode(pa.array(map(way, photos), pa.string()))
        wrong = (codes[a] == codes[b]) != genuine
        plausible = all(2 * wrong[kind].sum() <= kind.sum() for kind in (genuine, ~genuine))
        if plausible and all(names) and wrong.sum() < fewest:
            best, fewest = names[codes], int(wrong.sum())
        if not fewest:
            break
    return best


def _photo_folder(file: Path, photos: Texts) -> Path:
    """CALFW and CPLFW keep their photos in `images`, and RFW's `txts/RACE` has them in `data/RACE`."""
    home = file.parent
    usual = (home, home / "images", home / "aligned images", home / "../../data" / home.resolve().name)
    return next((each for each in usual if (each / find_photos(each, photos[:1])[0]).is_file()), home)
