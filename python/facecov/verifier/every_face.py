"""Photos with several faces: listing them, and allowing only one person."""

from dataclasses import replace

import numpy as np

from facecov.faces.detection.detector import Detection
from facecov.faces.detection.policy import SMALLEST_FACE, FaceRule
from facecov.faces.image.geometry import as_pairs
from facecov.faces.image.photo import Photo
from facecov.faces.pipeline.batch import BatchWorker
from facecov.faces.table import DETECTIONS, OTHER_FACES, FaceTable
from facecov.verifier.comparison import ONE_PERSON, Comparer, same_picture

_EVERY_FACE = FaceRule("only")  # no other rule searches for them all


def every_face(worker: BatchWorker, photo: Photo) -> list[FaceTable]:
    """A row for each face that can be compared, largest first."""
    row = worker.process(FaceTable.pending([""], [""]), lambda _: photo, _EVERY_FACE)
    if row.acquired[0]:
        return [row]
    faces = row.transient[DETECTIONS][0] or []
    rows = _embedded(worker, photo, faces)
    return [
        row for row, face in zip(rows, faces, strict=True) if row.acquired[0] and face.size >= SMALLEST_FACE
    ]


def only_person(worker: BatchWorker, photo: Photo, refused: FaceTable, comparer: Comparer) -> FaceTable:
    """The largest face of a photo that was `refused` for having several, if all show one person."""
    faces = refused.transient[DETECTIONS][0]
    largest, *others = _embedded(worker, photo, faces)
    if not largest.acquired[0] or faces[0].size < SMALLEST_FACE:
        return refused
    for other in others:
        if other.statuses[0] == "no-face":  # a drawing
            continue
        if not other.acquired[0]:
            return refused
        score = comparer.score(largest, other)
        outcome = comparer.outcome(largest, other, score, comparer.threshold)
        if outcome not in ONE_PERSON and not same_picture(largest, other, score, comparer.threshold):
            return refused
    return largest


def _embedded(worker: BatchWorker, photo: Photo, faces: list[Detection]) -> list[FaceTable]:
    blanks = [""] * len(faces)
    rows = FaceTable.pending(
        blanks,
        blanks,
        boxes=np.array([face.box() for face in faces], np.float32).reshape(-1, 4),
        landmarks=np.array([as_pairs(face.landmarks) for face in faces], np.float32).reshape(-1, 5, 2),
        detection_scores=np.array([face.score for face in faces], np.float32),
    )
    table = worker.process(rows, lambda _: photo, _EVERY_FACE)
    table = replace(table, measured=table.measured | {OTHER_FACES: np.full(len(faces), len(faces) - 1.0)})
    return [table.take(slice(row, row + 1)) for row in range(len(table))]
