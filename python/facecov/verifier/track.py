"""The frames of the person in view: which to embed, and which to pool."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from facecov._util.arrays import Doubles, Pixels
from facecov.errors import PhotoError
from facecov.faces.detection.detector import Detection
from facecov.faces.detection.policy import FaceRule
from facecov.faces.detection.tracking import Tracker
from facecov.faces.image.geometry import View, as_pairs
from facecov.faces.image.photo import Photo, render
from facecov.faces.pipeline.batch import BatchWorker
from facecov.faces.pipeline.liveness import LIVENESS, liveness_fault
from facecov.faces.quality.problems import problems_of
from facecov.faces.table import OK, FaceTable
from facecov.verifier.comparison import ONE_PERSON, Comparer
from facecov.verifier.every_face import only_person
from facecov.verifier.inputs import failure
from facecov.verifier.template import pooled, weight

# Neighbouring frames say the same, and embedding is most of the work.
_FRAMES_A_SAMPLE = 3
_FRAMES_A_SAMPLE_WHEN_CLOSED = 10
_POOLED = 5
_ENOUGH_SOUND_SAMPLES = 10
_MOST_SAMPLES = 40
_LONGEST_ABSENCE = 15  # frames
_SAMPLES_OF_A_RIVAL = 3
# With these, a person may well fail to match their own frames.
_HIDING = frozenset({"turned", "tilted", "cut-off", "eyes-covered", "mouth-covered"})
# A cut can leave another face in the same place. Thumbnails that correlate less than this are embedded.
_STEADY = 0.85
_THUMBNAIL_SIDE = 16
_THUMBNAIL_FACES = 1.5  # its extent


class Track:
    def __init__(self, worker: BatchWorker, rule: FaceRule, comparer: Comparer) -> None:
        self._worker, self._rule, self._comparer = worker, rule, comparer
        self._tracker = Tracker(worker.detector, FaceRule("largest") if rule.policy == "only" else rule)
        self.samples: list[FaceTable] = []  # the embedded frames of one person
        self.template = failure("no-face", "no face was found")  # the best samples, or why there are none
        self.person = 0  # rises with each fresh start
        self.in_view = False  # whether the last frame shows that person
        self.closed = False  # then frames are only checked for a change of person
        self._last = self.template
        self._thumbnail: Doubles = np.zeros(0)
        self._since_sample = self._absent = self._strangers = 0

    @property
    def sound_samples(self) -> int:
        return sum(not problems_of(row) for row in self.samples)

    @property
    def complete(self) -> bool:
        return len(self.samples) >= _MOST_SAMPLES or self.sound_samples >= _ENOUGH_SOUND_SAMPLES

    def add(self, frame: Photo) -> FaceTable:
        """The frame's row. Between samples, its measures are the last one's."""
        face = self._tracker.find(frame)
        if isinstance(face, PhotoError):
            return self.miss(failure(face.code, face.cause))
        place = {
            "boxes": np.array([face.box()], np.float32),
            "landmarks": as_pairs(face.landmarks)[None].astype(np.float32),
            "detection_scores": np.array([face.score], np.float32),
        }
        before, self._thumbnail = self._thumbnail, _thumbnail(frame, face)
        self._since_sample += 1
        spacing = _FRAMES_A_SAMPLE_WHEN_CLOSED if self.closed else _FRAMES_A_SAMPLE
        if self.in_view and self._since_sample < spacing and before @ self._thumbnail >= _STEADY:
            return replace(self._last, **place)  # type: ignore[arg-type]
        if self._rule.policy == "only":
            return self._add_if_alone(frame)
        row = self._worker.process(FaceTable.pending([""], [""], **place), lambda _: frame, self._rule)
        return self._add_or_miss(row)

    def _add_if_alone(self, frame: Photo) -> FaceTable:
        """Each sample is searched whole, as a photo is. Anyone else in it voids the samples so far."""
        if self._last.statuses[0] == "multiple-faces" and self._since_sample < _FRAMES_A_SAMPLE_WHEN_CLOSED:
            return self.miss(self._last)
        row = self._worker.process(FaceTable.pending([""], [""]), lambda _: frame, self._rule)
        if row.statuses[0] == "multiple-faces":
            row = only_person(self._worker, frame, row, self._comparer)
        if row.statuses[0] == "multiple-faces":
            self._start_afresh()
            self._last, self._since_sample = row, 0
        return self._add_or_miss(row)

    def _start_afresh(self) -> None:
        self.samples, self.closed, self._strangers = [], False, 0
        self.person += 1

    def _add_or_miss(self, row: FaceTable) -> FaceTable:
        if row.statuses[0] != OK:
            return self.miss(row)
        self.add_sample(row)
        return row

    def miss(self, row: FaceTable) -> FaceTable:
        """Note a frame without a usable face."""
        self.in_view = False
        self._absent += 1
        if not self.samples and row.statuses[0] != "no-face":
            self.template = row
        return row

    def template_of(self, frames: Iterable[Pixels]) -> FaceTable:
        """Of the best run of samples, since a turn of the head can start another. Two people are refused."""
        runs: dict[int, tuple[list[FaceTable], FaceTable]] = {}
        try:
            for frame in frames:
                self.add(Photo.of_pixels(frame))
                if self.samples:
                    runs[self.person] = self.samples, self.template
                else:  # a bystander has voided them
                    runs.clear()
                if self.complete:
                    break
        except PhotoError as error:
            return failure(error.code, error.cause)
        if not runs:
            return self.template
        _, best = max(runs.values(), key=lambda run: sum(map(weight, _best(run[0]))))
        for samples, other in runs.values():
            if other is not best and len(samples) >= _SAMPLES_OF_A_RIVAL and self._is_rival(best, other):
                return failure("different-people", "it shows one person and then another")
        return best

    def _is_rival(self, template: FaceTable, other: FaceTable) -> bool:
        comparer = self._comparer
        outcome = comparer.outcome(template, other, comparer.score(template, other), comparer.threshold)
        return outcome not in ONE_PERSON and _HIDING.isdisjoint(problems_of(other))

    def add_sample(self, row: FaceTable) -> None:
        known = bool(self.samples) and self._absent <= _LONGEST_ABSENCE
        # The first sample is asked too, or a slow fade could lead the template from one person to another.
        same = known and all(
            self._comparer.same_person(each, row) for each in (self.template, self.samples[0])
        )
        self._last, self._since_sample, self._absent = row, 0, 0
        self._strangers = 0 if same else self._strangers + 1
        # One odd frame may be a hand before the face. It is left out, and the next is embedded.
        self.in_view = not (known and self._strangers == 1)
        if not self.in_view:
            return
        if not same:
            self._start_afresh()
        if not self.closed:
            self.samples.append(row)
            self.template = _template(self.samples)


def _best(samples: list[FaceTable]) -> list[FaceTable]:
    """By quality alone: to choose by the score would give each frame a chance to match."""
    return sorted(samples, key=weight, reverse=True)[:_POOLED]


def _template(samples: list[FaceTable]) -> FaceTable:
    best = _best(samples)
    template = pooled(best)
    if LIVENESS not in template.measured:
        return template
    # One score stands for all: the worst, unless both the pooled frames and all of them pass.
    scores = [np.concatenate([row.measured[LIVENESS] for row in rows]) for rows in (best, samples)]
    score = scores[1].min() if any(map(liveness_fault, scores)) else np.nanmedian(scores[1])
    return replace(template, measured=template.measured | {LIVENESS: np.array([score])})


def _thumbnail(frame: Photo, face: Detection) -> Doubles:
    """Its edges, since all faces in one light are shaded alike. Of unit length, for a cosine."""
    scale = _THUMBNAIL_SIDE / (_THUMBNAIL_FACES * face.size)
    view = View(complex(face.landmarks.mean()), scale, face.roll, _THUMBNAIL_SIDE)
    gray = render([frame.source_for(view.transform())], (view.side, view.side))[0].mean(axis=-1)
    edges = np.concatenate([np.diff(gray, axis=axis).ravel() for axis in (0, 1)])
    return np.asarray(edges / max(float(np.linalg.norm(edges)), 1))
