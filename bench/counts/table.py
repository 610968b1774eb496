"""Reads a table of calls and their limits. limits.txt describes the form."""

import re
from dataclasses import dataclass
from pathlib import Path

from .tools import Failure

# The counts, with the decimals to which each is printed and compared.
DECIMALS = {
    "launches": 0,
    "groups": 0,
    "sectors": 2,
    "spread": 2,
    "amd_registers": 0,
    "amd_spills": 0,
    "nv_registers": 0,
    "nv_spills": 0,
    "fma": 0,
}


@dataclass
class Limit:
    relation: str
    bound: float

    def allows(self, count: float) -> bool:
        return count <= self.bound if self.relation == "<=" else count >= self.bound


@dataclass
class Call:
    source: Path
    kernel: str
    sizes: str
    limits: dict[str, Limit]

    def __str__(self) -> str:
        return f"{self.kernel} {self.sizes}"


def parse_limits(text: str, place: str) -> dict[str, Limit]:
    limits = {}
    for word in text.split():
        found = re.fullmatch(r"(\w+)(<=|>=)(\d+(?:\.\d+)?)", word)
        if not found or found[1] not in DECIMALS:
            raise Failure(f"{place}: '{word}' is not a limit on one of {', '.join(DECIMALS)}")
        limits[found[1]] = Limit(found[2], float(found[3]))
    return limits


def read_table(path: Path) -> list[Call]:
    calls, source, defaults = [], None, {}
    for number, text in enumerate(path.read_text().splitlines(), 1):
        line, place = text.partition("#")[0].strip(), f"{path}:{number}"
        call, colon, limits = line.partition(":")
        if line.startswith("["):
            source = (path.parent / line.strip("[]")).resolve()
        elif call == "all":
            defaults = parse_limits(limits, place)
        elif colon and source:
            kernel, _, sizes = call.strip().partition(" ")
            calls.append(Call(source, kernel, sizes, defaults | parse_limits(limits, place)))
        elif line:
            raise Failure(f"{place}: wanted [FILE.te], and after it KERNEL SIZES: LIMITS")
    return calls
