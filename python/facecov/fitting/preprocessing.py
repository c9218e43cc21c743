"""Making a card for a user's ONNX embedder, and finding by trial how it wants its input."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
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
_STEPS = (0.2, 0.1, 0.05, 0.025)
_FARTHEST_SHIFT, _SCALES = 0.3, (0.4, 1.6)
_LEAST_TEMPLATE_GAIN = 0.05
_SCREENING_FACES, _SCREENING_FACES_EACH = 24, 3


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


@dataclass(frozen=True, eq=False)
class Trial:
    card: Card
    separation: MetricByPerson
    eer: float
    photos: int

    def clearly_beats(self, other: "Trial") -> bool:
        """A trial stays on few photos only where it was clearly beaten on them."""
        if self.photos != other.photos:
            return self.photos > other.photos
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


class _Photos:
    """A sample of labelled faces on which to try a network."""

    def __init__(self, faces: FaceTable, people: People) -> None:
        self._pairs = ValidationPairs(people, np.random.default_rng(0))
        self._pixels = lru_cache(maxsize=1)(partial(aligned_crops, faces.take(self._pairs.rows)))

    def trial(self, embedder: Embedder, crop: Crop) -> Trial:
        vectors, pairs = embedder.embed(self._pixels(crop), 1).vectors, self._pairs
        scores = np.nan_to_num(pairs.scores(Scorer({embedder.card.name: vectors}, threads=1))[0])
        eer = exact_roc(lambda: [Block.of(scores, pairs.genuine)], fars=(), threads=1)[0][0][0].roc.eer
        assert eer is not None, "the validation pairs are of both kinds"
        return Trial(replace(embedder.card, crop=crop), pairs.separation(scores), eer, len(vectors))


class PreprocessingSearch:
    """Tries ways to feed and read one file.

    Each is screened on a few of the faces. Only those that are not clearly worse there are tried on all.
    """

    def __init__(self, file: Path, faces: FaceTable, threads: int | None = None) -> None:
        people = People.of(faces)
        if people.with_pairs < FEWEST_PEOPLE:
            raise InputError(
                f"{faces.root}: trying a network needs {FEWEST_PEOPLE} people with 2 usable photos each, "
                f"and there are {people.with_pairs}"
            )
        self._screened: dict[str, Trial] = {}  # by the card's digest
        self._tried: dict[str, Trial] = {}
        self._shown: dict[str, Trial] = {}
        self._open = lru_cache(maxsize=1)(partial(open_embedders, file=file, threads=threads))
        self._all = _Photos(faces, people)
        few = people.sample(_SCREENING_FACES, _SCREENING_FACES_EACH, np.random.default_rng(0))
        self._few = _Photos(faces, few) if 2 * len(few.rows) <= len(people.rows) else self._all

    def run(
        self, card: Card, normalisations: Sequence[Normalisation], output: int | None, *, any_template: bool
    ) -> list[Trial]:
        """The trials worth showing, best first. `output` is None where that is to be found too."""
        self._try_normalisations(card, normalisations, output)
        if any_template and self._try_templates() and len(normalisations) > 1:
            # They were ranked on misplaced faces.
            self._try_normalisations(self._ranked()[0].card, normalisations, output)
        return self._ranked()

    def _try_normalisations(
        self, card: Card, normalisations: Sequence[Normalisation], output: int | None
    ) -> None:
        screened: list[Trial] = []
        faults: list[InputError] = []
        for normalisation in tqdm(normalisations, desc="Trying", disable=None, leave=False):
            try:
                embedders = self._open(replace(card, normalisation=normalisation), output=output)
                screened += [self._screen(embedder, card.face_crop) for embedder in embedders]
            except InputError as fault:  # a network may overflow on a wrong scale, and work on the right one
                faults.append(fault)
        if not screened:
            raise faults[0]
        self._show(screened)

    def _try_templates(self) -> bool:
        """The named framings, and then shifts and scales of the best. True where one of those wins."""
        card = self._ranked()[0].card
        embedder, size = self._open(card, output=card.output)[0], card.face_crop.size
        with tqdm(desc="Trying templates", disable=None, leave=False) as bar:

            def screen(placement: Placement) -> Trial:
                bar.update()
                return self._screen(embedder, placement.crop(size))

            def tried(placement: Placement) -> Trial:
                return self._try(screen(placement), embedder)

            def best_of(placements: Sequence[Placement]) -> Placement:
                trials = {placement: screen(placement) for placement in placements}
                left = _contenders(list(trials.values()))
                return max(
                    (each for each in placements if trials[each] in left),
                    key=lambda each: tried(each).separation.mean,
                )

            start = best_of(list(FRAMINGS.values()))
            self._show([screen(placement) for placement in FRAMINGS.values()])
            named = tried(start)
            found = tried(_climb(start, best_of, lambda placement: _worthwhile(tried(placement), named)))
        if moved := found.clearly_beats(named) and _worthwhile(found, named):
            self._shown[card_digest(found.card)] = found
        return moved

    def _screen(self, embedder: Embedder, crop: Crop) -> Trial:
        key = card_digest(replace(embedder.card, crop=crop))
        if key not in self._screened:
            self._screened[key] = self._few.trial(embedder, crop)
        return self._screened[key]

    def _try(self, screened: Trial, embedder: Embedder | None = None) -> Trial:
        card, key = screened.card, card_digest(screened.card)
        if self._few is not self._all and key not in self._tried:
            embedder = embedder or self._open(card, output=card.output)[0]
            self._tried[key] = self._all.trial(embedder, card.face_crop)
        return self._tried.get(key, screened)

    def _show(self, screened: Sequence[Trial]) -> None:
        for trial in _contenders(screened):
            self._try(trial)
        self._shown |= {card_digest(trial.card): trial for trial in screened}

    def _ranked(self) -> list[Trial]:
        trials = (self._tried.get(key, trial) for key, trial in self._shown.items())
        return sorted(trials, key=lambda trial: (-trial.photos, -trial.separation.mean))


def _contenders(trials: Sequence[Trial]) -> list[Trial]:
    leader = max(trials, key=lambda trial: trial.separation.mean)
    return [trial for trial in trials if not leader.clearly_beats(trial)]


def _worthwhile(found: Trial, named: Trial) -> bool:
    """The best of many placements gains a little on any photos, and that would not hold on others."""
    return found.separation.mean > (1 + _LEAST_TEMPLATE_GAIN) * named.separation.mean


def _climb(
    start: Placement,
    best_of: Callable[[Sequence[Placement]], Placement],
    worthwhile: Callable[[Placement], bool],
) -> Placement:
    """Compass search. The finest step only refines a placement that is already worth taking."""
    best, seen = start, {start}
    for step in _STEPS:
        if step == _STEPS[-1] and not worthwhile(best):
            break
        while (moved := best_of([best, *best.neighbours(step)])) not in seen:
            best = moved
            seen.add(best)
    return best
