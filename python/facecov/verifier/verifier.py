"""Deciding whether two photos show the same person."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np

from facecov._util.choices import Device, Precision
from facecov._util.files import StrPath
from facecov._util.threads import SharedPool
from facecov.errors import InputError, PhotoError, short_errors
from facecov.faces.detection.policy import FaceRule, Policy
from facecov.faces.image.decode import read_photo
from facecov.faces.image.video import Video
from facecov.faces.pipeline import Pipeline
from facecov.faces.pipeline.batch import BatchWorker
from facecov.faces.pipeline.liveness import LIVENESS
from facecov.faces.table import OK, FaceTable, usable_embeddings
from facecov.models.pack import VERIFYING_FMR, Pack
from facecov.models.pack_io import load_pack
from facecov.verifier.comparison import Comparer
from facecov.verifier.enrolment import EnrolledFace
from facecov.verifier.inputs import Content, Photo, as_video, copied, failure, open_photo, path_of
from facecov.verifier.result import Verification
from facecov.verifier.session import Session
from facecov.verifier.template import MOST_PHOTOS, template_of
from facecov.verifier.track import Track

_Item = TypeVar("_Item")
_Outcome = TypeVar("_Outcome")

_REMEMBERED_PHOTOS = 4096
_NO_MEMORY = "there is not enough memory for this photo"


class Verifier:
    """Compares pairs of faces. Threads may share it, a forked child may use it, and it pickles.

    A photo is a path, a file's bytes, a binary file, a `data:` URI, a PIL image, a uint8 RGB array, or what
    `embed` gave. A clip or a `Video` may stand in its place.

    Args:
        model: A pack, its folder, or the name of one that facecov ships.
        device: Where the networks run. "auto" takes a GPU if one works.
        fmr: Use the pack's threshold for this false match rate; by default 1e-4.
        threshold: Use this cosine as the threshold instead.
        face: Which face of a photo to take. "dominant" is the largest, unless another has over half its area.
        live: The second photo must also pass the liveness check.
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
        live: bool = False,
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
            self.pack,
            live=live,
            models=models,
            device=device,
            threads=threads,
            mirror=mirror,
            precision=precision,
        )
        # A pair's two threads share the networks' own, which take the other cores.
        self._pair_worker = self._pipeline.worker(max(1, self._pipeline.threads - 1))
        self.device = self._pipeline.device
        self._comparer = Comparer(
            self.pack, self._pipeline.signature, self._threshold, fmr, self.device, live
        )
        self._pool = SharedPool(self._pipeline.threads)
        self._settings: dict[str, Any] = {
            "model": self.pack,
            "device": device,
            "fmr": fmr,
            "threshold": self._threshold if fmr is None else None,
            "face": face,
            "live": live,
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
        paths = path_of(a), path_of(b)
        if (video := as_video(b)) is None:
            return self._comparer.decide(paths, self._rows([a, b]))
        [row] = self._rows([a])
        if row.statuses[0] != OK:  # then no camera need be turned on
            return self._comparer.decide(paths, [row, failure("unreadable", "it was left unread")])
        return Session(row, self._track(), self._comparer, paths).first_decision(video)

    def session(self, photo: Photo) -> Session:
        """Compare frames, one at a time, with the face in `photo`. Raises PhotoError where it has none."""
        return Session(self.embed(photo).table, self._track(), self._comparer, (path_of(photo), None))

    def _track(self) -> Track:
        return Track(self._pair_worker, self._rule, self._comparer)

    def verify_many(self, pairs: Iterable[tuple[Photo, Photo]]) -> Iterator[Verification]:
        """`verify` each of `pairs`, in order and on all cores. A photo that recurs is embedded once."""
        worker, recent = self._pipeline.worker(), _RecentFaces()

        def take(pair: tuple[Photo, Photo]) -> tuple[Sequence[Photo], list[Content]]:
            """Before the next pair is asked for, which may overwrite this one's buffer or file."""
            if isinstance(pair, str | bytes) or not isinstance(pair, Sized) or len(pair) != 2:
                raise InputError("verify_many takes pairs of photos, as in [(a, b), (c, d)]")
            return tuple(pair), [self._copy(source) for source in pair]

        def verify(taken: tuple[Sequence[Photo], list[Content]]) -> Verification:
            sources, opened = taken
            rows = self._within_memory(lambda some: self._faces(some, worker, recent), opened)
            return self._comparer.decide([path_of(source) for source in sources], rows)

        return self._pool.map(verify, map(take, pairs))

    def embed(self, photo: Photo | Sequence[Photo]) -> EnrolledFace:
        """The face in `photo`, which `verify` takes in its place. A list of photos gives one template.

        Raises PhotoError where a photo has no usable face, or the photos show different people.
        """
        photos = list(photo) if isinstance(photo, list | tuple) else [cast(Photo, photo)]
        if not 1 <= len(photos) <= MOST_PHOTOS:
            raise InputError(f"a template takes 1 to {MOST_PHOTOS} photos, not {len(photos):,}")
        rows, paths = self._rows(photos), [path_of(each) for each in photos]
        names = [path or f"photo {number}" for number, path in enumerate(paths, 1)]
        for row, name in zip(rows, names if photos[1:] else paths, strict=True):
            if row.statuses[0] != OK:
                raise PhotoError(row.statuses[0], row.messages[0], name)
        rows = [
            replace(row, paths=np.array([path or ""], object)) for row, path in zip(rows, paths, strict=True)
        ]
        return EnrolledFace(template_of(rows, names, self._comparer))

    def _rows(self, sources: Sequence[Photo]) -> list[FaceTable]:
        # Each only once, since two threads cannot read one file object.
        distinct = list({id(source): source for source in sources}.values())
        # On a GPU a call costs more than a photo in it.
        batches = [distinct] if self._pipeline.on_gpu else [[source] for source in distinct]
        futures = [self._pool.submit(self._read_faces, batch) for batch in batches]
        rows = dict(zip(map(id, distinct), (row for each in futures for row in each.result()), strict=True))
        return [rows[id(source)] for source in sources]

    def _read_faces(self, sources: Sequence[Photo]) -> list[FaceTable]:
        return self._within_memory(
            lambda some: self._faces([self._open(source) for source in some], self._pair_worker), sources
        )

    def _copy(self, source: Photo) -> Content:
        def copies(some: Sequence[Photo]) -> list[Content]:
            return [copied(self._open(each)) for each in some]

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
                outcomes.append(failure("too-large", _NO_MEMORY))
        return outcomes

    def _faces(
        self, opened: Sequence[Content], worker: BatchWorker, recent: "_RecentFaces | None" = None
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

    def _open(self, source: Photo) -> Content:
        """The photo to embed, or else its finished row: an enrolled face, or a file that cannot be read."""
        content = open_photo(source)
        if isinstance(content, Video):
            return self._track().template_of(content)
        return self._enrolled(content.table) if isinstance(content, EnrolledFace) else content

    def _enrolled(self, row: FaceTable) -> FaceTable:
        if row.signature != self._pipeline.signature:
            difference = (
                row.signature.difference(self._pipeline.signature) if row.signature else "no known pack"
            )
            return failure("other-pack", f"it was enrolled with {difference}; enrol the photo again")
        sizes = {each.card.name: (1, each.dimensions) for each in self._pair_worker.embedders}
        if {name: vectors.shape for name, vectors in row.embeddings.items()} != sizes:
            return failure("bad-embedding", "its embedding is not of the network's size")
        if not all(usable_embeddings(vectors).all() for vectors in row.embeddings.values()):
            return failure("bad-embedding", "its embedding is zero or not finite")
        # That its photo was live says nothing of who presents it now.
        measured = {name: values for name, values in row.measured.items() if name != LIVENESS}
        return replace(row, covariates={}, measured=measured)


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
