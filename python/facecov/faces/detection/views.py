"""Running the detector on views of photos, with the views of many photos gathered into batches."""

import math
from collections import defaultdict
from collections.abc import Generator, Sequence
from typing import NamedTuple, TypeVar

from facecov._util.arrays import Doubles, Pixels
from facecov.errors import PhotoError
from facecov.faces.detection.detector import Detector, ViewDetection
from facecov.faces.image.geometry import Points, View
from facecov.faces.image.photo import Photo, render

# Bounds the memory of one call to the detector.
_BATCH_PIXELS = 64 * 160 * 160
_MIRRORED_LANDMARKS = [1, 0, 2, 4, 3]


class Detection(NamedTuple):
    """A face in the photo's own coordinates. Width and height are those of the face turned upright."""

    score: float
    centre: complex
    width: float
    height: float
    roll: float
    landmarks: Points

    @property
    def area(self) -> float:
        return self.width * self.height

    @property
    def size(self) -> float:
        return max(self.width, self.height)

    def box(self) -> tuple[float, float, float, float]:
        """x, y, width and height of the upright box around the face's oval."""
        cos, sin = math.cos(math.radians(self.roll)), math.sin(math.radians(self.roll))
        width = math.hypot(self.width * cos, self.height * sin)
        height = math.hypot(self.width * sin, self.height * cos)
        return self.centre.real - width / 2, self.centre.imag - height / 2, width, height


class _Request(NamedTuple):
    side: int
    used: tuple[int, int]  # the width and height that hold picture, from the top left
    sources: list[tuple[Pixels, Doubles]]


_Result = TypeVar("_Result")
# Written as if for one photo; pauses to detect, so that `run_searches` can batch it with others.
Search = Generator[_Request, list[list[ViewDetection]], _Result]


def detect_in_views(
    photo: Photo, views: Sequence[View], used: tuple[int, int] | None = None
) -> Search[list[list[Detection]]]:
    """The faces in each of some views of one size, best first. Only the `used` size need be searched."""
    side = views[0].side
    found = yield _Request(side, used or (side, side), [photo.source_for(view.transform()) for view in views])
    return [[_in_photo(face, view) for face in faces] for view, faces in zip(views, found, strict=True)]


def _in_photo(face: ViewDetection, view: View) -> Detection:
    landmarks = face.landmarks[_MIRRORED_LANDMARKS] if view.flip else face.landmarks
    width, height = face.width / view.scale, face.height / view.scale
    return Detection(
        face.score, view.to_photo(face.centre), width, height, view.roll, view.to_photo(landmarks)
    )


def run_searches(detector: Detector, searches: Sequence[Search[_Result]]) -> list[_Result | PhotoError]:
    results: dict[int, _Result | PhotoError] = {}
    waiting: dict[tuple[int, int], list[tuple[int, _Request]]] = defaultdict(list)
    on_cpu = detector.session.device == "cpu"  # a GPU pays more for a new shape than for padding

    def advance(index: int, answer: list[list[ViewDetection]] | None) -> None:
        try:
            request = next(searches[index]) if answer is None else searches[index].send(answer)
            waiting[request.used if on_cpu else (request.side, request.side)].append((index, request))
        except StopIteration as end:
            results[index] = end.value
        except PhotoError as error:
            results[index] = error.with_traceback(None)  # whose frames would keep the photo alive

    for index in range(len(searches)):
        advance(index, None)
    while waiting:
        size = next(iter(waiting))
        requests = waiting.pop(size)
        sources = [source for _, request in requests for source in request.sources]
        step = max(1, _BATCH_PIXELS // math.prod(size))
        batches = (render(sources[start : start + step], size) for start in range(0, len(sources), step))
        answers = (faces for batch in batches for faces in detector.detect(batch))
        for index, request in requests:
            advance(index, [next(answers) for _ in request.sources])
    return [results[index] for index in range(len(searches))]
