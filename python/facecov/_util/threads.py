"""How many cores this process may use, and spreading a stream of work over them."""

import math
import os
import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import Protocol, TypeVar
from weakref import WeakSet

from facecov.errors import InputError

_CGROUP = Path("/sys/fs/cgroup")
_AHEAD = 4  # results that may wait to be taken, for each thread


def usable_cores(requested: int | None = None) -> int:
    """`requested`, or else the cores that the affinity mask and the container's quota allow."""
    if requested is not None:
        if requested < 1:
            raise InputError(f"threads must be at least 1, not {requested}")
        return requested
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _container_quota(_CGROUP) or cores)


@cache
def _container_quota(cgroup: Path) -> int | None:
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # cgroup v2, v1
        if (cgroup / names[0]).exists():
            quota, period = " ".join((cgroup / name).read_text() for name in names).split()
            return math.ceil(int(quota) / int(period)) if quota.isdigit() else None
    return None


_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class _Forkable(Protocol):
    def after_fork(self) -> None: ...


_forkables: WeakSet[_Forkable] = WeakSet()


def notify_after_fork(owner: _Forkable) -> None:
    """Have its `after_fork` called in each child. Unlike `os.register_at_fork`, this lets it be freed."""
    _forkables.add(owner)


def _notify() -> None:
    for owner in list(_forkables):
        owner.after_fork()


os.register_at_fork(after_in_child=_notify)


class _Deferred(Future[_Result]):
    """Runs on the thread that asks for the result.

    The one that submits may be a daemon, and a daemon that is in a network at exit aborts the process.
    """

    def __init__(self, work: Callable[[], _Result]) -> None:
        super().__init__()
        self._work = work

    def result(self, timeout: float | None = None) -> _Result:
        if not self.done():
            self.set_result(self._work())
        return super().result(timeout)


class SharedPool:
    """Threads that do the work of any number of callers.

    A semaphore would not bound the memory: malloc keeps what each calling thread once needed.
    """

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self.after_fork()
        notify_after_fork(self)

    def after_fork(self) -> None:
        self._executor = ThreadPoolExecutor(self._threads, thread_name_prefix="facecov")
        self._slots = threading.Semaphore(self._threads)
        self._entrance = threading.Lock()

    def submit(self, work: Callable[[_Item], _Result], item: _Item) -> Future[_Result]:
        try:
            return self._executor.submit(work, item)
        except RuntimeError:  # no thread can start, as when a server's threads outlive the main one
            return _Deferred(partial(work, item))

    def map(self, work: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[_Result]:
        return _in_order(partial(self.submit, work), items, self._threads, _AHEAD * self._threads)

    def run(self, work: Callable[[], _Result], *, alone: bool = False) -> _Result:
        """On the calling thread, as one of at most `threads` runs, or else with none beside it."""
        with ExitStack() as held:
            with self._entrance:
                for _ in range(self._threads if alone else 1):
                    held.enter_context(self._slots)
            return work()


def map_in_order(
    work: Callable[[_Item], _Result], items: Iterable[_Item], threads: int, *, ahead: int | None = None
) -> Iterator[_Result]:
    """Like `map`, at most `ahead` results ahead. A result never waits for an item that is slow to come."""
    pool = ThreadPoolExecutor(threads)
    try:
        yield from _in_order(lambda item: pool.submit(work, item), items, threads, ahead or _AHEAD * threads)
    finally:
        pool.shutdown(cancel_futures=True)


def _in_order(
    submit: Callable[[_Item], Future[_Result]], items: Iterable[_Item], threads: int, ahead: int
) -> Iterator[_Result]:
    futures: queue.SimpleQueue[Future[_Result] | BaseException | None] = queue.SimpleQueue()
    room = threading.Semaphore(ahead)
    unfinished = threading.Semaphore(threads + 1)  # an item may be far larger than its result
    closed = threading.Event()

    def feed() -> None:
        try:
            for item in items:
                room.acquire()
                unfinished.acquire()
                if closed.is_set():
                    return
                future = submit(item)
                future.add_done_callback(lambda _: unfinished.release())
                futures.put(future)
            futures.put(None)
        except BaseException as error:
            futures.put(error)

    try:
        threading.Thread(target=feed, daemon=True).start()
        while (future := futures.get()) is not None:
            if isinstance(future, BaseException):
                raise future
            yield future.result()
            room.release()
    finally:
        closed.set()
        room.release()
