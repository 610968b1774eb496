"""Whole pipelines, beside the same algorithms under Halide's autoschedulers, and an FFT."""

from collections.abc import Callable

import numpy as np
import scipy.fft
from runner.case import Case, SetUp, case_decorator
from runner.contest import Contest
from runner.native import Array
from runner.problem import Problem, View, compact
from scipy import ndimage

from . import pipeline_references as references
from .arrays import HEIGHT, WIDTH, aligned, random, zeros

CASES: list[Case] = []
case = case_decorator(CASES, "pipelines")
GAMMA = 2.2


def halide_case(*views: View) -> Callable[[SetUp], SetUp]:
    """Registers a case whose pipeline of the same name Halide compiles for these tensors."""

    def register(set_up: SetUp) -> SetUp:
        name = set_up.__name__
        CASES.append(
            Case("pipelines", name, __name__, set_up, ("halide",), Problem(name, name, views))
        )
        return set_up

    return register


def picture(*shape: int) -> Array:
    """Smooth regions with some noise, from 0 to 1."""
    smooth = ndimage.gaussian_filter(random(*shape), 8, axes=(-2, -1))
    return aligned((0.5 + 8 * smooth + 0.05 * random(*shape)).clip(0, 1))


def enter_filter(contest: Contest, x: Array, reference: Array, tolerance: float) -> None:
    y = zeros(*x.shape)
    contest.expect(y, reference, tolerance)
    contest.kernel(x, y)
    contest.generated_peers([x, y])


@halide_case(compact(HEIGHT, WIDTH), compact(HEIGHT, WIDTH))
def bilateral_grid(contest: Contest) -> None:
    x = picture(HEIGHT, WIDTH)
    # Rounding can move a pixel that lies between two cells of the grid.
    enter_filter(contest, x, references.bilateral_grid(x), tolerance=1e-2)


@halide_case(compact(3, 480, 640), compact(3, 480, 640))
def nl_means(contest: Contest) -> None:
    x = picture(3, 480, 640)
    enter_filter(contest, x, references.nl_means(x), tolerance=1e-4)


@halide_case(compact(HEIGHT, WIDTH), compact(HEIGHT, WIDTH))
def local_laplacian(contest: Contest) -> None:
    x = picture(HEIGHT, WIDTH)
    enter_filter(contest, x, references.local_laplacian(x), tolerance=1e-4)


@halide_case(
    compact(HEIGHT + 8, WIDTH + 8, dtype="u16"),
    compact(3, 4, dtype="i16"),
    compact(1),
    compact(HEIGHT, WIDTH, 3, dtype="u8"),
)
def camera_pipe(contest: Contest) -> None:
    raw = aligned(1023 * picture(HEIGHT + 8, WIDTH + 8), np.uint16)
    matrix = aligned([[410, -110, -44, 0], [-60, 370, -54, 0], [10, -140, 386, -512]], np.int16)
    y = zeros(HEIGHT, WIDTH, 3, dtype=np.uint8)
    # An entry of the tone curve may round the other way, and sharpening doubles that.
    contest.expect(y, references.camera_pipe(GAMMA, raw, matrix), tolerance=2)
    contest.kernel(GAMMA, raw, matrix, y)
    contest.generated_peers([raw, matrix, aligned([GAMMA], np.float32), y])


@halide_case(*[compact(480, 640, 3, dtype="u8")] * 2, compact(480, 640, 3))
def lens_blur(contest: Contest) -> None:
    right, y = random(480, 640, 3, dtype=np.uint8), zeros(480, 640, 3)
    # Each band of rows has one exact disparity, so that rounding cannot change a depth.
    rows, columns = np.indices((480, 640))
    left = aligned(right[rows, np.minimum(columns + 2 * (rows // 16), 639)])
    contest.expect(y, references.lens_blur(left, right))
    contest.kernel(left, right, y)
    contest.generated_peers([left, right, y])


@case
def fft(contest: Contest) -> None:
    x, y = random(256, 1024, 2), zeros(256, 1024, 2)
    z, n = x.view(np.complex64)[..., 0], np.arange(1024)
    contest.expect(y, (z @ np.exp(-2j * np.pi * np.outer(n, n) / 1024))[..., None].view(np.float64))
    contest.kernel(x, y)
    threads = contest.settings.threads
    contest.peer("scipy", lambda: scipy.fft.fft(z, workers=threads).view(np.float32), returns=True)
