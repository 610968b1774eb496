"""Tables of the results, as plain text or as Markdown."""

import math
import statistics
from collections.abc import Iterable
from dataclasses import dataclass

from .cases import DEVICES, Case, all_cases
from .compiler import Cost
from .measure import BASELINE, OURS, Result
from .workspace import cpu_info

MAIN_GROUPS = ("dense", "views", "fused")
COLUMN_TITLES = {
    OURS: "stridegen",
    "plain": "C++",
    "openblas": "OpenBLAS",
    "onednn": "oneDNN",
    "halide": "Halide",
    "tvm": "TVM",
    "handwritten": "by hand",
    "clblast": "CLBlast",
    BASELINE: "baseline",
}


@dataclass(frozen=True)
class Measure:
    name: str
    value: float | None  # None if something that it needs failed
    goal: float | None = None
    unit: str = ""
    is_cost: bool = False  # lower is better

    def cells(self) -> list[str]:
        value = "failed" if self.value is None else f"{self.value:.2f}{self.unit}"
        if self.goal is None:
            return [self.name, value, "", ""]
        is_met = self.value is not None and (
            self.value <= self.goal if self.is_cost else self.value >= self.goal
        )
        bound = "at most" if self.is_cost else "at least"
        return [self.name, value, f"{bound} {self.goal:g}{self.unit}", "yes" if is_met else "no"]


class Table:
    """Prints each row as it comes. The first column is text; the others align to the right."""

    def __init__(self, titles: list[str], first_column: Iterable[str], width: int, markdown: bool):
        self.markdown = markdown
        self.widths = [max(map(len, [titles[0], *first_column]))] + [width] * (len(titles) - 1)
        print()
        self.add(titles)
        if markdown:
            self.add(["---"] + ["---:"] * (len(titles) - 1))

    def add(self, cells: list[str]) -> None:
        if self.markdown:
            line = f"| {' | '.join(cells)} |"
        else:
            rest = (cell.rjust(n) for cell, n in zip(cells[1:], self.widths[1:], strict=True))
            line = " ".join([cells[0].ljust(self.widths[0]), *rest]).rstrip()
        print(line, flush=True)


def format_seconds(seconds: float) -> str:
    scale, unit = (1e9, "ns") if seconds < 1e-6 else (1e6, "µs") if seconds < 1e-3 else (1e3, "ms")
    value = seconds * scale
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f} {unit}"


def format_bytes(count: int) -> str:
    return f"{count} B" if count < 1024 else f"{math.ceil(count / 1024)} KiB"


def print_host(host: dict[str, str], threads: int) -> None:
    def giga(key: str) -> str:
        return f"{float(host[key]) / 1e9:.0f}"

    print(
        f"{cpu_info('model name')}, {host['isa']}, {threads} thread{'s' if threads > 1 else ''}: "
        f"memory reads at {giga('read_bytes_per_second')} GB/s and copies at "
        f"{giga('copy_bytes_per_second')} GB/s; the FMA peak is {giga('flops_per_second')} GFLOP/s."
        f"\nPeers: {host['libraries']}. A ratio is the best other time over stridegen's."
    )


class CaseTable:
    """Has a column for each contestant that takes part in any of its cases."""

    def __init__(self, cases: list[Case], peers: tuple[str, ...], markdown: bool) -> None:
        present = {OURS} | {peer for case in cases for peer in case.peers if peer in peers}
        present |= {BASELINE for case in cases if case.baseline}
        self.names = [name for name in COLUMN_TITLES if name in present]
        self.has_scratch = cases[0].device == "cpu"
        titles = [cases[0].group, *(COLUMN_TITLES[name] for name in self.names), "ratio"]
        titles += ["scratch"] if self.has_scratch else []
        self.table = Table(titles, (case.name for case in all_cases()), 9, markdown)

    def add(self, result: Result) -> None:
        def time_cell(name: str) -> str:
            if seconds := result.best_seconds(name):
                return format_seconds(seconds)
            return "failed" if any(x.split(".")[0] == name for x in result.failures) else "-"

        cells = [result.case.name, *map(time_cell, self.names)]
        cells.append(f"{result.ratio:.2f}" if result.ratio else "-")
        if self.has_scratch:
            scratch = result.scratch_bytes
            cells.append("-" if scratch is None else format_bytes(scratch))
        self.table.add(cells)


def ratio_measures(results: list[Result]) -> list[Measure]:
    """A figure over fewer cases than it is defined on says so, and is held to no goal."""
    ratios = {result.case.name: result.ratio for result in results}

    def summarise(title: str, cases: list[Case], goal: float | None, worst: bool) -> list[Measure]:
        measured = {case.name: ratio for case in cases if (ratio := ratios.get(case.name))}
        if len(measured) < 2:
            return []
        if len(measured) < len(cases):
            title, goal = f"{title} ({len(measured)} of {len(cases)} cases)", None
        if not worst:
            return [Measure(title, statistics.geometric_mean(measured.values()), goal)]
        name = min(measured, key=measured.__getitem__)
        return [Measure(f"{title}: {name}", measured[name], goal)]

    def members(*groups: str) -> list[Case]:
        return [case for case in all_cases() if case.group in groups and case.goal is None]

    measures = [
        *summarise("dense, geometric mean", members("dense"), 1.05, worst=False),
        *summarise("views, geometric mean", members("views"), None, worst=False),
        *summarise("dense, views and fused, geometric mean", members(*MAIN_GROUPS), 1.15, False),
        *summarise("worst case", members(*MAIN_GROUPS), 0.85, worst=True),
    ]
    for device in DEVICES:
        title = f"{device} add, transpose, row sum and softmax, geometric mean"
        measures += summarise(title, members(device), 0.8, worst=False)
    with_goals = (r for r in results if r.case.goal and (r.ratio or r.failures))
    return measures + [Measure(r.case.name, r.ratio, r.case.goal) for r in with_goals]


def compile_measures(costs: dict[str, Cost], is_default_cpu: bool) -> list[Measure]:
    if not costs:
        return []
    slowest = max(costs, key=lambda kernel: costs[kernel].seconds)
    largest = max(costs, key=lambda kernel: costs[kernel].peak_bytes)
    mean = statistics.mean(cost.seconds for cost in costs.values())
    figures = [
        (f"compile time, mean of {len(costs)} CPU kernels", mean, 1, " s"),
        (f"compile time, longest: {slowest}", costs[slowest].seconds, 10, " s"),
        (f"compile memory, most: {largest}", costs[largest].peak_bytes / 1e6, 500, " MB"),
    ]
    return [
        Measure(name, value, goal if is_default_cpu else None, unit, is_cost=True)
        for name, value, goal, unit in figures
    ]


def print_measures(measures: list[Measure], markdown: bool) -> None:
    if measures:
        table = Table(
            ["measure", "result", "goal", "met"], (m.name for m in measures), 15, markdown
        )
        for measure in measures:
            table.add(measure.cells())
