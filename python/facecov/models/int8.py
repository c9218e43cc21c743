"""Giving a pack's network an int8 form, for speed on the CPU."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from facecov._util.arrays import Floats, Pixels
from facecov._util.files import StrPath, atomic_path
from facecov.errors import InputError
from facecov.models.card import Card
from facecov.models.loading import graph_spec
from facecov.models.pack import Network
from facecov.models.weights import obtain_weights, stored_name
from facecov.runtime.cpu import open_uncached
from facecov.runtime.graph_spec import Normalisation
from facecov.runtime.int8.quantise import quantise

MIN_CROPS = 16
MAX_CROPS = 128  # more take longer and add nothing

_CHECKED_CROPS = 32
_LEAST_COSINE = 0.98  # to the float embedding, on average
_PIXELS_AS_THEY_ARE = Normalisation("rgb", (0.0, 0.0, 0.0), (1.0, 1.0, 1.0))


def calibrate_int8(
    network: Network, crops: Pixels, folder: StrPath, *, folders: Sequence[StrPath] = (), threads: int = 1
) -> Network:
    """`network` with an int8 form, whose file is written to `folder`. `save_pack` copies it from there.

    `crops` are aligned faces (N, height, width, 3) like those that it will see. At most MAX_CROPS are
    used, evenly spaced. `folders` are searched for the float weights.
    """
    card = network.card
    if len(crops) < MIN_CROPS:
        raise InputError(
            f"calibrating {card.name} for int8 needs at least {MIN_CROPS} faces, not {len(crops)}"
        )
    crops = _spaced(crops, MAX_CROPS)
    source = obtain_weights(card, folders)
    expected = _embed(card, source, crops, threads)
    model = quantise(source, graph_spec(card, network.guard.layers if network.guard else ()), crops, threads)
    quantised = replace(
        card,
        sha256=hashlib.sha256(model).hexdigest(),
        normalisation=_PIXELS_AS_THEY_ARE,  # the float graph's is now inside
        int8=True,
        accuracy="",
        source=None,
        folder=Path(folder).absolute(),
    )
    quantised = replace(quantised, file=stored_name(quantised))
    with atomic_path(Path(folder, quantised.file)) as draft:
        draft.write_bytes(model)
        cosine = (expected * _embed(quantised, draft, crops, threads)).sum(axis=1).mean()
        if not cosine >= _LEAST_COSINE:
            raise InputError(
                f"int8 does not suit {card.name}: its cosine to the float embedding is only {cosine:.3f}"
            )
    return replace(network, int8=quantised)


def _spaced(crops: Pixels, most: int) -> Pixels:
    return np.asarray(crops[np.linspace(0, len(crops) - 1, min(most, len(crops))).astype(int)])


def _embed(card: Card, file: Path, crops: Pixels, threads: int) -> Floats:
    outputs = open_uncached(graph_spec(card), file, threads).run(_spaced(crops, _CHECKED_CROPS))
    vectors = list(outputs.values())[card.output]
    vectors = vectors.reshape(len(vectors), -1)
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
