"""Spreading a stream of work over threads."""

import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def map_in_order(work: Callable[[_Item], _Result], items: Iterable[_Item], threads: int) -> Iterator[_Result]:
    """Like `map`, a bounded distance ahead. A result never waits for a next item that is slow to come."""
    futures: queue.SimpleQueue[Future[_Result] | BaseException | None] = queue.SimpleQueue()
    room = threading.Semaphore(4 * threads)
    pool = ThreadPoolExecutor(threads)

    def feed() -> None:
        try:
            for item in items:
                room.acquire()
                futures.put(pool.submit(work, item))  # raises once the pool is shut down
            futures.put(None)
        except BaseException as error:
            futures.put(error)

    threading.Thread(target=feed, daemon=True).start()
    try:
        while (future := futures.get()) is not None:
            if isinstance(future, BaseException):
                raise future
            yield future.result()
            room.release()
    finally:
        pool.shutdown(cancel_futures=True)
        room.release()
