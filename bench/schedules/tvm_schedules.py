"""TVM tensor expressions and their schedules.

TVM's kernels take only compact, aligned tensors, so each input is its whole allocation, and the
view is written into the indices. Where there are several choices of tile, all are timed.
"""

from collections.abc import Callable
from typing import Any

import tvm
from runner.problem import View
from tvm import te, tirx

from .common import EPSILON, LANES, REGISTER_TILES, block_rows

Expr = Any
Loop = Any
Element = Callable[..., Expr]


class Pipeline:
    """The arguments of one case, then its schedule, in which stages go by their names."""

    def __init__(self, views: tuple[View, ...], is_parallel: bool) -> None:
        self.views = views
        self.is_parallel = is_parallel
        types = {"f32": "float32", "u8": "uint8"}
        self.storage = [te.placeholder((v.storage_size,), types[v.dtype]) for v in views[:-1]]

    def input(self, position: int) -> Element:
        view, storage = self.views[position], self.storage[position]
        return lambda *index: storage[
            sum((i * s for i, s in zip(index, view.strides, strict=True)), view.offset)
        ]

    def start(self, output: te.Tensor) -> tvm.s_tir.Schedule:
        arguments = [*self.storage, output]
        self.argument_shapes = [[int(n) for n in tensor.shape] for tensor in arguments]
        function = te.create_prim_func(arguments).with_attr("global_symbol", "pipeline")
        self.schedule = tvm.s_tir.Schedule(function)
        return self.schedule

    def loops(self, stage: str) -> list[Loop]:
        return self.schedule.get_loops(stage)

    def compute_at(self, stage: str, loop: Loop) -> list[Loop]:
        """Computes a stage inside `loop`, and returns its own loops."""
        self.schedule.compute_at(stage, loop, preserve_unit_loops=True)
        return self.loops(stage)[-len(self.schedule.get(self.block(stage)).iter_vars) :]

    def block(self, stage: str) -> Any:
        return self.schedule.get_sblock(stage)

    def vectorize(self, loop: Loop, width: int = 4 * LANES) -> Loop:
        outer, inner = self.schedule.split(loop, [None, width])
        self.schedule.vectorize(inner)
        return outer

    def in_registers(self, rows: Loop, columns: Loop) -> None:
        self.schedule.unroll(rows)
        self.schedule.vectorize(columns)

    def spread(self, loop: Loop) -> None:
        if self.is_parallel:
            self.schedule.parallel(loop)


def polynomial(x: Expr, *coefficients: float) -> Expr:
    """From the constant term upwards."""
    first, *rest = coefficients
    return first + x * polynomial(x, *rest) if rest else tirx.const(first, "float32")


def exp_of_negative(x: Expr) -> Expr:
    """TVM's own exp calls libm for each lane."""
    x = te.max(x, -87.0)
    twos = te.floor(x * 1.44269504 + 0.5)
    rest = x - twos * 0.693147181
    scale = tirx.reinterpret("float32", (twos.astype("int32") + 127) << 23)
    return scale * polynomial(rest, 1, 1, 1 / 2, 1 / 6, 1 / 24, 1 / 120)


def gelu(x: Expr) -> Expr:
    """With erfc by formula 7.1.26 of Abramowitz and Stegun's Handbook of Mathematical Functions."""
    z = te.abs(x) * 0.5**0.5
    t = 1 / (1 + 0.3275911 * z)
    series = t * polynomial(t, 0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429)
    return te.max(x, 0.0) - 0.5 * te.abs(x) * series * exp_of_negative(-z * z)


def transposed(shape: tuple[int, int], element: Element) -> te.Tensor:
    """The stage "loaded": a copy with its axes swapped, which is read along its rows."""
    return te.compute(shape[::-1], lambda j, i: element(i, j), "loaded")


def tile_for_transposing(p: Pipeline, stage: str, i: Loop, j: Loop, tile: tuple[int, int]) -> Loop:
    """Cache tiles of 8 by 8 register tiles. Returns the outermost loop."""
    io, it, ii = p.schedule.split(i, [None, tile[0] // 8, 8])
    jo, jt, ji = p.schedule.split(j, [None, tile[1] // 8, 8])
    p.schedule.reorder(io, jo, it, jt, ii, ji)
    p.in_registers(*p.compute_at(stage, jt)[-2:])
    p.in_registers(ii, ji)
    return io


def dividing_tiles(m: int, n: int) -> list[tuple[int, int]]:
    """TVM leaves a vector loop scalar if its split has a remainder."""

    def side(extent: int, most: int) -> int:
        return max(size for size in range(8, most + 1, 8) if extent % size == 0)

    limits = [(16, 128), (80, 80), (256, 256), (8, n)]
    return sorted({(side(m, rows), side(n, columns)) for rows, columns in limits})


def add(p: Pipeline, *tile: int) -> None:
    a, b, view = p.input(0), p.input(1), p.views[2]
    m, n = view.shape
    if tile:
        loaded = transposed((m, n), b)
        p.start(te.compute((m, n), lambda i, j: a(i, j) + loaded[j, i], "C"))
        i, j = p.loops("C")
        p.spread(tile_for_transposing(p, "loaded", i, j, (tile[0], tile[1])))
    elif view.offset == 0:
        p.start(te.compute((m, n), lambda i, j: a(i, j) + b(i, j), "C"))
        i, j = p.loops("C")
        p.vectorize(j)
        p.spread(i)
    else:  # a tensor expression cannot write a crop, but a loop nest can

        def write_crop(_: list[Any], outputs: list[Any]) -> Any:
            i, j = te.var("i"), te.var("j")
            store = tirx.BufferStore(outputs[0], a(i, j) + b(i, j), [i, j + view.offset])
            return tirx.For(i, 0, m, tirx.ForKind.SERIAL, tirx.For(j, 0, n, 2, store))

        p.start(te.extern((m, view.strides[0]), p.storage, write_crop, dtype="float32"))


def add_choices(views: tuple[View, ...]) -> list[Any]:
    return dividing_tiles(*views[1].shape) if views[1].strides[1] > 2 else [()]


def transpose(p: Pipeline, rows: int, columns: int) -> None:
    loaded = te.compute(p.views[0].shape, lambda i, j: p.input(0)(i, j), "loaded")
    p.start(te.compute(p.views[1].shape, lambda i, j: loaded[j, i], "Y"))
    i, j = p.loops("Y")
    p.spread(tile_for_transposing(p, "loaded", i, j, (rows, columns)))


def to_nhwc(p: Pipeline) -> None:
    images, channels, height, width = p.views[0].shape
    pixels = height * width
    loaded = te.compute(
        (images, channels, pixels), lambda b, k, at: p.input(0)(b, k, 0, at), "loaded"
    )
    p.start(te.compute((images, pixels, channels), lambda b, at, k: loaded[b, k, at], "Y"))
    image, pixel, channel = p.loops("Y")
    tile_for_transposing(p, "loaded", pixel, channel, (8, channels))
    p.spread(image)


def reduce_rows(
    name: str, shape: tuple[int, ...], term: Element, reducer: Any = te.sum, width: int = 4 * LANES
) -> te.Tensor:
    """Two stages: NAME_lanes holds `width` partial results for each row, and NAME the whole."""
    m, n = shape
    step, across = te.reduce_axis((0, n // width)), te.reduce_axis((0, width))
    lanes = te.compute(
        (m, width), lambda i, lane: reducer(term(i, step * width + lane), step), f"{name}_lanes"
    )
    return te.compute((m,), lambda i: reducer(lanes[i, across], across), name)


def attach_reduction(p: Pipeline, name: str, loop: Loop) -> None:
    _, across = p.compute_at(name, loop)
    row, lane, step = p.compute_at(f"{name}_lanes", loop)
    p.schedule.reorder(step, row, lane)
    p.in_registers(row, lane)
    p.schedule.decompose_reduction(f"{name}_lanes", step)
    p.schedule.unroll(across)


def sum_rows(p: Pipeline, term: Element) -> None:
    accumulator = reduce_rows("accumulator", p.views[0].shape, term, width=2 * LANES)
    p.start(te.compute(accumulator.shape, lambda i: accumulator[i], "Y"))
    group, _ = p.schedule.split(p.loops("Y")[0], [None, 4])
    p.spread(group)
    attach_reduction(p, "accumulator", group)


def row_sum(p: Pipeline) -> None:
    sum_rows(p, p.input(0))


def gemv(p: Pipeline) -> None:
    sum_rows(p, lambda i, j: p.input(0)(i, j) * p.input(1)(j))


def column_sum(p: Pipeline) -> None:
    m, n = p.views[0].shape
    step = te.reduce_axis((0, m // 8))

    def accumulator(j: Expr) -> Expr:
        first, *rest = (p.input(0)(step * 8 + row, j) for row in range(8))
        return te.sum(sum(rest, first), step)

    s = p.start(te.compute((n,), accumulator, "Y"))
    j, rows = p.loops("Y")
    part, j = s.split(j, [2 if p.is_parallel else 1, None])
    s.reorder(part, rows, j)
    p.spread(part)
    p.vectorize(j, 2 * LANES)
    s.decompose_reduction("Y", rows)


def start_by_rows(p: Pipeline, element: Element, strip: int = 1) -> tuple[Loop, Loop]:
    """Defines the output, and returns its loops over strips and over the rows of one."""
    p.start(te.compute(p.views[-1].shape, element, "Y"))
    i, j = p.loops("Y")
    p.vectorize(j)
    strips, row = p.schedule.split(i, [None, strip])
    p.spread(strips)
    return strips, row


def softmax(p: Pipeline) -> None:
    m, n = shape = p.views[0].shape
    is_transposed = p.views[0].strides[1] != 1
    x = p.input(0)
    if is_transposed:
        loaded = transposed((m, n), x)
        x = te.compute(shape, lambda i, j: loaded[j, i], "strip")
    peak = reduce_rows("peak", shape, x, te.max)
    power = te.compute(shape, lambda i, j: exp_of_negative(x(i, j) - peak[i]), "power")
    accumulator = reduce_rows("accumulator", shape, power)
    strips, row = start_by_rows(p, lambda i, j: power[i, j] * (1 / accumulator[i]), 32)
    attach_reduction(p, "accumulator", row)
    p.vectorize(p.compute_at("power", row)[-1])
    attach_reduction(p, "peak", row)
    if is_transposed:
        i, j = p.compute_at("strip", strips)
        p.schedule.storage_align("strip", 0, axis=0, factor=n, offset=16)
        tile_for_transposing(p, "loaded", i, j, (32, 8))


def inverse_rms(shape: tuple[int, ...], term: Element) -> te.Tensor:
    squares = reduce_rows("squares", shape, lambda i, j: term(i, j) * term(i, j))
    return te.compute(shape[:1], lambda i: 1 / te.sqrt(squares[i] / shape[1] + EPSILON), "scale")


def layernorm(p: Pipeline) -> None:
    shape, x, gain, bias = p.views[0].shape, p.input(0), p.input(1), p.input(2)
    accumulator = reduce_rows("accumulator", shape, x)

    def centred(i: Expr, j: Expr) -> Expr:
        return x(i, j) - accumulator[i] / shape[1]

    scale = inverse_rms(shape, centred)
    _, row = start_by_rows(p, lambda i, j: centred(i, j) * scale[i] * gain(j) + bias(j), 8)
    p.compute_at("scale", row)
    attach_reduction(p, "squares", row)
    attach_reduction(p, "accumulator", row)


def residual_rmsnorm(p: Pipeline) -> None:
    def summed(i: Expr, j: Expr) -> Expr:
        return p.input(0)(i, j) + p.input(1)(i, j)

    scale = inverse_rms(p.views[0].shape, summed)
    _, row = start_by_rows(p, lambda i, j: summed(i, j) * scale[i] * p.input(2)(j), 8)
    p.compute_at("scale", row)
    attach_reduction(p, "squares", row)


def pack_panels(name: str, count: int, depth: int, width: int, element: Element) -> te.Tensor:
    """Panels of `width` of the `count` vectors element(vector, p), in chunks of up to 8.

    Chunks past the end repeat the last, which keeps each of them one vector load.
    """
    chunk = min(8, width)
    return te.compute(
        (-(-count // width), depth, width // chunk, chunk),
        lambda panel, p, part, lane: element(
            te.min(panel * width + part * chunk, count - chunk) + lane, p
        ),
        name,
    )


def product(p: Pipeline, rows: int, vectors: int, finish: Element) -> None:
    (m, k), n, width = p.views[0].shape, p.views[1].shape[1], vectors * LANES
    a, b = p.input(0), p.input(1)
    b_panels = pack_panels("b_panels", n, k, width, lambda j, step: b(step, j))
    packs_a = p.views[0].strides[1] != 1
    a_panels = pack_panels("a_panels", m, k, rows, a)
    step = te.reduce_axis((0, k))

    def accumulator(i: Expr, j: Expr) -> Expr:
        left = a_panels[i // rows, step, 0, i % rows] if packs_a else a(i, step)
        return te.sum(left * b_panels[j // width, step, j % width // 8, j % 8], step)

    tile = te.compute((m, -(-n // width) * width), accumulator, "tile")
    # In chunks of 8 columns, so that the test for the right edge stays out of the vector loop.
    s = p.start(
        te.compute(
            (m, n // 8, 8), lambda i, j, lane: finish(tile[i, j * 8 + lane], j * 8 + lane), "C"
        )
    )
    i, j, lane = p.loops("C")
    io, it, ii = s.split(i, [None, block_rows(m, rows) // rows, rows])
    jo, ji = s.split(j, [None, width // 8])
    s.reorder(io, jo, it, ii, ji)
    p.spread(io)
    row, column, depth = p.compute_at("tile", it)
    s.vectorize(lane)
    s.unroll(ji)
    s.unroll(ii)
    depth, twice = s.split(depth, [None, 2])
    s.reorder(depth, twice, row, column)
    s.unroll(twice)
    p.in_registers(row, column)
    s.decompose_reduction("tile", depth)
    if packs_a:
        p.schedule.vectorize(p.compute_at("a_panels", io)[-1])
    panel, _, part, lane = p.loops("b_panels")
    p.in_registers(part, lane)
    p.spread(panel)


def matmul(p: Pipeline, rows: int, vectors: int) -> None:
    product(p, rows, vectors, lambda accumulator, _: accumulator)


def matmul_gelu(p: Pipeline, rows: int, vectors: int) -> None:
    product(p, rows, vectors, lambda accumulator, j: gelu(accumulator + p.input(2)(j)))


def conv(p: Pipeline, pixels: int, vectors: int) -> None:
    images, height, width, channels = p.views[0].shape
    outputs, lanes = p.views[3].shape[3], vectors * LANES

    def with_border(b: Expr, y: Expr, x: Expr, c: Expr) -> Expr:
        is_inside = te.all(y >= 1, y <= height, x >= 1, x <= width)
        return te.if_then_else(is_inside, p.input(0)(b, y - 1, x - 1, c), 0.0)

    padded = te.compute((images, height + 2, width + 2, channels), with_border, "padded")
    panels = pack_panels(
        "panels", outputs, 9 * channels, lanes, lambda o, k: p.input(1)(0, 0, k, o)
    )
    dy, dx, c = (te.reduce_axis((0, extent)) for extent in (3, 3, channels))

    def accumulator(b: Expr, y: Expr, x: Expr, o: Expr) -> Expr:
        weight = panels[o // lanes, (dy * 3 + dx) * channels + c, o % lanes // 8, o % 8]
        return te.sum(padded[b, y + dy, x + dx, c] * weight, [dy, dx, c])

    tile = te.compute(p.views[3].shape, accumulator, "tile")
    s = p.start(
        te.compute(
            tile.shape, lambda b, y, x, o: te.max(tile[b, y, x, o] + p.input(2)(o), 0.0), "Y"
        )
    )
    _, y, x, o = p.loops("Y")
    xo, xi = s.split(x, [None, pixels])
    oo, oi = s.split(o, [None, lanes])
    s.reorder(oo, xo, xi, oi)
    p.spread(y)
    _, _, pixel, output, *taps = p.compute_at("tile", xo)
    p.in_registers(xi, oi)
    s.reorder(*taps, pixel, output)
    s.unroll(s.split(taps[-1], [None, 2])[1])
    p.in_registers(pixel, output)
    s.decompose_reduction("tile", taps[0])
    p.in_registers(*p.loops("panels")[-2:])
    p.vectorize(p.loops("padded")[-1], LANES)
    p.spread(p.loops("padded")[1])


def blur(p: Pipeline) -> None:
    def wide(y: Expr, x: Expr) -> Expr:
        return p.input(0)(y, x).astype("uint16")

    height, width = p.views[1].shape
    columns = te.compute(
        (height, width + 2), lambda y, x: wide(y, x) + wide(y + 1, x) + wide(y + 2, x), "columns"
    )

    def mean(y: Expr, x: Expr) -> Expr:
        accumulator = columns[y, x] + columns[y, x + 1] + columns[y, x + 2]
        return tirx.truncdiv(accumulator, tirx.const(9, "uint16")).astype("uint8")

    _, row = start_by_rows(p, mean, 60)
    whole, _ = p.schedule.loop_partition(p.compute_at("columns", row)[-1], [width, None])
    p.vectorize(whole)


Choices = Callable[[tuple[View, ...]], list[Any]]


def only(_: tuple[View, ...]) -> list[Any]:
    return [()]


def dividing_register_tiles(rows: int) -> list[tuple[int, int]]:
    return [tile for tile in REGISTER_TILES if rows % tile[0] == 0]


SCHEDULES: dict[str, tuple[Callable[..., None], Choices]] = {
    "add": (add, add_choices),
    "transpose": (transpose, lambda views: dividing_tiles(*views[1].shape)),
    "to_nhwc": (to_nhwc, only),
    "row_sum": (row_sum, only),
    "gemv": (gemv, only),
    "column_sum": (column_sum, only),
    "softmax": (softmax, only),
    "layernorm": (layernorm, only),
    "residual_rmsnorm": (residual_rmsnorm, only),
    "matmul": (matmul, lambda views: dividing_register_tiles(views[0].shape[0])),
    "matmul_gelu": (matmul_gelu, lambda views: dividing_register_tiles(views[0].shape[0])),
    "conv": (conv, lambda views: dividing_register_tiles(views[0].shape[2])),
    "blur": (blur, only),
}
