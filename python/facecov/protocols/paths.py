"""Matching the paths in one file against those in another."""

import posixpath
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_UNTIDY = r"[^\x00-\x7f]|\\|//|(^|/)\.\.?/"


def plain_path(path: str) -> str:
    """One spelling for `./a/é.jpg` and `a\\é.jpg`, however the accent is stored. Not for opening files."""
    return posixpath.normpath(unicodedata.normalize("NFC", path).replace("\\", "/"))


def plain_paths(paths: pa.Array) -> pa.Array:
    untidy = pc.match_substring_regex(paths, _UNTIDY)
    if not untidy.true_count:
        return paths
    return pa.array([plain_path(path) for path in np.asarray(paths)], pa.string())
