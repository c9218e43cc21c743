"""A Dask cluster on this machine alone, and faults for its workers."""

import os
import signal
import time
from contextlib import contextmanager
from functools import partial
from unittest import mock

import dask
import distributed

from facecov.cluster import tasks
from facecov.errors import PhotoError
from facecov.faces.pipeline import cluster as cluster_pipeline
from facecov.models.signature import ModelSignature

LATER_SIGNATURE = partial(ModelSignature, pipeline=99)

_LOOPBACK = "127.0.0.1"


@contextmanager
def local_cluster(workers, folder, memory_limit=0):
    """A client. Each worker is a process, and is started again when it dies."""
    settings = {
        "temporary-directory": str(folder),
        "distributed.comm.timeouts.connect": "5s",  # how long a dead worker is asked for its results
        "distributed.deploy.lost-worker-timeout": "1h",  # or a worker that is killed twice stays dead
        "distributed.scheduler.work-stealing": False,  # so that a slow worker still meets its fault
        "distributed.worker.profile.enabled": False,
    }
    with (
        mock.patch.dict(os.environ),  # Dask sets variables for its workers in this process
        dask.config.set(settings),
        distributed.LocalCluster(
            host=_LOOPBACK,
            n_workers=workers,
            threads_per_worker=1,
            memory_limit=memory_limit,
            dashboard_address=None,
            worker_dashboard_address=None,
            # Without a dashboard the scheduler still serves its health over HTTP, by default on a fixed port.
            scheduler_kwargs={"dashboard": False, "dashboard_address": f"{_LOOPBACK}:0"},
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@contextmanager
def patched_worker(client, target, value):
    """Within the block, `target` has this value on one worker, whose address is given."""
    worker = min(client.nthreads())

    def start(dask_worker):
        cluster_pipeline._opened.cache_clear()
        dask_worker.patch = mock.patch(target, value)
        dask_worker.patch.start()

    def stop(dask_worker):
        dask_worker.patch.stop()
        cluster_pipeline._opened.cache_clear()

    client.run(start, workers=[worker])
    try:
        yield worker
    finally:
        client.run(stop, workers=[worker])


def kill_a_worker_at(client, shard, worker=None):
    """One worker gets SIGKILL as it starts its `shard`th shard. Returns its address."""
    worker = worker or min(client.nthreads())

    def arm():
        run, started = tasks.run_shard, []

        def run_or_die(*arguments):
            started.append(None)
            if len(started) == shard:
                os.kill(os.getpid(), signal.SIGKILL)
            return run(*arguments)

        tasks.run_shard = run_or_die

    client.run(arm, workers=[worker])
    return worker


@contextmanager
def paused_after_a_shard(client, workers):
    """These workers pause as they do when short of memory, until the block ends."""

    def arm(dask_worker):
        run = tasks.run_shard

        def run_and_pause(*arguments):
            time.sleep(0.2)  # for the next shard to arrive
            dask_worker.loop.add_callback(setattr, dask_worker, "status", distributed.Status.paused)
            return run(*arguments)

        dask_worker.patch = mock.patch.object(tasks, "run_shard", run_and_pause)
        dask_worker.patch.start()

    def resume(dask_worker):
        dask_worker.patch.stop()
        dask_worker.status = distributed.Status.running

    client.run(arm, workers=workers)
    try:
        yield
    finally:
        client.run(resume, workers=workers)


def first_sight(shared):
    """A shard that marks this worker's copy of a dictionary. A copy that is fetched again gets a new mark."""
    return shared.setdefault(os.getpid(), os.urandom(8))


def no_photo_is_a_file(path):
    return path.suffix != ".jpg" and os.path.isfile(path)  # noqa: PTH113


def failing_disk(path):
    raise PhotoError("unreadable", "Input/output error")


def not_installed(name):
    raise ModuleNotFoundError(name)
