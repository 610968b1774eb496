"""Everyday kernels on pictures."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from runner.case import Case, case_decorator
from runner.contest import Contest
from scipy import ndimage

from .arrays import HEIGHT, WIDTH, aligned, f64, random, zeros
from .references import binomial_blur, luma

CASES: list[Case] = []
case = case_decorator(CASES, "everyday/imaging")
EDGE = cv2.BORDER_REPLICATE


@case
def rgb_to_gray(contest: Contest) -> None:
    x, y = random(HEIGHT, WIDTH, 3, dtype=np.uint8), zeros(HEIGHT, WIDTH, dtype=np.uint8)
    contest.expect(y, luma(x), tolerance=1)
    contest.kernel(x, y)
    contest.peer("opencv", lambda: cv2.cvtColor(x, cv2.COLOR_RGB2GRAY, y))
    contest.plain_peer(x, y)


@case
def rgb_to_planar_float(contest: Contest) -> None:
    x, y = random(640, 640, 3, dtype=np.uint8), zeros(3, 640, 640)
    mean = aligned([124, 116, 104], np.float32)
    scale = aligned([1 / 58, 1 / 57, 1 / 57.5], np.float32)
    contest.expect(y, ((f64(x) - mean) * scale).transpose(2, 0, 1))
    contest.kernel(x, mean, scale, y)
    contest.plain_peer(x, mean, scale, y)


@case
def gaussian_5x5(contest: Contest) -> None:
    x, y = random(HEIGHT, WIDTH, dtype=np.uint8), zeros(HEIGHT, WIDTH, dtype=np.uint8)
    contest.expect(y, binomial_blur(x))
    contest.kernel(x, y)
    contest.peer("opencv", lambda: cv2.GaussianBlur(x, (5, 5), 0, y, borderType=EDGE))


@case
def unsharp_rgb(contest: Contest) -> None:
    x = random(HEIGHT, WIDTH, 3, dtype=np.uint8)
    y, soft = aligned(x), aligned(x)
    contest.expect(y, (2 * x.astype(np.int32) - binomial_blur(x)).clip(0, 255))
    contest.kernel(x, y)

    def with_opencv() -> None:
        cv2.GaussianBlur(x, (5, 5), 0, soft, borderType=EDGE)
        cv2.addWeighted(x, 2, soft, -1, 0, y)

    contest.peer("opencv", with_opencv)


@case
def box_filter(contest: Contest) -> None:
    x, y = random(HEIGHT, WIDTH, dtype=np.uint8), zeros(HEIGHT, WIDTH, dtype=np.uint8)
    contest.expect(y, np.rint(ndimage.uniform_filter(f64(x), 11, mode="nearest")), tolerance=1)
    contest.kernel(5, x, y)
    contest.peer("opencv", lambda: cv2.blur(x, (11, 11), y, borderType=EDGE))


@case
def dilate_5x5(contest: Contest) -> None:
    x, y = random(HEIGHT, WIDTH, dtype=np.uint8), zeros(HEIGHT, WIDTH, dtype=np.uint8)
    window = np.ones((5, 5), np.uint8)
    contest.expect(y, ndimage.maximum_filter(x, 5, mode="nearest"))
    contest.kernel(x, y)
    contest.peer("opencv", lambda: cv2.dilate(x, window, y))


@case
def resize_bilinear_rgb(contest: Contest) -> None:
    x, y = random(HEIGHT, WIDTH, 3, dtype=np.uint8), zeros(720, 1280, 3, dtype=np.uint8)
    resized = ndimage.zoom(f64(x), (2 / 3, 2 / 3, 1), order=1, mode="nearest", grid_mode=True)
    contest.expect(y, np.rint(resized), tolerance=1)
    contest.kernel(x, y)
    contest.peer("opencv", lambda: cv2.resize(x, (1280, 720), y, interpolation=cv2.INTER_LINEAR))


@case
def warp_affine(contest: Contest) -> None:
    x, y = random(HEIGHT, WIDTH, dtype=np.uint8), zeros(HEIGHT, WIDTH, dtype=np.uint8)
    m = aligned([[0.96, -0.17, 120], [0.17, 0.96, -130]], np.float32)
    warped = ndimage.affine_transform(f64(x), m[::-1, 1::-1], m[::-1, 2], order=1, mode="nearest")
    contest.expect(y, np.rint(warped), tolerance=1)
    contest.kernel(x, m, y)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    contest.peer("opencv", lambda: cv2.warpAffine(x, m, (WIDTH, HEIGHT), y, flags, EDGE))


@case
def lookup_table(contest: Contest) -> None:
    x, y = random(HEIGHT, WIDTH, dtype=np.uint8), zeros(HEIGHT, WIDTH, dtype=np.uint8)
    table = random(256, dtype=np.uint8)
    contest.expect(y, table[x])
    contest.kernel(x, table, y)
    contest.peer("opencv", lambda: cv2.LUT(x, table, y))
    contest.plain_peer(x, table, y)


@case
def integral_image(contest: Contest) -> None:
    x, y = random(HEIGHT, WIDTH, dtype=np.uint8), zeros(HEIGHT + 1, WIDTH + 1, dtype=np.int32)
    contest.expect(y, np.pad(x, (1, 0)).cumsum(0).cumsum(1))
    contest.kernel(x, y)
    contest.peer("opencv", lambda: cv2.integral(x, y, cv2.CV_32S))


@case
def demosaic(contest: Contest) -> None:
    raw = random(HEIGHT + 2, WIDTH + 2, dtype=np.uint8)
    rgb, with_border = zeros(HEIGHT, WIDTH, 3, dtype=np.uint8), zeros(*raw.shape, 3, dtype=np.uint8)
    colour = np.add.outer(np.arange(HEIGHT + 2) % 2, np.arange(WIDTH + 2) % 2)  # RGGB
    box, cross = np.outer([1, 2, 1], [1, 2, 1]), np.array([[0, 1, 0], [1, 4, 1], [0, 1, 0]])
    planes = [
        ndimage.correlate(raw * (colour == c).astype(np.int32), taps)
        for c, taps in enumerate([box, cross, box])
    ]
    contest.expect(rgb, (np.dstack(planes)[1:-1, 1:-1] + 2) >> 2, tolerance=1)
    contest.kernel(raw, rgb)
    code = cv2.COLOR_BayerRGGB2RGB
    contest.peer("opencv", lambda: cv2.cvtColor(raw, code, with_border)[1:-1, 1:-1], returns=True)


@case
def block_match(contest: Contest) -> None:
    now, before = random(240, 320, dtype=np.uint8), random(256, 336, dtype=np.uint8)
    best = zeros(15, 20, dtype=np.int32)
    shifted = sliding_window_view(before, now.shape)[:16, :16].astype(np.int16)
    contest.expect(best, np.abs(shifted - now).reshape(256, 15, 16, 20, 16).sum((2, 4)).argmin(0))
    contest.kernel(now, before, best)
    contest.plain_peer(now, before, best)


@case
def iir_blur(contest: Contest) -> None:
    x, y = random(HEIGHT, WIDTH), zeros(HEIGHT, WIDTH)
    blurred = f64(x)
    for rows in blurred, blurred[::-1], blurred.T, blurred.T[::-1]:
        for i in range(1, len(rows)):
            rows[i] = 0.25 * rows[i] + 0.75 * rows[i - 1]
    contest.expect(y, blurred)
    contest.kernel(0.25, x, y)
    contest.plain_peer(x, y)
