"""One row that stands for several photos or frames of a person."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from facecov._util.arrays import Doubles
from facecov.errors import PhotoError
from facecov.faces.quality.guard import pooled_nuisances
from facecov.faces.table import OTHER_FACES, RESULTANT_LENGTH, FaceTable
from facecov.scoring.pooling import pool
from facecov.scoring.scorer import Vectors
from facecov.verifier.comparison import ONE_PERSON, Comparer

MOST_PHOTOS = 100
_LEAST_WEIGHT = 0.05


def weight(row: FaceTable) -> float:
    return float(_weights(row)[0])


def _weights(faces: FaceTable) -> Doubles:
    """A face that release 0.1.0 enrolled has no quality, and counts in full."""
    quality = faces.measured.get("quality", np.ones(len(faces)))
    return np.where(np.isnan(quality), 1, np.maximum(quality, _LEAST_WEIGHT))


def pooled(rows: Sequence[FaceTable]) -> FaceTable:
    """Embeddings and measures are means, weighted by quality. The box is the best face's."""
    return rows[0] if len(rows) == 1 else _pooled(FaceTable.concatenate(rows))


def _pooled(faces: FaceTable) -> FaceTable:
    shares = _weights(faces)
    shares /= shares.sum()
    of_face, media = np.zeros(len(faces), np.int64), np.arange(len(faces))
    # A row that is a template itself stands for the mean of its own faces.
    parts = (shares * np.nan_to_num(faces.measured.get(RESULTANT_LENGTH, 1), nan=1)).astype(np.float32)
    means = {}
    for name, embeddings in faces.embeddings.items():
        values, scales = Vectors.of(embeddings, threads=1)
        means[name] = pool(values, parts * scales, of_face, media, 1)
    lengths = {name: np.linalg.norm(mean) for name, mean in means.items()}
    measured = {name: np.array([shares @ values]) for name, values in faces.measured.items()}
    if OTHER_FACES in measured:
        measured[OTHER_FACES] = faces.measured[OTHER_FACES].max(keepdims=True)
    measured[RESULTANT_LENGTH] = np.array([min(1, *lengths.values())], np.float64)
    return replace(
        faces.take(np.array([shares.argmax()])),
        paths=np.array([""], object),  # no one photo could give it again
        fingerprints={},
        detection_scores=np.array([shares @ faces.detection_scores], np.float32),
        measured=measured,
        embeddings={name: mean / lengths[name] for name, mean in means.items()},
        nuisances=pooled_nuisances(faces, shares, of_face, 1),
    )


def template_of(rows: Sequence[FaceTable], names: Sequence[str], comparer: Comparer) -> FaceTable:
    """Raises PhotoError unless all are one person.

    From the best face on, the likeliest of the others joins for as long as it matches the template so far.
    A profile may thus join by way of a half profile.
    """
    waiting = sorted(range(len(rows)), key=lambda at: -weight(rows[at]))
    joined = [waiting.pop(0)]
    faces = FaceTable.concatenate(rows)
    while waiting:
        template = _pooled(faces.take(np.array(joined))) if joined[1:] else rows[joined[0]]
        scores = comparer.scores_with_first(FaceTable.concatenate([template, faces.take(np.array(waiting))]))
        score, nearest = max(zip(scores.tolist(), waiting, strict=True))
        if comparer.outcome(template, rows[nearest], score, comparer.threshold) not in ONE_PERSON:
            cause = f"it does not match {names[joined[0]]}, and a template's photos must show one person"
            raise PhotoError("different-people", cause, names[nearest])
        waiting.remove(nearest)
        joined.append(nearest)
    return pooled([rows[at] for at in joined])
