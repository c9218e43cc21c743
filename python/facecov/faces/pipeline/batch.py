"""One thread's share of the work: a few photos, from their sources to rows of the face table."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from facecov._util.arrays import Doubles, Floats, Pixels
from facecov.covariates import MEASURED
from facecov.errors import InputError, PhotoError
from facecov.faces.align import crop_transforms, source_of
from facecov.faces.aligned import template_in
from facecov.faces.detection.cascade import survey
from facecov.faces.detection.detector import Detection, Detector
from facecov.faces.detection.drawings import are_drawings
from facecov.faces.detection.policy import FaceRule
from facecov.faces.image import geometry
from facecov.faces.image.likeness import HASH_BYTES, picture_hashes
from facecov.faces.image.photo import Photo, render
from facecov.faces.quality import measures
from facecov.faces.table import (
    BITS,
    BITS_OF,
    DETECTIONS,
    OK,
    OTHER_FACES,
    PICTURE_HASH,
    FaceTable,
    usable_embeddings,
)
from facecov.models.card import ARCFACE_CROP, Card, Crop
from facecov.models.guard import Guard
from facecov.models.signature import ModelSignature
from facecov.runtime.graph_spec import channel_means_output

if TYPE_CHECKING:
    from facecov.runtime.session import Session

# In 16 dimensions, one pair of random directions in 10,000 already has a cosine of 0.78.
FEWEST_DIMENSIONS = 16
# Photos are taken in groups of about this many pixels, so that memory does not depend on the batch.
_GROUP_PIXELS = 16_000_000
_CropSources = dict[Crop, tuple[Pixels, Doubles]]
_Crops = dict[Crop, Pixels]


class Embedded(NamedTuple):
    vectors: Floats  # of unit length; NaN where the network gives nothing usable
    nuisances: Floats | None = None  # where the network has a guard


@dataclass(frozen=True)
class Embedder:
    card: Card
    session: Session
    dimensions: int
    guard: Guard | None = None

    @classmethod
    def of(cls, card: Card, session: Session, guard: Guard | None = None) -> Embedder:
        sizes = session.output_sizes(*card.face_crop.size)
        if sizes[card.output] < FEWEST_DIMENSIONS:
            raise InputError(
                f"{card.file}: output {card.output} is too short to tell people apart. An embedding has "
                f"at least {FEWEST_DIMENSIONS} numbers, and the outputs have {', '.join(map(str, sizes))}"
            )
        return cls(card, session, sizes[card.output], guard)

    def embed(self, crops: Pixels, copies: int) -> Embedded:
        """One vector for each `copies` consecutive crops."""
        outputs = self.session.run(crops)
        output = list(outputs.values())[self.card.output].reshape(len(crops), -1)
        features = output.reshape(-1, copies, self.dimensions).astype(np.float64)
        with np.errstate(all="ignore"):
            total = features.sum(axis=1)
            unit = (total / np.linalg.norm(total, axis=1, keepdims=True)).astype(np.float32)
            if self.guard is None:
                return Embedded(unit)
            nuisances = self.guard.nuisances(output, outputs.get(channel_means_output(self.guard.layers)))
            return Embedded(unit, nuisances.reshape(len(unit), copies, -1).mean(axis=1))


@dataclass(frozen=True)
class BatchWorker:
    detector: Detector
    embedders: tuple[Embedder, ...]
    signature: ModelSignature

    def process(self, rows: FaceTable, read: Callable[[int], Photo], rule: FaceRule) -> FaceTable:
        """`rows` with the face of each photo that `read(row)` gives, or the reason why there is none."""
        count = len(rows)
        table = replace(
            rows,
            statuses=np.full(count, OK, object),
            messages=np.full(count, "", object),
            boxes=rows.boxes.copy(),
            landmarks=rows.landmarks.copy(),
            detection_scores=rows.detection_scores.copy(),
            measured={name: np.full(count, np.nan) for name in MEASURED},
            embeddings={e.card.name: np.zeros((count, e.dimensions), np.float32) for e in self.embedders},
            nuisances={e.guard.key: e.guard.unknown(count) for e in self.embedders if e.guard},
            signature=self.signature,
            transient={
                DETECTIONS: np.full(count, None),
                PICTURE_HASH: np.zeros((count, HASH_BYTES), np.uint8),
            },
        )
        if bits := [BITS_OF[e.session.precision] for e in self.embedders if e.session.precision in BITS_OF]:
            table.measured[BITS] = np.full(count, min(bits))
        group: dict[int, Photo] = {}
        crops: list[_Crops] = []
        for row in range(count):
            try:
                group[row] = read(row)
            except PhotoError as error:
                _fail(table, row, error)
            if (
                row == count - 1
                or sum(photo.width * photo.height for photo in group.values()) > _GROUP_PIXELS
            ):
                crops += self._crop_group(table, group, rule)
                group.clear()
        if crops and self.embedders:  # all groups at once: a GPU pays for each new size of batch
            self._embed(table, crops)
            if not rule.assume_face:
                self._refuse_drawings(table)
        return table

    def _refuse_drawings(self, table: FaceTable) -> None:
        drawn = [are_drawings(each.card, table.embeddings[each.card.name]) for each in self.embedders]
        for row in np.flatnonzero(np.any(drawn, axis=0) & table.acquired).tolist():
            _fail(table, row, PhotoError("no-face", "the face looks like a drawing, not a photo"))

    @property
    def _copies(self) -> int:
        return 2 if self.signature.mirror else 1

    def _crop_group(self, table: FaceTable, photos: dict[int, Photo], rule: FaceRule) -> list[_Crops]:
        sought = [row for row in photos if not np.isfinite(table.landmarks[row]).all()]
        boxes = table.boxes[sought]
        surveys = survey(self.detector, [photos[row] for row in sought], rule, boxes)
        for row, found, box in zip(sought, surveys, boxes.tolist(), strict=True):
            if isinstance(found.chosen, PhotoError):
                table.transient[DETECTIONS][row] = found.faces
                _fail(table, row, found.chosen)
            elif rule.aligned:
                self._take_as_crop(table, row, photos[row], found.chosen)
            elif face := found.chosen:
                if not all(map(math.isfinite, box)):  # or only its surroundings were searched
                    table.measured[OTHER_FACES][row] = found.face_count - 1
                table.boxes[row], table.landmarks[row].flat = face.box(), face.landmarks.view(np.float64)
                if math.isnan(table.detection_scores[row]):
                    table.detection_scores[row] = face.score
        sources = self._crop_sources(table, {row: photos[row] for row in photos if table.statuses[row] == OK})
        return [self._align(table, list(sources), list(sources.values()))] if sources else []

    def _crop_sources(self, table: FaceTable, photos: dict[int, Photo]) -> dict[int, _CropSources]:
        crops = dict.fromkeys(embedder.card.face_crop for embedder in self.embedders)
        if crops:
            crops[ARCFACE_CROP] = None  # the measures take this one, whatever the networks do
        sources: dict[int, _CropSources] = {row: {} for row in photos}
        for crop in crops:
            for row, transform in zip(
                photos, crop_transforms(table.landmarks[list(photos)], crop), strict=True
            ):
                try:
                    if row in sources:
                        sources[row][crop] = source_of(photos[row], transform)
                except PhotoError as error:
                    _fail(table, row, error)
                    del sources[row]
        return sources

    def _take_as_crop(self, table: FaceTable, row: int, photo: Photo, face: Detection | None) -> None:
        """The face that fills the crop gives its pose and score, and never moves it."""
        crop = self.embedders[0].card.face_crop if self.embedders else ARCFACE_CROP
        table.boxes[row] = 0, 0, photo.width, photo.height
        table.landmarks[row] = template_in(photo.width, photo.height, crop)
        if face is not None:
            table.detection_scores[row] = face.score
            # The template itself is always frontal.
            seen = np.array([geometry.as_pairs(face.landmarks)], np.float32)
            for name, values in measures.pose(seen).items():
                table.measured[name][row] = values[0]

    def _align(self, table: FaceTable, rows: list[int], sources: Sequence[_CropSources]) -> _Crops:
        mirror = self.signature.mirror
        crops = {
            crop: render([each[crop] for each in sources], crop.size, mirror=mirror) for crop in sources[0]
        }
        measured = {
            name: np.where(np.isnan(table.measured[name][rows]), values, table.measured[name][rows])
            for name, values in measures.pose(table.landmarks[rows]).items()
        } | {"face_size": table.boxes[rows, 2:].max(axis=1)}
        if crops:
            measured |= measures.texture(next(iter(crops.values()))[:: self._copies])
            measured |= measures.appearance(crops[ARCFACE_CROP][:: self._copies], table.landmarks[rows])
            measured |= measures.framing([each[ARCFACE_CROP] for each in sources])
        for name, values in measured.items():
            table.measured[name][rows] = values
        return crops

    def _embed(self, table: FaceTable, groups: Sequence[_Crops]) -> None:
        crops = {crop: np.concatenate([group[crop] for group in groups]) for crop in groups[0]}
        rows = np.flatnonzero(table.acquired).tolist()
        degradations = []
        for embedder in self.embedders:
            card = embedder.card
            embedded = embedder.embed(crops[card.face_crop], self._copies)
            table.embeddings[card.name][rows] = embedded.vectors
            if embedder.guard and embedded.nuisances is not None:
                table.nuisances[embedder.guard.key][rows] = embedded.nuisances
                degradations.append(embedded.nuisances[:, 0].clip(0, 1))
        if degradations:
            table.measured["degradation"][rows] = np.mean(degradations, axis=0)
        unmirrored = next(iter(crops.values()))[:: self._copies]
        table.transient[PICTURE_HASH][rows] = picture_hashes(unmirrored)
        usable = {name: usable_embeddings(vectors) for name, vectors in table.embeddings.items()}
        for row in rows:
            if broken := [name for name in usable if not usable[name][row]]:
                cause = f"{broken[0]} gave a zero or non-finite embedding"
                _fail(table, row, PhotoError("bad-embedding", cause))
            elif np.isnan(table.measured["sharpness"][row]):
                # All blank crops embed alike, and would match each other.
                _fail(table, row, PhotoError("no-face", "the picture is blank where the face should be"))


def _fail(table: FaceTable, row: int, error: PhotoError) -> None:
    table.statuses[row], table.messages[row] = error.code, error.cause
    for vectors in table.embeddings.values():
        vectors[row] = 0
