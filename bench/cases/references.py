"""NumPy forms of the operations that several references share."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from runner.native import Array
from scipy import ndimage, special

from .arrays import f64


def softmax(x: Array) -> Array:
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def causal_mask(queries: int, keys: int) -> Array:
    """To add to attention scores. The queries are the last tokens."""
    return np.triu(np.full((queries, keys), -np.inf, np.float32), keys - queries + 1)


def rms_normalised(x: Array, epsilon: float) -> Array:
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + epsilon)


def standardised(x: Array, epsilon: float) -> Array:
    return rms_normalised(x - x.mean(-1, keepdims=True), epsilon)


def gelu(x: Array) -> Array:
    return x * special.ndtr(x)


def silu(x: Array) -> Array:
    return x / (1 + np.exp(-x))


def nchw(x: Array) -> Array:
    return x.transpose(0, 3, 1, 2)


def nhwc(x: Array) -> Array:
    return x.transpose(0, 2, 3, 1)


def windows(x: Array, size: int, stride: int, pad: int, fill: float = 0) -> Array:
    """[n, c, h, w] to [n, c, output h, output w, size, size], in f64."""
    padded = np.pad(f64(x), [(0, 0), (0, 0), (pad, pad), (pad, pad)], constant_values=fill)
    return sliding_window_view(padded, (size, size), (2, 3))[:, :, ::stride, ::stride]


def convolved(x: Array, filters: Array, stride: int = 1, pad: int = 0, groups: int = 1) -> Array:
    """For NCHW pictures and OIHW filters, in f64."""
    taps = windows(x, filters.shape[-1], stride, pad)
    taps = taps.reshape(len(x), groups, -1, *taps.shape[2:])
    grouped = f64(filters).reshape(groups, -1, *filters.shape[1:])
    y = np.einsum("ngcyxij,gocij->ngoyx", taps, grouped, optimize=True)
    return y.reshape(len(x), -1, *y.shape[3:])


def binomial_blur(x: Array) -> Array:
    """The 5 x 5 Gaussian blur of the first two axes, rounded, with the edges repeated."""
    for axis in 0, 1:
        x = ndimage.correlate1d(x.astype(np.int32), [1, 4, 6, 4, 1], axis, mode="nearest")
    return (x + 128) >> 8


def luma(rgb: Array) -> Array:
    return np.rint(rgb @ [0.299, 0.587, 0.114])


def five_point_mean(u: Array) -> Array:
    return (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]) / 4
