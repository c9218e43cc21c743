"""Recognising the people of a pack's fit, by hashes under a key that is kept apart from the pack."""

import hashlib
import hmac
import logging
import os
import secrets
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from facecov._util.files import atomic_path
from facecov.errors import InputError

_DIGITS = 16
_SECRET_BYTES = 32


@dataclass(frozen=True)
class KeyedSubjects:
    """The people of one fit. Each fit has its own key, so two packs do not show whom they share."""

    key: str  # the key's name, which is its hash
    hashes: frozenset[str]


def subject_hashes(subjects: Iterable[str]) -> frozenset[str]:
    """Anyone who guesses a name can compute its hash, so these are never stored without a key."""
    return frozenset(map(subject_hash, set(subjects)))


def subject_hash(subject: str) -> str:
    return _short_hash(subject.encode(errors="surrogateescape"))


def keys_folder() -> Path:
    default = platformdirs.user_data_path("facecov") / "keys"
    return Path(os.environ.get("FACECOV_KEYS") or default).expanduser()


def read_key(name: str) -> bytes | None:
    """None where it is absent or damaged. A wrong key would recognise nobody, which would reassure."""
    with suppress(OSError, ValueError):
        key = bytes.fromhex((keys_folder() / f"{name}.key").read_text("utf-8-sig"))
        if _short_hash(key) == name:
            return key
    return None


def keyed_hash(key: bytes, text: str) -> str:
    return hmac.digest(key, text.encode(), "sha256").hex()[:_DIGITS]


def apply_key(hashes: frozenset[str], pack_folder: Path) -> KeyedSubjects:
    """`subject_hashes` as a pack may hold them. The key is stored for this user alone."""
    listed = " ".join(sorted(hashes)).encode()

    def key_from(secret: bytes) -> bytes:
        return secret + hmac.digest(secret, listed, "sha256")

    # A key's second half ties it to its people, so that repeating a fit gives the same pack.
    key = next((old for old in _stored_keys() if old == key_from(old[:_SECRET_BYTES])), None)
    if key is None:
        key = key_from(secrets.token_bytes(_SECRET_BYTES))
        try:
            _store(key, pack_folder)
        except (OSError, InputError) as error:  # the fit's work must not be lost over this
            logging.getLogger(__name__).warning(
                "the pack's key was not kept (%s), so nothing can tell whether a test uses the pack's own "
                "people. For that, set FACECOV_KEYS to a private folder and fit again",
                error,
            )
    return KeyedSubjects(_short_hash(key), frozenset(keyed_hash(key, each) for each in hashes))


def _stored_keys() -> list[bytes]:
    with suppress(OSError):
        return [key for file in sorted(keys_folder().glob("*.key")) if (key := read_key(file.stem))]
    return []


def _store(key: bytes, pack_folder: Path) -> None:
    folder = keys_folder()
    if folder.resolve().is_relative_to(pack_folder.resolve()):
        raise InputError(f"{folder} lies inside the pack")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with atomic_path(folder / f"{_short_hash(key)}.key", private=True) as draft:
        draft.write_text(f"{key.hex()}\n", "utf-8")


def _short_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:_DIGITS]
