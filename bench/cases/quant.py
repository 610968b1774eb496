"""Everyday kernels of quantised models.

Where both factors are bytes the weights have 7 bits, since without VNNI some libraries saturate
on 8.
"""

import numpy as np
from runner.case import Case, case_decorator
from runner.contest import Contest
from runner.native import Array

from .arrays import aligned, f64, random, zeros
from .onnx_peer import MICROSOFT, node, on_nhwc, onnx_peer
from .references import convolved, nchw, nhwc

CASES: list[Case] = []
case = case_decorator(CASES, "everyday/quant")
INPUT_ZERO, OUTPUT_ZERO = 120, 128
QUANTISATION = {"One": np.float32(1), "Xz": np.uint8(INPUT_ZERO), "Yz": np.uint8(OUTPUT_ZERO)}


def requantised(values: Array) -> Array:
    return (np.rint(values) + OUTPUT_ZERO).clip(0, 255)


@case
def int8_linear_128_tokens(contest: Contest) -> None:
    x, y = random(128, 768, dtype=np.uint8), zeros(128, 3072, dtype=np.uint8)
    w, scale = aligned(random(3072, 768, dtype=np.int8) >> 1), aligned((random(3072) + 2) * 3e-4)
    contest.expect(y, requantised((f64(x) - INPUT_ZERO) @ f64(w).T * scale), tolerance=1)
    contest.kernel(INPUT_ZERO, x, w, scale, y)
    nodes = [node("QLinearMatMul", "X One Xz W Scale Wz One Yz", "Y")]
    constants = {"W": w.T, "Scale": scale, "Wz": zeros(3072, dtype=np.int8), **QUANTISATION}
    onnx_peer(contest, nodes, {"X": x}, constants, {"Y": y})


@case
def int8_depthwise3x3_nhwc(contest: Contest) -> None:
    x, y = random(1, 56, 56, 144, dtype=np.uint8), zeros(1, 56, 56, 144, dtype=np.uint8)
    w = aligned(random(3, 3, 144, dtype=np.int8) >> 1)
    b, scale = aligned(random(144, dtype=np.int32) >> 20), 4e-3
    filters = w.transpose(2, 0, 1)[:, None]
    sums = nhwc(convolved(nchw(f64(x) - INPUT_ZERO), filters, pad=1, groups=144)) + b
    contest.expect(y, requantised(sums * scale), tolerance=1)
    contest.kernel(INPUT_ZERO, scale, x, w, b, y)
    conv = node("QLinearConv", "A One Xz W Scale Wz One Yz B", "Z", pads=[1] * 4, group=144)
    constants = {"W": filters, "B": b, "Scale": np.float32(scale), "Wz": np.int8(0), **QUANTISATION}
    onnx_peer(contest, on_nhwc(conv), {"X": x}, constants, {"Y": y})


@case
def int8_weights_64_tokens(contest: Contest) -> None:
    x, w, scale = random(64, 768), random(3072, 768, dtype=np.int8), random(3072)
    y, dequantised = zeros(64, 3072), f64(w) * scale[:, None]
    contest.expect(y, x @ dequantised.T)
    contest.kernel(x, w, scale, y)
    nodes = [node("Gemm", "X W", "Y", transB=1)]
    onnx_peer(contest, nodes, {"X": x}, {"W": dequantised.astype(np.float32)}, {"Y": y})


@case
def q8_matvec(contest: Contest) -> None:
    x, w, scale = random(28, 32), random(4864, 28, 32, dtype=np.int8), random(4864, 28)
    y = zeros(4864)
    contest.expect(y, np.einsum("jbp,jb,bp->j", f64(w), f64(scale), f64(x)))
    contest.kernel(x, w, scale, y)
    contest.plain_peer(x, w, scale, y)


def q4_product(x: Array, packed: Array, scale: Array) -> Array:
    """Each byte holds two weights, the first in its low half. Blocks of 32 share a scale."""
    w = (f64(np.stack([packed & 15, packed >> 4], -1)) - 8).reshape(*scale.shape, 32)
    return np.einsum("jbp,jb,bp->j", w, f64(scale), f64(x).reshape(-1, 32))


def q4_peer(contest: Contest, x: Array, packed: Array, scale: Array, y: Array, level: int) -> None:
    """`level` is onnxruntime's accuracy level: 0 for f32 activations, and 4 for int8."""
    sizes = {"K": x.size, "N": y.size, "bits": 4, "block_size": 32, "accuracy_level": level}
    nodes = [node("MatMulNBits", "X W Scale", "Y", domain=MICROSOFT, **sizes)]
    constants = {"W": packed.reshape(*scale.shape, 16), "Scale": scale.ravel()}
    onnx_peer(contest, nodes, {"X": x.reshape(1, -1)}, constants, {"Y": y[None]})


@case
def q4_matvec(contest: Contest) -> None:
    x, w, scale, y = random(896), random(4864, 448, dtype=np.uint8), random(4864, 28), zeros(4864)
    contest.expect(y, q4_product(x, w, scale))
    contest.kernel(x, w, scale, y)
    q4_peer(contest, x, w, scale, y, level=0)


@case
def q4_matvec_int8_activations(contest: Contest) -> None:
    x, w, scale = random(28, 32), random(4864, 28, 16, dtype=np.uint8), random(4864, 28)
    y = zeros(4864)
    contest.expect(y, q4_product(x, w, scale), tolerance=1e-2)
    contest.kernel(x, w, scale, y)
    q4_peer(contest, x, w, scale, y, level=4)
