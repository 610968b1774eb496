"""The pipelines in NumPy, in f64 or in integers."""

import itertools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from runner.native import Array
from scipy import ndimage

from .arrays import f64


def clamped_take(x: Array, indices: Array, axis: int) -> Array:
    return x.take(indices, axis, mode="clip")


def bilateral_grid(x: Array) -> Array:
    """Cells of 8 x 8 pixels and a tenth of the range. The grid has a border of two cells."""
    rows, columns = ((n - 1) // 8 + 6 for n in x.shape)
    x = f64(x).clip(0, 1)
    samples = clamped_take(x, np.arange(8 * rows) - 20, 0)
    samples = clamped_take(samples, np.arange(8 * columns) - 20, 1)
    cell_y, cell_x = np.indices(samples.shape) // 8
    cell = (cell_y * columns + cell_x) * 12 + (samples * 10 + 0.5).astype(int)
    position = [*(np.indices(x.shape) / 8 + 2), x * 10]

    def blurred_and_sliced(weights: Array) -> Array:
        grid = np.bincount(cell.ravel(), weights.ravel(), rows * columns * 12)
        grid = grid.reshape(rows, columns, 12)
        for axis in range(3):
            grid = ndimage.correlate1d(grid, [1, 4, 6, 4, 1], axis, mode="constant")
        return ndimage.map_coordinates(grid, position, order=1)

    return blurred_and_sliced(samples) / blurred_and_sliced(np.ones_like(samples))


def nl_means(x: Array) -> Array:
    _, h, w = x.shape
    padded = np.pad(f64(x), [(0, 0), (6, 6), (6, 6)], mode="edge")
    weighted, weights = np.zeros(x.shape), np.zeros((h, w))
    for v, u in itertools.product(range(7), repeat=2):
        shifted = padded[:, v : v + h + 6, u : u + w + 6]
        squares = ((padded[:, 3:-3, 3:-3] - shifted) ** 2).sum(0)
        weight = np.exp(-0.1 * 49 * ndimage.uniform_filter(squares, 7)[3:-3, 3:-3])
        weighted += weight * shifted[:, 3:-3, 3:-3]
        weights += weight
    return weighted / weights


def downsampled(x: Array) -> Array:
    for axis in 0, 1:
        even = np.arange(0, x.shape[axis], 2)
        a, b, c, d = (clamped_take(x, even + tap, axis) for tap in (-1, 0, 1, 2))
        x = (a + 3 * (b + c) + d) / 8
    return x


def upsampled(x: Array, shape: tuple[int, ...]) -> Array:
    for axis in 1, 0:
        fine = np.arange(shape[axis])
        right = (fine + 1) // 2
        weight = np.expand_dims(0.75 - 0.5 * (fine % 2), 1 - axis)
        x = (1 - weight) * clamped_take(x, right - 1, axis) + weight * clamped_take(x, right, axis)
    return x


def gaussian_pyramid(x: Array, levels: int) -> list[Array]:
    return [x, *gaussian_pyramid(downsampled(x), levels - 1)] if levels > 1 else [x]


def local_laplacian(x: Array, levels: int = 6, intensities: int = 8) -> Array:
    guides = gaussian_pyramid(f64(x), levels)
    blended = [np.zeros(guide.shape) for guide in guides]
    for k in range(intensities):
        d = guides[0] - k / (intensities - 1)
        pyramid = gaussian_pyramid(guides[0] + 0.5 * d * np.exp(-24.5 * d * d), levels)
        for j, guide in enumerate(guides):
            coarse = upsampled(pyramid[j + 1], guide.shape) if j + 1 < levels else 0
            weight = np.maximum(1 - np.abs(guide * (intensities - 1) - k), 0)
            blended[j] += weight * (pyramid[j] - coarse)
    result = blended.pop()
    for band in reversed(blended):
        result = band + upsampled(result, band.shape)
    return result


def camera_pipe(gamma: float, raw: Array, matrix: Array) -> Array:
    def average(a: Array, b: Array) -> Array:
        return (a + b + 1) // 2

    raw = raw.astype(np.int32)
    neighbours = [raw[:-4, 2:-2], raw[4:, 2:-2], raw[2:-2, :-4], raw[2:-2, 4:]]
    clean = np.minimum(raw[2:-2, 2:-2], np.max(neighbours, 0))
    across = average(clean[:, :-2], clean[:, 2:])
    centre, sides = clean[1:-1, 1:-1], across[1:-1]
    ends, corners = average(clean[:-2, 1:-1], clean[2:, 1:-1]), average(across[:-2], across[2:])
    y, x = np.indices(centre.shape) % 2
    site = 2 * y + x  # in the order G R B G
    red = np.choose(site, [sides, centre, corners, ends])
    green = np.where(x == y, centre, average(sides, ends))
    blue = np.choose(site, [ends, corners, centre, sides])
    corrected = (np.dstack([red, green, blue]) @ matrix[:, :3].T + matrix[:, 3]) // 256
    toned = ((corrected.clip(0, 1023) / 1023) ** (1 / gamma) * 255 + 0.5).astype(int)
    mean = sliding_window_view(toned, (3, 3), (0, 1)).sum((3, 4)) // 9
    return (2 * toned[1:-1, 1:-1] - mean).clip(0, 255)


def hashed_offsets(shape: tuple[int, ...], seed: int) -> Array:
    def mix(v: Array) -> Array:
        return (v ^ (v >> 15)) * np.uint32(0x2C1B3C6D)

    y, x = np.indices(shape, np.uint32)
    return (mix(mix(y * 65537 + x) + seed) >> 8).astype(int) % 33 - 16


def lens_blur(left: Array, right: Array) -> Array:
    """The height and the width are even."""
    h, w, _ = left.shape
    y, x = np.indices((h, w))
    left = f64(left)
    cost = np.stack(
        [((left - clamped_take(right, x[0] + 2 * z, 1)) ** 2).sum(2) for z in range(32)]
    )
    cost *= cost.var(0) + 1
    coarse = cost.reshape(32, h // 2, 2, w // 2, 2).sum((2, 4))
    depth = (cost + coarse.repeat(2, 1).repeat(2, 2)).argmin(0)
    sums, counts = left.copy(), np.ones((h, w))
    for sample in range(32):
        dy, dx = hashed_offsets((h, w), 2 * sample), hashed_offsets((h, w), 2 * sample + 1)
        at = (y + dy).clip(0, h - 1), (x + dx).clip(0, w - 1)
        is_in_disc = dy * dy + dx * dx < depth[at] ** 2
        sums += is_in_disc[..., None] * left[at]
        counts += is_in_disc
    return sums / counts[..., None]
