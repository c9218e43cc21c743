"""Fetching weights from their publisher, checked by SHA-256 and written atomically."""

import hashlib
import logging
import os
import zipfile
from collections.abc import Iterable
from contextlib import ExitStack
from functools import cache
from http import HTTPStatus
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

import requests
from tqdm import tqdm

from facecov.errors import FacecovError
from facecov.files import atomic_path
from facecov.models.card import Card
from facecov.models.weights import CHUNK_BYTES, downloads_folder, sha256_of, stored_name
from facecov.runtime.cache import locked

MAX_BYTES = 2**31  # of a download, and of a file taken from an archive

_HUB = "https://huggingface.co"
_TIMEOUT_SECONDS = (10, 60)  # to connect, and between two chunks

_log = logging.getLogger(__name__)


class _RefusedError(Exception):
    """The bytes are not the card's, or may not be fetched."""


def address(card: Card) -> str | None:
    if card.source is None:
        return None
    return card.source.url or f"{_hub()}/{card.source.repo}/resolve/main/{card.file}"


def _hub() -> str:
    return (os.environ.get("HF_ENDPOINT") or _HUB).rstrip("/")


def _is_on_hub(url: str | None) -> bool:
    """`url` is as requests spells it, which may not be as HF_ENDPOINT does."""
    return url is not None and url.startswith(str(requests.Request("GET", f"{_hub()}/").prepare().url))


class _Session(requests.Session):
    """The token goes to the hub alone: requests drops it on the redirect to the host of the files."""

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        # Set any earlier, it would give way to a login in ~/.netrc, at the start and at each redirect.
        token = os.environ.get("HF_TOKEN", "").strip()
        if token and _is_on_hub(request.url):
            if not (token.isascii() and token.isprintable()):
                raise _RefusedError("HF_TOKEN holds characters that no token has")
            request.headers["Authorization"] = f"Bearer {token}"
        return super().send(request, **options)


def fetch(card: Card, archive: Path | None = None, note: str = "") -> Path:
    """Download the card's file, or take it from `archive`. `note` ends the message of a failure."""
    url = address(card)
    if card.source is None or url is None:
        raise ValueError(f"{card.name} has no source")
    if card.non_commercial:
        _log.warning("%s is not for commercial use (its terms: %s)", card.name, card.licence)
    with ExitStack() as stack:
        folder = downloads_folder()
        try:
            stack.enter_context(locked(folder / "downloads"))
        except OSError as error:
            _log.warning("cannot write to %s (%s), so the download will not be kept", folder, error.strerror)
            folder = Path(_scratch().name)
        target = folder / stored_name(card)
        try:
            if card.source.archive_sha256 is None:
                _download(url, target, card.sha256)
            else:
                # Kept, since one archive holds several models.
                sha256 = card.source.archive_sha256
                _extract(archive or _download(url, folder / f"{sha256[:16]}.zip", sha256), card, target)
        except (requests.RequestException, zipfile.BadZipFile, _RefusedError) as error:
            urls = dict.fromkeys(filter(None, map(address, (card, *card.companions))))
            raise FacecovError(
                f"cannot download {card.name}: {_cause(error)}. Put these files in a folder, and give that "
                "with --models DIR or FACECOV_MODELS:" + "".join(f"\n  {url}" for url in urls) + note
            ) from error
    return target


@cache
def _scratch() -> "TemporaryDirectory[str]":
    """Lasts as long as the process."""
    return TemporaryDirectory(prefix="facecov-")


def _cause(error: Exception) -> str:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return _refusal(error.response)
    if isinstance(error, requests.RequestException):
        return f"the connection failed ({type(error).__name__})"
    return str(error)


def _refusal(response: requests.Response) -> str:
    """The hub answers 401 alike for a gated model, a missing one and an expired token, and explains apart."""
    cause = f"the server answered {response.status_code} {response.reason}"
    if explanation := response.headers.get("X-Error-Message"):
        cause += f" ({explanation})"
    if response.status_code == HTTPStatus.UNAUTHORIZED and _is_on_hub(response.url):
        cause += "; check HF_TOKEN"
    return cause


def _download(url: str, target: Path, sha256: str) -> Path:
    if target.is_file() and sha256_of(target) == sha256:  # another process fetched it meanwhile
        return target
    if os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "on", "true", "yes"):
        raise _RefusedError("HF_HUB_OFFLINE is set")
    with _Session() as session, session.get(url, stream=True, timeout=_TIMEOUT_SECONDS) as response:
        response.raise_for_status()
        length = response.headers.get("Content-Length", "")
        _store(response.iter_content(CHUNK_BYTES), int(length) if length.isdigit() else None, target, sha256)
    return target


def _extract(archive: Path, card: Card, target: Path) -> None:
    """The member's name never becomes a path, so an archive cannot write outside the cache."""
    wanted = PurePosixPath(card.file).name
    with zipfile.ZipFile(archive) as opened:
        member = next(
            (item for item in opened.infolist() if PurePosixPath(item.filename).name == wanted), None
        )
        if member is None:
            raise _RefusedError(f"{archive} does not hold {wanted}")
        with opened.open(member) as content:
            _store(iter(lambda: content.read(CHUNK_BYTES), b""), member.file_size, target, card.sha256)


def _store(chunks: Iterable[bytes], size: int | None, target: Path, sha256: str) -> None:
    digest, written = hashlib.sha256(), 0
    progress = tqdm(desc=target.name, total=size, unit="B", unit_scale=True, leave=False, disable=None)
    with progress, atomic_path(target) as draft, draft.open("wb") as file:
        for chunk in chunks:
            written += file.write(chunk)
            if max(written, size or 0) > MAX_BYTES:
                raise _RefusedError(f"it is larger than the limit of {MAX_BYTES:,} bytes")
            digest.update(chunk)
            progress.update(len(chunk))
        if digest.hexdigest() != sha256:
            raise _RefusedError(f"what arrived has the SHA-256 {digest.hexdigest()}, not {sha256}")
