"""Made-up people for training tests: each is a pattern of colours, photographed with noise and a cast."""

from dataclasses import replace

import numpy as np
from PIL import Image

from facecov.faces.table import OK, FaceTable
from facecov.models.card import ARCFACE_CROP

SIDE = 64
LANDMARKS = (np.array(ARCFACE_CROP.template) * 32 / 112 + 16).astype(np.float32)


def located_people(folder, people, photos_each):
    """Writes the photos, and returns their table with landmarks."""
    random = np.random.default_rng(0)
    paths, subjects = [], []
    for person in range(people):
        pattern = random.uniform(-35, 35, (8, 8, 3))
        (folder / f"p{person}").mkdir(parents=True)
        for photo in range(photos_each):
            colours = pattern + random.uniform(60, 190, 3) + random.normal(0, 8, pattern.shape)
            image = Image.fromarray(colours.clip(0, 255).astype(np.uint8)).resize(
                (SIDE, SIDE), Image.BILINEAR
            )
            paths.append(f"p{person}/{photo}.bmp")
            subjects.append(f"p{person}")
            image.save(folder / paths[-1])
    table = FaceTable.pending(paths, subjects, root=folder)
    return replace(
        table, statuses=np.full(len(table), OK, object), landmarks=np.tile(LANDMARKS, (len(table), 1, 1))
    )
