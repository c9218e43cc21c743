"""Reading the output of a network that classifies crops, such as a gender or a liveness model."""

import numpy as np

from facecov._util.arrays import Doubles, Pixels
from facecov.errors import InputError
from facecov.models.card import Card
from facecov.runtime.session import Session


def class_probabilities(card: Card, session: Session, crops: Pixels) -> Doubles:
    """A classifier's output, with a row for each crop and a column for each of the card's classes."""
    outputs = list(session.run(crops).values())
    if card.output >= len(outputs) or outputs[card.output].size != len(crops) * len(card.classes):
        raise InputError(
            f"output {card.output} of {card.name} does not hold its card's {len(card.classes)} classes"
        )
    scores: Doubles = outputs[card.output].reshape(len(crops), -1).astype(np.float64)
    if card.logits:
        scores = np.exp(scores - scores.max(axis=1, keepdims=True))
        scores /= scores.sum(axis=1, keepdims=True)
    return scores
