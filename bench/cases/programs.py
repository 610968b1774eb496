"""Kernels from real programs, which were written after the tiler to see how well it generalises."""

import cv2
import numba
import numpy as np
import scipy.signal
from runner.case import Case, case_decorator
from runner.contest import Contest
from runner.native import Array

from .arrays import aligned, f64, random, zeros
from .onnx_peer import node, on_nhwc, onnx_peer
from .references import convolved, softmax, windows

CASES: list[Case] = []
case = case_decorator(CASES, "programs")
compiled = numba.njit(fastmath=True, error_model="numpy")
H, W = 1080, 1920

# ---- Reductions ----


@case
def channel_softmax(contest: Contest) -> None:
    x, y = random(1, 21, 128, 128), zeros(1, 21, 128, 128)
    contest.expect(y, np.moveaxis(softmax(np.moveaxis(f64(x), 1, -1)), -1, 1))
    contest.kernel(x, y)
    onnx_peer(contest, [node("Softmax", "X", "Y", axis=1)], {"X": x}, {}, {"Y": y})


@case
def class_softmax(contest: Contest) -> None:
    x, y = random(25_000, 10), zeros(25_000, 10)
    contest.expect(y, softmax(f64(x)))
    contest.kernel(x, y)
    onnx_peer(contest, [node("Softmax", "X", "Y")], {"X": x}, {}, {"Y": y})


@compiled
def likeliest(x: Array, y: Array) -> None:
    for row in range(x.shape[1]):
        best = x[0, row].copy()
        y[row] = 0
        for c in range(1, len(x)):
            for i in range(len(best)):
                y[row, i] = c if x[c, row, i] > best[i] else y[row, i]
                best[i] = max(best[i], x[c, row, i])


@case
def label_map(contest: Contest) -> None:
    x, y = random(21, 256, 256), zeros(256, 256, dtype=np.uint8)
    contest.expect(y, x.argmax(0))
    contest.kernel(x, y)
    contest.peer("numba", lambda: likeliest(x, y))


@case
def nearest_centre(contest: Contest) -> None:
    centres, wanted = random(64, 32), random(20_000, dtype=np.uint8) % 64
    x, label = aligned(centres[wanted] + random(20_000, 32) / 8), zeros(20_000, dtype=np.int32)
    contest.expect(label, wanted)
    contest.kernel(x, centres, label)
    half_norms = (centres * centres).sum(1) / 2
    contest.peer("numpy", lambda: np.copyto(label, (x @ centres.T - half_norms).argmax(1)))


@case
def covariance(contest: Contest) -> None:
    x, c = random(50_000, 24), zeros(24, 24)
    contest.expect(c, f64(x).T @ x / len(x))
    contest.kernel(x, c)
    contest.peer("numpy", lambda: np.divide(x.T @ x, len(x), out=c))


@compiled
def min_plus(a: Array, y: Array) -> None:
    y[:] = 1e30
    for i in range(len(a)):
        for p in range(len(a)):
            first = a[i, p]
            for j in range(len(a)):
                y[i, j] = min(y[i, j], first + a[p, j])


@case
def shortest_paths(contest: Contest) -> None:
    a, y = random(300, 300), zeros(300, 300)
    contest.expect(y, (a[:, :, None] + a).min(1))
    contest.kernel(a, y)
    contest.peer("numba", lambda: min_plus(a, y))


@compiled
def differing_bits(a: Array, b: Array, d: Array) -> None:
    for i in range(len(a)):
        for j in range(len(b)):
            count = np.int32(0)
            for p in range(a.shape[1]):
                count = np.int32(count + (a[i, p] ^ b[j, p]))
            d[i, j] = count


@case
def hamming_search(contest: Contest) -> None:
    a, b = (aligned(random(500, 256, dtype=np.uint8) & 1) for _ in range(2))
    d = zeros(500, 500, dtype=np.int32)
    contest.expect(d, (a[:, None] ^ b).sum(2))
    contest.kernel(a, b, d)
    contest.peer("numba", lambda: differing_bits(a, b, d))


@compiled
def decimate(x: Array, taps: Array, y: Array) -> None:
    for i in range(len(y)):
        window, total = x[4 * i : 4 * i + len(taps)], np.float32(0)
        for t in range(len(taps)):
            total += window[t] * taps[t]
        y[i] = total


@case
def fir_decimate(contest: Contest) -> None:
    x, taps, y = random(400_064), random(64), zeros(100_000)
    contest.expect(y, np.correlate(f64(x), taps)[:-1:4])
    contest.kernel(x, taps, y)
    contest.peer("numba", lambda: decimate(x, taps, y))


@compiled
def sum_rows(table: Array, ids: Array, y: Array) -> None:
    for i in range(len(ids)):
        total = y[i]
        total[:] = 0
        for t in range(ids.shape[1]):
            row = table[ids[i, t]]
            for j in range(len(total)):
                total[j] += row[j]


@case
def embedding_bag(contest: Contest) -> None:
    table, y = random(20_000, 64), zeros(2048, 64)
    ids = aligned(random(2048, 20, dtype=np.int32) % 20_000)
    contest.expect(y, f64(table)[ids].sum(1))
    contest.kernel(table, ids, y)
    contest.peer("numba", lambda: sum_rows(table, ids, y))


@compiled
def channel_moments(x: Array, mean: Array, variance: Array) -> None:
    mean[:] = variance[:] = 0
    for i in range(len(x)):
        for c in range(len(mean)):
            mean[c] += x[i, c]
    mean /= len(x)
    for i in range(len(x)):
        for c in range(len(mean)):
            variance[c] += (x[i, c] - mean[c]) ** 2
    variance /= len(x)


@case
def batch_statistics(contest: Contest) -> None:
    x, mean, variance = aligned(random(8, 28, 28, 96) + 1), zeros(96), zeros(96)
    contest.expect(mean, f64(x).mean((0, 1, 2)))
    contest.expect(variance, f64(x).var((0, 1, 2)))
    contest.kernel(x, mean, variance)
    contest.peer("numba", lambda: channel_moments(x.reshape(-1, 96), mean, variance))


@compiled
def extremes(points: Array, low: Array, high: Array) -> None:
    x0, y0, z0 = x1, y1, z1 = points[0, 0], points[0, 1], points[0, 2]
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        x0, y0, z0 = min(x0, x), min(y0, y), min(z0, z)
        x1, y1, z1 = max(x1, x), max(y1, y), max(z1, z)
    low[0], low[1], low[2], high[0], high[1], high[2] = x0, y0, z0, x1, y1, z1


@case
def bounding_box(contest: Contest) -> None:
    points, low, high = random(200_000, 3), zeros(3), zeros(3)
    contest.expect(low, points.min(0))
    contest.expect(high, points.max(0))
    contest.kernel(points, low, high)
    contest.peer("numba", lambda: extremes(points, low, high))


@case
def template_match(contest: Contest) -> None:
    cv2.setNumThreads(contest.settings.threads)
    x, patch, y = random(480, 640), random(11, 11), zeros(470, 630)
    views = np.lib.stride_tricks.sliding_window_view(x, patch.shape)
    contest.expect(y, ((views - patch) ** 2).sum((2, 3), dtype=np.float64))
    contest.kernel(x, patch, y)
    contest.peer("opencv", lambda: cv2.matchTemplate(x, patch, cv2.TM_SQDIFF, y))


@case
def biquad_bank(contest: Contest) -> None:
    x, y, feedback = random(8, 48_000), zeros(8, 48_000), np.float32([1, -1.2, 0.5])
    contest.expect(y, scipy.signal.lfilter([1], f64(feedback), f64(x)))
    contest.kernel(x, y)
    one = np.ones(1, np.float32)
    contest.peer("scipy", lambda: scipy.signal.lfilter(one, feedback, x), returns=True)


# ---- Layers of networks ----


@case
def pointwise_conv(contest: Contest) -> None:
    x, w, y = random(1, 96, 14, 14), random(576, 96), zeros(1, 576, 14, 14)
    contest.expect(y, convolved(x, w[..., None, None]))
    contest.kernel(x, w, y)
    onnx_peer(contest, [node("Conv", "X W", "Y")], {"X": x}, {"W": w[..., None, None]}, {"Y": y})
    contest.peer("numpy", lambda: np.matmul(w, x.reshape(96, -1), out=y.reshape(576, -1)))


@case
def grouped_conv(contest: Contest) -> None:
    x, w, y = random(256, 30, 30), random(256, 8, 3, 3), zeros(256, 28, 28)
    contest.expect(y, convolved(x[None], w, groups=32)[0])
    contest.kernel(x, w, y)
    nodes = [node("Conv", "X W", "Y", group=32)]
    onnx_peer(contest, nodes, {"X": x[None]}, {"W": w}, {"Y": y[None]})


@case
def dilated_conv1d(contest: Contest) -> None:
    x, w, y = random(64, 4008), random(64, 64, 3), zeros(64, 4000)
    contest.expect(y, sum(f64(w[..., k]) @ x[:, 4 * k : 4 * k + 4000] for k in range(3)) + 0 * y)
    contest.kernel(x, w, y)
    nodes = [node("Conv", "X W", "Y", dilations=[4])]
    onnx_peer(contest, nodes, {"X": x[None]}, {"W": w}, {"Y": y[None]})


@case
def max_pool_nhwc(contest: Contest) -> None:
    x, y = random(113, 113, 64), zeros(56, 56, 64)
    contest.expect(
        y, windows(x.transpose(2, 0, 1)[None], 3, 2, 0)[0].max((3, 4)).transpose(1, 2, 0)
    )
    contest.kernel(x, y)
    nodes = on_nhwc(node("MaxPool", "A", "Z", kernel_shape=[3, 3], strides=[2, 2]))
    onnx_peer(contest, nodes, {"X": x[None]}, {}, {"Y": y[None]})


@compiled
def depth_to_space(x: Array, y: Array) -> None:
    for c in range(len(y)):
        for row in range(y.shape[1]):
            even, odd = x[4 * c + 2 * (row % 2), row // 2], x[4 * c + 2 * (row % 2) + 1, row // 2]
            out = y[c, row]
            for i in range(len(even)):
                out[2 * i], out[2 * i + 1] = even[i], odd[i]


@case
def pixel_shuffle(contest: Contest) -> None:
    x, y = random(64, 90, 160), zeros(16, 180, 320)
    contest.expect(y, x.reshape(16, 2, 2, 90, 160).transpose(0, 3, 1, 4, 2).reshape(y.shape))
    contest.kernel(x, y)
    contest.peer("numba", lambda: depth_to_space(x, y))


@case
def weight_gradient(contest: Contest) -> None:
    x, delta, gradient = random(256, 512), random(256, 384), zeros(384, 512)
    contest.expect(gradient, f64(delta).T @ x)
    contest.kernel(x, delta, gradient)
    contest.peer("numpy", lambda: np.matmul(delta.T, x, out=gradient))


@case
def packed_linear(contest: Contest) -> None:
    x, w, y = random(8, 768), random(3072, 768), zeros(8, 3072)
    contest.expect(y, f64(x) @ w.T)
    contest.kernel(x, aligned(w.reshape(96, 32, 768).transpose(0, 2, 1)), y)
    onnx_peer(contest, [node("Gemm", "X W", "Y", transB=1)], {"X": x}, {"W": w}, {"Y": y})


@case
def q8_prefill(contest: Contest) -> None:
    x, w, scale = random(64, 24, 32), random(2048, 24, 32, dtype=np.int8), random(2048, 24)
    weights, y = (w * scale[..., None]).reshape(2048, -1), zeros(64, 2048)
    contest.expect(y, f64(x).reshape(64, -1) @ weights.T)
    contest.kernel(x, w, scale, y)
    nodes = [node("Gemm", "X W", "Y", transB=1)]
    onnx_peer(contest, nodes, {"X": x.reshape(64, -1)}, {"W": weights}, {"Y": y})


@case
def sliding_scores(contest: Contest) -> None:
    p, v, y = random(1024, 1024), random(1024, 64), zeros(1024, 64)
    band = np.triu(np.tril(p), -63)
    contest.expect(y, f64(band) @ v)
    contest.kernel(p, v, y)

    def by_blocks() -> None:
        for start in range(0, 1024, 64):
            rows, keys = slice(start, start + 64), slice(max(start - 64, 0), start + 64)
            np.matmul(band[rows, keys], v[keys], out=y[rows])

    contest.peer("numpy", by_blocks)


# ---- Views ----


def copy_contest(contest: Contest, x: Array) -> Array:
    y = zeros(*x.shape, dtype=x.dtype)
    contest.expect(y, x)
    contest.kernel(x, y)
    contest.peer("numpy", lambda: np.copyto(y, x))
    return y


@case
def split_heads(contest: Contest) -> None:
    copy_contest(contest, random(4, 196, 12, 64).transpose(0, 2, 1, 3))


@case
def reverse_axes(contest: Contest) -> None:
    copy_contest(contest, random(12, 14, 16, 18, 20).T)


@case
def transpose_1024(contest: Contest) -> None:
    cv2.setNumThreads(contest.settings.threads)
    x = random(1024, 1024)
    y = copy_contest(contest, x.T)
    contest.peer("opencv", lambda: cv2.transpose(x, y))


@case
def mirror_rgb(contest: Contest) -> None:
    cv2.setNumThreads(contest.settings.threads)
    x = random(H, W, 3, dtype=np.uint8)
    y = copy_contest(contest, x[:, ::-1])
    contest.peer("opencv", lambda: cv2.flip(x, 1, y))


@compiled
def blend(a: Array, b: Array, alpha: Array, y: Array) -> None:
    for i in range(len(alpha)):
        weight = np.uint16(alpha[i])
        for c in range(3):
            mixed = np.uint16(a[3 * i + c] * weight + b[3 * i + c] * (255 - weight) + 127)
            y[3 * i + c] = mixed // np.uint16(255)


@case
def alpha_blend(contest: Contest) -> None:
    a, b, y = (random(720, 1280, 3, dtype=np.uint8) for _ in range(3))
    mask = random(720, 1280, 1, dtype=np.uint8)
    weight = mask.astype(np.int32)
    contest.expect(y, (a * weight + b * (255 - weight) + 127) // 255)
    contest.kernel(a, b, np.broadcast_to(mask, a.shape), y)
    contest.peer("numba", lambda: blend(a.ravel(), b.ravel(), mask.ravel(), y.ravel()))


@case
def green_threshold(contest: Contest) -> None:
    cv2.setNumThreads(contest.settings.threads)
    x, y = random(H, W, 3, dtype=np.uint8), zeros(H, W, dtype=np.uint8)
    contest.expect(y, 255 * (x[..., 1] > 100))
    contest.kernel(x[..., 1], y)
    contest.peer(
        "opencv", lambda: cv2.threshold(cv2.extractChannel(x, 1, y), 100, 255, cv2.THRESH_BINARY, y)
    )


@compiled
def count_values(x: Array, counts: Array) -> None:
    counts[:] = 0
    for row in range(x.shape[0]):
        for i in range(x.shape[1]):
            for c in range(3):
                counts[c, x[row, i, c]] += 1


@case
def crop_histogram(contest: Contest) -> None:
    x, counts = random(H, W, 3, dtype=np.uint8)[100:820, 301:1581], zeros(3, 256, dtype=np.int32)
    contest.expect(counts, np.stack([np.bincount(x[..., c].ravel()) for c in range(3)]))
    contest.kernel(x, counts)
    contest.peer("numba", lambda: count_values(x, counts))


@case
def colour_matrix(contest: Contest) -> None:
    cv2.setNumThreads(contest.settings.threads)
    x, m, y = random(480, 640, 3), random(3, 3), zeros(480, 640, 3)
    contest.expect(y, f64(x) @ m.T)
    contest.kernel(x, m, y)
    contest.peer("opencv", lambda: cv2.transform(x, m, y))
