"""Writing files so that a crash never leaves a half-written one under the final name."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

StrPath = str | os.PathLike[str]


@contextmanager
def atomic_path(target: StrPath, *, private: bool = False) -> Iterator[Path]:
    """Yield a file to fill, which replaces `target` on success. `private` makes it mode 0600."""
    final = Path(target)
    draft = final.with_name(f".facecov-{os.urandom(6).hex()}.part")
    try:
        draft.touch(mode=0o600 if private else 0o666, exist_ok=False)
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        draft.replace(final)
    except OSError as error:
        # The user knows the target's name, not the draft's.
        if error.errno is not None and error.filename in (None, str(draft)):
            raise OSError(error.errno, os.strerror(error.errno), str(final)) from error
        raise
    finally:
        if draft.exists():
            draft.unlink()
