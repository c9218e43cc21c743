"""Celebrities in Frontal-Profile: the splits that are present."""

import posixpath
from pathlib import Path

import numpy as np

from facecov._util.arrays import Indices
from facecov._util.files import StrPath
from facecov.errors import InputError, short_errors
from facecov.faces.detection.policy import FaceRule
from facecov.faces.table import FaceTable
from facecov.protocols.protocol import ListedPairs, Protocol
from facecov.tables.rows import Rows
from facecov.tables.text_table import TextTable

SPLITS = 10


@short_errors()
def cfp(folder: StrPath, setting: str = "fp") -> Protocol:
    """Frontal against profile (`fp`) or against frontal (`ff`). The folder holds Data/ and Protocol/."""
    if setting not in ("ff", "fp"):
        raise InputError(f"CFP's setting is 'ff' or 'fp', not {setting!r}")
    root = Path(folder)
    frontal = _photo_list(root / "Protocol/Pair_list_F.txt")
    profile = _photo_list(root / "Protocol/Pair_list_P.txt") if setting == "fp" else []
    second = profile if setting == "fp" else frontal
    paths = np.array(frontal + profile, object)
    subjects = np.array([Path(path).parent.parent.name for path in paths], object)
    home = root / "Protocol/Split" / setting.upper()
    splits = sorted(file.parent for file in home.glob("*/same.txt"))
    if not splits:
        raise InputError(f"{home}: there is no split here, such as 01/same.txt")

    blocks = []
    for fold, split in enumerate(splits):
        for file, genuine in (("same.txt", True), ("diff.txt", False)):
            rows = TextTable.headerless(split / file, ("first", "second")).read()
            a = _positions(rows, "first", len(frontal))
            b = _positions(rows, "second", len(second)) + len(paths) - len(second)
            cause = f"shows {'another' if genuine else 'the same'} subject"
            rows.refuse((subjects[a] == subjects[b]) != genuine, "second", cause)
            blocks.append(np.stack([a, b, np.full_like(a, fold)]))
    listed = np.concatenate(blocks, axis=1)
    used, renumbered = np.unique(listed[:2], return_inverse=True)
    a, b = renumbered.reshape(2, -1)
    return Protocol(
        f"cfp-{setting}",
        FaceTable.pending(paths[used], subjects[used], root=root),
        ListedPairs.of(a, b, listed[2] if len(splits) > 1 else None),
        rule=FaceRule("center", assume_face=True),
        notes=(f"{len(splits)} of CFP's {SPLITS} splits are present.",),
        files=(*sorted(root.glob("Protocol/Pair_list_*.txt")), *sorted(home.glob("*/*.txt"))),
    )


def _photo_list(file: Path) -> list[str]:
    rows = TextTable.headerless(file, ("number", "path")).read()
    rows.refuse(rows.integers("number") != np.arange(1, len(rows) + 1), "number", "is out of order")
    return [posixpath.normpath(f"Protocol/{path}") for path in rows.filled("path").to_pylist()]


def _positions(rows: Rows, name: str, count: int) -> Indices:
    numbers = rows.integers(name).astype(np.int64)
    rows.refuse((numbers < 1) | (numbers > count), name, f"is not one of the {count} listed photos")
    return numbers - 1
