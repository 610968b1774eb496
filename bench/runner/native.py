"""ctypes bindings for bench/native/api.cc, which calls and times kernels and compiled peers."""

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
SG_VALUE_INT, SG_VALUE_FLOAT, SG_VALUE_TENSOR = 1, 3, 7


@dataclass(frozen=True)
class PagedRows:
    """A `scope(paged)` matrix, whose row i is `rows[order[i]]`."""

    rows: Array
    order: Array


Argument: TypeAlias = Array | PagedRows | int | float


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


class Payload(ctypes.Union):
    _fields_ = [("integer", c_int64), ("real", c_double), ("tensor", ctypes.POINTER(DLTensor))]


class Value(ctypes.Structure):
    _fields_ = [("kind", c_int32), ("reserved", c_int32), ("payload", Payload)]


def to_dlpack(array: Array) -> DLTensor:
    axes = c_int64 * array.ndim
    return DLTensor(
        data=array.ctypes.data,
        device_type=DL_CPU,
        ndim=array.ndim,
        code=DL_BFLOAT if array.dtype.name == "bfloat16" else DL_TYPE_CODES[array.dtype.kind],
        bits=8 * array.itemsize,
        lanes=1,
        shape=axes(*array.shape),
        strides=axes(*(stride // array.itemsize for stride in array.strides)),
    )


class Values:
    """An array of `sg_value`. It keeps alive all that the values point to."""

    def __init__(self, arguments: Sequence[Argument]) -> None:
        self.owners: list[object] = list(arguments)
        self.tensors: list[DLTensor] = []
        self.array = (Value * len(arguments))(*map(self.pack, arguments))
        self.count = c_int64(len(arguments))

    def pack(self, argument: Argument) -> Value:
        if isinstance(argument, int):
            return Value(SG_VALUE_INT, 0, Payload(integer=argument))
        if isinstance(argument, float):
            return Value(SG_VALUE_FLOAT, 0, Payload(real=argument))
        if isinstance(argument, PagedRows):
            rows = argument.rows
            self.owners.append(table := rows.ctypes.data + rows.strides[0] * argument.order)
            tensor = to_dlpack(rows)
            tensor.data, tensor.device_type = table.ctypes.data, DL_EXT_DEV
        else:
            tensor = to_dlpack(argument)
        self.tensors.append(tensor)
        return Value(SG_VALUE_TENSOR, 0, Payload(tensor=ctypes.pointer(tensor)))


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
        self.handle, self.buffers = c_void_p(), Values(arrays)
        values = self.buffers.array, self.buffers.count
        invoke("open", device, RUNTIME, self.threads, *values, byref(self.handle))

    def name(self) -> str:
        return query("platform_name", self.handle)

    def upload(self) -> None:
        invoke("upload", self.handle)

    def download(self) -> None:
        invoke("download", self.handle)

    def bind(self, function: str, first: str | Path, second: str, values: Values) -> NativeCall:
        call = c_void_p()
        head = self.handle, self.launches, first, second
        invoke(function, *head, values.array, values.count, byref(call))
        return NativeCall(call, values)

    def kernel(self, file: Path, name: str, *arguments: Argument) -> NativeCall:
        values = Values(arguments)
        for position, tensor in enumerate(values.tensors):
            invoke("wrap", self.handle, byref(tensor), c_int64(position))
        return self.bind("kernel", file, name, values)

    def built_in_peer(self, title: str, operation: str, *arrays: Array) -> NativeCall | None:
        """None if the peer lacks the operation."""
        call = self.bind("built_in_peer", title, operation, Values(arrays))
        return call if call.handle else None

    def scratch_bytes(self, file: Path, name: str, *arguments: Argument) -> int:
        values, count = Values(arguments), c_int64()
        invoke("scratch", self.threads, file, name, values.array, values.count, byref(count))
        return count.value


def generated_peer(file: Path, storage: Sequence[Array]) -> NativeCall:
    call, addresses = c_void_p(), (c_void_p * len(storage))(*(x.ctypes.data for x in storage))
    invoke("generated_peer", file, addresses, byref(call))
    return NativeCall(call, storage)
