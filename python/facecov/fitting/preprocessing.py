"""Making a card for a user's ONNX embedder, and finding by trial how it wants its input."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from facecov._util.arrays import Pixels
from facecov._util.threads import usable_cores
from facecov.errors import InputError
from facecov.evaluation.roc import Block, exact_roc
from facecov.faces.pipeline.batch import Embedder
from facecov.faces.store.photos import aligned_crops
from facecov.faces.table import FaceTable
from facecov.fitting.people import People
from facecov.fitting.validation import MetricByPerson, ValidationPairs
from facecov.models.card import ARCFACE_CROP, Card, Crop
from facecov.models.loading import graph_spec
from facecov.runtime.cpu import open_uncached
from facecov.runtime.graph.pixels import SourceInput
from facecov.runtime.graph.source import blaming, read_graph
from facecov.runtime.graph_spec import Normalisation
from facecov.scoring import Scorer

FEWEST_PEOPLE = 5
# The size of the face, beside ArcFace's. Networks trained on a detector's box take in more of the head.
FRAMINGS = {"arcface": 1.0, "loose": 0.8, "tight": 1.2}

# Mean and deviation, in RGB order.
_SCALINGS = (
    ((127.5, 127.5, 127.5), (127.5, 127.5, 127.5)),
    ((0.0, 0.0, 0.0), (1.0, 1.0, 1.0)),
    ((0.0, 0.0, 0.0), (255.0, 255.0, 255.0)),
    ((123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),  # ImageNet's
    ((131.0912, 103.8827, 91.4953), (1.0, 1.0, 1.0)),  # VGGFace2's
)
USUAL_NORMALISATIONS = (
    *(Normalisation("rgb", mean, std) for mean, std in _SCALINGS),
    *(Normalisation("bgr", mean[::-1], std[::-1]) for mean, std in _SCALINGS),
)
_CHANCE_EER = 0.25  # a working face network is far below it


@dataclass(frozen=True)
class Trial:
    card: Card
    separation: MetricByPerson
    eer: float

    def clearly_beats(self, other: "Trial") -> bool:
        return self.separation.gain_over(other.separation).clear

    @property
    def works(self) -> bool:
        return self.eer < _CHANCE_EER


def framed_crop(size: tuple[int, int], framing: str = "arcface") -> Crop:
    """ArcFace's template, scaled to the height and centred. At 96×112 it is SphereFace's."""
    scale = FRAMINGS[framing] * size[1] / ARCFACE_CROP.size[1]
    points = (np.array(ARCFACE_CROP.template) - np.array(ARCFACE_CROP.size) / 2) * scale + np.array(size) / 2
    return Crop(size, tuple((x, y) for x, y in points.round(4).tolist()))


def input_size(file: Path) -> tuple[int, int] | None:
    """Width and height, where the file fixes both."""
    graph = read_graph(file)
    with blaming(file):
        source = SourceInput.of(graph)
    return (source.width, source.height) if source.width and source.height else None


def open_embedder(card: Card, file: Path, threads: int | None = None) -> Embedder:
    """On the CPU, and without filling the cache with a graph for each guess."""
    session = open_uncached(graph_spec(card), file, usable_cores(threads))
    if card.output >= len(outputs := session.signature.outputs):
        raise InputError(f"{file} has no output {card.output}; counted from 0, it has {', '.join(outputs)}")
    return Embedder.of(card, session)


def try_preprocessing(
    card: Card,
    file: Path,
    normalisations: Sequence[Normalisation],
    crops: Sequence[Crop],
    faces: FaceTable,
    threads: int | None = None,
) -> list[Trial]:
    """Each normalisation with the first crop, then the other crops with the best of them. Best first."""
    people = People.of(faces)
    if people.with_pairs < FEWEST_PEOPLE:
        raise InputError(
            f"{faces.root}: trying a network needs {FEWEST_PEOPLE} people with 2 usable photos each, "
            f"and there are {people.with_pairs}"
        )
    validation = ValidationPairs(people, np.random.default_rng(0))
    pixels = {crop: aligned_crops(faces.take(validation.rows), crop) for crop in crops}
    trials: list[Trial] = []
    faults: list[InputError] = []
    with tqdm(total=len(normalisations) + len(crops) - 1, desc="Trying", disable=None, leave=False) as bar:

        def attempt(normalisation: Normalisation, crop: Crop) -> None:
            guess = replace(card, normalisation=normalisation, crop=crop)
            try:
                trials.append(_trial(open_embedder(guess, file, threads), pixels[crop], validation))
            except InputError as fault:  # a network may overflow on a wrong scale, and work on the right one
                faults.append(fault)
            trials.sort(key=lambda trial: -trial.separation.mean)
            bar.update()

        for normalisation in normalisations:
            attempt(normalisation, crops[0])
        if not trials:
            raise faults[0]
        for crop in crops[1:]:
            attempt(trials[0].card.normalisation, crop)
    return trials


def _trial(embedder: Embedder, pixels: Pixels, validation: ValidationPairs) -> Trial:
    vectors, norms = embedder.embed(pixels, 1)
    scorer = Scorer({embedder.card.name: vectors}, threads=1)
    scores = np.nan_to_num(validation.scores(scorer)[0])
    eer = exact_roc(lambda: [Block.of(scores, validation.genuine)], fars=(), threads=1)[0][0][0].roc.eer
    assert eer is not None, "the validation pairs are of both kinds"
    typical = float(f"{np.median(norms):.3g}")
    card = replace(embedder.card, typical_norm=typical if 0 < typical < math.inf else None)
    return Trial(card, validation.separation(scores), eer)
