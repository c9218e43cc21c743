"""Processes that do a batch's Python work, and send each network call back to the one that has the models.

Threads cannot keep a GPU or many cores busy, because the cascade's Python holds the GIL.
"""

from __future__ import annotations

import mmap
import os
import pickle
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from copy import deepcopy
from dataclasses import replace
from multiprocessing.connection import Connection, Pipe
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from facecov._util.arrays import Floats, Pixels
from facecov._util.threads import map_in_order
from facecov.errors import FacecovError
from facecov.faces.detection.policy import FaceRule
from facecov.faces.image.decode import read_photo
from facecov.faces.pipeline.batch import BatchWorker
from facecov.faces.table import FaceTable

if TYPE_CHECKING:
    from facecov.runtime.session import Session

_SHARED_BYTES = 64 << 20  # only the pages that get used take memory
_ALIGNMENT = 64
# Not multiprocessing's own start, which runs the caller's script again.
_START = (
    f"import sys; sys.path[:] = sys.argv[3:]; from {__name__} import serve; serve(*map(int, sys.argv[1:3]))"
)


def process_apart(
    worker: BatchWorker, batches: Iterable[FaceTable], rule: FaceRule, count: int
) -> Iterator[FaceTable]:
    """What `worker.process` gives for each batch's files, in order, from `count` processes."""
    idle: SimpleQueue[_Process] = SimpleQueue()

    def process(rows: FaceTable) -> FaceTable:
        chosen = idle.get()
        try:
            return chosen.process(rows, rule)
        finally:
            idle.put(chosen)

    try:
        for _ in range(count):
            idle.put(_Process(worker))
        yield from map_in_order(process, batches, count)
    finally:
        while not idle.empty():
            idle.get().close()


class _Channel:
    """Two ends that take turns. Arrays travel through shared memory, as far as it holds them."""

    def __init__(self, connection: Connection, memory: int) -> None:
        self._connection = connection
        self._memory = np.frombuffer(mmap.mmap(memory, _SHARED_BYTES), np.uint8)

    def send(self, message: object) -> None:
        spans: list[slice] = []

        def stays_in_the_pickle(buffer: pickle.PickleBuffer) -> bool:
            content = np.frombuffer(buffer.raw(), np.uint8)
            start = -(-spans[-1].stop // _ALIGNMENT) * _ALIGNMENT if spans else 0
            if start + len(content) > len(self._memory):
                return True
            spans.append(slice(start, start + len(content)))
            self._memory[spans[-1]] = content
            return False

        self._connection.send((pickle.dumps(message, 5, buffer_callback=stays_in_the_pickle), spans))

    def receive(self) -> Any:
        """Its arrays are valid until the next `send`."""
        pickled, spans = self._connection.recv()
        return pickle.loads(pickled, buffers=[self._memory[span] for span in spans])

    def close(self) -> None:
        self._connection.close()


class _Process:
    def __init__(self, worker: BatchWorker) -> None:
        self._sessions = [worker.detector.session, *(embedder.session for embedder in worker.embedders)]
        stand_ins = [
            cast("Session", _RemoteSession(index, each)) for index, each in enumerate(self._sessions)
        ]
        self._worker = replace(
            worker,
            detector=replace(worker.detector, session=stand_ins[0]),
            embedders=tuple(
                replace(e, session=s) for e, s in zip(worker.embedders, stand_ins[1:], strict=True)
            ),
        )
        ours, theirs = Pipe()
        with theirs, os.fdopen(os.memfd_create("facecov"), "r+b") as memory:
            memory.truncate(_SHARED_BYTES)
            self._channel = _Channel(ours, memory.fileno())
            handles = (theirs.fileno(), memory.fileno())
            self._child = subprocess.Popen(
                [sys.executable, "-c", _START, *map(str, handles), *sys.path],
                stdin=subprocess.DEVNULL,
                pass_fds=handles,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
                start_new_session=True,  # Ctrl-C is the parent's to handle; the child ends with its pipe
            )

    def process(self, rows: FaceTable, rule: FaceRule) -> FaceTable:
        try:
            self._channel.send((self._worker, rows, rule))
            while isinstance(reply := self._channel.receive(), tuple):
                index, images = reply
                self._channel.send(self._sessions[index].run(images))
        except (EOFError, ConnectionError):
            raise FacecovError("a process that reads photos died; try fewer --threads") from None
        except BaseException:
            self._child.kill()  # it is waiting for outputs, and would take the next batch for them
            raise
        outcome: FaceTable | Exception = pickle.loads(reply)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def close(self) -> None:
        self._channel.close()
        self._child.kill()
        self._child.wait()


class _RemoteSession:
    channel: _Channel  # set in the child

    def __init__(self, index: int, session: Session) -> None:
        self._index, self.device, self.precision = index, session.device, session.precision

    def run(self, images: Pixels) -> dict[str, Floats]:
        self.channel.send((self._index, images))
        return {name: output.copy() for name, output in self.channel.receive().items()}


def serve(connection: int, memory: int) -> None:
    """The child's whole life."""
    with closing(_Channel(Connection(connection), memory)) as channel, suppress(EOFError, ConnectionError):
        _RemoteSession.channel = channel
        while True:
            channel.send(pickle.dumps(_outcome(*channel.receive())))


def _outcome(worker: BatchWorker, shared_rows: FaceTable, rule: FaceRule) -> FaceTable | Exception:
    # Copies, out of the shared memory. The worker holds its guards' arrays.
    worker, rows = deepcopy(worker), shared_rows.take(np.arange(len(shared_rows)))
    try:
        return worker.process(rows, lambda row: read_photo(rows.file(row)), rule)
    except Exception as error:
        return error
