"""Which of a file's columns plays which role, as `--column ROLE=NAME` says."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from facecov._util.arrays import Flags
from facecov.covariates import describe
from facecov.errors import InputError
from facecov.tables.rows import MINUS, Rows, column_name, encode
from facecov.tables.text_table import TextTable

# By role, or as the option is typed.
Columns = Mapping[str, str | Sequence[str]] | Sequence[str]

SUBJECTS = ("subject_a", "subject_b")
ROLES = ("label", "score", *SUBJECTS, "a", "b", "fold", "subject", "path")

_GENUINE = ("true", "yes", "genuine", "same", "match", "mated")
_IMPOSTOR = ("false", "no", "impostor", "imposter", "different", "non-match", "non-mated")
_LABELS = dict.fromkeys(_GENUINE, True) | dict.fromkeys(_IMPOSTOR, False)
_LABEL_NUMBERS = {1.0: True, 0.0: False, -1.0: False}


def names_by_role(columns: Columns) -> dict[str, list[str]]:
    """A role is one of ROLES, or a covariate that facecov knows. Only `score` may have several columns."""
    if isinstance(columns, Mapping):
        columns = [
            f"{role}={name}"
            for role, names in columns.items()
            for name in ([names] if isinstance(names, str) else names)
        ]
    found: dict[str, list[str]] = {}
    for text in [columns] if isinstance(columns, str) else columns:
        role, _, name = map(column_name, text.partition("="))
        if not name or not (role in ROLES or role == "age" or describe(role).kind):
            raise InputError(f"--column {text}: give ROLE=NAME, where ROLE is one of {', '.join(ROLES)}")
        if name not in found.setdefault(role, []):
            found[role].append(name)
        if role != "score" and len(found[role]) > 1:
            raise InputError(f"--column {text}: {role} is already {found[role][0]}")
    return found


def first_names(columns: Columns) -> dict[str, str]:
    return {role: names[0] for role, names in names_by_role(columns).items()}


def headers(choices: Sequence[Sequence[str]], names: Mapping[str, str]) -> list[tuple[str, ...]]:
    """Each choice of roles under the file's own names."""
    return [tuple(names.get(role, role) for role in choice) for choice in choices]


def with_roles(found: Sequence[str], names: Mapping[str, str]) -> tuple[str, ...]:
    """A header whose named columns are called by their roles. One whose role is taken becomes ""."""
    roles = {name: role for role, name in names.items() if name in found}
    return tuple(roles.get(name, "" if name in roles.values() else name) for name in found)


def require_names(path: Path, found: Sequence[str], names: Mapping[str, str], roles: Sequence[str]) -> None:
    for role in roles:
        if role in names and names[role] not in found:
            raise InputError(
                f"{path}: there is no column {names[role]} for {role}; it has {', '.join(found)[:200]!r}"
            )


def table_with_roles(table: TextTable, names: Mapping[str, str], roles: Sequence[str]) -> TextTable:
    """The table must have the columns that are named for `roles`. Other names may be another file's."""
    require_names(table.path, table.names, names, roles)
    table = replace(table, names=with_roles(table.names, names))
    if (SUBJECTS[0] in table.names) != (SUBJECTS[1] in table.names):
        raise InputError(f"{table.path}: the header must name both subject_a and subject_b, or neither")
    return table


def as_number(cell: str) -> float | None:
    try:
        return float(cell.replace(",", ".").replace(MINUS, "-"))
    except ValueError:
        return None


def is_genuine(label: str) -> bool | None:
    """None for a word that is no label."""
    number = as_number(label)
    return _LABELS.get(label.strip().lower()) if number is None else _LABEL_NUMBERS.get(number)


def read_labels(rows: Rows) -> Flags:
    codes, words = encode(rows.text("label"))
    meanings = [is_genuine(word) for word in words]
    unknown = np.array([meaning is None for meaning in meanings], bool)
    rows.refuse(unknown[codes], "label", "is neither 1 (genuine) nor 0 or -1 (impostor)")
    return np.array(meanings, bool)[codes]
