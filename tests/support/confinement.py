"""Restrictions that the kernel enforces on a child process, root's included. Most are a `preexec_fn`."""

import ctypes
import platform
import resource
import socket
import struct
from functools import partial

_SOCKET_CALLS = {"x86_64": 41, "aarch64": 198}
SUPPORTED = platform.system() == "Linux" and platform.machine() in _SOCKET_CALLS

_PR_SET_SECCOMP, _PR_CAPBSET_DROP, _PR_SET_NO_NEW_PRIVS = 22, 24, 38
_CAP_DAC_OVERRIDE = 1
_SECCOMP_MODE_FILTER = 2
_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_CALL_NUMBER, _FIRST_ARGUMENT = 0, 16
_KILL, _ALLOW = 0x80000000, 0x7FFF0000


def _prctl(*arguments):
    return ctypes.CDLL(None).prctl(*map(ctypes.c_ulong, (*arguments, 0, 0, 0)[:5]))


def obey_permissions():
    """Root gives up writing to read-only files. For other users the call fails, and is not needed."""
    _prctl(_PR_CAPBSET_DROP, _CAP_DAC_OVERRIDE)


def forbid_network():
    """The process dies of SIGSYS on making an IP socket, in Python or in a library's C++."""
    steps = [
        (_LOAD, 0, 0, _CALL_NUMBER),
        (_JUMP_IF_EQUAL, 0, 4, _SOCKET_CALLS[platform.machine()]),
        (_LOAD, 0, 0, _FIRST_ARGUMENT),
        (_JUMP_IF_EQUAL, 1, 0, socket.AF_INET),
        (_JUMP_IF_EQUAL, 0, 1, socket.AF_INET6),
        (_RETURN, 0, 0, _KILL),
        (_RETURN, 0, 0, _ALLOW),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = ctypes.create_string_buffer(struct.pack("HP", len(steps), ctypes.addressof(code)))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    assert _prctl(_PR_SET_NO_NEW_PRIVS, 1) == 0
    assert _prctl(_PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, ctypes.addressof(program)) == 0


def disk_full_at(size):
    """Keywords for `run`. Under this limit Python would leave truncated bytecode for later imports."""
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (size, size))
    return {"preexec_fn": limit, "env": {"PYTHONDONTWRITEBYTECODE": 1}}


def memory_capped_at(size):
    return partial(resource.setrlimit, resource.RLIMIT_DATA, (size, size))


def cpu_capped_at(seconds):
    return partial(resource.setrlimit, resource.RLIMIT_CPU, (seconds, seconds))


def make_read_only(folder):
    for path in (folder, *folder.rglob("*")):
        path.chmod(path.stat().st_mode & ~0o222)
