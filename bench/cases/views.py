"""Everyday kernels on views. Each is `strided`, and learns the strides only when it is called."""

import cv2
import numpy as np
from runner.case import Case, case_decorator
from runner.contest import Contest

from .arrays import HEIGHT, WIDTH, f64, random, zeros
from .references import five_point_mean, luma, nchw

CASES: list[Case] = []
case = case_decorator(CASES, "everyday/views")


@case
def crop_difference(contest: Contest) -> None:
    a = random(HEIGHT, WIDTH, 3, dtype=np.uint8)[100:820, 301:1581]
    b = random(HEIGHT, WIDTH, 3, dtype=np.uint8)[103:823, 298:1578]
    y = zeros(*a.shape, dtype=np.uint8)
    contest.expect(y, np.abs(a.astype(np.int32) - b))
    contest.kernel(a, b, y)
    contest.peer("opencv", lambda: cv2.absdiff(a, b, y))


@case
def crop_channel_sums(contest: Contest) -> None:
    x, sums = random(HEIGHT, WIDTH, 3, dtype=np.uint8)[100:820, 301:1581], zeros(3, dtype=np.uint32)
    contest.expect(sums, x.sum((0, 1)))
    contest.kernel(x, sums)
    contest.peer("opencv", lambda: cv2.sumElems(x)[:3], returns=True)


@case
def bgr_to_gray(contest: Contest) -> None:
    bgr, y = random(HEIGHT, WIDTH, 3, dtype=np.uint8), zeros(HEIGHT, WIDTH, dtype=np.uint8)
    contest.expect(y, luma(bgr[:, :, ::-1]), tolerance=1)
    contest.kernel(bgr[:, :, ::-1], y)
    contest.peer("opencv", lambda: cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY, y))


@case
def planes_to_pixels(contest: Contest) -> None:
    planes, y = random(3, HEIGHT, WIDTH, dtype=np.uint8), zeros(HEIGHT, WIDTH, 3, dtype=np.uint8)
    x, each_plane = planes.transpose(1, 2, 0), list(planes)
    contest.expect(y, x.copy())
    contest.kernel(x, y)
    contest.peer("opencv", lambda: cv2.merge(each_plane, y))


@case
def nhwc_to_nchw_rgb(contest: Contest) -> None:
    x, y = nchw(random(8, 224, 224, 3)), zeros(8, 3, 224, 224)
    contest.expect(y, x.copy(), tolerance=0)
    contest.kernel(x, y)
    contest.peer("numpy", lambda: np.copyto(y, x))
    contest.plain_peer(x, y)


@case
def fortran_stencil(contest: Contest) -> None:
    u, v = random(1002, 1002, dtype=np.float64).T, zeros(1000, 1000, dtype=np.float64).T
    contest.expect(v, five_point_mean(u), tolerance=1e-12)
    contest.kernel(u, v)
    contest.plain_peer(u, v)


@case
def record_fields(contest: Contest) -> None:
    records, energy = random(250_000, 4), zeros(250_000)
    vx, vy, vz, mass = records.T
    contest.expect(energy, mass * (f64(records[:, :3]) ** 2).sum(1) / 2)
    contest.kernel(vx, vy, vz, mass, energy)
    contest.plain_peer(records, energy)


@case
def stereo_channel_power(contest: Contest) -> None:
    left, y = random(1000, 1024, 2, dtype=np.int16)[:, :, 0], zeros(1000)
    contest.expect(y, (f64(left) ** 2).sum(1))
    contest.kernel(left, y)
    contest.plain_peer(left, y)
