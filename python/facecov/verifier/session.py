"""One decision for each person who comes before a camera."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

from facecov._util.arrays import Pixels
from facecov.errors import InputError, PhotoError
from facecov.faces.image.decode import read_photo
from facecov.faces.image.video import Video
from facecov.faces.quality.decision import Outcome
from facecov.faces.table import OK, FaceTable
from facecov.verifier.comparison import Comparer
from facecov.verifier.enrolment import EnrolledFace
from facecov.verifier.inputs import Photo, failure, open_photo
from facecov.verifier.result import FaceReport, Verification
from facecov.verifier.track import Track

SAMPLES_TO_MATCH_EARLY = 3
_SOUND_SAMPLES_TO_REFUSE_EARLY = 5
# An early decision needs this much more than the threshold does, counted from strangers' mean score. With
# normal scores, an FMR of 1e-4 becomes 1e-7, so that a stream's many early looks add next to nothing.
EARLY_MARGIN = 0.4
_REMEMBERED_REFUSALS = 8
_ADVICE = {
    "no-face": "No face is in view. Look at the camera.",
    "face-too-small": "The face is too small. Move closer.",
    "multiple-faces": "Several faces are in view. Stand before the camera alone.",
}


@dataclass(frozen=True)
class Progress:
    """What `Session.add` gives for a frame. It is true only for a match.

    Attributes:
        result: The decision on the person in this frame. None until there is one, and with nobody in view.
        problems: What is wrong with the frame, as stable codes such as "no-face" or "dark".
        advice: Sentences that tell the person what to do.
        face: What was found in the frame.

    Example:
        progress = facecov.Verifier().session("passport.jpg").add("selfie.jpg")
        print(progress.problems)
    """

    result: Verification | None
    problems: list[str]
    advice: list[str]
    face: FaceReport

    def __bool__(self) -> bool:
        return bool(self.result)


class Session:
    """Compares the person before a camera with one face. It is for one thread at a time.

    Each person gets one decision. It starts afresh when the person changes, and repeats a refusal to
    someone who comes back.

    Example:
        session = facecov.Verifier().session("passport.jpg")
        for frame in facecov.Video(0):
            progress = session.add(frame)
            print(progress.result.decision if progress.result is not None else progress.advice)
    """

    def __init__(
        self, reference: FaceTable, track: Track, comparer: Comparer, paths: tuple[str | None, str | None]
    ) -> None:
        self._reference, self._track, self._comparer, self._paths = reference, track, comparer, paths
        self._result: Verification | None = None
        self._finished: Verification | None = None
        self._refusals: deque[tuple[FaceTable, Verification]] = deque(maxlen=_REMEMBERED_REFUSALS)

    def add(self, frame: Photo) -> Progress:
        """Take the next frame: a uint8 RGB array, or any other form of a photo."""
        if self._finished is not None:
            raise InputError("this session is finished; start another")
        track, person, template = self._track, self._track.person, self._track.template
        row = self._follow(frame)
        if track.person != person:
            self._result = None
        if self._result is None and track.samples and track.template is not template:
            self._result = self._decision()
            track.closed = self._result is not None
        face = FaceReport.of(None, row)
        if face.status != OK:
            return Progress(None, [face.status], [_ADVICE.get(face.status, row.messages[0])], face)
        return Progress(self._result if track.in_view else None, list(face.problems), face.advice, face)

    def finish(self) -> Verification:
        """End the session with the decision on the last person seen, from what frames there are."""
        if self._finished is None:
            self._finished = self._decide(self._track.template) if self._result is None else self._result
        return self._finished

    def first_decision(self, frames: Iterable[Pixels]) -> Verification:
        """Add frames until there is a decision or they end, and finish."""
        try:
            for frame in frames:
                if self.add(frame).result is not None:
                    break
        except PhotoError as error:
            self._finished = self._decide(failure(error.code, error.cause))
        return self.finish()

    def _follow(self, frame: Photo) -> FaceTable:
        content = open_photo(frame)
        if isinstance(content, EnrolledFace | Video):
            raise InputError("a frame is a picture, not a clip or an enrolled face")
        if isinstance(content, FaceTable):
            return self._track.miss(content)
        try:
            return self._track.add(read_photo(content))
        except PhotoError as error:
            return self._track.miss(failure(error.code, error.cause))

    def _decision(self) -> Verification | None:
        template = self._track.template
        for refused, refusal in self._refusals:
            if self._comparer.same_person(refused, template):
                return refusal
        if not (self._track.complete or self._is_clear(template)):
            return None
        result = self._decide(template)
        if not result:
            self._refusals.append((template, result))
        return result

    def _is_clear(self, template: FaceTable) -> bool:
        comparer, track = self._comparer, self._track
        if len(track.samples) < SAMPLES_TO_MATCH_EARLY:
            return False
        score, margin = (
            comparer.score(self._reference, template),
            comparer.margin(comparer.threshold, EARLY_MARGIN),
        )
        if score < comparer.threshold - margin:
            return track.sound_samples >= _SOUND_SAMPLES_TO_REFUSE_EARLY
        raised = comparer.threshold + margin
        return comparer.outcome(self._reference, template, score, raised) == Outcome.MATCH

    def _decide(self, template: FaceTable) -> Verification:
        return self._comparer.decide(self._paths, [self._reference, template])
