"""Measures stridegen's kernels beside their peers, and prints the times and ratios.

STRIDEGEN_BUILD names the build to measure (default: build). The harness and the peers are built
once, in STRIDEGEN_BENCH_CACHE (default: .cache/bench). The exit status is 1 if anything failed to
compile or gave a wrong result; a missed goal does not count.
"""

import argparse
import itertools
import platform
import re
import sys
from pathlib import Path

from . import report
from .cases import CPU_PEERS, DEVICE_PEERS, Case, all_cases
from .chart import ratio_chart
from .compiler import CPU_LEVELS, GROWING_SOURCES, Kernels, code_bytes, tenfold_costs
from .generated_peers import GENERATORS, build_generated_peers
from .measure import Result, Settings, measure, measure_host
from .report import Measure
from .workspace import OUTPUT, Failure, build_harness, progress

PEERS = CPU_PEERS + DEVICE_PEERS
COMPILER_CASES = ("compiler/code_size", "compiler/growth")


def peer_list(text: str) -> tuple[str, ...]:
    names = tuple(filter(None, text.split(",")))
    if unknown := set(names) - set(PEERS):
        raise argparse.ArgumentTypeError(f"unknown peers: {', '.join(sorted(unknown))}")
    return names


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("bench/run", description=__doc__)
    add = parser.add_argument
    add("--filter", type=re.compile, default="", metavar="REGEX", help="searched in GROUP/CASE")
    add("--list", action="store_true", help="print the chosen cases and stop")
    add("--threads", type=int, default=1, metavar="N", help="for every contestant (default: 1)")
    add("--quick", action="store_true", help="fewer rounds: 0.25 s a case in place of 2 s")
    add("--cpu", metavar="NAME,...", help="passed to stridegen compile")
    add("--peers", type=peer_list, default=PEERS, help=f"some of {','.join(PEERS)}")
    add("--peers-only", action="store_true", help="check and time the peers without stridegen")
    add("--markdown", action="store_true", help="print the tables as Markdown")
    add("--svg", type=Path, metavar="FILE", help="also draw the ratios as a chart")
    add("--verbose", action="store_true", help="also print the time of each schedule of a peer")
    arguments = parser.parse_args()
    if arguments.threads < 1:
        parser.error("--threads must be at least 1")
    return arguments


def measure_cases(
    cases: list[Case], settings: Settings, kernels: Kernels, arguments: argparse.Namespace
) -> list[Result]:
    results = []
    for _, members in itertools.groupby(cases, lambda case: case.group):
        group = list(members)
        table = report.CaseTable(group, settings.peers, arguments.markdown)
        for case in group:
            results.append(result := measure(case, settings, kernels))
            table.add(result)
            if arguments.verbose:
                times = (f"{x} {report.format_seconds(s)}" for x, s in result.seconds.items())
                progress("    " + ", ".join(times))
        if group[0].device != "cpu":
            print(f"\nThe {group[0].device} device is {results[-1].platform or 'missing'}.")
    return results


def code_size_measures() -> list[Measure]:
    levels = CPU_LEVELS if platform.machine() == "x86_64" else ("native",)
    sizes = {level: code_bytes("add", level) / 1024 for level in levels}
    return [
        Measure(f"code of the strided add, {level}", size, 32, " KiB", is_cost=True)
        for level, size in sizes.items()
    ]


def growth_measures(kernels: Kernels) -> list[Measure]:
    measures = []
    for what in GROWING_SOURCES:
        few, many = tenfold_costs(what, kernels.cpu_options)
        factors = {"time": many.seconds / few.seconds, "memory": many.peak_bytes / few.peak_bytes}
        for cost, factor in factors.items():
            name = f"compile {cost} for ten times the {what}"
            measures.append(Measure(name, factor, 12, "x", is_cost=True))
    return measures


def main() -> int:
    arguments = parse_arguments()
    cases = [case for case in all_cases() if arguments.filter.search(f"{case.group}/{case.name}")]
    compiler_cases = [name for name in COMPILER_CASES if arguments.filter.search(name)]
    if not cases and not compiler_cases:
        raise Failure("no case matches the filter; --list prints them all")
    if arguments.list:
        print(*(f"{case.group}/{case.name}" for case in cases), *compiler_cases, sep="\n")
        return 0

    OUTPUT.mkdir(parents=True, exist_ok=True)
    with_ours = not arguments.peers_only
    threads, peers = arguments.threads, arguments.peers
    settings = Settings(build_harness(), threads, peers, arguments.quick, with_ours)
    for generator in GENERATORS:
        if generator in peers:
            build_generated_peers(generator, cases, threads)

    report.print_host(measure_host(settings), threads)
    kernels = Kernels(arguments.cpu)
    results = measure_cases(cases, settings, kernels, arguments)
    if arguments.svg:
        title = f"The best peer's time over stridegen's (threads: {threads})"
        arguments.svg.write_text(ratio_chart(results, title))
    failures = [
        f"{result.case.name}, {label}: {message}"
        for result in results
        for label, message in result.failures.items()
    ]
    if with_ours:
        costs = {name: cost for (name, device), cost in kernels.costs.items() if device == "cpu"}
        measures = report.ratio_measures(results)
        measures += report.compile_measures(costs, is_default_cpu=not arguments.cpu)
        for name in compiler_cases:
            try:
                is_size = name == "compiler/code_size"
                measures += code_size_measures() if is_size else growth_measures(kernels)
            except Failure as failure:
                failures.append(f"{name}: {failure}")
        report.print_measures(measures, arguments.markdown)

    for message in failures:
        progress(f"FAILED {message}")
    return 1 if failures else 0


try:
    sys.exit(main())
except Failure as fatal:
    sys.exit(f"bench/run: {fatal}")
