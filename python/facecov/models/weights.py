"""Finding a card's weights. A file is trusted by its SHA-256, wherever it came from."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from pathlib import Path, PurePosixPath

from facecov._util.files import StrPath, sha256_of
from facecov.errors import FacecovError
from facecov.models.card import Card
from facecov.runtime.cache import cache_folder


def model_folders(folders: Sequence[StrPath] = ()) -> list[Path]:
    """`folders`, then those of FACECOV_MODELS."""
    named = os.environ.get("FACECOV_MODELS", "").split(os.pathsep)
    return [Path(folder).expanduser() for folder in (*folders, *named) if folder]


def downloads_folder() -> Path:
    return cache_folder() / "weights"


def stored_name(card: Card) -> str:
    """The file's name among the downloads and in a pack."""
    return f"{card.name}-{card.sha256[:16]}.onnx"


def find_weights(card: Card, folders: Sequence[StrPath] = ()) -> Path | None:
    """The file, where it is on this machine already."""
    return _find(card.sha256, ".onnx", _likely_names(card), _searched(card, folders))


def obtain_weights(card: Card, folders: Sequence[StrPath] = ()) -> Path:
    """The file, downloaded from its publisher where no folder has it."""
    if found := find_weights(card, folders):
        return found
    if card.source is None:
        raise FacecovError(
            f"the weights of {card.name} were not found: put {card.file} in a folder, and give that with "
            f"--models DIR or FACECOV_MODELS{_mismatch_note(card, folders)}"
        )
    from facecov.models.download import fetch  # its HTTP libraries are slow to import

    archive_sha256 = card.source.archive_sha256
    archive = _find(archive_sha256, ".zip", (), _searched(card, folders)) if archive_sha256 else None
    return fetch(card, downloads_folder() / stored_name(card), archive, _mismatch_note(card, folders))


def _mismatch_note(card: Card, folders: Sequence[StrPath]) -> str:
    """For an error message: names a file that looks like the missing weights and is not."""
    files = _files(_searched(card, folders), ".onnx")
    namesake = next((file for file in files if file.name in _likely_names(card)), None)
    return (
        f"\n{namesake} is damaged or another version: its SHA-256 should be {card.sha256}" if namesake else ""
    )


def _searched(card: Card, folders: Sequence[StrPath]) -> list[Path]:
    return [*([card.folder] if card.folder else []), *model_folders(folders), downloads_folder()]


def _likely_names(card: Card) -> tuple[str, ...]:
    return PurePosixPath(card.file).name, stored_name(card)


def _files(folders: Sequence[Path], suffix: str) -> Iterator[Path]:
    for folder in folders:
        for parent, _, names in os.walk(folder):
            yield from (Path(parent, name) for name in sorted(names) if name.lower().endswith(suffix))


def _find(sha256: str, suffix: str, likely: Sequence[str], folders: Sequence[Path]) -> Path | None:
    for file in chain((folder / name for folder in folders for name in likely), _files(folders, suffix)):
        with suppress(OSError):  # a file that cannot be read is of no use, and no reason to stop
            status = file.stat()
            if file.is_file() and _remembered_sha256(file, status.st_size, status.st_ctime_ns) == sha256:
                return file
    return None


@lru_cache(maxsize=1024)
def _remembered_sha256(file: Path, size: int, changed: int) -> str:
    """A pack looks through the same folders for each of its networks."""
    return sha256_of(file)
