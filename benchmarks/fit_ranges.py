"""Fit the activation ranges that let `--precision auto` run a network in int8. They go to models/ranges.

    python benchmarks/fit_ranges.py DATA/fgnet DATA/london DATA/pointing04 [--model w600k_mbf]

Ship a file only after benchmarks/equivalence.py passes with it, on other people.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from facecov.faces.align import crop_face
from facecov.faces.detection.policy import FaceRule
from facecov.faces.image.decode import read_photo
from facecov.faces.image.photo import Photo
from facecov.faces.pipeline import Pipeline
from facecov.faces.quality.flaws import apply_flaws, draw_flaws
from facecov.fitting.guard_examples import portrait
from facecov.models.card import ARCFACE_CROP
from facecov.models.loading import graph_spec
from facecov.models.pack_io import load_pack
from facecov.models.ranges import ranges_file
from facecov.models.weights import obtain_weights
from facecov.protocols import open_faces
from facecov.runtime.graph.prepare import PORTABLE_PASSES, prepare
from facecov.runtime.int8.ranges import Ranges

PHOTOS = 80  # of each folder


def crops_of(folders, pack):
    """Aligned faces, half of them mirrored, and a copy of each with generated flaws."""
    random, crop = np.random.default_rng(0), pack.networks[0].card.face_crop
    finder = Pipeline(replace(pack, networks=()), threads=1)
    crops = []
    for folder in folders:
        faces = open_faces(folder)
        faces = finder.embed(faces.take(random.permutation(len(faces))[:PHOTOS]), FaceRule("center"))
        for row in np.flatnonzero(faces.acquired):
            photo, side = read_photo(faces.file(row)), random.choice([1, -1])
            crops.append(crop_face(photo, faces.landmarks[row], crop)[:, ::side])
            image, from_crop = portrait(photo, faces.landmarks[row], random)
            image = apply_flaws(image, from_crop, draw_flaws(random), random)
            landmarks = np.array(ARCFACE_CROP.template) @ from_crop[:2, :2].T + from_crop[:2, 2]
            crops.append(crop_face(Photo.of_pixels(np.asarray(image)), landmarks, crop)[:, ::side])
    return random.permutation(crops)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--model", default="default", help="a pack of one network")
    parser.add_argument("--models", type=Path, action="append", default=[], help="a folder of weights")
    arguments = parser.parse_args()
    pack = load_pack(arguments.model)
    [card] = (network.card for network in pack.networks)
    prepared = prepare(obtain_weights(card, arguments.models), graph_spec(card), PORTABLE_PASSES)
    ranges = Ranges.fit(prepared, crops_of(arguments.folders, pack))
    ranges_file(card).write_bytes(ranges.content())
    print(f"{ranges_file(card)}: an embedding's error has a length of {ranges.noise:.2f}")


if __name__ == "__main__":
    main()
