"""The processes of one run: those that torchrun started, or this one alone."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import distributed

from facecov._util.threads import usable_cores
from facecov.errors import FacecovError

T = TypeVar("T")

_PATIENCE = timedelta(days=7)  # the main process may have millions of faces to locate


@dataclass(frozen=True)
class Processes:
    device: torch.device
    cores: int  # for this process
    rank: int = 0
    size: int = 1

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def from_main(self, work: Callable[[], T]) -> T:
        """Do `work` in the main process only, and give every process its result."""
        if self.size == 1:
            return work()
        group = distributed.new_group(backend="gloo", timeout=_PATIENCE)
        results: list[Any] = [work() if self.is_main else None]
        distributed.broadcast_object_list(results, group=group)
        result: T = results[0]
        return result


@contextmanager
def join_processes(device: str, threads: int | None) -> Iterator[Processes]:
    size, neighbours = (int(os.environ.get(name, 1)) for name in ("WORLD_SIZE", "LOCAL_WORLD_SIZE"))
    chosen = _device(device, int(os.environ.get("LOCAL_RANK", 0)))
    cores = max(1, usable_cores(threads) // neighbours)
    if size == 1:
        yield Processes(chosen, cores)
        return
    distributed.init_process_group("nccl" if chosen.type == "cuda" else "gloo")
    try:
        yield Processes(chosen, cores, distributed.get_rank(), size)
    finally:
        distributed.destroy_process_group()


def _device(name: str, index: int) -> torch.device:
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if index >= torch.cuda.device_count():
        raise FacecovError(
            f"PyTorch {torch.__version__} finds no CUDA device {index}; --device cpu trains without one"
        )
    torch.cuda.set_device(index)
    return torch.device("cuda", index)
