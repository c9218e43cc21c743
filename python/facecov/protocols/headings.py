"""The names of a table's columns, in text and in Parquet alike."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from facecov.errors import InputError


def column_name(heading: str) -> str:
    """`Skin Tone` and `skin-tone` are both `skin_tone`."""
    return re.sub(r"[\s-]+", "_", unicodedata.normalize("NFC", heading).strip().lower())


def distinct_names(path: Path, names: tuple[str, ...]) -> tuple[str, ...]:
    for name in filter(None, names):
        if names.count(name) > 1:
            raise InputError(f"{path}: two columns are named {name!r}")
    return names


def missing_columns(place: str, found: Sequence[str], choices: Sequence[Sequence[str]]) -> InputError:
    wanted = ", or ".join(" and ".join(choice) for choice in choices)
    return InputError(
        f"{place}: the header must have the columns {wanted}; it has {', '.join(found)[:200]!r}"
    )
