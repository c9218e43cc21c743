"""Splits LFW into a training set with label noise and a clean set of other people.

To compare training before and after curation:

    python benchmarks/noisy_lfw.py lfw --shared DATA_DIR
    facecov curate lfw/noisy.csv --face center --models DATA_DIR/models/gender --out curated

    small="--architecture iresnet18 --width 0.25 --size 48 --batch-size 64 --epochs 12 --threads 1"
    facecov train lfw/noisy.csv    --validate lfw/unseen.csv --face center $small --out runs/before
    facecov train curated/kept.csv --validate lfw/unseen.csv --face center $small --out runs/after

    facecov models export runs/before --out packs/before
    facecov models export runs/after --out packs/after
    facecov-eval table lfw/unseen.csv --face center --model packs/before --model packs/after
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from curation_rules import labelled_lfw

from facecov.faces.table import rows_by_subject
from facecov.protocols.face_lists import write_face_csv

UNSEEN_SHARE = 0.25
MIXED_SHARE = 0.2


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    arguments = parser.parse_args()
    table = labelled_lfw(arguments.shared)
    genders, subjects = table.covariates["gender"], table.subjects.copy()
    people = [rows for rows in rows_by_subject(table).values() if len(rows) > 1]
    people = [people[index] for index in np.random.default_rng(0).permutation(len(people))]
    cut = round(UNSEEN_SHARE * len(people))
    unseen, training = people[:cut], people[cut:]

    # Each mixed subject is a man and a woman under one name.
    men, women = ([rows for rows in training if genders[rows[0]] == label] for label in ("male", "female"))
    mixed = round(len(training) * MIXED_SHARE / (1 + MIXED_SHARE))
    for man, woman in zip(men[:mixed], women[:mixed], strict=True):
        subjects[woman] = subjects[man[0]]

    arguments.out.mkdir(parents=True, exist_ok=True)
    table = replace(table, subjects=subjects, covariates={})
    for name, group in (("noisy", training), ("unseen", unseen)):
        rows = np.concatenate(group)
        write_face_csv(table, rows, arguments.out / f"{name}.csv")
        print(f"{name}.csv: {len(rows):,} photos of {len(set(subjects[rows])):,} subjects")
    print(f"{mixed} of the training subjects are mixed")


if __name__ == "__main__":
    main()
