"""ctypes bindings for bench/native/api.cc, which calls and times compiled peers.

It also calls kernels where the Python package will not do: calls of nanoseconds, and those on a
page table or a device's buffers that a peer shares.
"""

import ctypes
import functools
from collections.abc import Sequence
from ctypes import byref, c_char_p, c_double, c_int32, c_int64, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np

from .workspace import RUNTIME, Failure, native_library

Array: TypeAlias = np.ndarray

DL_CPU, DL_EXT_DEV = 1, 12
DL_TYPE_CODES = {"i": 0, "u": 1, "f": 2, "b": 6}
DL_BFLOAT = 4


@dataclass(frozen=True)
class PagedRows:
    """A `scope(paged)` matrix, whose row i is `rows[order[i]]`."""

    rows: Array
    order: Array

    @functools.cached_property
    def table(self) -> Array:
        return self.rows.ctypes.data + self.rows.strides[0] * self.order


Argument: TypeAlias = Array | PagedRows


class DLTensor(ctypes.Structure):
    _fields_ = [
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(c_int64)),
        ("strides", ctypes.POINTER(c_int64)),
        ("byte_offset", ctypes.c_uint64),
    ]


def to_dlpack(argument: Argument) -> DLTensor:
    is_paged = isinstance(argument, PagedRows)
    array = argument.rows if isinstance(argument, PagedRows) else argument
    axes = c_int64 * array.ndim
    return DLTensor(
        data=(argument.table if isinstance(argument, PagedRows) else array).ctypes.data,
        device_type=DL_EXT_DEV if is_paged else DL_CPU,
        ndim=array.ndim,
        code=DL_BFLOAT if array.dtype.name == "bfloat16" else DL_TYPE_CODES[array.dtype.kind],
        bits=8 * array.itemsize,
        lanes=1,
        shape=axes(*array.shape),
        strides=axes(*(stride // array.itemsize for stride in array.strides)),
    )


class Tensors:
    """An array of DLTensor. It keeps alive all that they point to."""

    def __init__(self, arguments: Sequence[Argument]) -> None:
        self.owners = list(arguments)
        self.array = (DLTensor * len(arguments))(*map(to_dlpack, arguments))
        self.count = c_int64(len(arguments))


@functools.cache
def library() -> ctypes.CDLL:
    return ctypes.CDLL(str(native_library()))


def invoke(name: str, *arguments: object) -> None:
    function = getattr(library(), f"bench_{name}")
    function.restype = c_char_p
    if error := function(*(str(x).encode() if isinstance(x, str | Path) else x for x in arguments)):
        raise Failure(error.decode(errors="replace"))


def query(name: str, *arguments: object) -> str:
    text = c_char_p()
    invoke(name, *arguments, byref(text))
    return (text.value or b"").decode()


@dataclass(frozen=True)
class NativeCall:
    """A function with its arguments bound. C++ times it, so Python adds nothing to the time."""

    handle: c_void_p
    owner: object  # of the arguments

    def seconds_for(self, repeats: int) -> float:
        seconds = c_double()
        invoke("time", self.handle, c_int64(repeats), byref(seconds))
        return seconds.value

    def __call__(self) -> None:
        self.seconds_for(1)


class Platform:
    """The CPU, or a device with a buffer for each of `arrays`.

    A call on a device enqueues `launches` launches, and then waits for them.
    """

    def __init__(
        self, device: str, threads: int, arrays: Sequence[Array] = (), launches: int = 0
    ) -> None:
        self.device, self.threads, self.launches = device, c_int64(threads), c_int64(launches)
        self.handle, self.buffers = c_void_p(), Tensors(arrays)
        values = self.buffers.array, self.buffers.count
        invoke("open", device, RUNTIME, self.threads, *values, byref(self.handle))

    def name(self) -> str:
        return query("platform_name", self.handle)

    def upload(self) -> None:
        invoke("upload", self.handle)

    def download(self) -> None:
        invoke("download", self.handle)

    def bind(self, function: str, first: str | Path, second: str, values: Tensors) -> NativeCall:
        call = c_void_p()
        head = self.handle, self.launches, first, second
        invoke(function, *head, values.array, values.count, byref(call))
        return NativeCall(call, values)

    def kernel(self, file: Path, name: str, *arguments: Argument) -> NativeCall:
        values = Tensors(arguments)
        for position, tensor in enumerate(values.array):
            invoke("wrap", self.handle, byref(tensor), c_int64(position))
        return self.bind("kernel", file, name, values)

    def built_in_peer(self, title: str, operation: str, *arrays: Array) -> NativeCall | None:
        """None if the peer lacks the operation."""
        call = self.bind("built_in_peer", title, operation, Tensors(arrays))
        return call if call.handle else None

    def scratch_bytes(self) -> int:
        count = c_int64()
        invoke("scratch", self.handle, byref(count))
        return count.value


def generated_peer(file: Path, storage: Sequence[Array]) -> NativeCall:
    call, addresses = c_void_p(), (c_void_p * len(storage))(*(x.ctypes.data for x in storage))
    invoke("generated_peer", file, addresses, byref(call))
    return NativeCall(call, storage)
