"""Hashing and locking files, and writing them so that a crash never leaves half of one."""

import fcntl
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from facecov.errors import InputError

StrPath = str | os.PathLike[str]

CHUNK_BYTES = 1 << 20

_DRAFT = ".facecov-{}.part"


def sha256_of(file: StrPath) -> str:
    digest = hashlib.sha256()
    with Path(file).open("rb") as opened:
        while chunk := opened.read(CHUNK_BYTES):
            digest.update(chunk)
    return digest.hexdigest()


def check_writable(folder: Path) -> None:
    """Fail now, before a long run, if `folder` could be neither written to nor made."""
    nearest = next(place for place in (folder, *folder.absolute().parents) if os.path.lexists(place))
    if not nearest.is_dir():
        raise InputError(f"{nearest} is not a folder")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"{nearest} is read-only")


@contextmanager
def atomic_path(target: StrPath, *, private: bool = False) -> Iterator[Path]:
    """Yield a file to fill, which replaces `target` on success. `private` makes it mode 0600."""
    final = Path(target)
    draft = final.with_name(_DRAFT.format(os.urandom(6).hex()))
    _remove_abandoned_drafts(final.parent)
    with blamed_on(final, draft):
        draft.touch(mode=0o600 if private else 0o666, exist_ok=False)
        try:
            with draft.open("r+b") as held:
                _lock_if_possible(held.fileno())
                yield draft
                os.fsync(held.fileno())
                draft.replace(final)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def blamed_on(target: Path, draft: Path) -> Iterator[None]:
    """A failure to write to `draft`, or below it, names `target`, which is what the user knows."""
    try:
        yield
    except OSError as error:
        written = error.filename2 or error.filename or draft
        if error.errno is not None and str(written).startswith(str(draft)):
            raise OSError(error.errno, os.strerror(error.errno), str(target)) from error
        raise


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Those who write to `folder` take turns. The system releases the lock of a killed process."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        _lock_if_possible(descriptor)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def lock_file_for(path: Path) -> Iterator[None]:
    """As `locked`, for a `path` that may not exist yet. Raises OSError where no lock can be had."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_name(f"{path.name}.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _lock_if_possible(descriptor: int) -> None:
    with suppress(OSError):  # some network file systems have no locks
        fcntl.flock(descriptor, fcntl.LOCK_EX)


def _remove_abandoned_drafts(folder: Path) -> None:
    """A killed process's may hold faces. A living one locks its draft before it writes a byte."""
    for draft in folder.glob(_DRAFT.format("*")):
        with suppress(OSError), draft.open("r+b") as held:
            if os.fstat(held.fileno()).st_size:
                fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
                draft.unlink()
