"""Calls the kernels of a shared library on an OpenCL or Vulkan device, through ctypes."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import POINTER, byref, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_void_p
from pathlib import Path

from torch import Tensor

DL_CPU = 1


class DLDataType(ctypes.Structure):
    _fields_ = (("code", c_uint8), ("bits", c_uint8), ("lanes", c_uint16))


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("dtype", DLDataType),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_int64),
    )


class Param(ctypes.Structure):
    """sg_param of abi.h."""

    _fields_ = (
        ("name", c_char_p),
        ("kind", c_int32),
        ("dtype", DLDataType),
        ("other_fields", c_int64 * 12),
    )


class Signature(ctypes.Structure):
    """The first fields of sg_signature."""

    _fields_ = (
        ("version", c_int32),
        ("device_type", c_int32),
        ("name", c_char_p),
        ("features", c_int32),
        ("param_count", c_int32),
        ("params", POINTER(Param)),
    )


class KernelError(Exception):
    pass


def describe(tensor: Tensor, dtype: DLDataType) -> DLTensor:
    shape = (c_int64 * tensor.dim())(*tensor.shape)
    return DLTensor(tensor.data_ptr(), DL_CPU, 0, tensor.dim(), dtype, shape)


class Library:
    def __init__(self, runtime: Path, path: Path, device: str) -> None:
        self.runtime = ctypes.CDLL(str(runtime.resolve()))
        self.runtime.sg_context_error.restype = c_char_p
        self.kernels = ctypes.CDLL(str(path.resolve()))
        self.context = c_void_p()
        self.check(self.runtime.sg_context_create(device.encode(), byref(self.context)))

    def check(self, status: int) -> None:
        if status != 0:
            raise KernelError(self.runtime.sg_context_error(self.context).decode())

    @contextmanager
    def on_device(self, kernel: str, arguments: list[Tensor]) -> Iterator[list[DLTensor]]:
        """Copies a kernel's arguments, which are compact tensors on the host, to the device."""
        signature = self.kernels[f"{kernel}_signature"]
        signature.restype = POINTER(Signature)
        params = signature().contents.params
        copies = []
        try:
            for position, argument in enumerate(arguments):
                source = describe(argument, params[position].dtype)
                copy = describe(argument, params[position].dtype)
                self.check(self.runtime.sg_tensor_alloc(self.context, byref(copy), None))
                copies.append(copy)
                self.check(self.runtime.sg_tensor_copy(self.context, byref(source), byref(copy)))
            yield copies
        finally:
            for copy in copies:
                self.runtime.sg_tensor_free(self.context, byref(copy))

    def run(self, kernel: str, arguments: list[DLTensor], calls: int) -> None:
        """Enqueues that many calls, and waits for the last."""
        function = self.kernels[kernel]
        values = [self.context, *map(byref, arguments)]
        for _ in range(calls):
            if status := function(*values):
                self.check(status)
        self.check(self.runtime.sg_sync(self.context))

    def download(self, source: DLTensor, target: Tensor) -> None:
        described = describe(target, source.dtype)
        self.check(self.runtime.sg_tensor_copy(self.context, byref(source), byref(described)))
