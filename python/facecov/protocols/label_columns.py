"""A user's columns as covariates: which hold numbers, and one spelling for each category."""

import logging
import re
import unicodedata
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from facecov._util.arrays import Codes, Doubles, Texts
from facecov.covariates import describe
from facecov.tables.rows import NO_NUMBER, NUMBER, Rows, encode

MAX_CATEGORIES = 10_000  # a text column with more values holds ids or remarks

_CODE = r"^(-1|\d|10)([.,]0+)?$"
_PADDED_ID = r"^0\d+$"
_GROUPED_DIGITS = r"^[+-]?\d{1,3}([,.'\pZ]\d{3})+([.,]\d+)?$"
# Unlike a number, a category can be `none`, as facial hair is.
_NO_CATEGORY = frozenset(NO_NUMBER) - {"none"} | {"<na>"}
# Case counts, since Na and Nan are names.
NO_SUBJECT = (
    *("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None"),
    *("unknown", "Unknown", "UNKNOWN"),
)

_log = logging.getLogger(__name__)


def read_covariates(rows: Rows, besides: Collection[str]) -> dict[str, Texts | Doubles]:
    names = [name for name in rows.columns if name not in besides]
    return {name: rows.numbers(name) if holds_numbers(rows, name) else _text(rows, name) for name in names}


def subject_names(rows: Rows, name: str) -> pa.Array:
    """Where a subject is missing, no pair can be called genuine or impostor."""
    text = rows.filled(name)
    missing = pc.is_in(text, pa.array(NO_SUBJECT))
    rows.refuse(missing, name, "is a missing value; name the person, or remove the row")
    return text


def holds_numbers(rows: Rows, name: str) -> bool:
    """Whole numbers up to 10 are codes: the mean of cameras 1 and 3 is not camera 2."""
    if kind := describe(name).kind:
        return kind == "number"
    cells = rows.text(name)
    distinct = cells.unique()
    distinct = distinct.filter(pc.invert(pc.is_in(pc.ascii_lower(distinct), pa.array(NO_NUMBER))))
    numeric = pc.match_substring_regex(distinct, NUMBER)
    if numeric.false_count:
        grouped = pc.match_substring_regex(distinct, _GROUPED_DIGITS)
        if pc.or_(numeric, grouped).true_count > len(distinct) / 2:
            odd = distinct.filter(pc.invert(numeric))[0]
            place = rows.place(pc.index(cells, odd).as_py())
            _log.warning("%s: %.100r is not a number, so %s is read as categories", place, odd.as_py(), name)
        return False
    codes = not pc.match_substring_regex(distinct, _CODE).false_count
    return not (codes or pc.match_substring_regex(distinct, _PADDED_ID).true_count)


class Vocabulary:
    """Numbers values in the order of their appearance, over any number of blocks."""

    def __init__(self) -> None:
        self._codes: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self._codes)

    def add(self, codes: Codes, values: Texts) -> Codes:
        """Turn a block's own codes into the common ones."""
        common = [self._codes.setdefault(value, len(self._codes)) for value in values]
        return np.array(common, np.int32)[codes]

    def values(self) -> Texts:
        return np.array(list(self._codes), object)


class Categories(Vocabulary):
    """Takes `Female`, `female` and `female.` for one category, and says so."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self._name = name
        self._spellings: dict[str, str] = {}
        self._reported = False

    def add(self, codes: Codes, values: Texts) -> Codes:
        return super().add(codes, np.array([self._key(value) for value in values], object))

    def values(self) -> Texts:
        return np.array([self._spellings[key] for key in super().values()], object)

    def _key(self, value: str) -> str:
        key = re.sub(r"^(-?\d+)[.,]0+$", r"\1", unicodedata.normalize("NFKC", value).casefold().rstrip("."))
        if key in _NO_CATEGORY:
            key = value = ""
        elif key in ("true", "false") or re.fullmatch(_CODE, key):
            value = key  # spreadsheets rewrite these
        chosen = self._spellings.setdefault(key, value)
        if chosen != value:
            if not self._reported:
                _log.warning("%s: %.100r and %.100r are taken for the same value", self._name, chosen, value)
                self._reported = True
            if value == key:
                self._spellings[key] = value
        return key


def _text(rows: Rows, name: str) -> Texts:
    codes, values = encode(rows.text(name))
    if len(values) <= MAX_CATEGORIES:
        categories = Categories(name)
        codes = categories.add(codes, values)
        values = categories.values()
    return values[codes]
