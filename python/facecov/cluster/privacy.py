"""Keeping paths and embeddings out of what Dask stores: the scheduler's log, and the workers' spill files."""

import os
import pickle
from collections import deque
from typing import Any

import distributed
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from distributed.protocol.serialize import dask_deserialize, dask_serialize

_SPILL_KEY = os.urandom(32)  # never leaves this process

_Serialised = tuple[dict[str, Any], list[Any]]  # Dask's header and frames


class NoMessageLog(distributed.SchedulerPlugin):
    """Ends the scheduler's debugging log of its messages to workers, which hold each task's arguments.

    Clearing the log after a run would not do: a client that is killed clears nothing.
    """

    name = "facecov-no-message-log"
    idempotent = True

    async def start(self, scheduler: distributed.Scheduler) -> None:
        for worker in scheduler.stream_comms:
            self.add_worker(scheduler, worker)

    def add_worker(self, scheduler: distributed.Scheduler, worker: str) -> None:
        scheduler.stream_comms[worker].recent_message_log = deque(maxlen=0)


class Private:
    """A task's result. It is spilled encrypted, so the files of a killed worker are of no use."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __sizeof__(self) -> int:
        return len(self.value) if isinstance(self.value, bytes) else super().__sizeof__()


def _cipher(nonce: bytes) -> Cipher[modes.CTR]:
    return Cipher(algorithms.AES(_SPILL_KEY), modes.CTR(nonce))


@dask_serialize.register(Private)  # type: ignore[no-untyped-call, untyped-decorator]
def _serialise(private: Private, context: dict[str, Any] | None = None) -> _Serialised:
    """As one pickle: Dask would leave arrays unaligned in a receive buffer."""
    pickled = pickle.dumps(private.value, pickle.HIGHEST_PROTOCOL)
    if context and "recipient" in context:
        return {}, [pickled]
    nonce = os.urandom(16)
    return {"nonce": nonce}, [_cipher(nonce).encryptor().update(pickled)]


@dask_deserialize.register(Private)  # type: ignore[no-untyped-call, untyped-decorator]
def _deserialise(header: dict[str, Any], frames: list[Any]) -> Private:
    (pickled,) = frames
    if "nonce" in header:
        pickled = _cipher(header["nonce"]).decryptor().update(pickled)
    return Private(pickle.loads(pickled))
