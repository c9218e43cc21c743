"""Deciding whether two photos show the same person."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from facecov._util.choices import Device, Precision
from facecov._util.files import StrPath
from facecov._util.threads import SharedPool
from facecov.errors import InputError, PhotoError, short_errors
from facecov.faces.detection.policy import FaceRule, Policy
from facecov.faces.image.decode import PhotoSource, read_photo
from facecov.faces.image.video import Video
from facecov.faces.pipeline import Pipeline
from facecov.faces.pipeline.batch import BatchWorker
from facecov.faces.pipeline.liveness import LIVENESS
from facecov.faces.table import OK, FaceTable, usable_embeddings
from facecov.models.pack import VERIFYING_FMR, Pack
from facecov.models.pack_io import load_pack
from facecov.verifier.comparison import Comparer
from facecov.verifier.enrolment import EnrolledFace
from facecov.verifier.every_face import every_face, only_person
from facecov.verifier.inputs import Content, Photo, Ready, copied, failure, open_photo, path_of
from facecov.verifier.result import Verification
from facecov.verifier.session import Session
from facecov.verifier.template import MOST_PHOTOS, template_of
from facecov.verifier.track import Track

_Item = TypeVar("_Item")
_Outcome = TypeVar("_Outcome")

_REMEMBERED_PHOTOS = 4096
_NO_MEMORY = "there is not enough memory for this photo"


class _Pair(NamedTuple):
    paths: tuple[str | None, str | None]
    opened: list[Content]
    done: threading.Event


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
            "only" refuses a photo that shows anyone else. A pair gives each of the two photos its own.
        live: The second photo must also pass the liveness check.
        aligned: The still photos are aligned crops, and are only resized. That is never assumed.
        models: Folders of weights, searched before any download.
        mirror: Average in the mirror image of each face.
        precision: "auto" takes the fastest form that is equivalent to "float", which repeats bit for bit.
            "int8" is the form that a pack was fitted with.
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
        face: Policy | tuple[Policy, Policy] = "dominant",
        live: bool = False,
        aligned: bool | None = False,
        models: StrPath | Sequence[StrPath] = (),
        mirror: bool = True,
        precision: Precision = "auto",
        threads: int | None = None,
    ) -> None:
        self.pack = model if isinstance(model, Pack) else load_pack(model)
        policies = face if isinstance(face, tuple | list) else (face, face)
        if len(policies) != 2:
            raise InputError(f"face takes one policy, or one for each of two photos, not {len(policies)}")
        self._rules = [FaceRule(policy) for policy in policies]
        if aligned and (live or "only" in policies):
            raise InputError(
                "--live and --face only look around the face, which an aligned crop does not show"
            )
        if aligned:
            self._rules = [FaceRule("dominant", aligned=True)] * 2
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
            self.pack,
            self._pipeline.signature,
            self._threshold,
            fmr,
            self.device,
            live,
            self._pipeline.precision,
        )
        self._pool = SharedPool(self._pipeline.threads)
        self._settings: dict[str, Any] = {
            "model": self.pack,
            "device": device,
            "fmr": fmr,
            "threshold": self._threshold if fmr is None else None,
            "face": face,
            "live": live,
            "aligned": aligned,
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
        return self._decide((path_of(a), path_of(b)), *self._rows([a, b], self._rules))

    def _decide(self, paths: tuple[str | None, str | None], first: Ready, second: Ready) -> Verification:
        reference = self._as_row(first)
        if isinstance(second, FaceTable):
            return self._comparer.decide(paths, [reference, second])
        if reference.statuses[0] != OK:  # then no camera need be turned on
            return self._comparer.decide(paths, [reference, failure("unreadable", "it was left unread")])

        def follow(videos: Sequence[Video]) -> list[Verification]:
            session = Session(reference, self._track(self._rules[1]), self._comparer, paths)
            return [session.first_decision(*videos)]

        [result] = self._within_memory(follow, [second])
        return self._comparer.decide(paths, [reference, result]) if isinstance(result, FaceTable) else result

    def _as_row(self, ready: Ready) -> FaceTable:
        """A clip that is enrolled, or is the first of a pair, becomes a template."""
        if isinstance(ready, FaceTable):
            return ready
        return self._within_memory(
            lambda videos: [self._track(self._rules[0]).template_of(*videos)], [ready]
        )[0]

    def session(self, photo: Photo) -> Session:
        """Compare frames, one at a time, with the face in `photo`. Raises PhotoError where it has none."""
        return Session(
            self.embed(photo).table, self._track(self._rules[1]), self._comparer, (path_of(photo), None)
        )

    def _track(self, rule: FaceRule) -> Track:
        return Track(self._pair_worker, replace(rule, aligned=False), self._comparer)

    def verify_many(self, pairs: Iterable[tuple[Photo, Photo]]) -> Iterator[Verification]:
        """`verify` each of `pairs`, in order and on all cores. A photo that recurs is embedded once."""
        worker, recent = self._pipeline.worker(), _RecentFaces()

        def take() -> Iterator[_Pair]:
            """Each before the next pair is asked for, which may overwrite this one's buffer or file."""
            for pair in pairs:
                if isinstance(pair, str | bytes) or not isinstance(pair, Sized) or len(pair) != 2:
                    raise InputError("verify_many takes pairs of photos, as in [(a, b), (c, d)]")
                a, b = pair
                taken = _Pair((path_of(a), path_of(b)), [self._copy(a), self._copy(b)], threading.Event())
                yield taken
                if any(isinstance(each, Video) for each in taken.opened):  # frames are not copied
                    taken.done.wait()

        def verify(pair: _Pair) -> Verification:
            ruled = list(zip(pair.opened, self._rules, strict=True))
            try:
                rows = self._within_memory(lambda some: self._faces(some, worker, recent), ruled)
                return self._decide(pair.paths, *rows)
            finally:
                pair.done.set()

        return self._pool.map(verify, take())

    def embed(self, photo: Photo | Sequence[Photo]) -> EnrolledFace:
        """The face in `photo`, which `verify` takes in its place. A list of photos gives one template.

        Raises PhotoError where a photo has no usable face, or the photos show different people.
        """
        photos = list(photo) if isinstance(photo, list | tuple) else [cast(Photo, photo)]
        if not 1 <= len(photos) <= MOST_PHOTOS:
            raise InputError(f"a template takes 1 to {MOST_PHOTOS} photos, not {len(photos):,}")
        rows = [self._as_row(each) for each in self._rows(photos, self._rules[:1] * len(photos))]
        paths = [path_of(each) for each in photos]
        names = [path or f"photo {number}" for number, path in enumerate(paths, 1)]
        for row, name in zip(rows, names if photos[1:] else paths, strict=True):
            if row.statuses[0] != OK:
                raise PhotoError(row.statuses[0], row.messages[0], name)
        rows = [
            replace(row, paths=np.array([path or ""], object)) for row, path in zip(rows, paths, strict=True)
        ]
        return EnrolledFace(template_of(rows, names, self._comparer))

    def faces(self, photo: Photo) -> list[EnrolledFace]:
        """Every face in a still `photo` that can be compared, largest first. `verify` takes any of them.

        Raises PhotoError where the photo cannot be read.
        """

        def find(_: object) -> list[FaceTable]:
            content = open_photo(photo)
            if isinstance(content, Video | EnrolledFace):
                raise InputError("faces takes a still photo, not a clip or an enrolled face")
            if isinstance(content, FaceTable):
                return [content]
            try:
                return every_face(self._pair_worker, read_photo(content))
            except PhotoError as error:
                return [failure(error.code, error.cause)]

        rows, path = (
            self._pool.submit(lambda _: self._within_memory(find, [photo]), None).result(),
            path_of(photo),
        )
        if rows and rows[0].statuses[0] != OK:
            raise PhotoError(rows[0].statuses[0], rows[0].messages[0], path)
        return [EnrolledFace(replace(row, paths=np.array([path or ""], object))) for row in rows]

    def _rows(self, sources: Sequence[Photo], rules: Sequence[FaceRule]) -> Sequence[Ready]:
        enrolled = [self._enrolled(each.table) for each in sources if isinstance(each, EnrolledFace)]
        if len(enrolled) == len(sources):  # handing them to a thread would take longer than comparing them
            return enrolled
        ruled = list(zip(sources, rules, strict=True))
        # Each only once, since two threads cannot read one file object.
        distinct = {(id(source), rule): (source, rule) for source, rule in ruled}
        # On a GPU a call costs more than a photo in it.
        together = self._pipeline.on_gpu or len(distinct) > len(set(map(id, sources)))
        batches = [list(distinct.values())] if together else [[each] for each in distinct.values()]
        futures = [self._pool.submit(self._read_faces, batch) for batch in batches]
        rows = dict(zip(distinct, (row for each in futures for row in each.result()), strict=True))
        return [rows[id(source), rule] for source, rule in ruled]

    def _read_faces(self, ruled: Sequence[tuple[Photo, FaceRule]]) -> list[Ready]:
        def read(some: Sequence[tuple[Photo, FaceRule]]) -> list[Ready]:
            distinct = {id(source): source for source, _ in some}
            opened = {key: self._open(source) for key, source in distinct.items()}
            return self._faces([(opened[id(source)], rule) for source, rule in some], self._pair_worker)

        return self._within_memory(read, ruled)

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
        self,
        ruled: Sequence[tuple[Content, FaceRule]],
        worker: BatchWorker,
        recent: "_RecentFaces | None" = None,
    ) -> list[Ready]:
        """A row for each still photo. The photos that are new and share a rule make one batch."""
        keys = [
            hashlib.sha256(each).digest() + rule.policy.encode()
            if recent and isinstance(each, bytes)
            else None
            for each, rule in ruled
        ]
        opened = [(recent and recent.get(key)) or each for (each, _), key in zip(ruled, keys, strict=True)]
        rows = {place: each for place, each in enumerate(opened) if isinstance(each, Ready)}
        for rule in dict.fromkeys(rule for _, rule in ruled):
            photos = {
                place: each
                for place, each in enumerate(opened)
                if not isinstance(each, Ready) and ruled[place][1] == rule
            }
            if photos:
                rows.update(zip(photos, self._embed(list(photos.values()), rule, worker), strict=True))
        for place, key in enumerate(keys):
            if recent and key:
                recent.put(key, rows[place])
        return [rows[place] for place in range(len(ruled))]

    def _embed(
        self, photos: Sequence[PhotoSource], rule: FaceRule, worker: BatchWorker
    ) -> Iterator[FaceTable]:
        blanks = [""] * len(photos)
        table = worker.process(FaceTable.pending(blanks, blanks), lambda row: read_photo(photos[row]), rule)
        for place, photo in enumerate(photos):
            row = table.take(slice(place, place + 1))
            if rule.policy == "only" and row.statuses[0] == "multiple-faces":
                row = only_person(worker, read_photo(photo), row, self._comparer)
            yield row

    def _open(self, source: Photo) -> Content:
        """The photo or video, or else its finished row: an enrolled face, or a file that cannot be read."""
        content = open_photo(source)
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
        guards = [each.guard for each in self._pair_worker.embedders if each.guard]
        nuisances = {guard.key: row.nuisances.get(guard.key, guard.unknown(1)) for guard in guards}
        if any(nuisances[guard.key].shape != guard.unknown(1).shape for guard in guards):
            return failure("bad-embedding", "its nuisance is not of the guard's size")
        if not all(usable_embeddings(vectors).all() for vectors in row.embeddings.values()):
            return failure("bad-embedding", "its embedding is zero or not finite")
        # That its photo was live says nothing of who presents it now.
        measured = {name: values for name, values in row.measured.items() if name != LIVENESS}
        return replace(row, covariates={}, measured=measured, nuisances=nuisances)


class _RecentFaces:
    """Keyed by content, since a camera may write its next frame under the same name."""

    def __init__(self) -> None:
        self._rows: OrderedDict[bytes, Ready] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: bytes | None) -> Ready | None:
        return self._rows.get(key) if key else None

    def put(self, key: bytes, row: Ready) -> None:
        with self._lock:
            self._rows[key] = row
            self._rows.move_to_end(key)
            if len(self._rows) > _REMEMBERED_PHOTOS:
                self._rows.popitem(last=False)
