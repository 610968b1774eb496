"""What a call launches."""

import json
import math
from dataclasses import dataclass
from pathlib import Path

from .tools import BUILD, run


@dataclass
class Launch:
    code: str  # a file in the current folder
    entry: str
    groups: list[int]
    group_size: list[int]
    buffers: list[int]  # the bytes of each
    scalars: list[list[int]]  # the bytes and the bits of each; only for OpenCL

    @property
    def group_count(self) -> int:
        return math.prod(self.groups)


@dataclass
class Recording:
    argument_bytes: int
    launches: list[Launch]

    def main_groups(self) -> int:
        """The fewest workgroups of a launch that binds at least half as many bytes as any other."""
        most = max(sum(launch.buffers) for launch in self.launches)
        return min(x.group_count for x in self.launches if 2 * sum(x.buffers) >= most)


def record(source: Path, kernel: str, api: str, sizes: list[str]) -> list[Recording]:
    """One for each of `sizes`."""
    calls = json.loads(run(BUILD / "bin/record_launches", source, kernel, api, *sizes))
    return [
        Recording(call["argument_bytes"], [Launch(**launch) for launch in call["launches"]])
        for call in calls
    ]
