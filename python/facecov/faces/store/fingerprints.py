"""Keys that are equal only where embedding a row again would give the same face."""

from __future__ import annotations

import hashlib
import os
import stat
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from facecov._util.arrays import Flags, Indices, Texts
from facecov._util.files import sha256_of
from facecov._util.threads import map_in_order, usable_cores
from facecov.faces.detection.policy import FaceRule
from facecov.faces.image.validation_pack import is_packed, packed_image
from facecov.faces.table import FaceTable

_COLUMNS = ("key", "stamp", "content")
_DIGITS = 32
_BATCH_FILES = 64


@dataclass(frozen=True)
class Fingerprints:
    keys: Texts  # of the photo's content, the protocol's box and landmarks, and the rule
    stamps: Texts  # the file's inode, size and times: while they hold, it need not be read again
    contents: Texts  # the digest of the file's bytes

    @classmethod
    def from_columns(cls, columns: dict[str, Texts], rows: int) -> Fingerprints:
        return cls(*(columns.get(name, np.full(rows, "", object)) for name in _COLUMNS))

    def columns(self) -> dict[str, Texts]:
        return dict(zip(_COLUMNS, (self.keys, self.stamps, self.contents), strict=True))

    def take(self, rows: Indices) -> Fingerprints:
        return Fingerprints(*(values[rows] for values in self.columns().values()))

    def replace_those_of(self, earlier: Fingerprints) -> Flags:
        """Which rows' files were read both times, and differ."""
        return np.asarray((self.stamps != "") & (earlier.stamps != "") & (self.contents != earlier.contents))

    def followed_by(self, other: Fingerprints) -> Fingerprints:
        pairs = zip(self.columns().values(), other.columns().values(), strict=True)
        return Fingerprints(*map(np.concatenate, pairs))


def fingerprint(table: FaceTable, rule: FaceRule, earlier: Sequence[Fingerprints] | None) -> Fingerprints:
    """Without `earlier` the keys serve this run alone, so paths stand for contents and no file is read."""
    paths = list(dict.fromkeys(table.paths))
    if earlier is None:
        described = {path: ("", _named(path)) for path in paths}
    else:
        known = {
            stamp: content for old in earlier for stamp, content in zip(old.stamps, old.contents, strict=True)
        }
        described = dict(zip(paths, _describe_all(table.root, paths, known), strict=True))
    stamps, contents = np.array([described[path] for path in table.paths], object).T
    chosen = f"{'aligned' if rule.aligned else rule.policy} {rule.assume_face} ".encode()
    geometry = np.column_stack([table.boxes, table.landmarks.reshape(len(table), -1), table.detection_scores])
    geometry = np.nan_to_num(geometry.astype("<f4"), nan=np.inf)  # NaN has many bit patterns
    keys = [
        hashlib.sha256(chosen + content.encode() + given.tobytes()).hexdigest()[:_DIGITS]
        for content, given in zip(contents, geometry, strict=True)
    ]
    return Fingerprints(np.array(keys, object), stamps, contents)


def replaced_photos(table: FaceTable) -> Flags:
    """Which rows' files now hold other bytes than those in which their faces were found."""
    if not table.fingerprints:
        return np.zeros(len(table), bool)
    then = Fingerprints.from_columns(table.fingerprints, len(table))
    return fingerprint(table, FaceRule(), [then]).replace_those_of(then)


def is_replaced(table: FaceTable, row: int) -> bool:
    """As `replaced_photos`, for one row."""
    stamp, content = (table.fingerprints[name][row] if table.fingerprints else "" for name in _COLUMNS[1:])
    if not stamp:
        return False
    new_stamp, new_content = _describe(table.file(row), {stamp: content})
    return bool(new_stamp) and new_content != content


def _describe_all(root: Path, paths: list[str], known: dict[str, str]) -> list[tuple[str, str]]:
    threads = usable_cores()
    size = max(1, min(_BATCH_FILES, len(paths) // threads))
    batches = (paths[start : start + size] for start in range(0, len(paths), size))

    def describe(batch: list[str]) -> list[tuple[str, str]]:
        return [_describe(root / path, known) for path in batch]

    described: list[tuple[str, str]] = []
    with tqdm(total=len(paths), desc="Checking", unit=" photos", disable=None, leave=False, delay=1) as bar:
        for batch in map_in_order(describe, batches, threads):
            described += batch
            bar.update(len(batch))
    return described


def _describe(file: Path, known: dict[str, str]) -> tuple[str, str]:
    """A file's stamp and the digest of its content."""
    try:
        packed = is_packed(file)
        status = (file.parent if packed else file).stat()
        stamp = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        stamp += f" {file.name}" if packed else ""
        if stamp in known:
            return stamp, known[stamp]
        if packed:
            return stamp, hashlib.sha256(packed_image(file)).hexdigest()[:_DIGITS]
        if stat.S_ISREG(status.st_mode):
            return stamp, sha256_of(file)[:_DIGITS]
    except (OSError, ValueError):
        pass  # the pipeline gives the row its reason
    return "", _named(file)


def _named(path: str | Path) -> str:
    return "path " + hashlib.sha256(os.fsencode(path)).hexdigest()[:_DIGITS]
