"""Deciding whether two photos show the same person."""

import hashlib
import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from facecov._util.choices import Device, Precision
from facecov._util.files import StrPath
from facecov._util.threads import SharedPool
from facecov.errors import LONGEST_NAME, Code, InputError, PhotoError, short_errors, short_name
from facecov.faces.detection.policy import FaceRule, Policy
from facecov.faces.image.decode import PhotoSource, read_bytes, read_photo
from facecov.faces.pipeline import Pipeline
from facecov.faces.pipeline.batch import BatchWorker
from facecov.faces.quality.decision import REFUSALS, DecisionRule, Outcome
from facecov.faces.table import OK, FaceTable, usable_embeddings
from facecov.models.pack import VERIFYING_FMR, Pack
from facecov.models.pack_io import load_pack
from facecov.scoring.scorer import Scorer
from facecov.verifier.enrolment import EnrolledFace, is_enrolled_file
from facecov.verifier.result import Decision, FaceReport, Reason, Verification

Photo = PhotoSource | EnrolledFace  # an enrolled face stands in for its photo
_Content = FaceTable | PhotoSource  # a photo to embed, or a row that is finished
_Item = TypeVar("_Item")
_Outcome = TypeVar("_Outcome")

_REMEMBERED_PHOTOS = 4096
_NO_MEMORY = "there is not enough memory for this photo"
_NOT_A_PATH = "no such file; a string is taken for a path, so decode base64 and pass the bytes"


class Verifier:
    """Compares pairs of faces. Threads may share it, a forked child may use it, and it pickles.

    A photo is a path, a file's bytes, a uint8 RGB array, or what `embed` gave.

    Args:
        model: A pack, its folder, or the name of one that facecov ships.
        device: Where the networks run. "auto" takes a GPU if one works.
        fmr: Use the pack's threshold for this false match rate; by default 1e-4.
        threshold: Use this cosine as the threshold instead.
        face: Which face of a photo to take. "dominant" is the largest, unless another has over half its area.
        models: Folders of weights, searched before any download.
        mirror: Average in the mirror image of each face.
        precision: "int8" is faster on a CPU, and needs a pack that was fitted for it.
        threads: How many cores to use; by default all.

    Raises:
        InputError: An argument is bad, or the pack has no threshold for these settings.
        FacecovError: The weights or the device cannot be reached.

    Example:
        verifier = facecov.Verifier(fmr=1e-4)
        if verifier.verify("passport.jpg", "selfie.jpg"):
            print("the same person")
    """

    @short_errors()
    def __init__(
        self,
        model: StrPath | Pack = "default",
        device: Device = "auto",
        fmr: float | None = None,
        *,
        threshold: float | None = None,
        face: Policy = "dominant",
        models: StrPath | Sequence[StrPath] = (),
        mirror: bool = True,
        precision: Precision = "float",
        threads: int | None = None,
    ) -> None:
        self.pack = model if isinstance(model, Pack) else load_pack(model)
        self._rule = FaceRule(face)
        if self.pack.random_weights:
            raise InputError(f"pack {self.pack.name} has random weights: it can be timed, but cannot verify")
        if threshold is None:
            fmr = VERIFYING_FMR if fmr is None else fmr
            threshold = self.pack.threshold(self.pack.signature(mirror=mirror, precision=precision), fmr)
        elif fmr is not None:
            raise InputError("give an FMR or a threshold, not both")
        elif not -1 < threshold <= 1:
            raise InputError(f"a threshold is a cosine, above -1 and at most 1, not {threshold:g}")
        self._threshold, self._fmr = float(threshold), fmr
        self._pipeline = Pipeline(
            self.pack, models=models, device=device, threads=threads, mirror=mirror, precision=precision
        )
        # A pair's two threads share the networks' own, which take the other cores.
        self._pair_worker = self._pipeline.worker(max(1, self._pipeline.threads - 1))
        self.device = self._pipeline.device
        self._pool = SharedPool(self._pipeline.threads)
        self._settings: dict[str, Any] = {
            "model": self.pack,
            "device": device,
            "fmr": fmr,
            "threshold": self._threshold if fmr is None else None,
            "face": face,
            "models": self._pipeline.folders,
            "mirror": mirror,
            "precision": precision,
            "threads": threads,
        }

    def __reduce__(self) -> tuple[Any, ...]:
        """The copy opens the models again, and holds nothing of any photo."""
        return partial(Verifier, **self._settings), ()

    # Both are read-only, or a result could state an FMR that its threshold does not give.
    @property
    def threshold(self) -> float:
        return self._threshold

    @property
    def fmr(self) -> float | None:
        return self._fmr

    def verify(self, a: Photo, b: Photo) -> Verification:
        """Say whether `a` and `b` show the same person.

        A photo without a usable face gives "cannot-compare". An argument of the wrong type raises InputError.
        """
        # On a GPU a call costs more than a photo in it.
        batches = [(a, b)] if self._pipeline.on_gpu else [(a,), (b,)]
        futures = [self._pool.submit(self._read_faces, batch) for batch in batches]
        return self._decide((a, b), [row for future in futures for row in future.result()])

    def verify_many(self, pairs: Iterable[tuple[Photo, Photo]]) -> Iterator[Verification]:
        """`verify` each of `pairs`, in order and on all cores. A photo that recurs is embedded once."""
        worker, recent = self._pipeline.worker(), _RecentFaces()

        def take(pair: tuple[Photo, Photo]) -> tuple[Sequence[Photo], list[_Content]]:
            """Before the next pair is asked for, which may overwrite this one's buffer or file."""
            if isinstance(pair, str | bytes) or not isinstance(pair, Sized) or len(pair) != 2:
                raise InputError("verify_many takes pairs of photos, as in [(a, b), (c, d)]")
            return tuple(pair), [self._copy(source) for source in pair]

        def verify(taken: tuple[Sequence[Photo], list[_Content]]) -> Verification:
            sources, opened = taken
            rows = self._within_memory(lambda some: self._faces(some, worker, recent), opened)
            return self._decide(sources, rows)

        return self._pool.map(verify, map(take, pairs))

    def embed(self, photo: PhotoSource) -> EnrolledFace:
        """The face in `photo`, which `verify` takes in its place. Raises PhotoError where there is none."""
        [row], path = self._pool.submit(self._read_faces, [photo]).result(), _path_of(photo)
        if row.statuses[0] != OK:
            raise PhotoError(row.statuses[0], row.messages[0], path)
        return EnrolledFace(replace(row, paths=np.array([path or ""], object)))

    def _read_faces(self, sources: Sequence[Photo]) -> list[FaceTable]:
        return self._within_memory(
            lambda some: self._faces([self._open(source) for source in some], self._pair_worker), sources
        )

    def _copy(self, source: Photo) -> _Content:
        def copies(some: Sequence[Photo]) -> list[_Content]:
            return [_copied(self._open(each)) for each in some]

        with suppress(MemoryError):
            return copies([source])[0]
        return self._within_memory(copies, [source])[0]

    def _within_memory(
        self, work: Callable[[Sequence[_Item]], Sequence[_Outcome]], photos: Sequence[_Item]
    ) -> list[_Outcome | FaceTable]:
        """A photo fails for lack of memory only if it does so alone: another may have taken it all."""
        with suppress(MemoryError):
            return list(self._pool.run(partial(work, photos)))
        outcomes: list[_Outcome | FaceTable] = []
        for photo in photos:
            try:
                outcomes += self._pool.run(partial(work, [photo]), alone=True)
            except MemoryError:
                outcomes.append(_failure("too-large", _NO_MEMORY))
        return outcomes

    def _faces(
        self, opened: Sequence[_Content], worker: BatchWorker, recent: "_RecentFaces | None" = None
    ) -> list[FaceTable]:
        """A row for each. The photos that are new make one batch."""
        keys = [
            hashlib.sha256(each).digest() if recent and isinstance(each, bytes) else None for each in opened
        ]
        opened = [(recent and recent.get(key)) or each for each, key in zip(opened, keys, strict=True)]
        photos = [each for each in opened if not isinstance(each, FaceTable)]
        blanks = [""] * len(photos)
        table = worker.process(
            FaceTable.pending(blanks, blanks), lambda row: read_photo(photos[row]), self._rule
        )
        fresh = (table.take(slice(row, row + 1)) for row in range(len(table)))
        rows = [each if isinstance(each, FaceTable) else next(fresh) for each in opened]
        for key, row in zip(keys, rows, strict=True):
            if recent and key:
                recent.put(key, row)
        return rows

    def _open(self, source: Photo) -> _Content:
        """The photo to embed, or else its finished row: an enrolled face, or a file that cannot be read."""
        if isinstance(source, FaceTable):  # it would pass for a finished row, unchecked
            raise InputError("a photo is a path, bytes, a uint8 RGB array or an enrolled face, not FaceTable")
        if isinstance(source, str | os.PathLike):
            if _is_no_path(os.fspath(source)):
                return _failure("unreadable", _NOT_A_PATH)
            try:
                path = Path(source)
                source = EnrolledFace.load(path) if is_enrolled_file(path) else read_bytes(path)
            except PhotoError as error:
                return _failure(error.code, error.cause)
            except InputError as error:
                return _failure("unreadable", str(error).removeprefix(f"{path}: "))
        return self._enrolled(source.table) if isinstance(source, EnrolledFace) else source

    def _enrolled(self, row: FaceTable) -> FaceTable:
        if row.signature != self._pipeline.signature:
            difference = (
                row.signature.difference(self._pipeline.signature) if row.signature else "no known pack"
            )
            return _failure("other-pack", f"it was enrolled with {difference}; enrol the photo again")
        if not all(usable_embeddings(vectors).all() for vectors in row.embeddings.values()):
            return _failure("bad-embedding", "its embedding is zero or not finite")
        return replace(row, covariates={})

    def _decide(self, sources: Sequence[Photo], rows: Sequence[FaceTable]) -> Verification:
        faces = tuple(FaceReport.of(_path_of(source), row) for source, row in zip(sources, rows, strict=True))
        failures: list[tuple[Reason, str]] = [
            (face.status, f"{short_name(face.path or place)}: {row.messages[0]}")
            for face, row, place in zip(faces, rows, ("the first photo", "the second photo"), strict=True)
            if face.status != "ok"
        ]
        if not failures:
            both = FaceTable.concatenate(rows)
            score = float(Scorer.for_pack(self.pack, both, threads=1).score([0], [1])[-1, 0])
            rule = DecisionRule(self.pack, both, self.threshold)
            outcome = Outcome(rule.decide(np.array([0]), np.array([1]), np.array([score]))[0])
            if outcome == Outcome.NOT_ACQUIRED:
                failures = [("bad-embedding", f"pack {self.pack.name} gave a score that is not finite")]
            elif outcome in REFUSALS:
                failures = [REFUSALS[outcome]]
            else:
                decision: Decision = "match" if outcome == Outcome.MATCH else "no-match"
                return Verification(decision, score, self.threshold, self.fmr, None, None, self.device, faces)
        reason, message = failures[0][0], "; ".join(dict.fromkeys(words for _, words in failures))
        return Verification(
            "cannot-compare", None, self.threshold, self.fmr, reason, message, self.device, faces
        )


class _RecentFaces:
    """Keyed by content, since a camera may write its next frame under the same name."""

    def __init__(self) -> None:
        self._rows: OrderedDict[bytes, FaceTable] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: bytes | None) -> FaceTable | None:
        return self._rows.get(key) if key else None

    def put(self, key: bytes, row: FaceTable) -> None:
        with self._lock:
            self._rows[key] = row
            self._rows.move_to_end(key)
            if len(self._rows) > _REMEMBERED_PHOTOS:
                self._rows.popitem(last=False)


def _copied(content: _Content) -> _Content:
    if isinstance(content, np.ndarray):
        return content.copy()
    return bytes(content) if isinstance(content, bytearray | memoryview) else content


def _path_of(source: Photo) -> str | None:
    if not isinstance(source, str | os.PathLike):
        return None
    path = os.fspath(source)
    return short_name(path) if _is_no_path(path) else path


def _is_no_path(text: str) -> bool:
    """Then it may be a photo in base64, which no result should repeat."""
    return len(text) > LONGEST_NAME and not os.path.lexists(text)


def _failure(code: Code, cause: str) -> FaceTable:
    return FaceTable.pending(
        [""], [""], statuses=np.array([code], object), messages=np.array([cause], object)
    )
