"""Fetching weights from their publisher, checked by SHA-256 and written atomically."""

import hashlib
import logging
import os
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from http import HTTPStatus
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

import requests
import urllib3
from requests.adapters import HTTPAdapter
from tqdm import tqdm

from facecov._util.files import CHUNK_BYTES, atomic_path, lock_file_for, sha256_of
from facecov.errors import FacecovError
from facecov.models.card import Card, Publisher
from facecov.models.card_io import show_terms

MAX_BYTES = 2**31  # of a download, and of a file taken from an archive

_HUB = "https://huggingface.co"
_TIMEOUT_SECONDS = (10, 60)  # to connect, and between two chunks
_LONGEST_WAIT_SECONDS = 120  # that a server may ask for
_CONNECTION_ERRORS = requests.RequestException, urllib3.exceptions.HTTPError

_log = logging.getLogger(__name__)


class _RefusedError(Exception):
    """The bytes are not the card's, or may not be fetched."""


class _Retry(urllib3.Retry):
    def increment(self, *arguments: Any, **details: Any) -> Any:
        if isinstance(error := details.get("error"), urllib3.exceptions.ReadTimeoutError):
            raise error  # silence has cost its timeout already, and is how some firewalls refuse
        return super().increment(*arguments, **details)

    def parse_retry_after(self, retry_after: str) -> float:
        try:
            seconds = super().parse_retry_after(retry_after)
        except urllib3.exceptions.InvalidHeader:
            return 0  # the usual pause applies
        if seconds > _LONGEST_WAIT_SECONDS:
            raise _RefusedError(f"the server is busy, and asks for a wait of over {_LONGEST_WAIT_SECONDS} s")
        _log.warning("the server is busy, so the download waits %.0f s", seconds)
        return seconds


_RETRY = _Retry(
    total=5,
    connect=0,  # an offline machine fails at once
    other=0,  # and so does a bad certificate or a proxy's refusal
    status_forcelist=(408, 429, 500, 502, 503, 504),
    backoff_factor=0.5,
    raise_on_status=False,
)


def address(card: Card) -> str | None:
    return None if card.source is None else _address(card.source, card.file)


def _address(source: Publisher, file: str) -> str:
    return source.url or f"{_hub()}/{source.repo}/resolve/{source.revision or 'main'}/{file}"


def _hub() -> str:
    return (os.environ.get("HF_ENDPOINT") or _HUB).rstrip("/")


def _is_on_hub(url: str | None) -> bool:
    """`url` is as requests spells it, which may not be as HF_ENDPOINT does."""
    return url is not None and url.startswith(str(requests.Request("GET", f"{_hub()}/").prepare().url))


class _Session(requests.Session):
    """The token goes to the hub alone: requests drops it on the redirect to the host of the files."""

    def __init__(self) -> None:
        super().__init__()
        for scheme in ("http://", "https://"):
            self.mount(scheme, HTTPAdapter(max_retries=_RETRY))

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        # Set any earlier, it would give way to a login in ~/.netrc, at the start and at each redirect.
        token = os.environ.get("HF_TOKEN", "").strip()
        if token and _is_on_hub(request.url):
            if not (token.isascii() and token.isprintable()):
                raise _RefusedError("HF_TOKEN holds characters that no token has")
            request.headers["Authorization"] = f"Bearer {token}"
        return super().send(request, **options)


def fetch(card: Card, target: Path, archive: Path | None = None, note: str = "") -> Path:
    """Download the card's file to `target`, or take it from `archive`. `note` ends the message of a failure.

    Returns where the file is, which is a temporary folder if that of `target` is read-only.
    """
    url = address(card)
    if card.source is None or url is None:
        raise ValueError(f"{card.name} has no source")
    show_terms(card)
    with ExitStack() as stack:
        folder = target.parent
        try:
            stack.enter_context(lock_file_for(folder / "downloads"))
        except OSError as error:
            _log.warning("cannot write to %s (%s), so the download will not be kept", folder, error.strerror)
            folder = Path(_scratch().name)
        target = folder / target.name
        try:
            if card.source.archive_sha256 is None:
                _download_file(card, card.source, target)
            else:
                # Kept, since one archive holds several models.
                sha256 = card.source.archive_sha256
                _extract(archive or _download(url, folder / f"{sha256[:16]}.zip", sha256), card, target)
        except (*_CONNECTION_ERRORS, zipfile.BadZipFile, _RefusedError) as error:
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
    if isinstance(error, _CONNECTION_ERRORS):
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


def _download_file(card: Card, source: Publisher, target: Path) -> None:
    """A mirror, or a repository whose history was squashed, may lack the commit and still have the file."""
    try:
        _download(_address(source, card.file), target, card.sha256)
    except requests.HTTPError as error:
        if not source.revision or error.response.status_code != HTTPStatus.NOT_FOUND:
            raise
        _download(_address(replace(source, revision=None), card.file), target, card.sha256)


def _download(url: str, target: Path, sha256: str) -> Path:
    if target.is_file() and sha256_of(target) == sha256:  # another process fetched it meanwhile
        return target
    if os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "on", "true", "yes"):
        raise _RefusedError("HF_HUB_OFFLINE is set")
    progress = tqdm(desc=target.name, unit="B", unit_scale=True, leave=False, disable=None)
    with progress, _Session() as session:
        _store(_receive(session, url, progress), target, sha256)
    return target


def _receive(session: _Session, url: str, progress: "tqdm[Any]") -> Iterator[bytes]:
    """The file's bytes. urllib3 retries a request, but not a body that breaks off: that resumes here."""
    received, retry, answered = 0, _RETRY, False
    while True:
        headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={received}-"} if received else {})
        try:
            with session.get(url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS) as response:
                response.raise_for_status()
                answered = True
                # A server may ignore the range, and send the file from its start.
                position = received if response.status_code == HTTPStatus.PARTIAL_CONTENT else 0
                if response.raw.length_remaining:
                    progress.total = _within_limit(position + response.raw.length_remaining)
                while chunk := response.raw.read1(CHUNK_BYTES, decode_content=True):
                    position += len(chunk)
                    if position > received:
                        yield chunk[received - position :]
                        progress.update(position - received)
                        received, retry = position, _RETRY
                return
        except (requests.ConnectionError, requests.Timeout, urllib3.exceptions.HTTPError):
            if not answered or not retry.total:
                raise
            retry = retry.increment()
            retry.sleep()


def _extract(archive: Path, card: Card, target: Path) -> None:
    """The member's name never becomes a path, so an archive cannot write outside the cache."""
    wanted = PurePosixPath(card.file).name
    with zipfile.ZipFile(archive) as opened:
        member = next(
            (item for item in opened.infolist() if PurePosixPath(item.filename).name == wanted), None
        )
        if member is None:
            raise _RefusedError(f"{archive} does not hold {wanted}")
        _within_limit(member.file_size)
        with opened.open(member) as content:
            _store(iter(lambda: content.read(CHUNK_BYTES), b""), target, card.sha256)


def _within_limit(size: int) -> int:
    if size > MAX_BYTES:
        raise _RefusedError(f"it is larger than the limit of {MAX_BYTES:,} bytes")
    return size


def _store(chunks: Iterable[bytes], target: Path, sha256: str) -> None:
    digest, written = hashlib.sha256(), 0
    with atomic_path(target) as draft, draft.open("wb") as file:
        for chunk in chunks:
            written = _within_limit(written + file.write(chunk))
            digest.update(chunk)
        if digest.hexdigest() != sha256:
            raise _RefusedError(f"what arrived has the SHA-256 {digest.hexdigest()}, not {sha256}")
