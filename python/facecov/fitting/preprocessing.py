"""Making a card for a user's ONNX embedder, and finding by trial how it wants its input."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from facecov._util.threads import usable_cores
from facecov.errors import InputError
from facecov.evaluation.roc import Block, exact_roc
from facecov.faces.pipeline.batch import FEWEST_DIMENSIONS, Embedder
from facecov.faces.store.photos import aligned_crops
from facecov.faces.table import FaceTable
from facecov.fitting.people import People
from facecov.fitting.validation import MetricByPerson, ValidationPairs
from facecov.models.card import ARCFACE_CROP, Card, Crop
from facecov.models.loading import graph_spec
from facecov.models.signature import card_digest
from facecov.runtime.cpu import open_uncached
from facecov.runtime.graph.pixels import SourceInput
from facecov.runtime.graph.source import blaming, read_graph
from facecov.runtime.graph_spec import Normalisation
from facecov.scoring import Scorer

FEWEST_PEOPLE = 5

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
_MOST_DIMENSIONS = 4096  # of a usual embedding: VGG-Face's
_STEPS, _FINEST_FIRST_STEP = (0.2, 0.1, 0.05, 0.025), 0.05
_FARTHEST_SHIFT, _SCALES = 0.3, (0.4, 1.6)
_LEAST_TEMPLATE_GAIN = 0.05


class Placement(NamedTuple):
    """Where a template puts the face, beside ArcFace's. Shifts are in shares of the crop's height."""

    scale: float = 1.0
    right: float = 0.0
    down: float = 0.0

    def crop(self, size: tuple[int, int]) -> Crop:
        """Scaled to the height, about the centre. ArcFace's template at 96×112 is SphereFace's."""
        centred = np.array(ARCFACE_CROP.template) / ARCFACE_CROP.size[1] - 0.5
        points = (centred * self.scale + (self.right, self.down)) * size[1] + np.array(size) / 2
        return Crop(size, tuple((x, y) for x, y in points.round(4).tolist()))

    def neighbours(self, step: float) -> list["Placement"]:
        points = (np.array(self) + step * np.concatenate([np.eye(3), -np.eye(3)])).round(3).tolist()
        return [
            Placement(scale, right, down)
            for scale, right, down in points
            if _SCALES[0] <= scale <= _SCALES[1] and max(abs(right), abs(down)) <= _FARTHEST_SHIFT
        ]


# Networks trained on a detector's box take in more of the head.
FRAMINGS = {"arcface": Placement(), "loose": Placement(0.8), "tight": Placement(1.2)}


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
    return FRAMINGS[framing].crop(size)


def input_size(file: Path) -> tuple[int, int] | None:
    """Width and height, where the file fixes both."""
    graph = read_graph(file)
    with blaming(file):
        source = SourceInput.of(graph)
    return (source.width, source.height) if source.width and source.height else None


def open_embedders(card: Card, file: Path, output: int | None, threads: int | None = None) -> list[Embedder]:
    """One for `output`, or else for each that may be the embedding, and not its norm or a feature map.

    They run on the CPU, without filling the cache with a graph for each guess.
    """
    session = open_uncached(graph_spec(card), file, usable_cores(threads))
    if output is None:
        sizes = session.output_sizes(*card.face_crop.size)
        usual = [index for index, size in enumerate(sizes) if FEWEST_DIMENSIONS <= size <= _MOST_DIMENSIONS]
        outputs = usual or [int(np.argmax(sizes))]
    elif output < len(names := session.signature.outputs):
        outputs = [output]
    else:
        raise InputError(f"{file} has no output {output}; counted from 0, it has {', '.join(names)}")
    return [Embedder.of(replace(card, output=index), session) for index in outputs]


class PreprocessingSearch:
    """Tries ways to feed and read one file, on a sample of labelled faces."""

    def __init__(self, file: Path, faces: FaceTable, threads: int | None = None) -> None:
        people = People.of(faces)
        if people.with_pairs < FEWEST_PEOPLE:
            raise InputError(
                f"{faces.root}: trying a network needs {FEWEST_PEOPLE} people with 2 usable photos each, "
                f"and there are {people.with_pairs}"
            )
        self._trials: list[Trial] = []
        self._file, self._threads = file, threads
        self._validation = ValidationPairs(people, np.random.default_rng(0))
        self._pixels = lru_cache(maxsize=1)(partial(aligned_crops, faces.take(self._validation.rows)))

    def run(
        self, card: Card, normalisations: Sequence[Normalisation], output: int | None, *, any_template: bool
    ) -> list[Trial]:
        """The trials worth showing, best first. `output` is None where that is to be found too."""
        self._try_normalisations(card, normalisations, output)
        if any_template and self._try_templates() and len(normalisations) > 1:
            # They were ranked on misplaced faces.
            self._try_normalisations(self._trials[0].card, normalisations, output)
        return self._trials

    def _try_normalisations(
        self, card: Card, normalisations: Sequence[Normalisation], output: int | None
    ) -> None:
        faults: list[InputError] = []
        for normalisation in tqdm(normalisations, desc="Trying", disable=None, leave=False):
            try:
                guess = replace(card, normalisation=normalisation)
                for embedder in open_embedders(guess, self._file, output, self._threads):
                    self._keep(self._trial(embedder, card.face_crop))
            except InputError as fault:  # a network may overflow on a wrong scale, and work on the right one
                faults.append(fault)
        if not self._trials:
            raise faults[0]

    def _try_templates(self) -> bool:
        """The named framings, and then shifts and scales of the best. True where one of those wins."""
        best = self._trials[0].card
        embedder = open_embedders(best, self._file, best.output, self._threads)[0]
        size = best.face_crop.size
        with tqdm(desc="Trying templates", disable=None, leave=False) as bar:

            @cache
            def trial(placement: Placement) -> Trial:
                bar.update()
                return self._trial(embedder, placement.crop(size))

            start = max(FRAMINGS.values(), key=lambda placement: trial(placement).separation.mean)
            found = trial(_climb(start, lambda placement: trial(placement).separation.mean))
        for placement in FRAMINGS.values():
            self._keep(trial(placement))
        if moved := found.clearly_beats(trial(start)) and _worthwhile(found, trial(start)):
            self._keep(found)
        return moved

    def _keep(self, trial: Trial) -> None:
        others = [other for other in self._trials if card_digest(other.card) != card_digest(trial.card)]
        self._trials = sorted([*others, trial], key=lambda each: -each.separation.mean)

    def _trial(self, embedder: Embedder, crop: Crop) -> Trial:
        embedded, validation = embedder.embed(self._pixels(crop), 1), self._validation
        scorer = Scorer({embedder.card.name: embedded.vectors}, threads=1)
        scores = np.nan_to_num(validation.scores(scorer)[0])
        eer = exact_roc(lambda: [Block.of(scores, validation.genuine)], fars=(), threads=1)[0][0][0].roc.eer
        assert eer is not None, "the validation pairs are of both kinds"
        return Trial(replace(embedder.card, crop=crop), validation.separation(scores), eer)


def _worthwhile(found: Trial, named: Trial) -> bool:
    """The best of many placements gains a little on any photos, and that would not hold on others."""
    return found.separation.mean > (1 + _LEAST_TEMPLATE_GAIN) * named.separation.mean


def _climb(start: Placement, separation: Callable[[Placement], float]) -> Placement:
    """Compass search. The fine steps are taken only where the coarse ones left `start`."""
    best = start
    for step in _STEPS:
        if best == start and step < _FINEST_FIRST_STEP:
            break
        while separation(moved := max(best.neighbours(step), key=separation)) > separation(best):
            best = moved
    return best
