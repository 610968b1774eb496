"""The reference of each operation in operations.py, and the error that it allows.

Each takes the inputs, with floats widened to f64, and an output that is filled with poison. The
errors leave room for rounding in any order, yet are far less than one missing term of a sum.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from runner.native import Array

from .references import convolved, gelu, nchw, nhwc, rms_normalised, softmax, standardised

EPSILON = 1e-5
CHANNEL_BLOCK = 16


@dataclass(frozen=True)
class Reference:
    compute: Callable[..., Array]
    absolute_error: float = 0
    relative_error: float = 0


def conv(x: Array, filters: Array, bias: Array, _: Array) -> Array:
    return np.maximum(nhwc(convolved(nchw(x), filters.transpose(3, 2, 0, 1), pad=1)) + bias, 0)


def to_blocked(x: Array, _: Array) -> Array:
    n, channels, h, w = x.shape
    padded = np.pad(x, [(0, 0), (0, -channels % CHANNEL_BLOCK), (0, 0), (0, 0)])
    return np.moveaxis(padded.reshape(n, -1, CHANNEL_BLOCK, h, w), 2, -1)


def from_blocked(x: Array, output: Array) -> Array:
    n, channels, h, w = output.shape
    return np.moveaxis(x, -1, 2).reshape(n, -1, h, w)[:, :channels]


def append(row: Array, cache: Array) -> Array:
    return np.concatenate([cache[:-1], row[None].astype(cache.dtype)])


REFERENCES = {
    "add": Reference(lambda a, b, _: (a + b).astype(np.float32)),
    "row_sum": Reference(lambda x, _: x.sum(1), 1e-3),
    "column_sum": Reference(lambda x, _: x.sum(0), 1e-3),
    "softmax": Reference(lambda x, _: softmax(x), relative_error=1e-4),
    "layernorm": Reference(lambda x, gain, bias, _: standardised(x, EPSILON) * gain + bias, 1e-4),
    "residual_rmsnorm": Reference(
        lambda x, residual, gain, _: rms_normalised(x + residual, EPSILON) * gain, 1e-4
    ),
    "matmul": Reference(lambda a, b, _: a @ b, 1e-3),
    "matmul_gelu": Reference(lambda a, b, bias, _: gelu(a @ b + bias), 2e-4),
    "gemv": Reference(lambda a, x, _: a @ x, 1e-3),
    "conv": Reference(conv, 1e-3),
    "blur": Reference(lambda x, _: sliding_window_view(x, (3, 3)).sum((2, 3)) // 9),
    "transpose": Reference(lambda x, _: x.T),
    "to_nhwc": Reference(lambda x, _: nhwc(x)),
    "to_blocked": Reference(to_blocked),
    "from_blocked": Reference(from_blocked),
    "append": Reference(append),
    "histogram": Reference(lambda x, _: np.bincount(x.ravel(), minlength=256)),
    "integral_image": Reference(lambda x, _: x.cumsum(0).cumsum(1)),
}
