"""How many planted label errors `--label-errors` lists, and how much of its list is planted.

python benchmarks/label_errors.py FACES.parquet... [--seeds 20]

Each table comes from `facecov embed`. A share of its photos get another subject's name at random, and then,
separately, some of its people get a second name for half of their photos.
"""

import argparse
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from facecov import read_table
from facecov.evaluation.label_errors import LabelCheck
from facecov.faces.table import rows_by_subject

CHANGED_SHARE = 0.01
SPLIT_PEOPLE = 3


def listed(table):
    check = LabelCheck(table)
    names = check.names()
    return names + check.duplicates(names)


def wrong_names(table, random):
    """The share of changed photos listed; the planted share of the `wrong-name` rows, and of all rows."""
    subjects, names = table.subjects.copy(), np.unique(table.subjects)
    changed = random.choice(len(table), max(1, round(CHANGED_SHARE * len(table))), replace=False)
    for row in changed:
        subjects[row] = random.choice(names[names != subjects[row]])
    errors = listed(replace(table, subjects=subjects))
    wrong = [error.row for error in errors if error.kind == "wrong-name"]
    found = np.isin(changed, wrong).sum()
    return found / len(changed), found / max(1, len(wrong)), found / max(1, len(errors))


def two_names(table, random):
    subjects = table.subjects.copy()
    people = [rows for rows in rows_by_subject(table).values() if len(rows) > 1]
    planted = set()
    for person in random.choice(len(people), SPLIT_PEOPLE, replace=False):
        rows = random.permutation(people[person])
        subjects[rows[: len(rows) // 2]] += " again"
        planted.add((subjects[rows[0]], subjects[rows[-1]]))
    errors = [error for error in listed(replace(table, subjects=subjects)) if error.kind == "two-names"]
    return len(planted & {(subjects[e.row], subjects[e.other_row]) for e in errors}) / SPLIT_PEOPLE


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, nargs="+")
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()
    print("Means, with the worst seed in brackets")
    print("| Table | Untouched | Listed | Of `wrong-name` rows | Of all rows | Splits listed |")
    for path in arguments.tables:
        table = read_table(path)
        randoms = [np.random.default_rng(seed) for seed in range(arguments.seeds)]
        shares = np.array([(*wrong_names(table, random), two_names(table, random)) for random in randoms])
        cells = [f"{column.mean():.0%} ({column.min():.0%})" for column in shares.T]
        print(f"| {path.stem} | {dict(Counter(e.kind for e in listed(table)))} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
