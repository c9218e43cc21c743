"""The few calls to NVIDIA's driver that onnxruntime does not offer: finding a GPU, and pinning memory."""

import ctypes
from dataclasses import dataclass
from functools import cache

import numpy as np

from facecov._util.arrays import Pixels

_SUCCESS = 0
_STUB_LIBRARY, _NO_DEVICE = 34, 100
_NAME_BYTES = 256


class DriverError(Exception):
    """There is an NVIDIA driver, and it does not work."""


@dataclass(frozen=True)
class Gpu:
    name: str
    cuda: tuple[int, int]  # the newest CUDA that its driver can run


@cache
def _library() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None


def find_gpu() -> Gpu | None:
    """The first GPU that CUDA_VISIBLE_DEVICES allows, which is the one that onnxruntime takes."""
    driver = _library()
    if driver is None:
        return None
    status = driver.cuInit(0)
    if status in (_STUB_LIBRARY, _NO_DEVICE):
        return None
    name, version = ctypes.create_string_buffer(_NAME_BYTES), ctypes.c_int()
    status = (
        status
        or driver.cuDeviceGetName(name, _NAME_BYTES, _first_device(driver))
        or driver.cuDriverGetVersion(ctypes.byref(version))
    )
    if status != _SUCCESS:
        text = ctypes.c_char_p()
        driver.cuGetErrorString(status, ctypes.byref(text))
        raise DriverError(f"the NVIDIA driver reports error {status}: {(text.value or b'unknown').decode()}")
    return Gpu(name.value.decode(), (version.value // 1000, version.value % 1000 // 10))


def pinned_bytes(size: int) -> Pixels:
    """Memory that the GPU copies from directly, or ordinary memory where there is none. Never freed."""
    driver = _library()
    context, address = ctypes.c_void_p(), ctypes.c_void_p()
    if driver is None or (
        driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), _first_device(driver))
        or driver.cuCtxSetCurrent(context)
        or driver.cuMemHostAlloc(ctypes.byref(address), ctypes.c_size_t(size), 0)
    ):
        return np.empty(size, np.uint8)
    return np.ctypeslib.as_array(ctypes.cast(address, ctypes.POINTER(ctypes.c_uint8)), (size,))


def _first_device(driver: ctypes.CDLL) -> ctypes.c_int:
    device = ctypes.c_int()
    driver.cuDeviceGet(ctypes.byref(device), 0)
    return device
