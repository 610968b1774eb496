"""Makes a call's outputs as the kind of array that its first array is."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from ._arrays import Array
from ._types import long_name, numpy_dtype


class Allocator(NamedTuple):
    # `empty(shape, dtype)` gives a compact array for the kernel to fill. Where there is none, or
    # the parameter needs other memory, the kernel fills an Array, and `adopt` shares its memory.
    empty: Callable[[tuple[int, ...], Any], object] | None
    dtype: object
    adopt: Callable[[Array], object]


def choose_allocator(example: Any, type_name: str, subject: str) -> Allocator:
    """For arrays of the example's type, which is None in a call without arrays."""
    if isinstance(example, Array):
        return Allocator(None, None, lambda array: array)
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(example, torch.Tensor):
        return torch_allocator(torch, type_name, subject)

    import numpy as np

    # What has no library of its own, such as a memoryview, gets NumPy's arrays too.
    library = example.__array_namespace__() if hasattr(example, "__array_namespace__") else np
    if library is np:
        return Allocator(np.empty, numpy_dtype(type_name), np.asarray)
    return array_api_allocator(library, type_name, subject)


def torch_allocator(torch: Any, type_name: str, subject: str) -> Allocator:
    def empty(shape: tuple[int, ...], dtype: object) -> object:
        return torch.empty(shape, dtype=dtype, device="cpu")

    def adopt(array: Array) -> object:
        if min(array._strides(), default=0) < 0:
            raise ValueError(f"{subject} has a negative stride, which a PyTorch tensor cannot")
        return torch.from_dlpack(array)

    return Allocator(empty, getattr(torch, long_name(type_name)), adopt)


def array_api_allocator(library: Any, type_name: str, subject: str) -> Allocator:
    """For a library of the array API standard, such as JAX, whose arrays may be immutable."""

    def adopt(array: Array) -> object:
        result = library.from_dlpack(array)
        # Unless it is told to enable 64-bit types, JAX narrows them.
        if result.dtype != getattr(library, long_name(type_name)):
            raise TypeError(
                f"{subject} is {type_name}, which {library.__name__} would convert to "
                f"{result.dtype}; enable that type there, or pass a NumPy array as the output"
            )
        return result

    return Allocator(None, None, adopt)
