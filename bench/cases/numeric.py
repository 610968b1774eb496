"""Everyday kernels of scientific computing."""

import numba
import numpy as np
from runner.case import Case, case_decorator
from runner.contest import Contest
from runner.native import Array
from scipy import sparse, special
from scipy.spatial.distance import cdist

from .arrays import aligned, f64, random, zeros
from .references import five_point_mean

CASES: list[Case] = []
case = case_decorator(CASES, "everyday/numeric")
F64_TOLERANCE = 1e-12


@case
def jacobi_2d(contest: Contest) -> None:
    u, v = random(1000, 1000, dtype=np.float64), zeros(1000, 1000, dtype=np.float64)
    relaxed = u.copy()
    relaxed[1:-1, 1:-1] = five_point_mean(u)
    contest.expect(v, relaxed, F64_TOLERANCE)
    contest.kernel(u, v)
    contest.plain_peer(u, v)


@numba.njit(fastmath=True, error_model="numpy")
def accelerate(position: Array, mass: Array, acceleration: Array) -> None:
    x, y, z = position[:, 0].copy(), position[:, 1].copy(), position[:, 2].copy()
    for i in range(len(position)):
        ax = ay = az = np.float32(0)
        for j in range(len(position)):
            dx, dy, dz = x[j] - x[i], y[j] - y[i], z[j] - z[i]
            r = np.float32(1) / np.sqrt(dx * dx + dy * dy + dz * dz + np.float32(0.01))
            s = mass[j] * r * r * r
            ax, ay, az = ax + s * dx, ay + s * dy, az + s * dz
        acceleration[i, 0], acceleration[i, 1], acceleration[i, 2] = ax, ay, az


@case
def n_body(contest: Contest) -> None:
    position, mass, acceleration = random(2048, 3), aligned(random(2048) + 1), zeros(2048, 3)
    d = f64(position)[None] - position[:, None]
    pull = mass * ((d * d).sum(2) + 0.01) ** -1.5
    contest.expect(acceleration, np.einsum("ijc,ij->ic", d, pull))
    contest.kernel(position, mass, acceleration)
    contest.peer("numba", lambda: accelerate(position, mass, acceleration))


@case
def pairwise_distances(contest: Contest) -> None:
    a, b, d = random(1000, 64), random(1000, 64), zeros(1000, 1000)
    contest.expect(d, cdist(a, b))
    contest.kernel(a, b, d)
    contest.plain_peer(a, b, d)
    contest.peer(
        "numpy", lambda: np.sqrt((a * a).sum(1)[:, None] + (b * b).sum(1) - 2 * a @ b.T, out=d)
    )


@case
def batched_3x3_f64(contest: Contest) -> None:
    a, b, c = (random(50_000, 3, 3, dtype=np.float64) for _ in range(3))
    contest.expect(c, a @ b, F64_TOLERANCE)
    contest.kernel(a, b, c)
    contest.plain_peer(a, b, c)


@case
def matmul_f64(contest: Contest) -> None:
    a, b, c = (random(500, 500, dtype=np.float64) for _ in range(3))
    contest.expect(c, np.einsum("ip,pj->ij", a, b), F64_TOLERANCE)
    contest.kernel(a, b, c)
    contest.peer("numpy", lambda: np.matmul(a, b, out=c))


@case
def complex_multiply(contest: Contest) -> None:
    a, b, c = (random(2**18, 2) for _ in range(3))
    za, zb, zc = (each.view(np.complex64) for each in (a, b, c))
    contest.expect(c, (za.astype(complex) * zb).view(np.float64))
    contest.kernel(a, b, c)
    contest.peer("numpy", lambda: np.multiply(za, zb, out=zc))


@case
def polynomial(contest: Contest) -> None:
    x, y = random(10**6, dtype=np.float64), zeros(10**6, dtype=np.float64)
    coefficients = random(10, dtype=np.float64)
    contest.expect(y, np.polyval(coefficients, x), F64_TOLERANCE)
    contest.kernel(x, coefficients, y)
    contest.plain_peer(x, coefficients, y)


@case
def cumsum(contest: Contest) -> None:
    x, y = random(10**6, dtype=np.float64), zeros(10**6, dtype=np.float64)
    contest.expect(y, f64(x.cumsum(dtype=np.longdouble)), tolerance=1e-10)
    contest.kernel(x, y)
    contest.peer("numpy", lambda: np.cumsum(x, out=y))
    contest.plain_peer(x, y)


@case
def unit_vectors(contest: Contest) -> None:
    x, y = random(300_000, 3), zeros(300_000, 3)
    contest.expect(y, x / np.linalg.norm(f64(x), axis=1, keepdims=True))
    contest.kernel(x, y)
    contest.plain_peer(x, y)


@case
def csr_matvec(contest: Contest) -> None:
    n = 100_000
    counts = random(n, dtype=np.uint8) % 9 + 3
    starts, rows = aligned(np.pad(counts.cumsum(), (1, 0)), np.int32), np.arange(n).repeat(counts)
    columns = aligned((rows + random(len(rows), dtype=np.int8)) % n, np.int32)
    values, x, y = (random(size, dtype=np.float64) for size in (len(rows), n, n))
    matrix = sparse.csr_array((values, columns, starts), (n, n))
    contest.expect(y, np.bincount(rows, values * x[columns]), F64_TOLERANCE)
    contest.kernel(starts, columns, values, x, y)
    contest.peer("scipy", lambda: matrix @ x, returns=True)


@case
def black_scholes(contest: Contest) -> None:
    spot, strike, years = (
        aligned(middle + radius * random(200_000, dtype=np.float64))
        for middle, radius in [(100, 40), (100, 40), (1.1, 1)]
    )
    calls, puts = zeros(200_000, dtype=np.float64), zeros(200_000, dtype=np.float64)
    spread, cash = 0.3 * np.sqrt(years), strike * np.exp(-0.02 * years)
    d = np.log(spot / cash) / spread + spread / 2
    contest.expect(calls, spot * special.ndtr(d) - cash * special.ndtr(d - spread), F64_TOLERANCE)
    contest.expect(puts, cash * special.ndtr(spread - d) - spot * special.ndtr(-d), F64_TOLERANCE)
    contest.kernel(spot, strike, years, calls, puts)
    contest.plain_peer(spot, strike, years, calls, puts)
