"""A table's headings and cells as names, ids, numbers and text, with errors that name the line."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from facecov._util.arrays import Codes, Doubles, Flags, Indices, Texts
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


NO_NUMBER = ("", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "unknown")
MINUS = "\u2212"  # as typeset tables, and spreadsheets in some languages, write it
NUMBER = rf"(?i)^[{MINUS}+-]?((\d+[.,]?\d*|[.,]\d+)(e[{MINUS}+-]?\d+)?|inf|infinity)$"
# What a spreadsheet would run. Earlier apostrophes count, so that adding one more can be undone.
FORMULA = "'*(?:[\\s\u00a0\u3000]*[=+\\-@\uff1d\uff0b\uff0d\uff20]|[\t\r])"
_THOUSANDS = r"^[+-]?[1-9]\d{0,2},\d{3}$"
_PROBE_CELLS = 1000
_PADDING = " \t\r\n\0\u00a0\u3000\ufeff"


@dataclass(frozen=True)
class Rows:
    """Consecutive rows of a table, by column."""

    columns: dict[str, pa.Array]
    place: Callable[[int], str]  # of a row, as "file, line N"
    decimal_comma: bool = False  # whether 12,5 may be a number

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.place(row)}: {cause}")

    def refuse(self, bad: Flags | pa.Array, name: str, cause: str) -> None:
        """Raise for the first bad row, if there is one, quoting its cell."""
        flags = bad if isinstance(bad, np.ndarray) else bad.to_numpy(zero_copy_only=False)
        if flags.any():
            row = int(flags.argmax())
            cell = self.text(name)[row].as_py()
            raise self.error(row, f"{name} {cell[:100]!r} {cause}" if cell else f"{name} is empty")

    def text(self, name: str) -> pa.Array:
        return pc.utf8_trim(self.columns[name].cast(pa.string()).fill_null(""), _PADDING)

    def filled(self, name: str) -> pa.Array:
        text = self.text(name)
        self.refuse(pc.equal(text, ""), name, "is empty")
        return text

    def ids(self, name: str) -> tuple[Codes, Texts]:
        """A column that no row may lack, as codes and the id of each code."""
        return encode(self.filled(name))

    def numbers(self, name: str) -> Doubles:
        """NaN where the cell is missing."""
        values = _parsed(self.columns[name])
        if values is None:
            text = pc.replace_substring(self.text(name), MINUS, "-")
            text = pc.if_else(pc.is_in(pc.ascii_lower(text), pa.array(NO_NUMBER)), None, text)
            values = _parsed(text)
            if values is None:
                values = np.asarray(self._with_decimal_points(name, text).cast(pa.float64()))
        self.refuse(np.isinf(values), name, "is not finite")
        return values

    def integers(self, name: str) -> Codes | Indices:
        column = self.columns[name]
        if column.type == pa.int32():
            codes: Codes = column.to_numpy()
            return codes
        values = self.numbers(name)
        self.refuse((values != np.floor(values)) | (np.abs(values) >= 2**53), name, "is not a whole number")
        return values.astype(np.int64)

    def _with_decimal_points(self, name: str, text: pa.Array) -> pa.Array:
        def matches(pattern: str) -> Flags:
            return np.asarray(pc.match_substring_regex(text, pattern).fill_null(False))

        advice = "write numbers like -1234.5"
        self.refuse(np.asarray(text.is_valid()) & ~matches(NUMBER), name, f"is not a number; {advice}")
        commas = matches(",")
        if not self.decimal_comma or matches(r"\.").any() or not (commas & ~matches(_THOUSANDS)).any():
            self.refuse(commas, name, f"may have a decimal comma or a thousands comma; {advice}")
        return pc.replace_substring(text, ",", ".")


def unescape_formulas(text: pa.Array) -> pa.Array:
    """Without the apostrophe that keeps a spreadsheet from running a cell."""
    if not pc.starts_with(text, "'").true_count:
        return text
    return pc.replace_substring_regex(text, f"^'({FORMULA})", r"\1")


def _parsed(column: pa.Array) -> Doubles | None:
    try:
        # Arrow is slow to fail on many cells, so the first few go ahead.
        column[:_PROBE_CELLS].cast(pa.float64(), safe=False)
        return np.asarray(column.cast(pa.float64(), safe=False))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None


def encode(text: pa.Array) -> tuple[Codes, Texts]:
    """Codes and their values. An accent is the same whether it is composed or not."""
    encoded = text.dictionary_encode()
    codes, values = encoded.indices.to_numpy(), encoded.dictionary.to_numpy(zero_copy_only=False)
    if not pc.string_is_ascii(encoded.dictionary).false_count:
        return codes, values
    composed = pa.array([unicodedata.normalize("NFC", value) for value in values]).dictionary_encode()
    return composed.indices.to_numpy()[codes], composed.dictionary.to_numpy(zero_copy_only=False)
