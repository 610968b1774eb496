"""Sorts, general scans, and the elementwise functions."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from runner.case import Case, case_decorator
from runner.contest import Contest
from runner.native import Array
from runner.workspace import KERNELS
from scipy.special import expit

from .arrays import HEIGHT, WIDTH, aligned, f64, random, weights, zeros
from .onnx_peer import node, onnx_peer

CASES: list[Case] = []
case = case_decorator(CASES, "language")
COUNT = 65_536  # of a function's arguments, which so stay in the cache


def enter_sort(contest: Contest, x: Array) -> None:
    y = zeros(*x.shape)
    contest.expect(y, np.sort(x, kind="stable"), tolerance=0)
    contest.kernel(x, y)

    def with_numpy() -> None:
        y[...] = x
        y.sort()

    contest.peer("numpy", with_numpy)


@case
def sort_whole(contest: Contest) -> None:
    enter_sort(contest, random(1_000_000))


@case
def sort_rows(contest: Contest) -> None:
    enter_sort(contest, random(1000, 1000))


@case
def median_3x3(contest: Contest) -> None:
    x, y = random(HEIGHT, WIDTH, dtype=np.uint8), zeros(HEIGHT, WIDTH, dtype=np.uint8)
    windows = sliding_window_view(np.pad(x, 1, "edge"), (3, 3))
    contest.expect(y, np.median(windows, axis=(2, 3)))
    contest.kernel(x, y)
    contest.peer("opencv", lambda: cv2.medianBlur(x, 3, y))


def enter_lstm(contest: Contest, batch: int, steps: int = 64, size: int = 256) -> None:
    x, y = random(steps, batch, size), zeros(steps, batch, size)
    w, r, bias = weights(4 * size, size), weights(4 * size, size), random(4 * size)
    states = [np.zeros((batch, size))]
    cell = np.zeros((batch, size))
    for step in f64(x):
        admit, emit, keep, new = np.split(step @ w.T + states[-1] @ r.T + bias, 4, axis=1)
        cell = expit(keep) * cell + expit(admit) * np.tanh(new)
        states.append(expit(emit) * np.tanh(cell))
    contest.expect(y, np.stack(states[1:]))

    by_gate = w.reshape(4, size, size), r.reshape(4, size, size), bias.reshape(4, size)
    contest.kernel(x, *by_gate, y, source=KERNELS / "language" / "lstm.te")
    # ONNX has an axis of directions, and a second bias for R.
    constants = {"W": w[None], "R": r[None], "B": np.pad(bias, (0, 4 * size))[None]}
    layer = node("LSTM", "X W R B", "Y", hidden_size=size)
    onnx_peer(contest, [layer], {"X": x}, constants, {"Y": y.reshape(steps, 1, batch, size)})


@case
def lstm_batch_1(contest: Contest) -> None:
    enter_lstm(contest, batch=1)


@case
def lstm_batch_32(contest: Contest) -> None:
    enter_lstm(contest, batch=32)


@case
def edit_distance(contest: Contest) -> None:
    a, b = (aligned(random(2000, dtype=np.uint8) % 4) for _ in range(2))
    y = zeros(dtype=np.int32)
    row = columns = np.arange(len(b) + 1)
    for letter in a:
        row = np.append(row[0] + 1, np.minimum(row[1:] + 1, row[:-1] + (b != letter)))
        row = np.minimum.accumulate(row - columns) + columns  # any number of insertions
    contest.expect(y, np.asarray(row[-1]))
    contest.kernel(a, b, y)
    contest.plain_peer(a, b, y)


def add_function(name: str, function: np.ufunc, low: float, high: float) -> None:
    """A case whose arguments lie evenly from `low` to `high`."""

    def set_up(contest: Contest) -> None:
        middle, radius = (low + high) / 2, (high - low) / 2
        arguments = [aligned(middle + radius * random(COUNT)) for _ in range(function.nin)]
        y = zeros(COUNT)
        contest.expect(y, function(*map(f64, arguments)), tolerance=1e-6)
        contest.kernel(*arguments, y)
        contest.peer("numpy", lambda: function(*arguments, out=y))

    CASES.append(Case("language", f"{name}_f32", __name__, set_up))


add_function("log1p", np.log1p, -0.9, 10)
add_function("expm1", np.expm1, -3, 3)
add_function("log2", np.log2, 0.01, 100)
add_function("exp2", np.exp2, -5, 5)
add_function("tan", np.tan, -1.5, 1.5)
add_function("asin", np.arcsin, -1, 1)
add_function("acos", np.arccos, -1, 1)
add_function("atan", np.arctan, -10, 10)
add_function("atan2", np.arctan2, -10, 10)
add_function("sinh", np.sinh, -5, 5)
add_function("cosh", np.cosh, -5, 5)
add_function("hypot", np.hypot, -10, 10)
add_function("trunc", np.trunc, -100, 100)
add_function("copysign", np.copysign, -10, 10)


@case
def isinf_f32(contest: Contest) -> None:
    x, y = random(COUNT), zeros(COUNT, dtype=np.bool_)
    is_far = np.abs(x) > 0.9
    x[is_far] *= np.inf
    contest.expect(y, is_far)
    contest.kernel(x, y)
    contest.peer("numpy", lambda: np.isinf(x, out=y))


@case
def popcount_u32(contest: Contest) -> None:
    x, y = random(COUNT, dtype=np.uint32), zeros(COUNT, dtype=np.uint8)
    contest.expect(y, np.unpackbits(x.view(np.uint8)).reshape(COUNT, 32).sum(1))
    contest.kernel(x, y)
    contest.peer("numpy", lambda: np.bitwise_count(x, out=y))


@case
def clz_u32(contest: Contest) -> None:
    x = aligned(random(COUNT, dtype=np.uint32) >> random(COUNT, dtype=np.uint32) % 32)
    y = zeros(COUNT, dtype=np.uint32)
    contest.expect(y, 32 - np.frexp(f64(x))[1])
    contest.kernel(x, y)
    contest.plain_peer(x, y)
