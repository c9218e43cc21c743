"""False matches between two photos that share a flaw: by the threshold alone, and as facecov-verify decides.

python benchmarks/degraded_pairs.py LFW_DIR [--pairs 500]
"""

import argparse
import io

import numpy as np
from PIL import Image
from robustness import Experiment
from scipy import ndimage

from facecov.evaluation.stress.conditions import CONDITIONS
from facecov.faces.align import crop_source
from facecov.faces.detection.policy import FaceRule
from facecov.faces.image.photo import Photo
from facecov.faces.quality.degradation import needed_score
from facecov.models.card import ARCFACE_CROP


def shake(image, from_crop, length):
    line = np.zeros((length, length))
    line[length // 2] = 1
    line = ndimage.rotate(line, 30, order=1)
    return Image.fromarray(ndimage.convolve(np.asarray(image), (line / line.sum())[..., None]))


def pixelate(image, from_crop, block):
    return image.reduce(block).resize(image.size, Image.Resampling.NEAREST)


def squeeze(image, from_crop, percent):
    return image.resize((image.width * percent // 100, image.height))


def add_noise(image, from_crop, sigma):
    pixels = np.asarray(image)
    noisy = np.random.default_rng(pixels.sum()).normal(pixels, sigma)
    return Image.fromarray(noisy.clip(0, 255).astype(np.uint8))


CHANGES = {condition.name: condition.change for condition in CONDITIONS}
CHANGES |= {
    "shake": shake,
    "pixelation": pixelate,
    "noise": add_noise,
    "squeeze": squeeze,
    "none": lambda image, *_: image,
}
FLAWS = (
    ("none", 0),
    ("blur", 3),
    ("blur", 6),
    ("shake", 21),
    ("low resolution", 12),
    ("pixelation", 6),
    ("JPEG loss", 2),
    ("noise", 50),
    ("overexposure", 3),
    ("squeeze", 56),
    ("covered eyes", 100),
    ("covered nose and mouth", 100),
)


def flawed(name, grade):
    def change(pixels, box, landmarks, row):
        from_crop = np.linalg.inv(crop_source(Photo.of_pixels(pixels), landmarks, ARCFACE_CROP)[1])
        file = io.BytesIO()
        CHANGES[name](Image.fromarray(pixels), from_crop, grade).save(file, "JPEG", quality=90)
        return file.getvalue()

    return change


def matches(one, other, threshold):
    """For each face of `one` with each of `other`: by the threshold alone, and with the guard."""
    scores = one.embeddings["sface"] @ other.embeddings["sface"].T
    degradations = one.measured["degradation"][:, None], other.measured["degradation"]
    return scores >= threshold, scores >= needed_score(threshold, *degradations)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lfw")
    parser.add_argument("--pairs", type=int, default=500, help="genuine pairs to sample")
    arguments = parser.parse_args()
    experiment = Experiment(arguments.lfw, arguments.pairs, None)
    strangers, threshold = experiment.strangers, experiment.threshold
    print(f"Each cell is the threshold alone, then facecov-verify. {strangers.sum():,} pairs of strangers.")
    print(f"{'':28}{'strangers, one flawed':>24}{'strangers, both':>20}{'genuine, one flawed':>24}")
    for name, grade in FLAWS:
        table = experiment.changed(flawed(name, grade), FaceRule("center"))
        with_clean = matches(table, experiment.second, threshold)
        one, both = (
            " / ".join(f"{each[strangers].sum():,}" for each in decisions)
            for decisions in (with_clean, matches(table, table, threshold))
        )
        genuine = " / ".join(f"{each.diagonal().mean():.1%}" for each in with_clean)
        print(f"{f'{name} {grade}':28}{one:>24}{both:>20}{genuine:>24}", flush=True)


if __name__ == "__main__":
    main()
