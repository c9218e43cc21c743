"""Fitting a network's guard."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from facecov._util.arrays import Doubles, Floats
from facecov.faces.pipeline import Pipeline
from facecov.faces.table import FaceTable
from facecov.fitting.guard_examples import ExampleMaker, Examples
from facecov.fitting.people import People
from facecov.fitting.perceptron import fit_perceptron
from facecov.models.guard import Guard, Perceptron, Ramp
from facecov.models.pack import Network, Pack

_MOST_FACES, _FACES_EACH, _COPIES = 3000, 4, 6
_UNSEEN_SHARE = 0.15  # of the people, whose clean photos set where the margins start
_SPARED = 0.9  # of those photos, even if compared with themselves
_HIDDEN = (128, 192)
_EMBEDDING_HIDDEN = (160,)
_EXAMPLES_A_STEP, _FEWEST_STEPS = 10, 300
# Without many clean photos, a face's unusual features pass for a warp. An embedding alone misleads more.
CLEAN_SHARE, _EMBEDDING_CLEAN_SHARE = 0.3, 0.6
_TRANSFERRED_SHARE = 0.7  # of the flawed examples
_MILD_REPEATS = 4  # mild flaws are the hardest to see, and harsh ones would dominate the squared error
_ROUNDING_GAINS = (-2.0, 3.0)  # around float's 0 and int8's 1, and wide, since flat areas round worse
_GAIN = 1.4  # least squares shrinks a nuisance that is in doubt
_NUISANCE_DIMENSIONS = 128
_ALIKE = Ramp(0.011, 5.0)
_DEGRADED = Ramp(0.15, 0.4)
_ADULT_AGE = 22
_CHILD_WEIGHT = 5
_RIDGE = 10.0
_YOUNG = Ramp(0.2, 0.75)


def add_guards(pack: Pack, table: FaceTable, *, seed: int = 0, **settings: Any) -> Pack:
    """`pack` with a guard for each network that lacks one, learned from flawed copies of the table's photos.

    It stays as it is where the photos are gone. `settings` are keywords of `Pipeline`.
    """
    random = np.random.default_rng(seed)
    people = People.of(table).sample(_MOST_FACES, _FACES_EACH, random)
    rows = np.array([row for row in people.rows.tolist() if table.file(row).is_file()], np.int64)
    unseen = np.intersect1d(people.divide(_UNSEEN_SHARE, random)[0].rows, rows)
    if all(network.guard for network in pack.networks) or not 0 < len(unseen) < len(rows):
        return pack
    pipeline = Pipeline(pack, **settings)

    def guarded(network: Network) -> Network:
        maker = ExampleMaker(pipeline, network.card)
        guard = fit_guard(maker.make(table, np.setdiff1d(rows, unseen), _COPIES, seed), maker.layers, random)
        return replace(network, own_guard=_sparing(guard, maker.make(table, unseen, 0, seed)))

    return replace(pack, networks=tuple(each if each.guard else guarded(each) for each in pack.networks))


def coverage(pack: Pack) -> list[str]:
    """What each network's guard covers, in words."""

    def covered(network: Network) -> str:
        if network.guard is None:
            return (
                "none, since learning one needs the photos. Strangers who share a flaw will match too often"
            )
        origin = "learned by a fit" if network.own_guard else "facecov's own"
        children = "and children" if network.guard.youth else "but not children, who will match too often"
        return f"{origin}. It covers flaws that both photos share, {children}"

    return [f"Guard of {network.card.name}: {covered(network)}." for network in pack.networks]


def _sparing(guard: Guard, clean: Examples) -> Guard:
    """A guard that has seen few people takes some of a new person's features for flaws."""
    nuisances = guard.from_layers(clean.inputs)
    product = float(np.quantile((nuisances[:, 1:] ** 2).sum(axis=1), _SPARED))
    # The degradation itself is lowered, and not only its margin, since it also names a problem.
    excess = max(0, float(np.quantile(nuisances[:, 0], _SPARED)) - guard.degraded.start)

    def lowered(perceptron: Perceptron) -> Perceptron:
        last = perceptron.biases[-1].copy()
        last[0] -= excess
        return replace(perceptron, biases=(*perceptron.biases[:-1], last))

    return replace(
        guard,
        from_layers=lowered(guard.from_layers),
        from_embedding=lowered(guard.from_embedding),
        alike=replace(guard.alike, start=max(guard.alike.start, product)),
    )


class _Sampler:
    """Draws examples, most of them with one photo's flaw on another photo's face.

    The change that a flaw made to the inputs is added to the other's. So each flaw is seen on many people,
    and the perceptron cannot learn the people in its place.
    """

    def __init__(self, examples: Examples, random: Generator) -> None:
        clean = examples.take(~examples.flawed)
        self._flawed = examples.take(examples.flawed & np.isin(examples.rows, clean.rows))
        self._clean, self._random = clean.inputs, random
        rows = np.unique(clean.rows)
        self._originals = np.stack([clean.inputs[clean.rows == row].mean(axis=0) for row in rows])
        self._original_of = np.searchsorted(rows, self._flawed.rows)
        self._targets = _nuisances(self._flawed)
        repeats = 1 + (_MILD_REPEATS * (1 - self._targets[:, 0])).astype(int)
        self._listed = np.repeat(np.arange(len(repeats)), repeats)

    def draw(self, count: int, clean_share: float, columns: slice) -> tuple[Floats, Floats]:
        """These `columns` of the inputs, and the nuisances."""
        chosen = self._random.choice(self._listed, round(count * (1 - clean_share)))
        inputs = self._clean[self._random.integers(len(self._clean), size=count), columns]
        targets = np.zeros((count, self._targets.shape[1]), np.float32)
        transferred = round(len(chosen) * _TRANSFERRED_SHARE)
        inputs[:transferred] -= self._originals[self._original_of[chosen[:transferred]], columns]
        inputs[transferred : len(chosen)] = 0
        inputs[: len(chosen)] += self._flawed.inputs[chosen, columns]
        targets[: len(chosen)] = self._targets[chosen]
        return inputs, targets


def fit_guard(
    examples: Examples,
    layers: tuple[str, ...],
    random: Generator,
    roundings: Floats | None = None,
    clean_share: float = CLEAN_SHARE,
) -> Guard:
    """Each flawed example needs the clean one of its row.

    `roundings` are changes that int8 makes to the inputs. Unless it learns them, it takes them for noise.
    """
    sampler, steps = _Sampler(examples, random), max(_FEWEST_STEPS, len(examples.rows) // _EXAMPLES_A_STEP)

    def fitted(hidden: tuple[int, ...], share: float, columns: slice) -> Perceptron:
        def draw(count: int) -> tuple[Floats, Floats]:
            inputs, targets = sampler.draw(count, share, columns)
            if roundings is not None:
                gains = random.uniform(*_ROUNDING_GAINS, (count, 1))
                inputs += gains * roundings[random.integers(len(roundings), size=count), columns]
            return inputs, targets

        found = fit_perceptron(draw, hidden, steps, random)
        found.weights[-1][:, 1:] *= _GAIN
        found.biases[-1][1:] *= _GAIN
        return found

    guard = Guard(
        layers=layers,
        from_layers=fitted(_HIDDEN, clean_share, slice(None)),
        from_embedding=fitted(_EMBEDDING_HIDDEN, _EMBEDDING_CLEAN_SHARE, slice(examples.clean.shape[1])),
        youth=None,
        alike=_ALIKE,
        degraded=_DEGRADED,
        young=Ramp(),
    )
    return Guard.from_content(guard.content)  # as it will be stored


def with_children(guard: Guard, embeddings: Floats, ages: Doubles, adults: Floats) -> Guard:
    """Adds a ridge regression of youth, from unit `embeddings` of known ages and those of any adults."""
    inputs = np.concatenate([embeddings, adults]).astype(np.float64)
    youths = np.concatenate([(1 - ages / _ADULT_AGE).clip(0), np.zeros(len(adults))])
    weights = np.concatenate([np.full(len(ages), _CHILD_WEIGHT), np.ones(len(adults))])
    mean, mean_youth = np.average(inputs, 0, weights), np.average(youths, 0, weights)
    weighted = (inputs - mean).T * weights
    slopes = np.linalg.solve(weighted @ (inputs - mean) + _RIDGE * np.eye(len(mean)), weighted @ youths)
    youth = Perceptron(
        mean.astype(np.float32),
        np.ones(len(mean), np.float32),
        (slopes[:, None].astype(np.float32),),
        (np.array([mean_youth], np.float32),),
    )
    return Guard.from_content(replace(guard, youth=youth, young=_YOUNG).content)


def _nuisances(examples: Examples) -> Floats:
    """The part of each embedding that its clean photo's lacks, after the squared length of that part."""
    clean = examples.clean
    embeddings = examples.inputs[:, : clean.shape[1]]
    parts = embeddings - np.einsum("ij,ij->i", embeddings, clean)[:, None] * clean
    lengths = np.einsum("ij,ij->i", parts, parts)
    if parts.shape[1] > _NUISANCE_DIMENSIONS:
        parts = parts @ np.linalg.eigh(parts.T @ parts)[1][:, -_NUISANCE_DIMENSIONS:]
    return np.column_stack([lengths, parts])
