"""The cache of downloads and prepared graphs. It only ever saves time: any of it may be lost or damaged."""

import json
import mmap
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import platformdirs
import xxhash

from facecov._util.files import atomic_path, lock_file_for

Loaded = TypeVar("Loaded")

_SEAL = "checksums.json"


def cache_folder() -> Path:
    return Path(os.environ.get("FACECOV_CACHE") or platformdirs.user_cache_dir("facecov")).expanduser()


def cached(
    key: str,
    build: Callable[[Path], None],
    load: Callable[[Path], Loaded],
    load_errors: tuple[type[Exception], ...],
) -> Loaded:
    """Load an entry's folder, which `build` fills first where it is absent, damaged or will not load."""
    entry = cache_folder() / "graphs" / key
    with suppress(OSError, *load_errors):
        if _intact(entry):
            return load(entry)
    with lock_file_for(entry):
        with suppress(OSError, *load_errors):
            if _intact(entry):  # another process built it while this one waited
                return load(entry)
        # Unlinking leaves the old files whole for any process that has them mapped.
        shutil.rmtree(entry, ignore_errors=True)
        entry.mkdir()
        try:
            build(entry)
            loaded = load(entry)
            with atomic_path(entry / _SEAL) as draft:
                draft.write_bytes(_seal(entry, [file.name for file in entry.iterdir() if file != draft]))
        except BaseException:
            shutil.rmtree(entry, ignore_errors=True)
            raise
    return loaded


def _intact(entry: Path) -> bool:
    names = [file.name for file in entry.iterdir() if file.name != _SEAL]
    return (entry / _SEAL).read_bytes() == _seal(entry, names)


def _seal(entry: Path, names: list[str]) -> bytes:
    """It names the entry too, so that one model's folder cannot pass as another's."""
    return json.dumps([entry.name, {name: _checksum(entry / name) for name in sorted(names)}]).encode()


def _checksum(file: Path) -> str:
    """XXH3 runs at the speed of memory, where SHA-256 would double the time to open a model."""
    if file.stat().st_size == 0:
        return ""
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return xxhash.xxh3_128_hexdigest(content)
