"""Equivalent spellings of one computation, which an ideal compiler would run at one speed.

Each case times all the kernels of its file in bench/kernels/spellings.
"""

import functools
import re

import numpy as np
from runner.case import Case, case_decorator
from runner.contest import Contest
from runner.native import Array
from runner.results import SPELLINGS
from runner.workspace import KERNELS
from scipy.spatial.distance import cdist

from .arrays import HEIGHT, WIDTH, f64, random, zeros
from .references import binomial_blur, convolved, nchw, nhwc, softmax

CASES: list[Case] = []
case = case_decorator(CASES, SPELLINGS)


def enter_spellings(contest: Contest, inputs: list[Array], reference: Array) -> None:
    source = KERNELS / SPELLINGS / f"{contest.case.name}.te"
    output = zeros(*reference.shape, dtype=inputs[0].dtype)
    contest.expect(output, reference)

    for name in re.findall(r"^kernel (\w+)", source.read_text(), re.MULTILINE):
        contest.enter(name, functools.partial(contest.bound_kernel, source, name, *inputs, output))


@case
def scaled_matmul(contest: Contest) -> None:
    a, b = random(512, 512), random(512, 512)
    enter_spellings(contest, [a, b], f64(a) @ b / 8)


@case
def causal_matmul(contest: Contest) -> None:
    a, b = random(512, 512), random(512, 512)
    enter_spellings(contest, [a, b], np.tril(f64(a)) @ b)


@case
def squared_distances(contest: Contest) -> None:
    a, b = random(512, 512), random(512, 512)
    enter_spellings(contest, [a, b], cdist(a, b.T, "sqeuclidean"))


@case
def conv3x3(contest: Contest) -> None:
    x, w = random(28, 28, 128), random(3, 3, 128, 128)
    reference = nhwc(convolved(nchw(x[None]), w.transpose(3, 2, 0, 1), pad=1))[0]
    enter_spellings(contest, [x, w], reference)


@case
def rgba_blur(contest: Contest) -> None:
    x = random(HEIGHT, WIDTH, 4, dtype=np.uint8)
    enter_spellings(contest, [x], binomial_blur(x))


@case
def interleave_rgb(contest: Contest) -> None:
    x = random(3, HEIGHT, WIDTH, dtype=np.uint8)
    enter_spellings(contest, [x], x.transpose(1, 2, 0).copy())


@case
def row_softmax(contest: Contest) -> None:
    x = random(1024, 1024)
    enter_spellings(contest, [x], softmax(f64(x)))


@case
def plane_sums(contest: Contest) -> None:
    x = random(2048, 14, 14)
    enter_spellings(contest, [x], f64(x).sum((1, 2)))
