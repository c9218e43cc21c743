"""Deciding whether two photos show the same person."""

import hashlib
import math
import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from facecov.errors import InputError
from facecov.faces.batch import BatchWorker
from facecov.faces.decode import PhotoSource, read_bytes, read_photo
from facecov.faces.failures import Code, PhotoError
from facecov.faces.pipeline import Pipeline
from facecov.faces.policy import FaceRule, Policy
from facecov.faces.table import OK, FaceTable
from facecov.files import StrPath
from facecov.models.pack import Pack
from facecov.models.pack_io import load_pack
from facecov.scoring.scorer import Scorer
from facecov.threads import map_in_order
from facecov.verifier.enrolment import EnrolledFace, is_enrolled_file
from facecov.verifier.result import Decision, FaceReport, Verification

Source = PhotoSource | EnrolledFace

DEFAULT_FMR = 1e-4
_REMEMBERED_PHOTOS = 4096


class Verifier:
    """Compares pairs of faces. Safe to share between threads.

    A photo is a path, a file's bytes, a uint8 RGB array, or what `embed` gave. The threshold is the
    pack's for `fmr` (1e-4 by default), unless `threshold` gives your own.
    """

    def __init__(
        self,
        model: StrPath | Pack = "default",
        device: str = "auto",
        fmr: float | None = None,
        *,
        threshold: float | None = None,
        face: Policy = "dominant",
        models: StrPath | Sequence[StrPath] = (),
        mirror: bool = True,
        precision: str = "float",
        threads: int | None = None,
    ) -> None:
        self.pack = model if isinstance(model, Pack) else load_pack(model)
        self._rule = FaceRule(face)
        if any(card.random_weights for card in self.pack.cards):
            raise InputError(f"pack {self.pack.name} has random weights: it can be timed, but cannot verify")
        self.fmr: float | None = None
        if threshold is None:
            self.fmr = DEFAULT_FMR if fmr is None else fmr
            threshold = self.pack.threshold(self.pack.identity(mirror=mirror, precision=precision), self.fmr)
        elif fmr is not None:
            raise InputError("give an FMR or a threshold, not both")
        elif not -1 < threshold <= 1:
            raise InputError(f"a threshold is a cosine, above -1 and at most 1, not {threshold:g}")
        self.threshold = float(threshold)
        self._pipeline = Pipeline(
            self.pack, models=models, device=device, threads=threads, mirror=mirror, precision=precision
        )
        # A pair's two threads share the networks' own, which take the other cores.
        self._pair_worker = self._pipeline.worker(max(1, self._pipeline.threads - 1))
        self.device = self._pipeline.device

    def verify(self, a: Source, b: Source) -> Verification:
        """A photo without a usable face gives "cannot-compare". An argument of the wrong type raises."""
        if self._pipeline.threads == 1:
            return self._decide((a, b), [self._face(source, self._pair_worker) for source in (a, b)])
        with ThreadPoolExecutor(1) as helper:
            second = helper.submit(self._face, b, self._pair_worker)
            return self._decide((a, b), [self._face(a, self._pair_worker), second.result()])

    def verify_many(self, pairs: Iterable[tuple[Source, Source]]) -> Iterator[Verification]:
        """`verify` on each pair, in order and on all cores. A photo that recurs is embedded once."""
        worker, recent = self._pipeline.worker(), _RecentFaces()

        def verify(pair: tuple[Source, Source]) -> Verification:
            return self._decide(pair, [self._face(source, worker, recent) for source in pair])

        return map_in_order(verify, pairs, self._pipeline.threads)

    def embed(self, photo: PhotoSource) -> EnrolledFace:
        """The photo's face, which `verify` takes in its place. Raises PhotoError where there is none."""
        row, path = self._face(photo, self._pair_worker), _path_of(photo)
        if row.statuses[0] != OK:
            raise PhotoError(row.statuses[0], row.messages[0], path)
        return EnrolledFace(replace(row, paths=np.array([path or ""], object)))

    def _face(self, source: Source, worker: BatchWorker, recent: "_RecentFaces | None" = None) -> FaceTable:
        if isinstance(source, str | os.PathLike):
            try:
                path = Path(source)
                source = EnrolledFace.load(path) if is_enrolled_file(path) else read_bytes(path)
            except PhotoError as error:
                return _failure(error.code, error.cause)
            except InputError as error:
                return _failure("unreadable", str(error).removeprefix(f"{path}: "))
        if isinstance(source, EnrolledFace):
            return self._enrolled(source.table)
        photo = source

        def process() -> FaceTable:
            return worker.process(FaceTable.pending([""], [""]), lambda _: read_photo(photo), self._rule)

        return recent.get(photo, process) if recent is not None and isinstance(photo, bytes) else process()

    def _enrolled(self, row: FaceTable) -> FaceTable:
        if row.identity != self._pipeline.identity:
            difference = row.identity.difference(self._pipeline.identity) if row.identity else "no known pack"
            return _failure("other-pack", f"it was enrolled with {difference}; enrol the photo again")
        if not all(np.isfinite(vectors).all() and vectors.any() for vectors in row.embeddings.values()):
            return _failure("bad-embedding", "its embedding is zero or not finite")
        return replace(row, covariates={}, measured={})

    def _decide(self, sources: Sequence[Source], rows: Sequence[FaceTable]) -> Verification:
        faces = tuple(FaceReport.of(_path_of(source), row) for source, row in zip(sources, rows, strict=True))
        failures = [
            (face.status, f"{face.path or place}: {row.messages[0]}")
            for face, row, place in zip(faces, rows, ("the first photo", "the second photo"), strict=True)
            if face.status != OK
        ]
        if not failures:
            both = FaceTable.concatenate([replace(row, measured={}) for row in rows])
            score = float(Scorer.for_pack(self.pack, both, threads=1).score([0], [1])[-1, 0])
            if math.isfinite(score):
                decision: Decision = "match" if score >= self.threshold else "no-match"
                return Verification(decision, score, self.threshold, self.fmr, None, None, self.device, faces)
            failures = [("bad-embedding", f"pack {self.pack.name} gave a score that is not finite")]
        reason, message = failures[0][0], "; ".join(dict.fromkeys(words for _, words in failures))
        return Verification(
            "cannot-compare", None, self.threshold, self.fmr, reason, message, self.device, faces
        )


class _RecentFaces:
    """Keyed by content, since a camera may write its next frame under the same name."""

    def __init__(self) -> None:
        self._rows: OrderedDict[bytes, FaceTable] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, content: bytes, process: Callable[[], FaceTable]) -> FaceTable:
        key = hashlib.sha256(content).digest()
        row = self._rows.get(key) or process()
        with self._lock:
            self._rows[key] = row
            self._rows.move_to_end(key)
            if len(self._rows) > _REMEMBERED_PHOTOS:
                self._rows.popitem(last=False)
        return row


def _path_of(source: Source) -> str | None:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else None


def _failure(code: Code, cause: str) -> FaceTable:
    return FaceTable.pending(
        [""], [""], statuses=np.array([code], object), messages=np.array([cause], object)
    )
