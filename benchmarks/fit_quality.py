"""Fit the network behind `quality`, `blur`, `eyes_covered`, `mouth_covered` and `distortion`. Needs PyTorch.

facecov embed LFW --face center --out lfw.parquet
facecov embed CFP/Data/Images --face center --out cfp.parquet
python benchmarks/fit_quality.py lfw.parquet cfp.parquet

It uses half of the people. `retakes.py` judges it on the others, and with other generators of flaws.
"""

import argparse
import zlib
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import quality_flaws

import facecov
from facecov.faces.align import crop_face, crop_source
from facecov.faces.detection.policy import FaceRule
from facecov.faces.image import geometry
from facecov.faces.image.decode import read_photo
from facecov.faces.image.photo import Photo
from facecov.faces.pipeline import Pipeline
from facecov.faces.quality import measures
from facecov.faces.table import FaceTable
from facecov.models.card import ARCFACE_CROP

OUTPUTS = measures.LEARNED
UNCHANGED_COSINE = 0.95  # of a face and its copy in other harmless light
LOST = 20  # landmarks that moved by more pixels of the crop are another face's


def people(table):
    """CFP's folders are PERSON/frontal and PERSON/profile."""
    folders = [Path(path).parent for path in table.paths]
    return np.array([(each.parent if each.name in ("frontal", "profile") else each).name for each in folders])


def fitted_on(table):
    return np.array([zlib.crc32(name.encode()) % 2 == 0 for name in people(table)])


def profiles(table):
    return np.array([Path(path).parent.name == "profile" for path in table.paths])


def pose_quality(table):
    """What a profile scores with its person's frontal photos, over what they score with each other."""
    vectors, names, turned = table.embeddings["sface"], people(table), profiles(table)
    shares = np.ones(len(table))
    for row in np.flatnonzero(turned):
        frontal = vectors[(names == names[row]) & ~turned]
        among = (frontal @ frontal.T)[np.triu_indices(len(frontal), 1)].mean()
        shares[row] = (frontal @ vectors[row]).mean() / among
    return shares


def head(table, row, rng):
    """The photo around the face, with at most 1 to 1.6 pixels to each of the crop's, and its landmarks."""
    photo, landmarks = read_photo(table.file(row)), table.landmarks[row]
    magnification = geometry.magnification(
        crop_source(Photo.of_pixels(photo.pixels()), landmarks, ARCFACE_CROP)[1]
    )
    scale = min(1, rng.uniform(1, 1.6) * magnification)
    pixels = photo.pixels() if scale == 1 else photo.reduced(scale)
    landmarks, reach = landmarks * scale, 85 * scale / magnification
    (left, top), (right, bottom) = (
        (landmarks.mean(axis=0) + (0, -reach / 8) + side * reach).clip(0).astype(int) for side in (-1, 1)
    )
    return pixels[top:bottom, left:right], landmarks - (left, top)


def examples(table, flawed, rng):
    """Yields a crop, its landmarks and its labels. An unknown label is NaN."""
    pack = facecov.load_pack("default")
    detector = Pipeline(replace(pack, networks=()), threads=1).worker()
    (embedder,) = Pipeline(pack, threads=1).worker().embedders
    base, other = pose_quality(table), None

    def labelled(pixels, landmarks, quality, labels):
        crop = crop_face(Photo.of_pixels(pixels), landmarks, ARCFACE_CROP)
        return crop, landmarks, [np.clip(quality, 0, 1), *(labels.get(name, 0) for name in OUTPUTS[1:])]

    for row in rng.permutation(len(table)):
        yield labelled(read_photo(table.file(row)).pixels(), table.landmarks[row], base[row], {})
        pixels, landmarks = head(table, row, rng)
        to_crop = crop_source(Photo.of_pixels(pixels), landmarks, ARCFACE_CROP)[1]
        other = pixels if other is None else other
        scenes = [quality_flaws.Scene(pixels, to_crop, other, rng) for _ in range(1 + flawed)]
        quality_flaws.spoil(scenes[0], 0)
        yield labelled(scenes[0].bytes(), landmarks, np.nan, {})
        labels = [quality_flaws.spoil(scene, 1 + scene.chance(0.3)) for scene in scenes[1:]]
        photos = [scene.bytes() for scene in scenes[1:]]
        blank = FaceTable.pending([""] * flawed, [""] * flawed)
        found = detector.process(
            blank, lambda i, photos=photos: Photo.of_pixels(photos[i]), FaceRule("center", assume_face=True)
        )
        moved = np.linalg.norm(found.landmarks - landmarks, axis=2).mean(axis=1) * geometry.magnification(
            to_crop
        )
        for index in np.flatnonzero(found.acquired & (moved < LOST)):
            crop, points, targets = labelled(photos[index], found.landmarks[index], np.nan, labels[index])
            if index == 0:  # embedding is most of the time
                cosine = embedder.embed(crop[None], 1).vectors[0] @ table.embeddings["sface"][row]
                targets[0] = np.clip(base[row] * cosine / UNCHANGED_COSINE, 0, 1)
            yield crop, points, targets
        other = pixels


def fit(crops, landmarks, labels):
    """The arrays that `measures.py` loads. Each example counts again as its mirror image."""
    import torch

    torch.manual_seed(0)
    torch.set_num_threads(1)
    mirrored = crops[:, :, ::-1], landmarks[:, [1, 0, 2, 4, 3]] * (-1, 1)
    x = np.vstack([measures.describe(crops, landmarks), measures.describe(*mirrored)])
    mean, deviation = x.mean(axis=0), x.std(axis=0)
    x, y = torch.from_numpy((x - mean) / deviation), torch.tensor(np.vstack([labels, labels])).float()
    layers = [torch.nn.Linear(*sizes) for sizes in ((x.shape[1], 64), (64, 32), (32, len(OUTPUTS)))]
    network = torch.nn.Sequential(layers[0], torch.nn.ReLU(), layers[1], torch.nn.ReLU(), layers[2])
    weights = ~y.isnan() * torch.tensor([4.0, 1, 1, 1, 1])
    y, steps = y.nan_to_num(), 3000
    velocities = [torch.zeros_like(each) for each in network.parameters()]
    for step in range(steps):
        rows = torch.randint(len(x), (256,))
        network.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(
            network(x[rows]), y[rows], weights[rows]
        ).backward()
        rate = 0.15 * min((step + 1) / 100, 1 - step / steps)
        for each, velocity in zip(network.parameters(), velocities, strict=True):
            each.data -= rate * velocity.mul_(0.9).add_(each.grad + 4e-4 * each.data)
    arrays = {"mean": mean, "deviation": deviation}
    for index, layer in enumerate(layers):
        arrays[f"weights{index}"] = layer.weight.detach().numpy().T.astype(np.float16)
        arrays[f"bias{index}"] = layer.bias.detach().numpy()
    return arrays


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+")
    cv2.setNumThreads(1)
    rng, found = np.random.default_rng(0), []
    for table in map(facecov.read_table, parser.parse_args().tables):
        found += examples(table.take(table.acquired & fitted_on(table)), 3, rng)
    np.savez(measures.COEFFICIENTS, **fit(*map(np.array, zip(*found, strict=True))))


if __name__ == "__main__":
    main()
