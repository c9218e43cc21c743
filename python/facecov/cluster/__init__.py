"""Running shards of work on a Dask cluster. Without an address, Dask is not even imported."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from facecov.errors import FacecovError

if TYPE_CHECKING:
    from facecov.cluster.client import Cluster


@contextmanager
def connect(address: str | None) -> Iterator[Cluster | None]:
    """None without an address. Leaving the block frees the shards and shared values on the cluster."""
    if address is None:
        yield None
        return
    try:
        from facecov.cluster.client import Cluster, open_client
    except ImportError as error:
        raise FacecovError("--scheduler needs Dask: install facecov with its extra, [cluster]") from error
    with closing(open_client(address)) as client:
        yield Cluster(client, address)
