"""Counts what calls would ask of a GPU, without one, and compares the counts with their limits.

STRIDEGEN_BUILD names the build (default: build). The exit status is 1 if a limit is missed.
"""

import argparse
import contextlib
import itertools
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .compilers import compile_for_amd, compile_for_nvidia
from .launches import Recording, record
from .sectors import count_sectors
from .table import DECIMALS, Call, read_table
from .tools import Failure


def count(call: Call, opencl: Recording, vulkan: Recording) -> dict[str, float]:
    amd = [compile_for_amd(launch.code, len(launch.buffers)) for launch in vulkan.launches]
    nvidia = [compile_for_nvidia(launch.code) for launch in opencl.launches]
    counts: dict[str, float] = {
        "launches": max(len(opencl.launches), len(vulkan.launches)),
        "groups": min(opencl.main_groups(), vulkan.main_groups()),
        "amd_registers": max(shader.registers for shader in amd),
        "amd_spills": max(shader.spills for shader in amd),
        "nv_registers": max(shader.registers for shader in nvidia),
        "nv_spills": max(shader.spills for shader in nvidia),
    }
    if "fma" in call.limits:
        counts["fma"] = min((x.fma_percent for x in nvidia if x.fma_percent), default=0)
    if call.limits.keys() & {"sectors", "spread"}:
        counts |= count_sectors(opencl)
    return {name: round(value, DECIMALS[name]) for name, value in counts.items()}


def count_all(calls: list[Call]) -> Iterator[tuple[Call, dict[str, float]]]:
    for (source, kernel), group in itertools.groupby(calls, lambda x: (x.source, x.kernel)):
        own = list(group)
        sizes = [call.sizes for call in own]
        opencl, vulkan = (record(source, kernel, api, sizes) for api in ("opencl", "vulkan"))
        for call, *recordings in zip(own, opencl, vulkan, strict=True):
            yield call, count(call, *recordings)


def report(calls: list[Call]) -> list[str]:
    """Prints a Markdown table, and returns the misses."""
    width = max(len(str(call)) for call in calls)
    print(f"| {'call':{width}} | {' | '.join(DECIMALS)} |")
    print(f"|{'-' * (width + 2)}|{''.join('-' * (len(name) + 1) + ':|' for name in DECIMALS)}")
    misses = []
    for call, counts in count_all(calls):
        texts = {name: f"{value:.{DECIMALS[name]}f}" for name, value in counts.items()}
        cells = (texts.get(name, "").rjust(len(name)) for name in DECIMALS)
        print(f"| {call!s:{width}} | {' | '.join(cells)} |", flush=True)
        misses += [
            f"{call}: {name} is {texts[name]}, but must be {limit.relation} {limit.bound:g}"
            for name, limit in call.limits.items()
            if not limit.allows(counts[name])
        ]
    return misses


def main() -> int:
    parser = argparse.ArgumentParser("./dev bench --counts", description=__doc__)
    add = parser.add_argument
    add("--filter", type=re.compile, default="", metavar="REGEX", help="searched in KERNEL SIZES")
    add("--table", type=Path, default=Path(__file__).with_name("limits.txt"), metavar="FILE")
    arguments = parser.parse_args()
    try:
        calls = [x for x in read_table(arguments.table) if arguments.filter.search(str(x))]
        if not calls:
            raise Failure("no call matches the filter")
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            misses = report(calls)
    except (Failure, OSError) as error:
        print(f"counts: {error}", file=sys.stderr)
        return 2
    for miss in misses:
        print(f"MISSED {miss}")
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
