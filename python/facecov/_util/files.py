"""Writing files so that a crash never leaves a half-written one under the final name."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from facecov.errors import InputError

StrPath = str | os.PathLike[str]

_DRAFT = ".facecov-{}.part"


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
                with suppress(OSError):  # some network file systems have no locks
                    fcntl.flock(held, fcntl.LOCK_EX)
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
    """Those who write to `folder` take turns."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # some network file systems have no locks
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _remove_abandoned_drafts(folder: Path) -> None:
    """A killed process's may hold faces. A living one locks its draft before it writes a byte."""
    for draft in folder.glob(_DRAFT.format("*")):
        with suppress(OSError), draft.open("r+b") as held:
            if os.fstat(held.fileno()).st_size:
                fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
                draft.unlink()
