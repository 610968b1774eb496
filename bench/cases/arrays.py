"""Inputs and outputs for the cases. The seed is fixed, so a case has the same data in each run."""

import math

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from runner.native import Array

CACHE_LINE_BYTES = 64
HEIGHT, WIDTH = 1080, 1920  # of a picture
generator = np.random.default_rng(0)


def zeros(*shape: int, dtype: DTypeLike = np.float32, alignment: int = CACHE_LINE_BYTES) -> Array:
    """Aligned, as an inference engine or an image library would allocate it."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + alignment, np.uint8)
    return memory[-memory.ctypes.data % alignment :][:size].view(dtype).reshape(shape)


def aligned(values: ArrayLike, dtype: DTypeLike | None = None) -> Array:
    values = np.asarray(values)
    copy = zeros(*values.shape, dtype=dtype or values.dtype)
    copy[...] = values
    return copy


def random(*shape: int, dtype: DTypeLike = np.float32, alignment: int = CACHE_LINE_BYTES) -> Array:
    """Floats from -1 to 1, or integers over their whole range."""
    array = zeros(*shape, dtype=dtype, alignment=alignment)
    if array.dtype.kind in "iu":
        limits = np.iinfo(array.dtype)
        array[...] = generator.integers(limits.min, limits.max, shape, array.dtype, endpoint=True)
    else:
        array[...] = 2 * generator.random(shape, "f8" if array.itemsize == 8 else "f4") - 1
    return array


def weights(*shape: int) -> Array:
    """For a layer whose outputs lie along the first axis. Scaled so that activations neither
    overflow nor become subnormal through many layers."""
    array = random(*shape)
    array *= math.sqrt(3 / math.prod(shape[1:]))
    return array


def f64(values: ArrayLike) -> Array:
    return np.asarray(values).astype(np.float64)
