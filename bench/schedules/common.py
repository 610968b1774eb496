"""What the schedules of both generators take from the machine and the case."""

from runner.problem import Problem
from runner.workspace import cpu_info

FLAGS = cpu_info("flags").split()
LANES = 16 if "avx512f" in FLAGS else 8 if "avx" in FLAGS else 4
# Tiles of accumulators that fill the registers, as (rows, vectors).
REGISTER_TILES = [(4, 4), (8, 2)] if LANES == 16 else [(6, 2), (4, 2)]
EPSILON = 1e-5


def is_worth_threads(problem: Problem) -> bool:
    return max(view.size for view in problem.views) >= 1 << 16


def block_rows(m: int, tile_rows: int) -> int:
    """Rows of A that stay in cache: a number of tiles that wastes the least work at the edge."""
    return min(range(8 * tile_rows, 17 * tile_rows, tile_rows), key=lambda rows: -m % rows)
