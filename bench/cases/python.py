"""What the Python package itself costs, beside numba: a short call, and starting up."""

import functools
import os
import subprocess
import sys

import numba
import numpy as np
from runner.case import Case, case_decorator
from runner.contest import Contest
from runner.native import Array
from runner.results import OURS
from runner.workspace import KERNELS, OUTPUT

from .arrays import random, zeros

CASES: list[Case] = []
case = case_decorator(CASES, "python")
SOURCE = KERNELS / "python" / "twice.te"


@numba.njit
def fill_twice(x: Array, y: Array) -> None:
    for i in range(x.size):
        y[i] = 2 * x[i]


@numba.njit
def twice(x: Array) -> Array:
    return np.float32(2) * x


@case
def call(contest: Contest) -> None:
    x, y = random(8), zeros(8)
    contest.expect(y, 2 * x)
    contest.kernel(x, y, source=SOURCE)
    contest.peer("numba", functools.partial(fill_twice, x, y))


@case
def call_and_allocate(contest: Contest) -> None:
    x = random(8)
    contest.expect(zeros(8), 2 * x)
    contest.enter(OURS, lambda: contest.bound_kernel(SOURCE, "twice", x), returns=True)
    contest.peer("numba", functools.partial(twice, x), returns=True)


@case
def start(contest: Contest) -> None:
    """A whole process: `import stridegen` and a cached `compile`, beside `import numba` alone."""
    environment = os.environ | {
        "STRIDEGEN_CACHE": str(OUTPUT / "objects"),
        "PYTHONPYCACHEPREFIX": str(OUTPUT / "bytecode"),  # as pip would have compiled it for both
    }
    environment.pop("PYTHONDONTWRITEBYTECODE", None)

    def status_of(program: str) -> int:
        return subprocess.run([sys.executable, "-c", program], env=environment).returncode

    contest.expect(zeros(dtype=np.int32), np.array(0))
    ours = f"import stridegen; stridegen.compile({SOURCE.read_text()!r})"
    contest.enter(OURS, lambda: lambda: status_of(ours), returns=True)
    contest.peer("numba", lambda: status_of("import numba"), returns=True)
