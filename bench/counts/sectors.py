"""The memory sectors that a call's warps touch, from running some workgroups under Oclgrind."""

import re
from pathlib import Path

from .launches import Launch, Recording
from .tools import BUILD, Failure, run

SECTOR_BYTES = 32
SAMPLED_GROUPS = 8
GOLDEN_RATIO = (5**0.5 - 1) / 2


def sample_groups(launch: Launch) -> list[tuple[int, int, int]]:
    """Spread over the grid. Even steps could all fall in one column."""
    count = launch.group_count
    numbers = list(range(count))[:SAMPLED_GROUPS]
    if count > SAMPLED_GROUPS:
        numbers = [int((i + 1) * GOLDEN_RATIO % 1 * count) for i in range(SAMPLED_GROUPS)]
    width, height, _ = launch.groups
    return [(n % width, n // width % height, n // width // height) for n in numbers]


def launch_sectors(launch: Launch) -> tuple[float, float]:
    """Those touched, and the fewest that could hold the same requests, in the whole grid."""
    groups = sample_groups(launch)
    table = ", ".join(f"{{{x}, {y}, {z}}}" for x, y, z in groups)
    Path("sampled.cl").write_text(
        f"__constant size_t sampled_groups[][3] = {{{table}}};\n"
        "size_t sampled_group(uint axis) { return sampled_groups[get_group_id(0)][axis]; }\n"
        "#define get_group_id sampled_group\n" + Path(launch.code).read_text()
    )
    x, y, z = launch.group_size
    lines = ["sampled.cl", launch.entry, f"{x * len(groups)} {y} {z}", f"{x} {y} {z}"]
    lines += [f"<size={max(size, 4)} uchar noinit>" for size in launch.buffers]
    lines += [f"<size={n} {'uint' if n == 4 else 'ulong'}> {bits}" for n, bits in launch.scalars]
    Path("sampled.sim").write_text("\n".join(lines) + "\n")
    output = run(
        *("oclgrind-kernel", "--num-threads", "1", "--build-options", "-cl-opt-disable"),
        *("--plugins", BUILD / "lib/libsector_plugin.so", "sampled.sim"),
    )
    found = re.fullmatch(r"\s*sectors (\d+) (\d+)\s*", output)
    if not found:
        raise Failure(f"Oclgrind, on {launch.entry}:\n{output[:2000]}")
    scale = launch.group_count / len(groups)
    return int(found[1]) * scale, int(found[2]) * scale


def count_sectors(call: Recording) -> dict[str, float]:
    touched, packed = map(sum, zip(*map(launch_sectors, call.launches), strict=True))
    return {"sectors": touched * SECTOR_BYTES / call.argument_bytes, "spread": touched / packed}
