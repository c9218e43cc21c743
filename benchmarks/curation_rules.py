"""How many mixed and clean subjects each curation rule removes.

python benchmarks/curation_rules.py [--shared DATA_DIR] [--faces FOLDER]
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from facecov import protocols
from facecov.curation.rule import Rule, apply_rule
from facecov.faces import gender
from facecov.faces.detection.policy import FaceRule
from facecov.faces.store.current import with_faces
from facecov.faces.table import rows_by_subject
from facecov.models.card_io import load_card
from facecov.models.loading import open_model

PROPORTIONS = ((6, 3), (8, 1), (7, 2), (5, 5), (12, 2), (3, 1), (2, 2))
ROUNDS = 5  # each person is mixed in one round and clean in the others


def labelled_lfw(shared):
    """The photos of the people who have one gender in Afifi and Abdelhamed's lists."""
    table = protocols.with_labels(protocols.folder(shared / "data/lfw"), shared / "data/lfw-gender").faces
    labels = table.covariates["gender"]
    people = rows_by_subject(table).values()
    return table.take(
        np.concatenate([rows for rows in people if set(labels[rows]) in ({"male"}, {"female"})])
    )


def mixed_round(table, own, other, number, random, same_gender):
    """The rows and subjects of one data set, and the names of its mixed subjects."""
    people, labels = rows_by_subject(table), table.covariates["gender"]
    donors = {
        label: [
            rows
            for rows in people.values()
            if len(rows) >= other and (labels[rows[0]] == label) == same_gender
        ]
        for label in ("male", "female")
    }
    hosts = {name: rows for name, rows in people.items() if len(rows) >= own}
    mixed = list(hosts)[number::ROUNDS]
    for name in mixed:
        candidates = [rows for rows in donors[labels[hosts[name][0]]] if rows is not people[name]]
        donor = candidates[random.integers(len(candidates))]
        hosts[name] = np.concatenate(
            [random.permutation(hosts[name])[:own], random.permutation(donor)[:other]]
        )
    subjects = np.repeat(np.array(list(hosts), object), [len(rows) for rows in hosts.values()])
    return np.concatenate(list(hosts.values())), subjects, set(mixed)


def removed_shares(table, probabilities, rule, own, other, same_gender=False):
    random, mixed, clean = np.random.default_rng(0), [], []
    for number in range(ROUNDS):
        rows, subjects, names = mixed_round(table, own, other, number, random, same_gender)
        curation = apply_rule(replace(table.take(rows), subjects=subjects), probabilities[rows], rule)
        for evidence in curation.subjects:
            (mixed if evidence.subject in names else clean).append(evidence.removed)
    return len(mixed), f"{np.mean(mixed):.1%} / {np.mean(clean):.1%}"


def variants(table):
    return (table, Rule()), (replace(table, embeddings={}), Rule()), (table, Rule("paper"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument("--faces", type=Path, help="a folder that keeps the embeddings for the next run")
    arguments = parser.parse_args()
    card = load_card("gender")
    session = open_model(card, folders=[arguments.shared / "models/gender"])

    def classified(table, name):
        store = arguments.faces and arguments.faces / f"{name}.parquet"
        table = with_faces(table, "default", FaceRule("center"), store, embeddings=True)
        return table, gender.from_model(table, card, session, mirror=True, threads=None)

    table, probabilities = classified(labelled_lfw(arguments.shared), "lfw")
    labels = table.covariates["gender"]
    wrong = (probabilities > 0.5) != (labels == "male")
    print(f"The gender model misreads {wrong.mean():.1%} of {len(table):,} faces:", end=" ")
    print(", ".join(f"{wrong[labels == label].mean():.1%} of {label}" for label in ("female", "male")))

    print("Mixed / clean subjects removed")
    print("| Photos | People | Default | Default, no embeddings | Paper | Default, one gender |")
    for own, other in PROPORTIONS:
        cells = [removed_shares(faces, probabilities, rule, own, other) for faces, rule in variants(table)]
        cells.append(removed_shares(table, probabilities, Rule(), own, other, same_gender=True))
        print(f"| {own} + {other} | {cells[0][0]} |", " | ".join(shares for _, shares in cells), "|")

    table, probabilities = classified(protocols.open_faces(arguments.shared / "data/cfp/Data/Images"), "cfp")
    verdicts = [apply_rule(faces, probabilities, rule).subjects for faces, rule in variants(table)]
    shares = [f"– / {np.mean([subject.removed for subject in subjects]):.1%}" for subjects in verdicts]
    print(f"| CFP, unmixed | {len(verdicts[0])} |", " | ".join(shares), "|")


if __name__ == "__main__":
    main()
