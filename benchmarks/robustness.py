"""How decisions on LFW's pairs change when a photo is rolled, huge, tightly cropped, far away or small.

python benchmarks/robustness.py LFW_DIR [--pairs 600] [--only roll,small]
"""

import argparse
import sys
from functools import partial
from pathlib import Path

import numpy as np

import facecov
from facecov.errors import PhotoError
from facecov.faces.align import crop_face
from facecov.faces.detection.policy import FaceRule
from facecov.faces.image.decode import read_photo
from facecov.faces.image.photo import Photo
from facecov.faces.pipeline import Pipeline
from facecov.faces.table import FaceTable
from facecov.models.card import ARCFACE_CROP

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import scenes

SMALL_HEIGHTS = (64, 48, 40, 32, 28, 24, 20, 16)


def rolled(pixels, box, landmarks, row):
    return scenes.rolled(pixels, np.random.default_rng(row).uniform(0, 360))


def close_up(pixels, box, landmarks, row):
    return scenes.jpeg(scenes.close_up(pixels, box))


def cut_off(pixels, box, landmarks, row):
    """In an upright frame the face touches all four edges, and the ears are lost."""
    return scenes.jpeg(scenes.close_up(pixels, box, scenes.TWELVE_MEGAPIXELS[::-1]))


def aligned(pixels, box, landmarks, row):
    return crop_face(Photo.of_pixels(pixels), landmarks, ARCFACE_CROP)


def corner(pixels, box, landmarks, row):
    return scenes.jpeg(scenes.in_corner(scenes.head(pixels, box, 150), row % 4))


def small(height, pixels, box, landmarks, row):
    return scenes.jpeg(scenes.head(pixels, box, height))


class Experiment:
    def __init__(self, folder, count, threshold):
        protocol = facecov.protocols.lfw(folder)
        a, b = np.concatenate([block[:2] for block in protocol.pairs.blocks()], axis=1)
        subjects = protocol.faces.subjects
        genuine = np.random.default_rng(0).permutation(np.flatnonzero(subjects[a] == subjects[b]))[:count]
        verifier = facecov.Verifier(threshold=threshold)
        self.threshold, self.pipeline = verifier.threshold, Pipeline(verifier.pack)
        self.first, self.second = (
            self.pipeline.embed(protocol.faces.take(rows[genuine]), FaceRule("center")) for rows in (a, b)
        )
        # Each first photo with the first photo of each other person.
        self.strangers = self.first.subjects[:, None] < self.first.subjects

    def changed(self, change, rule):
        def edit(photo, row):
            if not self.first.acquired[row]:
                raise PhotoError("no-face", "none in the original")
            return read_photo(change(photo.pixels(), self.first.boxes[row], self.first.landmarks[row], row))

        fresh = FaceTable.pending(self.first.paths, self.first.subjects, root=self.first.root)
        return self.pipeline.embed(fresh, rule, edit=edit)

    def show(self, name, table):
        vectors = table.embeddings["sface"]
        matches = (vectors * self.second.embeddings["sface"]).sum(axis=1) >= self.threshold
        pairs = self.strangers & table.acquired & table.acquired[:, None]
        false_matches = (vectors @ vectors.T >= self.threshold)[pairs]
        print(
            f"{name:24} match rate {matches.mean():7.2%}   no face {1 - table.acquired.mean():6.2%}   "
            f"strangers, both so changed: {false_matches.sum()} of {false_matches.size} match",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lfw")
    parser.add_argument("--pairs", type=int, default=600, help="genuine pairs to sample")
    parser.add_argument("--threshold", type=float)
    parser.add_argument("--only", default="roll,close-up,cut-off,aligned,corner,small")
    arguments = parser.parse_args()
    wanted = arguments.only.split(",")
    experiment = Experiment(arguments.lfw, arguments.pairs, arguments.threshold)
    experiment.show("as they are", experiment.first)
    for name, change, policy in [
        ("roll", rolled, "center"),
        ("close-up", close_up, "dominant"),
        ("cut-off", cut_off, "dominant"),
        ("aligned", aligned, "dominant"),
        ("corner", corner, "dominant"),
    ]:
        if name in wanted:
            experiment.show(name, experiment.changed(change, FaceRule(policy)))
    for height in SMALL_HEIGHTS if "small" in wanted else ():
        # A face is assumed, to see below the size limit.
        table = experiment.changed(partial(small, height), FaceRule("center", assume_face=True))
        experiment.show(f"face {height} pixels high", table)


if __name__ == "__main__":
    main()
