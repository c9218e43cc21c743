"""Matching the paths in one file against those in another, and against the photos on disk."""

import os
import posixpath
import unicodedata
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from facecov._util.arrays import Codes, Texts
from facecov.tables.rows import encode

_PHOTO_SUFFIXES = (
    *(".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jp2", ".jpe", ".jpeg"),
    *(".jpg", ".mpo", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"),
)
_UNTIDY = r"[^\x00-\x7f]|\\|//|(^|/)\.\.?/"


def is_photo(name: str) -> bool:
    return name.lower().endswith(_PHOTO_SUFFIXES)


def plain_path(path: str) -> str:
    """One spelling for `./a/é.jpg` and `a\\é.jpg`, however the accent is stored. Not for opening files."""
    return posixpath.normpath(unicodedata.normalize("NFC", path).replace("\\", "/"))


def plain_paths(paths: pa.Array) -> pa.Array:
    untidy = pc.match_substring_regex(paths, _UNTIDY)
    if not untidy.true_count:
        return paths
    return pa.array([plain_path(path) for path in np.asarray(paths)], pa.string())


def sorted_photos(paths: pa.Array) -> tuple[Codes, Texts]:
    """As `encode`, with one spelling for each path, in an order that no list's own order changes."""
    codes, photos = encode(plain_paths(paths))
    order = np.argsort(np.array([photo.replace("/", "\0") for photo in photos], object))
    return np.argsort(order).astype(np.int32)[codes], photos[order]


def find_photos(root: Path, listed: Texts) -> Texts:
    """Each path as the disk has it. A copy of a data set often has `.png` where the list says `.jpg`.

    Its photos may also lie in one folder, or in one for each person. A missing photo keeps its path.
    """

    @cache
    def photos_in(folder: str) -> dict[str, str]:
        try:
            names = sorted(filter(is_photo, os.listdir(root / folder)))  # noqa: PTH208 (it is faster)
        except (OSError, ValueError):
            return {}
        plain = {unicodedata.normalize("NFC", name): name for name in names}
        return {name.rpartition(".")[0]: found for name, found in plain.items()} | plain

    def find(path: str) -> str:
        folder, name = posixpath.split(path)
        stem = name.rpartition(".")[0] if is_photo(name) else name
        person = stem.rpartition("_")[0]
        places = [folder, unicodedata.normalize("NFD", folder)]
        if folder in ("", person):  # only a name that holds the person is the same photo elsewhere
            places += ["", person]
        for place in places:
            if found := photos_in(place).get(name) or photos_in(place).get(stem):
                return posixpath.join(place, found)
        return path

    return np.array([find(path) for path in listed], object)
