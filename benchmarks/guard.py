"""What a shipped guard prevents and what it costs, on people whom it was not fitted on.

python benchmarks/guard.py DATA_DIR --cache DIR [flaws] [left-out] [children] [price] [time]

DATA_DIR holds lfw/, lfw-gender/, cfp/, fgnet/, london/ and mfr2/. "left-out" fits a guard without each kind
of flaw in turn, on the examples of fit_guard.py.
"""

import argparse
import time
from dataclasses import replace
from itertools import combinations

import numpy as np
from guard_data import LAST_UNSEEN_IN_CFP, GuardData, add_arguments

from facecov.faces.align import crop_face
from facecov.faces.detection.policy import FaceRule
from facecov.faces.image.decode import read_photo
from facecov.faces.image.photo import Photo
from facecov.faces.pipeline.batch import Embedder
from facecov.faces.quality.flaws import FLAWS, KINDS
from facecov.faces.quality.guard import PairGuard
from facecov.faces.table import FaceTable
from facecov.fitting.guard import with_children
from facecov.fitting.guard_examples import portrait
from facecov.models.loading import open_model

STRENGTH = 0.55  # between each flaw's mild and harsh amounts
RULE = FaceRule("center")
FOLDS = 4


class Faces:
    """Faces with what the network gave for each and for its mirror image, for any guard to judge."""

    def __init__(self, data, name, make):
        file = data.cache / f"inputs-{name}.npz"
        if not file.exists():
            table, photo = make()
            rows = np.flatnonzero(table.acquired)
            crops = (crop_face(photo(row), table.landmarks[row], data.card.face_crop) for row in rows)
            inputs = [data.as_shipped.inputs(np.stack([crop, crop[:, ::-1]])) for crop in crops]
            np.savez(
                file,
                inputs=inputs,
                paths=table.paths[rows].astype(str),
                subjects=table.subjects[rows].astype(str),
            )
        self.data, stored = data, np.load(file)
        self.inputs, self.paths, self.subjects = stored["inputs"], stored["paths"], stored["subjects"]
        size = len(data.network.guard.from_embedding.mean)
        total = (self.inputs[..., :size] * np.exp(self.inputs[..., size, None])).sum(axis=1)
        self.embeddings = total / np.linalg.norm(total, axis=1, keepdims=True)
        self.same = self.subjects[:, None] == self.subjects

    @classmethod
    def of_data_set(cls, data, name):
        def make():
            table = data.table(name)
            table = table.take(~data.for_fitting(name, table)) if name in ("lfw", "cfp") else table
            return table, lambda row: read_photo(table.file(row))

        return cls(data, name, make)

    @classmethod
    def with_flaw(cls, data, name):
        """One frontal photo of each person. All get the very same flaw, which is the worst case."""

        def make():
            table = data.table("cfp")
            first = [path.endswith("frontal/01.jpg") for path in table.paths]
            table = table.take(first & (table.subjects.astype(int) <= LAST_UNSEEN_IN_CFP))
            photos = []
            for row in range(len(table)):
                photo = read_photo(table.file(row))
                image, from_crop = portrait(photo, table.landmarks[row], np.random.default_rng(row))
                if flaw := FLAWS.get(name):
                    random = np.random.default_rng(list(name.encode()))
                    image = flaw.apply(image, from_crop, flaw.amount(STRENGTH), random)
                photos.append(Photo.of_pixels(np.asarray(image)))
            finder = replace(data.pipeline.worker(), embedders=())
            pending = FaceTable.pending(table.paths, table.subjects)
            return finder.process(pending, photos.__getitem__, RULE), photos.__getitem__

        return cls(data, name, make)

    def matches(self, pairs, guard=None, *, enrolled=False):
        """How many of the pairs there are, reach the threshold, and match. `enrolled`: one face by 0.1.0."""
        data, guard = self.data, guard or self.data.network.guard
        threshold = data.pack.threshold(data.pipeline.signature, 1e-4)
        scores, pairs = self.embeddings @ self.embeddings.T, np.triu(pairs, 1)
        a, b = np.nonzero(pairs & (scores >= threshold))
        nuisances = (guard.from_layers(self.inputs[:, 0]) + guard.from_layers(self.inputs[:, 1])) / 2
        table = FaceTable.pending(
            np.tile(self.paths, 2),
            np.tile(self.subjects, 2),
            embeddings={data.card.name: np.tile(self.embeddings, (2, 1))},
            nuisances={guard.key: np.concatenate([nuisances, guard.unknown(len(nuisances))])},
        )
        pack = replace(data.pack, networks=(replace(data.network, own_guard=guard),))
        margins = sum(PairGuard(pack, table).margins(a + enrolled * len(nuisances), b))
        return np.array([pairs.sum(), len(a), (scores[a, b] >= threshold + margins).sum()])


def show(label, *cells):
    print(f"{label:36}", *(f"{cell:>12}" for cell in cells), flush=True)


def flaws(data):
    show("Strangers, both flawed", "pairs", "threshold", "guard", "one of 0.1.0")
    for name in ("none", *FLAWS):
        faces = Faces.with_flaw(data, name)
        show(name, *faces.matches(~faces.same), faces.matches(~faces.same, enrolled=True)[2])


def left_out(data):
    show("Its kind left out of fitting", "pairs", "threshold", "guard")
    examples, shipped = data.examples(), data.network.guard
    for number, kind in enumerate(KINDS):
        guard = data.fit(examples.take(~examples.kinds[:, number]))
        guard = replace(guard, alike=shipped.alike, youth=shipped.youth, young=shipped.young)
        for flaw in FLAWS.values():
            if flaw.kind == kind:
                faces = Faces.with_flaw(data, flaw.name)
                show(f"{kind}: {flaw.name}", *faces.matches(~faces.same, guard))


def children(data):
    """Each pair is judged by a guard that saw neither child."""
    faces = Faces.of_data_set(data, "fgnet")
    ages, fold = data.ages(faces), np.unique(faces.subjects, return_inverse=True)[1] % FOLDS
    bands = {
        "under 13": (0, 12),
        "0 to 2": (0, 2),
        "3 to 5": (3, 5),
        "6 to 12": (6, 12),
        "13 and over": (13, 99),
    }
    counts = {(kind, band): 0 for kind in ("Strangers", "Genuine") for band in bands}
    for one, other in [*combinations(range(FOLDS), 2), *((each, each) for each in range(FOLDS))]:
        seen = (fold != one) & (fold != other)
        guard = with_children(
            data.network.guard, faces.embeddings[seen], ages[seen], data.embeddings(data.fitted)
        )
        judged = np.outer(fold == one, fold == other)
        for kind, band in counts:
            within = (bands[band][0] <= ages) & (ages <= bands[band][1])
            pairs = (judged | judged.T) & np.outer(within, within) & (faces.same == (kind == "Genuine"))
            counts[kind, band] += faces.matches(pairs, guard)
    show("FG-NET", "pairs", "threshold", "guard")
    for label, found in counts.items():
        show(", ".join(label), *found)


def price(data):
    lfw, cfp, london, mfr2 = (Faces.of_data_set(data, name) for name in ("lfw", "cfp", "london", "mfr2"))
    folder = data.arguments.data
    female = {name.rsplit("_", 1)[0] for name in (folder / "lfw-gender/female_names.txt").read_text().split()}
    women, frontal = np.isin(lfw.subjects, list(female)), np.char.find(cfp.paths, "frontal") >= 0
    labels = [line.split(", ") for line in (folder / "mfr2/mfr2_labels.txt").read_text().splitlines()]
    bare = np.isin(
        mfr2.paths, [f"{who}/{who}_{int(n):04}.png" for who, n, mask in labels if mask == "no-mask"]
    )
    sets = {
        "LFW": (lfw, True),
        "LFW, women": (lfw, women),
        "LFW, men": (lfw, ~women),
        "CFP, frontal": (cfp, np.outer(frontal, frontal)),
        "London": (london, True),
        "CFP, frontal against profile": (cfp, frontal[:, None] != frontal),
        "MFR2, masked against bare": (mfr2, bare[:, None] != bare),
        "MFR2, both masked": (mfr2, np.outer(~bare, ~bare)),
    }
    show("Genuine pairs that match, %", "pairs", "threshold", "guard", "one of 0.1.0")
    for label, (faces, chosen) in sets.items():
        pairs, *matched = faces.matches(faces.same & chosen)
        matched.append(faces.matches(faces.same & chosen, enrolled=True)[2])
        show(label, pairs, *(f"{100 * count / pairs:.2f}" for count in matched))


def cpu_time(data):
    """Turn by turn, so that other work on the machine slows both alike."""
    guarded, table = data.pipeline.worker(), data.table("lfw")
    session = open_model(data.card, folders=data.pipeline.folders, device="cpu", fastest=True)
    bare = Embedder.of(data.card, session)
    workers, seconds = (replace(guarded, embedders=(bare,)), guarded), np.zeros((200, 2))
    for row, turn in np.ndindex(seconds.shape):
        column, start = (row + turn) % 2, time.process_time()
        workers[column].process(
            FaceTable.pending([""], [""]), lambda _, at=row: read_photo(table.file(at)), RULE
        )
        seconds[row, column] = time.process_time() - start
    show("Milliseconds a photo", "without", "with")
    show("median", *(f"{1000 * each:.2f}" for each in np.median(seconds, axis=0)))


PARTS = {"flaws": flaws, "left-out": left_out, "children": children, "price": price, "time": cpu_time}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add_arguments(parser)
    parser.add_argument("parts", nargs="*", help="by default all")
    arguments = parser.parse_intermixed_args()
    data = GuardData(arguments)
    for name in arguments.parts or PARTS:
        PARTS[name](data)


if __name__ == "__main__":
    main()
