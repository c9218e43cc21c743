"""What runs on a worker. Values arrive pickled, and are opened only once the versions agree."""

import pickle
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import distributed
import pyarrow as pa

import facecov
from facecov.errors import FacecovError

_CODEC = "lz4"

_Result = TypeVar("_Result")
Packed = tuple[bytes, int]  # and its size before compression


def require_version(worker: str, found: str, wanted: str) -> None:
    if found != wanted:
        raise FacecovError(f"worker {worker}: it has facecov {found}, and this machine has {wanted}")


def _on_worker(version: str, work: Callable[[], _Result]) -> _Result:
    """Each task checks the version, since Dask may move it to a worker that has only just joined."""
    worker = distributed.get_worker().address
    require_version(worker, facecov.__version__, version)
    try:
        return work()
    except Exception as error:
        cause = error if isinstance(error, FacecovError) else repr(error)
        raise FacecovError(f"worker {worker}: {cause}") from error


class _Opened:
    """Moves between workers as one pickle: Dask would leave its arrays unaligned in a receive buffer."""

    def __init__(self, pickled: bytes) -> None:
        self.value = pickle.loads(pickled)

    def __reduce__(self) -> tuple[type["_Opened"], tuple[bytes]]:
        return _Opened, (pickle.dumps(self.value, pickle.HIGHEST_PROTOCOL),)


def open_shared(version: str, *pieces: bytes) -> _Opened:
    return _on_worker(version, partial(_Opened, b"".join(pieces)))


def run_shard(version: str, shard: bytes, *shared: _Opened) -> Packed:
    return _on_worker(version, lambda: _pack(pickle.loads(shard)(*(each.value for each in shared))))


def _pack(result: object) -> Packed:
    """A shard's histograms are mostly zeros, and would take longer to send than to fill."""
    pickled = pickle.dumps(result, pickle.HIGHEST_PROTOCOL)
    return pa.compress(pickled, _CODEC, asbytes=True), len(pickled)


def unpack(packed: Packed) -> Any:
    return pickle.loads(pa.decompress(*packed, _CODEC))
