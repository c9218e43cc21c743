"""How much memory this process has taken."""

import ctypes
import re
import resource
from pathlib import Path

_STATUS = Path("/proc/self/status")
_MEGABYTE = 1e6


def host_peak_mb() -> float:
    if not _STATUS.exists():  # macOS, which counts in bytes
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / _MEGABYTE
    # On Linux getrusage would count the parent's peak too.
    return int(re.findall(r"VmHWM:\s*(\d+) kB", _STATUS.read_text())[0]) * 1024 / _MEGABYTE


def gpu_free_mb() -> float | None:
    """Of the whole GPU, since neither a Jetson nor a container tells one process's share."""
    driver = ctypes.CDLL("libcuda.so.1")
    device, context = ctypes.c_int(), ctypes.c_void_p()
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    failed = (
        driver.cuInit(0)
        or driver.cuDeviceGet(ctypes.byref(device), 0)
        or driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device)
        or driver.cuCtxSetCurrent(context)
        or driver.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total))
    )
    return None if failed else free.value / _MEGABYTE
