"""Fitting a network's guard."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from facecov._util.arrays import Doubles, Floats, Indices
from facecov.faces.pipeline import Pipeline
from facecov.faces.table import FaceTable
from facecov.fitting.guard_examples import ExampleMaker, Examples
from facecov.fitting.people import People
from facecov.fitting.perceptron import fit_perceptron
from facecov.models.guard import Guard, Perceptron, Ramp
from facecov.models.pack import Network, Pack

_MOST_FACES, _FACES_EACH, _COPIES = 3000, 4, 6
_UNSEEN_SHARE = 0.15  # of the people, whose clean photos set where the margins start
_SPARED = 0.8  # of those photos, even if compared with themselves
_HIDDEN = (192, 192)
_EMBEDDING_HIDDEN = (160,)
_EPOCHS, _FEWEST_STEPS = 14, 300
_BATCH = 256
# Clean photos count more, or a face's unusual features pass for a warp. An embedding alone misleads more.
_CLEAN_REPEATS, _EMBEDDING_CLEAN_REPEATS = 5, 15
_NUISANCE_DIMENSIONS = 128
_ALIKE = Ramp(0.005, 4.5)
_DEGRADED = Ramp(0.06, 0.3)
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

    def later(ramp: Ramp, values: Floats) -> Ramp:
        return replace(ramp, start=max(ramp.start, float(np.quantile(values, _SPARED))))

    alike = later(guard.alike, (nuisances[:, 1:] ** 2).sum(axis=1))
    return replace(guard, alike=alike, degraded=later(guard.degraded, nuisances[:, 0]))


def fit_guard(examples: Examples, layers: tuple[str, ...], random: Generator) -> Guard:
    targets = _nuisances(examples)
    steps = max(_FEWEST_STEPS, _EPOCHS * len(targets) // _BATCH)

    def repeats(clean: int) -> Indices:
        return np.where(examples.flawed, 1, clean)

    guard = Guard(
        layers=layers,
        from_layers=fit_perceptron(examples.inputs, targets, _HIDDEN, steps, random, repeats(_CLEAN_REPEATS)),
        from_embedding=fit_perceptron(
            examples.embeddings,
            targets,
            _EMBEDDING_HIDDEN,
            steps // 2,
            random,
            repeats(_EMBEDDING_CLEAN_REPEATS),
        ),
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
    embeddings, clean = examples.embeddings, examples.clean
    parts = embeddings - np.einsum("ij,ij->i", embeddings, clean)[:, None] * clean
    parts[~examples.flawed] = 0
    lengths = np.einsum("ij,ij->i", parts, parts)
    if parts.shape[1] > _NUISANCE_DIMENSIONS:
        parts = parts @ np.linalg.eigh(parts.T @ parts)[1][:, -_NUISANCE_DIMENSIONS:]
    return np.column_stack([lengths, parts])
