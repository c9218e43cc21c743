"""What runs on a worker. Values arrive pickled, and are opened only once the versions agree."""

import pickle
from collections.abc import Callable
from typing import Any

import distributed
import pyarrow as pa

import facecov
from facecov.cluster.privacy import Private
from facecov.errors import FacecovError

_CODEC = "lz4"


def require_version(worker: str, found: str, wanted: str) -> None:
    if found != wanted:
        raise FacecovError(f"worker {worker}: it has facecov {found}, and this machine has {wanted}")


def _on_worker(version: str, work: Callable[[], object]) -> Private:
    """The result, or the error. Dask would log one that is raised, with the paths in it and in the task.

    Each task checks the version, since Dask may move it to a worker that has only just joined.
    """
    worker = distributed.get_worker().address
    try:
        require_version(worker, facecov.__version__, version)
    except FacecovError as error:
        return Private(FacecovError(str(error)))
    try:
        return Private(work())
    except Exception as error:
        cause = error if isinstance(error, FacecovError) else repr(error)
        return Private(FacecovError(f"worker {worker}: {cause}"))


def hold(piece: bytes) -> Private:
    return Private(piece)


def open_shared(version: str, *pieces: Private) -> Private:
    return _on_worker(version, lambda: pickle.loads(b"".join(piece.value for piece in pieces)))


def run_shard(version: str, shard: bytes, *shared: Private) -> Private:
    for each in shared:
        if isinstance(each.value, FacecovError):
            return each
    return _on_worker(version, lambda: _pack(pickle.loads(shard)(*(each.value for each in shared))))


def _pack(result: object) -> tuple[bytes, int]:
    """A shard's histograms are mostly zeros, and would take longer to send than to fill."""
    pickled = pickle.dumps(result, pickle.HIGHEST_PROTOCOL)
    return pa.compress(pickled, _CODEC, asbytes=True), len(pickled)


def unpack(outcome: Private) -> Any:
    if isinstance(outcome.value, FacecovError):
        raise outcome.value
    return pickle.loads(pa.decompress(*outcome.value, _CODEC))
