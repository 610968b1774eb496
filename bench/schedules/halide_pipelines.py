"""The algorithms of bench/kernels/pipelines in Halide, with no schedule.

Indices run from the innermost: f[x, y] is row y, column x.
"""

from collections.abc import Callable, Iterable

import halide as hl

from .halide_schedules import define

x, y, z, c, k, u, v = (hl.Var(name) for name in "xyzckuv")
PYRAMID_LEVELS, INTENSITIES = 6, 8
DEPTHS, APERTURE_SAMPLES = 32, 32
MAX_COLOUR_GAIN = 16 * 256  # in 256ths


def add_all(terms: Iterable[hl.Expr]) -> hl.Expr:
    first, *rest = terms
    return sum(rest, first)


def lerp(a: hl.Expr, b: hl.Expr, t: hl.Expr) -> hl.Expr:
    return a + (b - a) * t


def square(a: hl.Expr) -> hl.Expr:
    return a * a


def inside(index: hl.Expr, extent: hl.Expr) -> hl.Expr:
    return hl.clamp(index, 0, extent - 1)


def bilateral_grid(source: hl.ImageParam) -> hl.Func:
    def blur(tap: Callable[[int], hl.Expr]) -> hl.Func:
        return define([x, y, z, c], tap(-2) + 4 * tap(-1) + 6 * tap(0) + 4 * tap(1) + tap(2))

    edged, cell = hl.BoundaryConditions.repeat_edge(source), hl.RDom([(0, 8), (0, 8)])
    value = hl.clamp(edged[x * 8 + cell.x - 4, y * 8 + cell.y - 4], 0, 1)
    grid = define([x, y, z, c], hl.f32(0))
    grid[x, y, hl.i32(value * 10 + hl.f32(0.5)), c] += hl.select(c == 0, value, hl.f32(1))
    along_z = blur(lambda d: grid[x, y, z + d, c])
    along_x = blur(lambda d: along_z[x + d, y, z, c])
    smooth = blur(lambda d: along_x[x, y + d, z, c])

    def row(gy: hl.Expr, gz: hl.Expr) -> hl.Expr:
        return lerp(smooth[x // 8, gy, gz, c], smooth[x // 8 + 1, gy, gz, c], hl.f32(x % 8) / 8)

    def plane(gz: hl.Expr) -> hl.Expr:
        return lerp(row(y // 8, gz), row(y // 8 + 1, gz), hl.f32(y % 8) / 8)

    level = hl.clamp(source[x, y], 0, 1) * 10
    below = hl.i32(level)
    sliced = define([x, y, c], lerp(plane(below), plane(below + 1), level - below))
    return define([x, y], sliced[x, y, 0] / sliced[x, y, 1])


def nl_means(source: hl.ImageParam) -> hl.Func:
    edged, search = hl.BoundaryConditions.repeat_edge(source), hl.RDom([(-3, 7), (-3, 7)])
    squares = (square(edged[x, y, i] - edged[x + u, y + v, i]) for i in range(3))
    distance = define([x, y, u, v], add_all(squares))
    column = define([x, y, u, v], add_all(distance[x, y + i, u, v] for i in range(-3, 4)))
    patch = add_all(column[x + i, y, u, v] for i in range(-3, 4))
    weight = define([x, y, u, v], hl.exp(hl.f32(-0.1) * patch))
    weights, weighted = define([x, y], hl.f32(0)), define([x, y, c], hl.f32(0))
    weights[x, y] += weight[x, y, search.x, search.y]
    weighted[x, y, c] += weight[x, y, search.x, search.y] * edged[x + search.x, y + search.y, c]
    return define([x, y, c], weighted[x, y, c] / weights[x, y])


def downsample(fine: hl.Func, width: hl.Expr, height: hl.Expr, *rest: hl.Var) -> hl.Func:
    def taps(tap: Callable[[int], hl.Expr]) -> hl.Func:
        return define([x, y, *rest], (tap(-1) + 3 * (tap(0) + tap(1)) + tap(2)) * hl.f32(0.125))

    rows = taps(lambda d: fine[x, inside(2 * y + d, height), *rest])
    return taps(lambda d: rows[inside(2 * x + d, width), y, *rest])


def upsample(coarse: hl.Func, width: hl.Expr, height: hl.Expr, *rest: hl.Var) -> hl.Expr:
    def along(i: hl.Var, extent: hl.Expr, at: Callable[[hl.Expr], hl.Expr]) -> hl.Expr:
        before, after = at(inside((i + 1) // 2 - 1, extent)), at(inside((i + 1) // 2, extent))
        return lerp(before, after, hl.f32(0.75) - hl.f32(0.5) * hl.f32(i % 2))

    return along(y, height, lambda row: along(x, width, lambda column: coarse[column, row, *rest]))


def local_laplacian(source: hl.ImageParam) -> hl.Func:
    intensity = hl.f32(k) / (INTENSITIES - 1)
    d = source[x, y] - intensity
    remapped = [define([x, y, k], intensity + d + hl.f32(0.5) * d * hl.exp(hl.f32(-24.5) * d * d))]
    guides, sizes = [define([x, y], source[x, y])], [(source.width(), source.height())]
    for _ in range(1, PYRAMID_LEVELS):
        width, height = sizes[-1]
        remapped.append(downsample(remapped[-1], width, height, k))
        guides.append(downsample(guides[-1], width, height))
        sizes.append(((width + 1) // 2, (height + 1) // 2))

    def blend(j: int, bands: hl.Expr) -> hl.Expr:
        band, level = define([x, y, k], bands), guides[j][x, y] * (INTENSITIES - 1)
        below = hl.clamp(hl.i32(level), 0, INTENSITIES - 2)
        return lerp(band[x, y, below], band[x, y, below + 1], level - below)

    result = define([x, y], blend(-1, remapped[-1][x, y, k]))
    for j in reversed(range(PYRAMID_LEVELS - 1)):
        bands = remapped[j][x, y, k] - upsample(remapped[j + 1], *sizes[j + 1], k)
        result = define([x, y], blend(j, bands) + upsample(result, *sizes[j + 1]))
    return result


def camera_pipe(sensor: hl.ImageParam, matrix: hl.ImageParam, gamma: hl.ImageParam) -> hl.Func:
    def average(a: hl.Expr, b: hl.Expr) -> hl.Expr:
        return hl.i16((hl.i32(a) + hl.i32(b) + 1) // 2)

    # Adams2019 rounds tiles outward, so it reads rows that the result does not depend on.
    raw = hl.BoundaryConditions.repeat_edge(sensor)
    brightest = hl.max(raw[x + 2, y], raw[x + 2, y + 4], raw[x, y + 2], raw[x + 4, y + 2])
    clean = define([x, y], hl.i16(hl.min(raw[x + 2, y + 2], brightest)))
    above, sides, below = (average(clean[x, y + i], clean[x + 2, y + i]) for i in range(3))
    centre, corners = clean[x + 1, y + 1], average(above, below)
    ends = average(clean[x + 1, y], clean[x + 1, y + 2])

    def interpolate(row: int, column: int) -> hl.Func:
        in_row = hl.select(x % 2 == column, centre, sides)
        between_rows = hl.select(x % 2 == column, ends, corners)
        return define([x, y], hl.select(y % 2 == row, in_row, between_rows))

    green = define([x, y], hl.select((x + y) % 2 == 0, centre, average(sides, ends)))
    planes = [interpolate(0, 1), green, interpolate(1, 0)]
    curve = define([v], hl.u8(hl.pow(hl.f32(v) / 1023, 1 / gamma[0]) * 255 + hl.f32(0.5)))
    # With the whole range of i16, Halide's bounds inference overflows on the sum of products.
    gain = define([k, c], hl.i32(hl.clamp(matrix[k, c], -MAX_COLOUR_GAIN, MAX_COLOUR_GAIN)))
    mixed = add_all(gain[i, c] * hl.i32(plane[x, y]) for i, plane in enumerate(planes))
    toned = define([x, y, c], curve[hl.clamp((mixed + hl.i32(matrix[3, c])) // 256, 0, 1023)])
    box = add_all(hl.i32(toned[x + j, y + i, c]) for i in range(3) for j in range(3))
    return define([c, x, y], hl.u8(hl.clamp(2 * hl.i32(toned[x + 1, y + 1, c]) - box // 9, 0, 255)))


def hashed_offset(seed: hl.Expr) -> hl.Expr:
    def mix(value: hl.Expr) -> hl.Expr:
        return (value ^ (value >> 15)) * hl.u32(0x2C1B3C6D)

    return hl.i32(mix(mix(hl.u32(y) * 65537 + hl.u32(x)) + hl.u32(seed)) >> 8) % 33 - 16


def lens_blur(left: hl.ImageParam, right: hl.ImageParam) -> hl.Func:
    width, height = left.dim(1).extent(), left.dim(2).extent()
    depths, samples = hl.RDom([(0, DEPTHS)]), hl.RDom([(0, APERTURE_SAMPLES)])
    column, row = inside(x, width), inside(y, height)
    gaps = (
        hl.f32(left[i, column, row]) - hl.f32(right[i, inside(x + 2 * z, width), row])
        for i in range(3)
    )
    cost = define([x, y, z], add_all(map(square, gaps)))
    mean_square = hl.sum(square(cost[x, y, depths.x])) / DEPTHS
    trust = define([x, y], mean_square - square(hl.sum(cost[x, y, depths.x]) / DEPTHS) + 1)
    weighted = define([x, y, z], cost[x, y, z] * trust[x, y])
    block = (weighted[2 * x + j, 2 * y + i, z] for i in range(2) for j in range(2))
    coarse = define([x, y, z], add_all(block))
    depth = define(
        [x, y], hl.argmin(weighted[x, y, depths.x] + coarse[x // 2, y // 2, depths.x])[0]
    )

    def position(sample: hl.Expr) -> tuple[hl.Expr, hl.Expr]:
        dy, dx = hashed_offset(2 * sample), hashed_offset(2 * sample + 1)
        return inside(x + dx, width), inside(y + dy, height)

    radius_squared = square(hashed_offset(2 * k)) + square(hashed_offset(2 * k + 1))
    weight = define([x, y, k], hl.f32(radius_squared < square(depth[position(k)])))
    count, sums = define([x, y], hl.f32(1)), define([x, y, c], hl.f32(left[c, column, row]))
    count[x, y] += weight[x, y, samples.x]
    sums[x, y, c] += weight[x, y, samples.x] * hl.f32(left[c, *position(samples.x)])
    return define([c, x, y], sums[x, y, c] / count[x, y])


PIPELINES: dict[str, Callable[..., hl.Func]] = {
    "bilateral_grid": bilateral_grid,
    "nl_means": nl_means,
    "local_laplacian": local_laplacian,
    "camera_pipe": camera_pipe,
    "lens_blur": lens_blur,
}
