"""`--precision auto` against float: accuracy, false matches, and the guard's decisions.

    python benchmarks/equivalence.py --lfw DATA/lfw --cfp DATA/cfp --people DATA/fgnet --cache DIR

Both forms embed from the same landmarks. "mixed" has one face of each pair in float, as after an upgrade. The
float tables are kept in DIR as lfw.parquet and cfp.parquet; an earlier release's will do.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from facecov import protocols
from facecov.faces.detection.policy import FaceRule
from facecov.faces.pipeline import Pipeline
from facecov.faces.quality.decision import DecisionRule, Outcome
from facecov.faces.table import FaceTable
from facecov.faces.table_io import read_table, write_table
from facecov.models.pack_io import load_pack

RULE = FaceRule("center")
FORMS = {"float": (0, 0), "auto": (1, 1), "mixed": (0, 1)}  # which table gives each side of a pair


def show(label, cells):
    print(f"{label:50}", *(f"{cell:>10}" for cell in cells), flush=True)


def accuracy(scores, same, folds):
    """Each fold is judged at the best threshold of the others."""
    right = (scores >= np.unique(scores)[:, None]) == same
    return np.mean([right[right[:, folds != k].sum(1).argmax(), folds == k].mean() for k in np.unique(folds)])


class Comparison:
    def __init__(self, arguments):
        self.arguments, self.pack = arguments, load_pack(arguments.model)
        settings = {"models": arguments.models, "threads": arguments.threads, "device": "cpu"}
        self.exact, self.auto = (
            Pipeline(self.pack, precision=each, **settings) for each in ("float", "auto")
        )
        self.threshold = self.pack.threshold(self.auto.signature, 1e-4)

    def protocol(self, name, protocol):
        file = self.arguments.cache / f"{name}.parquet"
        if not file.exists():
            write_table(self.exact.embed(protocol.faces, protocol.rule), file)
        stored = read_table(file)
        row_of = {path: row for row, path in enumerate(stored.absolute_paths())}
        exact = stored.take(np.array([row_of[path] for path in protocol.faces.absolute_paths()]))
        vectors = [self.vectors(exact), np.zeros_like(self.vectors(exact))]
        vectors[1][exact.acquired] = self.vectors(self.in_auto(exact.take(exact.acquired), protocol.rule))
        [pairs] = protocol.pairs.blocks()
        same = exact.subjects[pairs.a] == exact.subjects[pairs.b]
        scores = ((vectors[a][pairs.a] * vectors[b][pairs.b]).sum(axis=1) for a, b in FORMS.values())
        show(f"{name}: accuracy, %", [f"{100 * accuracy(each, same, pairs.folds):.2f}" for each in scores])
        people = np.unique(exact.subjects, return_inverse=True)[1]
        strangers = people[:, None] != people
        found = [((vectors[a] @ vectors[b].T >= self.threshold) & strangers).sum() for a, b in FORMS.values()]
        show(f"{name}: false matches in {strangers.sum() // 2:,} pairs", [count // 2 for count in found])
        genuine = np.nonzero(np.triu(~strangers, 1))
        scores = [(vectors[a][genuine[0]] * vectors[b][genuine[1]]).sum(axis=1) for a, b in FORMS.values()]
        rates = [f"{100 * (each >= self.threshold).mean():.2f}" for each in scores]
        show(f"{name}: TAR in {len(genuine[0]):,} pairs, %", rates)
        cosines = (vectors[0] * vectors[1]).sum(axis=1)[exact.acquired]
        show(f"{name}: cosine to float; mean, least", [f"{cosines.mean():.4f}", f"{cosines.min():.4f}"])

    def people(self, folder):
        """All pairs, by the verifier's whole rule."""
        exact = self.exact.embed(protocols.open_faces(folder), RULE)
        exact = exact.take(exact.acquired)
        both = FaceTable.concatenate([exact, self.in_auto(exact, RULE)])
        rule, vectors = DecisionRule(self.pack, both, self.threshold), self.vectors(both)
        first, second = np.triu_indices(len(exact), 1)
        same, matches = exact.subjects[first] == exact.subjects[second], []
        for a, b in FORMS.values():
            a, b = first + a * len(exact), second + b * len(exact)
            matches.append(rule.decide(a, b, (vectors @ vectors.T)[a, b]) == Outcome.MATCH)
        for kind, chosen in (("impostor", ~same), ("genuine", same)):
            if chosen.any():
                label = f"{folder.name}: matches in {chosen.sum():,} {kind} pairs"
                show(label, [each[chosen].sum() for each in matches])

    def in_auto(self, exact, rule):
        return self.auto.embed(replace(exact, fingerprints={}), rule)

    @staticmethod
    def vectors(table):
        [vectors] = table.embeddings.values()
        return vectors


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lfw", type=Path)
    parser.add_argument("--cfp", type=Path)
    parser.add_argument("--people", type=Path, nargs="+", default=[], help="folders with one for each person")
    parser.add_argument("--cache", type=Path, default=Path(), help="a folder for the float tables")
    parser.add_argument("--model", default="default", help="a pack of one network")
    parser.add_argument("--models", type=Path, action="append", default=[], help="a folder of weights")
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    comparison = Comparison(arguments)
    show(f"auto runs in {comparison.auto.precision}", FORMS)
    for name, read in (("lfw", protocols.lfw), ("cfp", protocols.cfp)):
        if folder := getattr(arguments, name):
            comparison.protocol(name, read(folder))
    for folder in arguments.people:
        comparison.people(folder)


if __name__ == "__main__":
    main()
