"""The user's end of a cluster: handing out shards, and watching the workers."""

import asyncio
import logging
import pickle
import pkgutil
import queue
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, wait
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

import distributed

import facecov
from facecov.cluster.privacy import NoMessageLog
from facecov.cluster.tasks import hold, open_shared, require_version, run_shard, unpack
from facecov.errors import FacecovError, InputError

CONNECT_SECONDS = 10
PATIENCE_SECONDS = 120  # with a cluster that has no workers, and with a silent scheduler

_POLL_SECONDS = 1
_SHARDS_PER_THREAD = 2  # one runs while the other's result travels
_PIECE_BYTES = 8_000_000  # Dask warns of tasks above 10 MB

_Result = TypeVar("_Result")
Shared = Any  # Dask's handle on a value that the workers hold

_log = logging.getLogger(__name__)


class _HandedOut(NamedTuple):
    number: int
    shard: Callable[..., Any]
    worker: str | None


class _Client(distributed.Client):
    def start(self, **settings: Any) -> None:
        # Dask's own timeout leaves out the handshake, so another service's port would hang it.
        try:
            super().start(callback_timeout=CONNECT_SECONDS, **settings)  # type: ignore[no-untyped-call]
        except BaseException:
            self.close()  # type: ignore[no-untyped-call]
            raise


def open_client(address: str) -> Any:
    if not address.strip():
        raise InputError("the scheduler's address is empty; it looks like tcp://HOST:8786")
    try:
        return _Client(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, asyncio.TimeoutError) as error:
        raise FacecovError(f"no Dask scheduler answered at {address} within {CONNECT_SECONDS} s") from error
    except (ValueError, TypeError) as error:  # the second is Dask's for tls:// without certificates
        raise InputError(f"cannot use the scheduler's address {address!r}: {error}") from error


def _works(worker: dict[str, Any]) -> bool:
    """A worker that is short of memory pauses: it finishes the tasks that it has begun, and begins none."""
    return worker["status"] != "paused" or bool(worker["metrics"]["task_counts"].get("executing"))


class Cluster:
    """Workers may come and go: Dask runs again whatever a lost one held."""

    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self._workers: dict[str, int] = {}  # the threads of each, by its address
        self._stranded: set[str] = set()  # the keys of tasks that wait on a paused worker
        self._surveyed = -float("inf")
        self._empty_since: float | None = None
        self._survey()
        with self._reporting():
            client.register_plugin(NoMessageLog())

    @property
    def threads(self) -> int:
        return sum(self._workers.values())

    def share(self, value: object) -> Shared:
        """Send `value` once. Each worker fetches it for its first shard, and keeps it while shards need it.

        It goes as tasks, which the scheduler keeps: what `Client.scatter` sends is lost with its worker.
        """
        whole = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
        starts = range(0, len(whole), _PIECE_BYTES)
        with self._reporting():
            pieces = [self._client.submit(hold, whole[at : at + _PIECE_BYTES], pure=False) for at in starts]
            return self._client.submit(open_shared, facecov.__version__, *pieces, pure=False)

    def run(self, shards: Iterable[Callable[..., _Result]], *shared: Shared) -> Iterator[tuple[int, _Result]]:
        """Each shard's number and `shard(*shared)`, as they finish. Few are handed out at a time."""
        fresh = enumerate(shards)
        again: list[tuple[int, Callable[..., _Result]]] = []
        running: dict[Any, _HandedOut] = {}
        finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        while True:
            self._survey()
            for future in [future for future in running if future.key in self._stranded]:
                again.append(running.pop(future)[:2])
                future.release()
            load = Counter(each.worker for each in running.values())
            # A shard that waits for a first worker lets a cluster that scales on demand start one.
            most = max(1, _SHARDS_PER_THREAD * self.threads)
            while len(running) < most and (item := again.pop() if again else next(fresh, None)):
                # Left to itself, Dask favours the workers that hold the shared values already.
                worker = min(self._workers, key=lambda name: load[name] / self._workers[name], default=None)
                future = self._submit(item[1], shared, worker)
                future.add_done_callback(finished.put)
                running[future] = _HandedOut(*item, worker)
                load[worker] += 1
            if not running:
                return
            try:
                future = finished.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            if future in running:
                yield running.pop(future).number, self._fetch(future)

    def _submit(self, shard: Callable[..., object], shared: tuple[Shared, ...], worker: str | None) -> Any:
        placement = {"workers": [worker], "allow_other_workers": True} if worker else {}
        arguments = facecov.__version__, pickle.dumps(shard), *shared
        with self._reporting():
            return self._client.submit(run_shard, *arguments, pure=False, **placement)

    def _fetch(self, future: Any) -> Any:
        """A result whose worker dies now is computed again, so this wait too must watch the cluster."""

        async def result() -> Any:
            return await future

        with self._reporting():
            fetching = asyncio.run_coroutine_threadsafe(result(), self._client.loop.asyncio_loop)
            while not wait([fetching], _POLL_SECONDS).done:
                self._survey()
            packed = fetching.result()
            future.release()
        return unpack(packed)

    def _survey(self) -> None:
        """Learn which workers there are, and give up on a cluster that stays without any."""
        now = time.monotonic()
        if now < self._surveyed + _POLL_SECONDS:
            return
        with self._reporting():
            if self._client.status != "running":
                raise ConnectionError
            listed = self._ask("identity")["workers"]
            workers = {name: worker["nthreads"] for name, worker in listed.items() if _works(worker)}
            # Dask never takes back all that a paused worker was given, and it may stay paused for good.
            paused = listed.keys() - workers.keys()
            held = self._ask("processing") if paused else {}
            self._stranded = {key for name in paused for key in held.get(name, ())}
            if new := [name for name in workers if name not in self._workers]:
                self._admit(new)
        self._workers, self._surveyed = workers, now
        lack = "no workers with free memory" if paused else "no workers"
        if workers:
            self._empty_since = None
        elif self._empty_since is None:
            self._empty_since = now
            _log.warning("%s has %s. Waiting up to %d s for one.", self._address, lack, PATIENCE_SECONDS)
        elif now > self._empty_since + PATIENCE_SECONDS:
            raise FacecovError(f"{self._address} had {lack} for {PATIENCE_SECONDS} s")

    def _ask(self, question: str) -> Any:
        """The client's own methods have no timeout, and list only the first few workers."""
        return self._client.sync(getattr(self._client.scheduler, question), callback_timeout=PATIENCE_SECONDS)

    def _admit(self, workers: list[str]) -> None:
        """Asks through the standard library: a task that a worker cannot import would end that worker."""
        answers = self._client.run(
            pkgutil.resolve_name, "facecov:__version__", workers=workers, on_error="return"
        )
        for worker, answer in answers.items():
            if isinstance(answer, ImportError):
                raise FacecovError(f"worker {worker}: facecov is not installed there")
            if isinstance(answer, str):  # otherwise it has just left
                require_version(worker, answer, facecov.__version__)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        """Dask's errors, in words for the user."""
        try:
            yield
        except FacecovError:
            raise
        except distributed.KilledWorker as error:
            raise FacecovError("one shard ended several workers in a row; they may lack memory") from error
        except Exception as error:
            lost = isinstance(error, OSError | asyncio.TimeoutError | CancelledError)
            if lost or self._client.status != "running":
                raise FacecovError(f"the connection to the scheduler at {self._address} was lost") from error
            raise FacecovError(f"the cluster at {self._address} failed: {error}") from error
