"""Everyday kernels of vision models, at real sizes, with weights as a checkpoint stores them."""

import numpy as np
from runner.case import Case, case_decorator
from runner.contest import Contest

from .arrays import aligned, f64, random, zeros
from .onnx_peer import MICROSOFT, node, on_nhwc, onnx_peer
from .references import convolved, nchw, nhwc, silu, standardised, windows

CASES: list[Case] = []
case = case_decorator(CASES, "everyday/vision")


@case
def conv3x3_nchw_7x7_map(contest: Contest) -> None:
    x, w, b, y = random(1, 512, 7, 7), random(512, 512, 3, 3), random(512), zeros(1, 512, 7, 7)
    contest.expect(y, np.maximum(convolved(x, w, pad=1) + b[:, None, None], 0))
    contest.kernel(x, w, b, y)
    nodes = [node("Conv", "X W B", "S", pads=[1] * 4), node("Relu", "S", "Y")]
    onnx_peer(contest, nodes, {"X": x}, {"W": w, "B": b}, {"Y": y})


@case
def conv3x3_nhwc(contest: Contest) -> None:
    x, w, b, y = random(1, 14, 14, 256), random(256, 3, 3, 256), random(256), zeros(1, 14, 14, 256)
    contest.expect(y, np.maximum(nhwc(convolved(nchw(x), nchw(w), pad=1)) + b, 0))
    contest.kernel(x, w, b, y)
    nodes = on_nhwc(node("Conv", "A W B", "S", pads=[1] * 4), node("Relu", "S", "Z"))
    onnx_peer(contest, nodes, {"X": x}, {"W": nchw(w), "B": b}, {"Y": y})


@case
def stem7x7_stride2(contest: Contest) -> None:
    x, w, b, y = random(1, 3, 224, 224), random(64, 3, 7, 7), random(64), zeros(1, 64, 112, 112)
    contest.expect(y, np.maximum(convolved(x, w, stride=2, pad=3) + b[:, None, None], 0))
    contest.kernel(x, w, b, y)
    nodes = [node("Conv", "X W B", "S", pads=[3] * 4, strides=[2, 2]), node("Relu", "S", "Y")]
    onnx_peer(contest, nodes, {"X": x}, {"W": w, "B": b}, {"Y": y})


@case
def patch_embedding(contest: Contest) -> None:
    x, w, b, y = random(1, 3, 224, 224), random(384, 3, 16, 16), random(384), zeros(1, 14, 14, 384)
    contest.expect(y, nhwc(convolved(x, w, stride=16)) + b)
    contest.kernel(x, w, b, y)
    nodes = [
        node("Conv", "X W B", "S", strides=[16, 16]),
        node("Transpose", "S", "Y", perm=[0, 2, 3, 1]),
    ]
    onnx_peer(contest, nodes, {"X": x}, {"W": w, "B": b}, {"Y": y})


@case
def depthwise3x3_nchw(contest: Contest) -> None:
    x, w, b, y = random(1, 192, 28, 28), random(192, 3, 3), random(192), zeros(1, 192, 28, 28)
    contest.expect(y, (convolved(x, w[:, None], pad=1, groups=192) + b[:, None, None]).clip(0, 6))
    contest.kernel(x, w, b, y)
    nodes = [node("Conv", "X W B", "S", pads=[1] * 4, group=192), node("Clip", "S Low High", "Y")]
    constants = {"W": w[:, None], "B": b, "Low": np.float32(0), "High": np.float32(6)}
    onnx_peer(contest, nodes, {"X": x}, constants, {"Y": y})


@case
def transposed_conv2x2(contest: Contest) -> None:
    x, w, b, y = random(1, 128, 32, 32), random(128, 64, 2, 2), random(64), zeros(1, 64, 64, 64)
    upsampled = np.einsum("ncyx,coij->noyixj", f64(x), f64(w), optimize=True)
    contest.expect(y, upsampled.reshape(y.shape) + b[:, None, None])
    contest.kernel(x, w, b, y)
    nodes = [node("ConvTranspose", "X W B", "Y", strides=[2, 2])]
    onnx_peer(contest, nodes, {"X": x}, {"W": w, "B": b}, {"Y": y})


@case
def average_pool2x2(contest: Contest) -> None:
    x, y = random(1, 256, 28, 28), zeros(1, 256, 14, 14)
    contest.expect(y, windows(x, 2, stride=2, pad=0).mean((4, 5)))
    contest.kernel(x, y)
    nodes = [node("AveragePool", "X", "Y", kernel_shape=[2, 2], strides=[2, 2])]
    onnx_peer(contest, nodes, {"X": x}, {}, {"Y": y})
    contest.plain_peer(x, y)


@case
def global_pool(contest: Contest) -> None:
    x, y = random(4, 2048, 7, 7), zeros(4, 2048)
    contest.expect(y, f64(x).mean((2, 3)))
    contest.kernel(x, y)
    nodes = [node("GlobalAveragePool", "X", "Y")]
    onnx_peer(contest, nodes, {"X": x}, {}, {"Y": y.reshape(4, 2048, 1, 1)})
    contest.plain_peer(x, y)


@case
def batchnorm_relu(contest: Contest) -> None:
    x, y = random(1, 512, 14, 14), zeros(1, 512, 14, 14)
    gain, bias, mean, variance = random(512), random(512), random(512), aligned(random(512) + 1.5)
    normalised = (nhwc(f64(x)) - mean) / np.sqrt(f64(variance) + 1e-5)
    contest.expect(y, nchw(np.maximum(normalised * gain + bias, 0)))
    contest.kernel(x, gain, bias, mean, variance, y)
    nodes = [node("BatchNormalization", "X G B M V", "S"), node("Relu", "S", "Y")]
    onnx_peer(contest, nodes, {"X": x}, {"G": gain, "B": bias, "M": mean, "V": variance}, {"Y": y})
    contest.plain_peer(x, gain, bias, mean, variance, y)


@case
def group_norm_silu(contest: Contest) -> None:
    x, gain, bias, y = random(1, 640, 32, 32), random(640), random(640), zeros(1, 640, 32, 32)
    normalised = standardised(f64(x).reshape(32, -1), 1e-5).reshape(x.shape)
    contest.expect(y, silu(normalised * gain[:, None, None] + bias[:, None, None]))
    contest.kernel(x, gain, bias, y)
    nodes = [
        node("Reshape", "X Groups", "A"),
        node("InstanceNormalization", "A Ones Zeros", "N"),
        node("Reshape", "N Shape", "P"),
        node("Mul", "P Gain", "Q"),
        node("Add", "Q Bias", "T"),
        node("Sigmoid", "T", "S"),
        node("Mul", "T S", "Y"),
    ]
    constants = {
        "Groups": np.array([1, 32, -1]),
        "Shape": np.array(x.shape),
        "Ones": np.ones(32, np.float32),
        "Zeros": zeros(32),
        "Gain": gain[:, None, None],
        "Bias": bias[:, None, None],
    }
    onnx_peer(contest, nodes, {"X": x}, constants, {"Y": y})


@case
def window_scores(contest: Contest) -> None:
    q, k, y = random(192, 49, 32), random(192, 49, 32), zeros(192, 49, 49)
    contest.expect(y, np.einsum("bip,bjp->bij", f64(q), f64(k)))
    contest.kernel(q, k, y)
    nodes = [node("FusedMatMul", "Q K", "Y", domain=MICROSOFT, transB=1)]
    onnx_peer(contest, nodes, {"Q": q, "K": k}, {}, {"Y": y})
    contest.peer("numpy", lambda: np.matmul(q, k.swapaxes(1, 2), out=y))
