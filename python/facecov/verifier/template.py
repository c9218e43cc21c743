"""One row that stands for several photos or frames of a person."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from facecov.errors import PhotoError
from facecov.faces.table import RESULTANT_LENGTH, FaceTable
from facecov.scoring.pooling import pool
from facecov.verifier.comparison import ONE_PERSON, Comparer

MOST_PHOTOS = 100
_LEAST_WEIGHT = 0.05


def weight(row: FaceTable) -> float:
    return float(np.fmax(row.measured["quality"][0], _LEAST_WEIGHT))


def pooled(rows: Sequence[FaceTable]) -> FaceTable:
    """Embeddings and measures are means, weighted by quality. The path and the box are the best face's."""
    if len(rows) == 1:
        return rows[0]
    faces = FaceTable.concatenate(rows)
    shares = np.array([weight(row) for row in rows])
    shares /= shares.sum()
    of_face, media = np.zeros(len(rows), np.int64), np.arange(len(rows))
    means = {
        name: pool(vectors, shares.astype(np.float32), of_face, media, 1)
        for name, vectors in faces.embeddings.items()
    }
    lengths = {name: np.linalg.norm(mean) for name, mean in means.items()}
    measured = {name: np.array([shares @ values]) for name, values in faces.measured.items()}
    measured[RESULTANT_LENGTH] = np.array([min(1, *lengths.values())], np.float64)
    return replace(
        rows[int(shares.argmax())],
        detection_scores=np.array([shares @ faces.detection_scores], np.float32),
        measured=measured,
        embeddings={name: mean / lengths[name] for name, mean in means.items()},
    )


def template_of(rows: Sequence[FaceTable], names: Sequence[str], comparer: Comparer) -> FaceTable:
    """Raises PhotoError unless all are one person.

    From the best face on, the likeliest of the others joins for as long as it matches the template so far.
    A profile may thus join by way of a half profile.
    """
    waiting = sorted(range(len(rows)), key=lambda at: -weight(rows[at]))
    joined = [waiting.pop(0)]
    while True:
        template = pooled([rows[at] for at in joined])
        if not waiting:
            return template
        score, nearest = max((comparer.score(template, rows[at]), at) for at in waiting)
        if comparer.outcome(template, rows[nearest], score, comparer.threshold) not in ONE_PERSON:
            cause = f"it does not match {names[joined[0]]}, and a template's photos must show one person"
            raise PhotoError("different-people", cause, names[nearest])
        waiting.remove(nearest)
        joined.append(nearest)
