"""How often each problem is named, and the right person gets no-match, on people left out of fitting.

python benchmarks/retakes.py lfw.parquet cfp.parquet [--pairs 120]

The tables are made as `fit_quality.py` says. The flaws come from generators that it does not use.
"""

import argparse

import numpy as np
from fit_quality import fitted_on, head, people, profiles
from PIL import Image

import facecov
from facecov.faces.align import crop_source
from facecov.faces.image.photo import Photo
from facecov.faces.quality.flaws import FLAWS
from facecov.models.card import ARCFACE_CROP

CASES = (
    ("blur", 3.5, "blur"),
    ("shake", 18, "blur"),
    ("overexposure", 3, "bright"),
    ("underexposure", -7, "dark"),
    ("mask", 64, "mouth-covered"),
    ("eyewear", 1.2, "eyes-covered"),
    ("bulge", 0.4, "distorted"),
    ("JPEG loss", 4, "distorted"),
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+")
    parser.add_argument("--pairs", type=int, default=120, help="of each table")
    arguments = parser.parse_args()
    verifier, rng = facecov.Verifier(face="center"), np.random.default_rng(0)

    def show(name, problem, pairs):
        results = list(verifier.verify_many(pairs))
        faces = [each.faces[1] for each in results if each.faces[1].status == "ok"]
        named = np.mean([problem in face.problems if problem else bool(face.problems) for face in faces])
        no_match = np.mean([each.decision == "no-match" for each in results])
        print(f"{name:20} {len(faces):4} faces  {problem or 'any':14} {named:6.1%}  no-match {no_match:6.1%}")

    for table in map(facecov.read_table, arguments.tables):
        table = table.take(table.acquired & ~fitted_on(table))
        names, turned = people(table), profiles(table)
        groups = [np.flatnonzero((names == name) & ~turned) for name in rng.permutation(np.unique(names))]
        first, second = np.array([rows[:2] for rows in groups if len(rows) > 1][: arguments.pairs]).T
        references = [table.file(row) for row in first]
        show("clean", None, zip(references, map(table.file, second), strict=True))
        show("clean strangers", None, zip(references, map(table.file, np.roll(second, 1)), strict=True))
        if turned.any():
            sides = [table.file(np.flatnonzero((names == names[row]) & turned)[0]) for row in first]
            show("profile", "turned", zip(references, sides, strict=True))
        heads = [head(table, row, rng) for row in second]
        for name, amount, problem in CASES:
            photos = []
            for pixels, landmarks in heads:
                from_crop = np.linalg.inv(crop_source(Photo.of_pixels(pixels), landmarks, ARCFACE_CROP)[1])
                photos.append(np.asarray(FLAWS[name].apply(Image.fromarray(pixels), from_crop, amount, rng)))
            show(f"{name} {amount}", problem, zip(references, photos, strict=True))


if __name__ == "__main__":
    main()
