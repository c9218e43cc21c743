"""InsightFace's validation packs, such as lfw.bin: a pickle of encoded images and one flag for each pair.

A pickle may name any callable. Here none is ever imported or called: the few that Python and NumPy use to
store bytes and arrays become inert records, which are read afterwards, and any other is refused.
The pipeline opens image N of a pack by the path `lfw.bin/N`.
"""

from __future__ import annotations

import io
import os
import pickle
import struct
import threading
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from facecov._util.arrays import Flags
from facecov.errors import InputError

MAX_PACK_BYTES = 4 << 30

_KINDS = {
    ("_codecs", "encode"): "bytes",
    ("numpy", "dtype"): "dtype",
    ("numpy", "ndarray"): "class",
    **{(module, name): "bytes" for module in ("builtins", "__builtin__") for name in ("bytes", "bytearray")},
    **{(f"numpy.{core}.multiarray", "_reconstruct"): "array" for core in ("core", "_core")},
    **{(f"numpy.{core}.multiarray", "scalar"): "scalar" for core in ("core", "_core")},
    **{(f"numpy.{core}.numeric", "_frombuffer"): "buffer" for core in ("core", "_core")},
}
# Without dictionaries and sets nothing is hashed, and no attribute can be set.
_REFUSED_OPCODES = (
    *(pickle.DICT, pickle.EMPTY_DICT, pickle.SETITEM, pickle.SETITEMS),
    *(pickle.EMPTY_SET, pickle.FROZENSET, pickle.ADDITEMS),
    *(pickle.INST, pickle.OBJ, pickle.NEWOBJ, pickle.NEWOBJ_EX, pickle.EXT1, pickle.EXT2, pickle.EXT4),
)
_FLAG_TYPES = ("b1", "u1", "i1", "i2", "i4", "i8", "f4", "f8")


class ValidationPack(NamedTuple):
    images: list[bytes]  # two for each pair
    genuine: Flags


_reading = threading.Lock()  # or each of the pipeline's threads would read the file
os.register_at_fork(
    before=_reading.acquire, after_in_parent=_reading.release, after_in_child=_reading.release
)


def read_pack(path: Path) -> ValidationPack:
    """The last pack stays in memory."""
    status = path.stat()
    if not path.is_file() or status.st_size > MAX_PACK_BYTES:
        raise InputError(f"{path}: a validation pack is a file of at most {MAX_PACK_BYTES >> 30} GiB")
    try:
        with _reading:
            return _read(path.resolve(), (status.st_ino, status.st_size, status.st_mtime_ns))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (pickle.UnpicklingError, struct.error, *_MALFORMED):
        raise InputError(f"{path}: not a whole validation pack, which holds images and flags") from None


def is_packed(path: Path) -> bool:
    return path.name.isdecimal() and os.path.isfile(path.parent)  # noqa: PTH113 (it raises nothing)


def packed_image(path: Path) -> bytes:
    images = read_pack(path.parent).images
    if int(path.name) >= len(images):
        raise InputError(f"{path.parent} has only {len(images):,} images")
    return images[int(path.name)]


_MALFORMED = (EOFError, LookupError, ValueError, TypeError, AttributeError, OverflowError, RecursionError)


@lru_cache(maxsize=1)
def _read(path: Path, version: tuple[int, ...]) -> ValidationPack:
    images, flags = _Unpickler(path.read_bytes()).load()
    encoded: dict[int, bytes] = {}  # a pickle may refer to one large object any number of times
    listed = _items(images)
    for image in listed:
        if id(image) not in encoded:
            encoded[id(image)] = _encoded(image)
    genuine = _flags(flags)
    if not len(genuine) or len(listed) != 2 * len(genuine):
        raise InputError(f"it has {len(listed):,} images for {len(genuine):,} pairs")
    return ValidationPack([encoded[id(image)] for image in listed], genuine)


class _Record:
    """What a pickle asked to be built."""

    def __init__(self, kind: str, *arguments: Any) -> None:
        self.kind, self.arguments = kind, arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Unpickler(pickle._Unpickler):
    """The one written in Python, whose opcodes can be limited. The other allocates whatever it is told to."""

    def __init__(self, content: bytes) -> None:
        self._file = io.BytesIO(content)
        super().__init__(self._file, encoding="bytes")  # Python 2's strings hold the images
        opcodes = {
            code: load for code, load in self.dispatch.items() if bytes([code]) not in _REFUSED_OPCODES
        }
        self.dispatch = opcodes | {pickle.BYTEARRAY8[0]: pickle._Unpickler.load_binbytes8}  # type: ignore[misc,attr-defined]

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _KINDS:
            raise InputError(
                f"refused: it names {f'{module}.{name}'[:100]!r}, and may hold only images and flags"
            )
        return partial(_Record, _KINDS[module, name])


def _raw(value: Any) -> bytes:
    """Before protocol 3, Python 3 stores bytes as a call that encodes Latin-1 text."""
    if isinstance(value, _Record) and value.kind == "bytes":
        return _raw(value.arguments[0]) if value.arguments else b""
    if isinstance(value, str):
        return value.encode("latin-1")
    if not isinstance(value, bytes):
        raise TypeError
    return value


def _array_parts(record: _Record) -> tuple[str, tuple[int, ...], Any]:
    """The NumPy type with its byte order, the shape and the content."""
    if record.kind == "array":
        _, shape, dtype, _, content = record.state
    elif record.kind == "buffer":
        content, dtype, shape = record.arguments[:3]
    else:
        (dtype, content), shape = record.arguments, ()
    return (_raw(dtype.state[1]) + _raw(dtype.arguments[0])).decode(), shape, content


def _items(value: Any) -> list[Any]:
    items = _array_parts(value)[2] if isinstance(value, _Record) else value  # an array of objects
    if not isinstance(items, list | tuple):
        raise InputError("its images must be a list of encoded files, such as JPEGs")
    return list(items)


def _encoded(image: Any) -> bytes:
    if not isinstance(image, _Record) or image.kind == "bytes":
        return _raw(image)
    dtype, shape, content = _array_parts(image)
    if dtype[1:] != "u1" or sum(side > 1 for side in shape) > 1:
        raise InputError("it holds arrays of pixels, whose colour order is unknown, and not encoded files")
    return _raw(content)


def _flags(value: Any) -> Flags:
    flags = _numbers(value) if isinstance(value, _Record) else [_flag(each) for each in value]
    if not all(flag in (0, 1) for flag in flags):
        raise InputError("its flags must be true or false")
    return np.array(flags, bool)


def _flag(value: Any) -> Any:
    if isinstance(value, _Record):
        [value] = _numbers(value)
    return value


def _numbers(record: _Record) -> list[Any]:
    dtype, _, content = _array_parts(record)
    if dtype[0] not in "<>|=" or dtype[1:] not in _FLAG_TYPES:
        raise TypeError
    return list(np.frombuffer(_raw(content), dtype).tolist())
