"""Halide pipelines. Indices run from the innermost: f[x, y] is row y, column x.

The best tile depends on the CPU, so most schedules come with a few choices, and all are timed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import halide as hl
from runner.problem import View

from .common import EPSILON, LANES, REGISTER_TILES, block_rows

x, y, z, w = (hl.Var(name) for name in "xyzw")
xo, yo, xi, yi, xt, yt, lane = (hl.Var(name) for name in "xo yo xi yi xt yt lane".split())
Input: TypeAlias = hl.ImageParam | hl.Func


@dataclass(frozen=True)
class Context:
    views: tuple[View, ...]
    is_parallel: bool

    def spread(self, func: hl.Func, loop: hl.Var, iterations_per_task: int = 1) -> hl.Func:
        if self.is_parallel:
            func.split(loop, task := hl.Var("task"), loop, iterations_per_task).parallel(task)
        return func


def define(indices: list[hl.Var], value: hl.Expr) -> hl.Func:
    func = hl.Func()
    func[indices] = value
    return func


def transposing_copy(source: Input) -> tuple[hl.Func, hl.Func]:
    """Two stages that read `source` along y and give it along x, if both are placed in a tile."""
    loaded = define([x, y], source[x, y])
    loaded.reorder_storage(y, x).reorder(y, x).vectorize(y).unroll(x)
    return loaded, define([x, y], loaded[x, y]).vectorize(x).unroll(y)


def tile_for_transposing(func: hl.Func, width: int, height: int) -> hl.Func:
    """Cache tiles (xo, yo) of register tiles (xt, yt)."""
    func.tile(x, y, xo, yo, x, y, width, height).tile(x, y, xt, yt, xi, yi, 8, 8)
    return func.vectorize(xi).unroll(yi)


def add(context: Context, a: Input, b: Input, width: int, height: int) -> hl.Func:
    if context.views[1].strides[1] <= 2:
        c = define([x, y], a[x, y] + b[x, y])
        c.split(x, xo, xi, width).vectorize(xi, LANES).unroll(xi)
        return context.spread(c, y, 64)
    loaded, transposed = transposing_copy(b)
    if width < context.views[1].shape[1]:
        c = tile_for_transposing(define([x, y], a[x, y] + transposed[x, y]), width, height)
    else:  # a strip of whole rows is transposed first, so that the others stream
        strip = define([x, y], transposed[x, y])
        c = define([x, y], a[x, y] + strip[x, y]).split(y, yo, y, height).vectorize(x, LANES)
        gather_strip(strip.compute_at(c, yo), loaded, transposed, width)
        return context.spread(c, yo)
    loaded.compute_at(c, xt)
    transposed.compute_at(c, xt)
    return context.spread(c, yo)


def gather_strip(strip: hl.Func, loaded: hl.Func, transposed: hl.Func, width: int) -> None:
    strip.tile(x, y, xt, yt, xi, yi, 8, 8).reorder(xi, yi, yt, xt).vectorize(xi).unroll(yi)
    strip.bound_storage(x, width + 16)  # rows a power of two apart would share cache sets
    loaded.compute_at(strip, yt)
    transposed.compute_at(strip, yt)


def add_choices(views: tuple[View, ...]) -> list[tuple[int, int]]:
    if views[1].strides[1] <= 2:
        return [(4 * LANES, 1)]
    n = views[1].shape[1]
    return [(64, 16), (n, 16), (n, 128)] + ([(256, 256)] if n > 256 else [])


def general_add(_: Context, a: Input, b: Input, lanes: int) -> hl.Func:
    return define([x, y], a[x, y] + b[x, y]).vectorize(x, lanes, hl.TailStrategy.GuardWithIf)


def transpose(context: Context, source: Input, width: int, height: int) -> hl.Func:
    loaded, transposed = transposing_copy(define([x, y], source[y, x]))
    result = tile_for_transposing(define([x, y], transposed[x, y]), width, height)
    loaded.compute_at(result, xt)
    transposed.compute_at(result, xt)
    return context.spread(result, yo)


def transpose_choices(views: tuple[View, ...]) -> list[tuple[int, int]]:
    return [(16, 64), (64, 64), (256, 256), (views[1].shape[1], 8)]


def to_nhwc(context: Context, source: Input, channels: int) -> hl.Func:
    loaded = define([y, x, z, w], source[y, z, x, w]).vectorize(y).unroll(x)
    transposed = define([x, y, z, w], loaded[y, x, z, w]).vectorize(x).unroll(y)
    result = define([x, y, z, w], transposed[x, y, z, w])
    result.split(x, xo, x, channels).tile(x, y, xt, yt, xi, yi, 8, 8).vectorize(xi).unroll(yi)
    result.reorder(xi, yi, xt, yt, z, xo, w)
    loaded.compute_at(result, xt)
    transposed.compute_at(result, xt)
    return context.spread(result, w)


def reduce_row(
    term: Callable[[hl.Expr], hl.Expr], count: int, at: hl.LoopLevel, is_max: bool = False
) -> hl.Func:
    """Reduces term(x) for row y, in four vectors of partial results."""
    width = 4 * LANES
    step, across = hl.RDom([(0, count // width)]), hl.RDom([(0, width)])
    start = hl.f32(float("-inf") if is_max else 0)
    combine = hl.max if is_max else lambda left, right: left + right
    partial = define([lane, y], start)
    partial[lane, y] = combine(partial[lane, y], term(step.x * width + lane))
    accumulator = define([y], start)
    accumulator[y] = combine(accumulator[y], partial[across.x, y])
    partial.compute_at(at).vectorize(lane).update().vectorize(lane)
    accumulator.compute_at(at).update().atomic().vectorize(across.x)
    return accumulator


def sum_rows(context: Context, term: Callable[[hl.Expr], hl.Expr], rows: int) -> hl.Func:
    """Several rows at once keep several streams from memory going."""
    width = 2 * LANES
    step, across = hl.RDom([(0, context.views[0].shape[1] // width)]), hl.RDom([(0, width)])
    partial = define([lane, y], hl.f32(0))
    partial[lane, y] += term(step.x * width + lane)
    accumulator = define([y], hl.f32(0))
    accumulator[y] += partial[across.x, y]
    result = define([y], accumulator[y]).split(y, yo, yi, rows)
    partial.compute_at(result, yo).vectorize(lane).unroll(y)
    partial.update().reorder(lane, y, step.x).vectorize(lane).unroll(y)
    accumulator.compute_at(result, yi).update().atomic().vectorize(across.x)
    return context.spread(result, yo, 32)


def row_sum(context: Context, source: Input, rows: int) -> hl.Func:
    return sum_rows(context, lambda column: source[column, y], rows)


def gemv(context: Context, a: Input, vector: Input, rows: int) -> hl.Func:
    return sum_rows(context, lambda column: a[column, y] * vector[column], rows)


def column_sum(context: Context, source: Input, rows: int) -> hl.Func:
    m, n = context.views[0].shape
    step = hl.RDom([(0, m // rows)])
    accumulator = define([x], hl.f32(0))
    accumulator[x] += sum(
        (source[x, step.x * rows + k] for k in range(1, rows)), source[x, step.x * rows]
    )
    result = define([x], accumulator[x]).split(x, xo, x, n // 2 if context.is_parallel else n)
    accumulator.compute_at(result.vectorize(x, LANES), xo).vectorize(x, LANES)
    accumulator.update().reorder(x, step.x).vectorize(x, 2 * LANES)
    return context.spread(result, xo)


def softmax(context: Context, source: Input, rows: int) -> hl.Func:
    n = context.views[0].shape[1]
    result = hl.Func()
    each_row = hl.LoopLevel(result, y)
    if context.views[0].strides[1] != 1:
        loaded, transposed = transposing_copy(source)
        source = define([x, y], transposed[x, y])
        gather_strip(source.compute_at(result, yo), loaded, transposed, n)
    peak = reduce_row(lambda column: source[column, y], n, each_row, is_max=True)
    power = define([x, y], hl.fast_exp(source[x, y] - peak[y]))
    scale = define([y], 1 / reduce_row(lambda column: power[column, y], n, each_row)[y])
    result[x, y] = power[x, y] * scale[y]
    result.split(y, yo, y, rows).vectorize(x, 4 * LANES)
    power.compute_at(each_row).vectorize(x, 4 * LANES)
    scale.compute_at(each_row)
    return context.spread(result, yo)


def inverse_rms(term: Callable[[hl.Expr], hl.Expr], count: int, at: hl.LoopLevel) -> hl.Func:
    squares = reduce_row(lambda column: term(column) * term(column), count, at)
    return define([y], 1 / hl.sqrt(squares[y] / count + hl.f32(EPSILON))).compute_at(at)


def layernorm(context: Context, source: Input, gain: Input, bias: Input) -> hl.Func:
    n = context.views[0].shape[1]
    result = hl.Func()
    each_row = hl.LoopLevel(result, y)
    accumulator = reduce_row(lambda column: source[column, y], n, each_row)
    mean = define([y], accumulator[y] / n).compute_at(each_row)
    scale = inverse_rms(lambda column: source[column, y] - mean[y], n, each_row)
    result[x, y] = (source[x, y] - mean[y]) * scale[y] * gain[x] + bias[x]
    return context.spread(result.vectorize(x, 4 * LANES), y, 64)


def residual_rmsnorm(context: Context, source: Input, residual: Input, gain: Input) -> hl.Func:
    result = hl.Func()
    summed = define([x, y], source[x, y] + residual[x, y])
    n = context.views[0].shape[1]
    scale = inverse_rms(lambda column: summed[column, y], n, hl.LoopLevel(result, y))
    result[x, y] = summed[x, y] * scale[y] * gain[x]
    return context.spread(result.vectorize(x, 4 * LANES), y, 64)


def product(
    context: Context, a: Input, b: Input, rows: int, vectors: int, finish: Callable[..., hl.Expr]
) -> hl.Func:
    (m, k), n, width = context.views[0].shape, context.views[1].shape[1], vectors * LANES
    panels = define([x, y, z], b[hl.min(hl.likely(z * width + x), n - 1), y])
    a_step = context.views[0].strides[1]
    a_panels = define([y, x, z], a[x, hl.min(hl.likely(z * 8 + y), m - 1)])
    left = define([x, y], a[x, y] if a_step <= 2 else a_panels[y % 8, x, y / 8])
    step = hl.RDom([(0, k)])
    tile = define([x, y], hl.f32(0))
    tile[x, y] += left[step.x, y] * panels[x % width, step.x, x / width]
    # A stage of its own, so that the tile stays whole, and in registers, at the right edge.
    finished = define([x, y], finish(tile[x, y]))
    result = define([x, y], finished[x, y])
    result.split(x, xo, xi, width, hl.TailStrategy.GuardWithIf)
    result.split(y, yo, y, block_rows(m, rows))
    result.split(y, yt, yi, rows).reorder(xi, yi, yt, xo, yo).vectorize(xi, 8).unroll(yi)
    for stage in (finished, tile):
        stage.compute_at(result, yt).align_bounds(x, width).bound_extent(x, width)
        stage.vectorize(x, LANES).unroll(x).unroll(y)
    tile.update().reorder(x, y, step.x).vectorize(x, LANES).unroll(x).unroll(y).unroll(step.x, 2)
    panels.compute_root().bound(x, 0, width).vectorize(x, 8).unroll(x)
    context.spread(panels, z)
    if a_step == 2:
        left.compute_at(result, yo).vectorize(x, LANES)
    elif a_step != 1:
        a_panels.compute_at(result, yo).bound(y, 0, 8).reorder(y, z, x).vectorize(y)
    return context.spread(result, yo)


def matmul(context: Context, a: Input, b: Input, rows: int, vectors: int) -> hl.Func:
    return product(context, a, b, rows, vectors, lambda accumulator: accumulator)


def matmul_gelu(
    context: Context, a: Input, b: Input, bias: Input, rows: int, vectors: int
) -> hl.Func:
    def finish(accumulator: hl.Expr) -> hl.Expr:
        linear = accumulator + bias[x]
        return 0.5 * linear * (1 + hl.erf(linear * hl.f32(0.5**0.5)))

    return product(context, a, b, rows, vectors, finish)


def conv(
    context: Context, image: Input, weights: Input, bias: Input, pixels: int, vectors: int
) -> hl.Func:
    """x is the channel, y the column, z the row."""
    _, height, width, channels = context.views[0].shape
    bounds = [(0, channels), (0, width), (0, height), (0, context.views[0].shape[0])]
    padded = define(
        [x, y, z, w], hl.BoundaryConditions.constant_exterior(image, 0, bounds)[x, y, z, w]
    )
    lanes = vectors * LANES
    tap_x, tap_y = hl.Var(), hl.Var()
    panels = define([x, y, tap_x, tap_y, z], weights[z * lanes + x, y, tap_x, tap_y])
    tap = hl.RDom([(0, channels), (0, 3), (0, 3)])
    tile = define([x, y, z, w], bias[x])
    tile[x, y, z, w] += (
        padded[tap.x, y + tap.y - 1, z + tap.z - 1, w]
        * panels[x % lanes, tap.x, tap.y, tap.z, x / lanes]
    )
    result = define([x, y, z, w], hl.max(tile[x, y, z, w], 0))
    result.tile(x, y, xo, yo, xi, yi, lanes, pixels).reorder(xi, yi, yo, xo)
    result.vectorize(xi, LANES).unroll(xi).unroll(yi)
    tile.compute_at(result, yo).vectorize(x, LANES).unroll(x).unroll(y)
    tile.update().reorder(x, y, tap.x, tap.y, tap.z).vectorize(x, LANES).unroll(x).unroll(y)
    tile.update().unroll(tap.x, 2)
    panels.compute_root().vectorize(x, LANES)
    context.spread(padded.compute_root().vectorize(x, LANES), z, 8)
    return context.spread(result, z, 2)


def blur(context: Context, source: Input, slides: bool) -> hl.Func:
    wide = define([x, y], hl.u16(source[x, y]))
    columns = define([x, y], wide[x, y] + wide[x, y + 1] + wide[x, y + 2])
    if slides:  # sums of rows, kept in a sliding window
        rows = define([x, y], wide[x, y] + wide[x + 1, y] + wide[x + 2, y])
        result = define([x, y], hl.u8((rows[x, y] + rows[x, y + 1] + rows[x, y + 2]) / 9))
        result.split(y, yo, y, 135).vectorize(x, 4 * LANES)
        rows.store_at(result, yo).compute_at(result, y).vectorize(x, 4 * LANES)
        return context.spread(result, yo)
    result = define([x, y], hl.u8((columns[x, y] + columns[x + 1, y] + columns[x + 2, y]) / 9))
    columns.compute_at(result.vectorize(x, 4 * LANES), y).vectorize(x, 4 * LANES)
    return context.spread(result, y, 60)


Choices = Callable[[tuple[View, ...]], list[Any]]


def always(*choices: tuple[int, ...]) -> Choices:
    return lambda _: list(choices)


SCHEDULES: dict[str, tuple[Callable[..., hl.Func], Choices]] = {
    "add": (add, add_choices),
    "general_add": (general_add, always((4,), (LANES,))),
    "transpose": (transpose, transpose_choices),
    "to_nhwc": (to_nhwc, always((16,), (64,))),
    "row_sum": (row_sum, always((2,), (4,))),
    "gemv": (gemv, always((4,))),
    "column_sum": (column_sum, always((4,), (8,))),
    "softmax": (softmax, always((32,))),
    "layernorm": (layernorm, always(())),
    "residual_rmsnorm": (residual_rmsnorm, always(())),
    "matmul": (matmul, always(*REGISTER_TILES)),
    "matmul_gelu": (matmul_gelu, always(*REGISTER_TILES)),
    "conv": (conv, always(*REGISTER_TILES)),
    "blur": (blur, always((True,), (False,))),
}
