"""Which face is found under masks and lines, beside other faces and in empty frames; and which are copies.

python benchmarks/hard_photos.py CFP_DIR [--first 151] [--people 50]
"""

import argparse
import sys
import time
from collections import Counter
from pathlib import Path

import cv2
import numpy as np

import facecov
from facecov.faces.image.decode import read_photo

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import scenes
from support.encoded import encode


def portrait(folder, person, number):
    pixels = read_photo(Path(folder, f"Data/Images/{person:03d}/frontal/{number:02d}.jpg")).pixels()
    return cv2.copyMakeBorder(scenes.scaled(pixels, 240 / len(pixels)), *[30] * 4, cv2.BORDER_REPLICATE)


def beside(large, small):
    page, small = np.full((360, 480, 3), 230, np.uint8), scenes.scaled(small, 0.3)[:, :120]
    page[: len(large), : large.shape[1]] = large
    page[250 : 250 + len(small), 350 : 350 + small.shape[1]] = small
    return page


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cfp")
    parser.add_argument("--first", type=int, default=151)
    parser.add_argument("--people", type=int, default=50)
    arguments = parser.parse_args()
    verifier, strict = facecov.Verifier(threads=1), facecov.Verifier(face="only", threads=1)
    counts = Counter()
    for person in range(arguments.first, arguments.first + arguments.people):
        photo, stranger = (portrait(arguments.cfp, each, 1) for each in (person, person + 1))
        face = verifier.embed(photo)
        landmarks, gray = face.table.landmarks[0], photo[..., [1, 1, 1]]

        def seen(picture, by=verifier, face=face):
            return by.verify(picture, face)

        copies = (encode(photo, "JPEG", quality=40), scenes.scaled(photo, 0.5))
        outcomes = {
            "found under a mask": seen(scenes.masked(photo, landmarks, person)).faces[0].status == "ok",
            "found under lines": seen(scenes.under_lines(photo, landmarks, person)).faces[0].status == "ok",
            "a small stranger is counted": bool(seen(beside(photo, stranger)).faces[0].other_faces),
            "and refused by `only`": seen(beside(photo, stranger), strict).reason == "multiple-faces",
            "a ghost portrait passes `only`": bool(seen(beside(photo, gray // 2 + 115), strict)),
            "both copies are flagged": all(seen(copy).same_picture for copy in copies),
            "another photo is flagged": seen(portrait(arguments.cfp, person, 2)).same_picture,
        }
        counts.update({name: int(outcome) for name, outcome in outcomes.items()})
    for name, count in counts.items():
        print(f"{name:32} {count} of {arguments.people}")
    frames = [cv2.resize(each, (1280, 720)) for each in list(scenes.without_people().values())[::3]]
    start = time.process_time()
    for frame in frames:
        verifier.verify(frame, face)
    print(f"an empty 720p frame: {(time.process_time() - start) / len(frames) * 1000:.0f} ms of CPU time")


if __name__ == "__main__":
    main()
