"""What a cluster still holds of the paths and embeddings once a run is over."""

import gc
import os
import signal
import subprocess
import sys
import time
from collections import deque
from contextlib import suppress
from functools import partial
from types import FunctionType, ModuleType

import pytest

pytest.importorskip("distributed")

from facecov import FacecovError
from facecov.cluster import connect
from support.clusters import local_cluster

KILLED_CLIENT = """
import functools, os, signal, sys
from facecov.cluster import connect
with connect(sys.argv[1]) as cluster:
    shards = [functools.partial(max, sys.argv[2])] * 9
    next(cluster.run(shards, cluster.share(sys.argv[2])))
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with local_cluster(1, tmp_path_factory.mktemp("dask")) as client:
        yield client


@pytest.fixture
def secret():
    return os.urandom(8).hex()


def holds(scheduler, secret):
    """Whether the text is in anything that the scheduler's containers and Dask's own objects lead to."""
    seen, waiting = set(), [scheduler]
    while waiting:
        item = waiting.pop()
        if id(item) in seen or isinstance(item, type | ModuleType | FunctionType):
            continue
        seen.add(id(item))
        if isinstance(item, str):
            item = item.encode(errors="replace")
        if isinstance(item, bytes | bytearray | memoryview):
            if secret.encode() in bytes(item):
                return True
        elif isinstance(item, dict | list | tuple | set | deque | BaseException | partial) or str(
            type(item).__module__
        ).startswith(("dask", "distributed", "logging", "sortedcontainers")):
            waiting += gc.get_referents(item)
    return False


def assert_forgotten(client, secret):
    scheduler = client.cluster.scheduler
    for _ in range(600):
        if not scheduler.tasks:
            break
        time.sleep(0.05)
    assert not holds(scheduler, secret)
    assert secret not in repr([client.get_worker_logs(), client.get_scheduler_logs()])


@pytest.mark.parametrize("ending", ["finished", "failed", "interrupted"])
def test_the_scheduler_keeps_nothing_of_a_run(client, secret, ending):
    with suppress(KeyboardInterrupt), connect(client.scheduler.address) as cluster:
        shared = cluster.share(secret)
        assert next(cluster.run([partial(max, secret)] * 5, shared))[1] == secret
        assert holds(client.cluster.scheduler, secret)  # so the search can find it
        if ending == "failed":
            with pytest.raises(FacecovError, match=secret):
                list(cluster.run([partial(int, f"{secret}.jpg")]))
        if ending == "interrupted":
            raise KeyboardInterrupt
    assert_forgotten(client, secret)


def test_the_scheduler_keeps_nothing_of_a_killed_client(client, secret):
    done = subprocess.run([sys.executable, "-c", KILLED_CLIENT, client.scheduler.address, secret])
    assert done.returncode == -signal.SIGKILL
    assert_forgotten(client, secret)


def test_the_scheduler_keeps_nothing_that_it_sent_to_a_worker_that_joined_later(tmp_path, secret):
    with local_cluster(0, tmp_path) as client:
        with connect(client.scheduler.address) as cluster:
            client.cluster.scale(1)
            assert list(cluster.run([partial(str, secret)])) == [(0, secret)]
        assert_forgotten(client, secret)


def test_what_a_worker_spills_is_encrypted_and_still_serves_it(tmp_path, secret):
    def spill(dask_worker):
        while dask_worker.data.fast:
            assert dask_worker.data.evict() >= 0

    with (
        local_cluster(1, tmp_path, memory_limit="4GB") as client,
        connect(client.scheduler.address) as cluster,
    ):
        shared = cluster.share(secret)
        shared.result()
        client.run(spill)
        spilled = [file.read_bytes() for file in tmp_path.rglob("storage/*")]
        assert spilled
        assert not any(secret.encode() in content for content in spilled)
        assert list(cluster.run([str], shared)) == [(0, secret)]
