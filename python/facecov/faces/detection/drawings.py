"""Telling emoji and cartoons from faces.

The detector takes them for faces, and a network embeds them all alike, so that they would match each other.
For that same reason one direction in its embeddings sets them apart. benchmarks/drawings.py fits it.
"""

import json
from functools import cache
from pathlib import Path

import numpy as np

from facecov._util.arrays import Flags, Floats
from facecov.models.card import Card

COEFFICIENTS = Path(__file__).with_suffix(".json")


def are_drawings(card: Card, embeddings: Floats) -> Flags:
    """Which of a network's unit embeddings are of drawings. None, for a network that has no coefficients."""
    weights = _by_network().get(card.sha256 or "")
    if weights is None or len(weights) != embeddings.shape[1] + 1:
        return np.zeros(len(embeddings), bool)
    return np.asarray(embeddings @ weights[:-1] + weights[-1] > 0)


@cache
def _by_network() -> dict[str, Floats]:
    """By the hash of the network's file. The last weight is the bias."""
    stored = json.loads(COEFFICIENTS.read_text())
    return {digest: np.array(weights, np.float32) for digest, weights in stored.items()}
