"""How many cores this process may use."""

import math
import os
from functools import cache
from pathlib import Path

from facecov.errors import InputError

_CGROUP = Path("/sys/fs/cgroup")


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
