"""Checks the tiler's cost model: times its candidates, and reports what its choice loses.

A case's sizes are made constants, and `stridegen explain --candidates` lists the best tilings of
each form as schedules. Each is pasted after a copy of the kernel. They race on one thread, together
with the kernel for symbolic sizes, which has only a few variants to choose from.
"""

import functools
import re
from dataclasses import dataclass
from math import prod
from statistics import geometric_mean

import numpy as np
import stridegen
from cases.arrays import random

from .compiler import LIBRARIES, compile_file, cpu_options
from .native import Array
from .timing import Call, min_times
from .workspace import COMPILER, Failure, run

# A candidate is not timed if the model finds it this many times slower than the best.
MAX_PREDICTED_LOSS = 3

PRODUCT = (
    "(A: f32[m, k], B: f32[k, n], out Y: f32[m, n]) { Y[i, j] = sum[p < k](A[i, p] * B[p, j]) }"
)
LINEAR = (
    "(A: f32[m, k], B: f32[n, k], out Y: f32[m, n]) { Y[i, j] = sum[p < k](A[i, p] * B[j, p]) }"
)
MIN_PLUS = (
    "(A: f32[m, k], B: f32[k, n], out Y: f32[m, n]) { Y[i, j] = min[p < k](A[i, p] + B[p, j]) }"
)
BATCHED = """(A: f32[s, m, k], B: f32[s, k, n], out Y: f32[s, m, n]) {
  Y[b, i, j] = sum[p < k](A[b, i, p] * B[b, p, j]) }"""
CONVOLUTION = """(X: f32[ci, h + 2, w + 2], W: f32[co, ci, 3, 3], out Y: f32[co, h, w]) {
  Y[o, y, x] = sum[c < ci, i < 3, j < 3](X[c, y + i, x + j] * W[o, c, i, j]) }"""
ROW_SUMS = "(X: f32[m, n], out Y: f32[m]) { Y[i] = sum[j < n](X[i, j]) }"
COLUMN_SUMS = "(X: f32[m, n], out Y: f32[n]) { Y[j] = sum[i < m](X[i, j]) }"
FILTER = "(X: f32[n + k], H: f32[k], out Y: f32[n]) { Y[i] = sum[t < k](X[i + t] * H[t]) }"
FORCES = """(P: f32[n, 3], out Y: f32[n, 3]) {
  Y[i, c] = sum[j < n]((P[j, c] - P[i, c]) * rsqrt(1 + sum[d < 3](pow(P[j, d] - P[i, d], 2)))) }"""
NIBBLES = """(X: f32[32 * b], W: u8[n, 16 * b], S: f32[n, b], out Y: f32[n]) {
  Y[j] = sum[p < 32 * b]((f32(W[j, p / 2] >> u8(p % 2 * 4) & 15) - 8) * S[j, p / 32] * X[p]) }"""
DEPTHWISE = """(X: f32[h + 4, w + 4, c], W: f32[5, 5, c], out Y: f32[h, w, c]) {
  Y[y, x, k] = sum[i < 5, j < 5](X[y + i, x + j, k] * W[i, j, k]) }"""
STENCIL = """(X: f32[h + 2, w + 2], out Y: f32[h, w]) {
  Y[y, x] = sum[i < 3, j < 3](X[y + i, x + j]) }"""
NORMALISE = """(X: f32[m, n], M: f32[n], V: f32[n], G: f32[n], out Y: f32[m, n]) {
  Y[i, j] = (X[i, j] - M[j]) * (G[j] / sqrt(abs(V[j]) + 1)) }"""
PAIRS = """(A: f32[m, 2], B: f32[n, 2], out Y: f32[m, n]) {
  Y[i, j] = abs(A[i, 0] - B[j, 0]) + abs(A[i, 1] - B[j, 1]) }"""

CASES = {
    "product": (PRODUCT, {"m": 512, "n": 512, "k": 512}),
    "product_small": (PRODUCT, {"m": 60, "n": 48, "k": 64}),
    "product_few_rows": (PRODUCT, {"m": 4, "n": 2048, "k": 2048}),
    "product_few_columns": (PRODUCT, {"m": 2048, "n": 10, "k": 512}),
    "linear_1_row": (LINEAR, {"m": 1, "n": 4096, "k": 1024}),
    "linear_8_rows": (LINEAR, {"m": 8, "n": 2048, "k": 1024}),
    "min_plus": (MIN_PLUS, {"m": 256, "n": 256, "k": 256}),
    "batched": (BATCHED, {"s": 500, "m": 20, "n": 20, "k": 20}),
    "convolution_7": (CONVOLUTION, {"ci": 256, "co": 256, "h": 7, "w": 7}),
    "convolution_56": (CONVOLUTION, {"ci": 32, "co": 32, "h": 56, "w": 56}),
    "row_sums": (ROW_SUMS, {"m": 1000, "n": 1000}),
    "row_sums_short": (ROW_SUMS, {"m": 8000, "n": 49}),
    "column_sums": (COLUMN_SUMS, {"m": 1000, "n": 1000}),
    "filter": (FILTER, {"n": 100_000, "k": 63}),
    "forces": (FORCES, {"n": 1024}),
    "nibbles": (NIBBLES, {"n": 4096, "b": 32}),
    "depthwise": (DEPTHWISE, {"h": 28, "w": 28, "c": 96}),
    "stencil": (STENCIL, {"h": 200, "w": 300}),
    "normalise": (NORMALISE, {"m": 200, "n": 256}),
    "normalise_large": (NORMALISE, {"m": 2000, "n": 1024}),
    "pairs": (PAIRS, {"m": 100, "n": 1000}),
}


@dataclass
class Candidate:
    name: str
    cycles: float
    schedule: str


def with_constant_sizes(kernel: str, sizes: dict[str, int]) -> str:
    return re.sub(r"\b[a-z]+\b", lambda word: str(sizes.get(word[0], word[0])), kernel)


def extent_of(text: str) -> int:
    """The value of a sum of products of constants."""
    return sum(prod(map(int, term.split("*"))) for term in text.split("+"))


def random_arguments(kernel: str) -> list[Array]:
    types = {"f32": np.float32, "u8": np.uint8}
    return [
        random(*map(extent_of, shape.split(",")), dtype=types[element])
        for element, shape in re.findall(r": (\w+)\[(.*?)\]", kernel)
    ]


def list_candidates(kernel: str, cpu: str) -> list[Candidate]:
    """Best first."""
    source = LIBRARIES / "candidates.te"
    source.write_text(f"kernel f{kernel}\n")
    report = run(COMPILER, "explain", source, "--candidates", *cpu_options(cpu))
    entries = re.findall(r"^ {4}(\w+) of Y: (\d+)\n((?: {6}.*\n)+)", report, re.MULTILINE)
    listed = [Candidate(name, float(cycles), text) for name, cycles, text in entries]
    return [each for each in listed if each.cycles <= MAX_PREDICTED_LOSS * listed[0].cycles]


def check_case(name: str, cpu: str, verbose: bool) -> tuple[float, float]:
    """Prints a row. Returns the losses of the model's choice and of the symbolic kernel."""
    symbolic, sizes = CASES[name]
    constant = with_constant_sizes(symbolic, sizes)
    candidates = list_candidates(constant, cpu)
    names = [f"candidate_{i}" for i in range(len(candidates))]
    source = LIBRARIES / f"{name}.te"
    source.write_text(
        f"kernel symbolic{symbolic}\n"
        + "".join(
            f"kernel {own}{constant}\nschedule {own} on cpu {{{each.schedule}}}\n"
            for own, each in zip(names, candidates, strict=True)
        )
    )
    compile_file(source, LIBRARIES, "--emit", "shared", *cpu_options(cpu))
    arguments, library = random_arguments(constant), stridegen.load(source.with_suffix(".so"))
    stridegen.set_threads(1)
    calls: dict[str, Call] = {
        own: functools.partial(library[own], *arguments) for own in [*names, "symbolic"]
    }
    *times, with_symbols = min_times(calls, (), quick=False).values()
    losses = times[0] / min(times), with_symbols / min(times)
    fastest = candidates[times.index(min(times))].name
    print(f"| {name} | {candidates[0].name} | {fastest} | {losses[0]:.2f} | {losses[1]:.2f} |")
    for each, time in zip(candidates, times, strict=True) if verbose else ():
        print(f"    {each.name:20} {each.cycles:10.0f} cycles predicted, {time * 1e6:8.1f} us")
    return losses


def check_model(wanted: re.Pattern[str], cpu: str | None, verbose: bool) -> None:
    names = list(filter(wanted.search, CASES))
    if not names:
        raise Failure(f"no case matches the filter; they are {', '.join(CASES)}")
    print("| case | the model's choice | the fastest | loss | loss with symbolic sizes |")
    print("|---|---|---|---:|---:|")
    losses = [check_case(name, cpu or "native", verbose) for name in names]
    means = [geometric_mean(column) for column in zip(*losses, strict=True)]
    print(f"| geometric mean | | | {means[0]:.2f} | {means[1]:.2f} |")
