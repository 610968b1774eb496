"""Measures stridegen's kernels beside their peers, and prints the times and ratios.

STRIDEGEN_BUILD names the build to measure (default: build). The peers are installed and built
once, in STRIDEGEN_BENCH_CACHE (default: .cache/bench). The exit status is 1 if anything failed to
compile or gave a wrong result.
"""

import argparse
import re
import sys
from pathlib import Path

from cases import HELD_OUT, all_cases

from .case import Case
from .chart import ratio_chart
from .compiler import discard_libraries, host_level
from .compiler_cases import COMPILER_CASES
from .generated_peers import GENERATORS, build_generated_peers
from .manual import update_manual
from .measure import measure, measure_host
from .model_check import check_model
from .report import full_report, progress_line
from .results import PEER_TITLES, Result, Run, Settings, load_runs
from .workspace import COMPILER, RUNTIME, Failure, build_native_library, progress


def peer_list(text: str) -> list[str]:
    words = list(filter(None, text.split(",")))
    if unknown := {word.removeprefix("no-") for word in words} - set(PEER_TITLES):
        raise argparse.ArgumentTypeError(f"unknown peers: {', '.join(sorted(unknown))}")
    only_excludes = words and all(word.startswith("no-") for word in words)
    return [x for x in PEER_TITLES if (only_excludes or x in words) and f"no-{x}" not in words]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("./dev bench", description=__doc__)
    add = parser.add_argument
    add("--filter", type=re.compile, default="", metavar="REGEX", help="searched in GROUP/CASE")
    add("--skip-held-out", action="store_true", help="leave out the held-out kernels, for tuning")
    add("--list", action="store_true", help="print the chosen cases and stop")
    add("--threads", type=int, default=1, metavar="N", help="for every contestant (default: 1)")
    add(
        "--quick",
        action="store_true",
        help="time a case for 0.25 s in place of 2 s, and compile only the level that runs here",
    )
    add("--cpu", metavar="NAME,...", help="passed to stridegen compile")
    add(
        "--peers",
        type=peer_list,
        default=list(PEER_TITLES),
        help=f"some of {', '.join(PEER_TITLES)}; or all but some, as in no-halide,no-tvm",
    )
    add("--peers-only", action="store_true", help="check and time the peers without stridegen")
    add("--check-model", action="store_true", help="instead, time the tiler's candidates")
    add("--markdown", action="store_true", help="print the tables as Markdown")
    add("--svg", type=Path, metavar="FILE", help="also draw the ratios as a chart")
    add("--verbose", action="store_true", help="print each contestant's time as a case ends")
    add("--save", type=Path, metavar="FILE", help="write the results as JSON, after each case")
    add("--load", type=Path, metavar="FILE", nargs="+", help="report saved results; measure none")
    add("--update-docs", action="store_true", help="write the figures into the manual and README")
    arguments = parser.parse_args()
    if arguments.threads < 1:
        parser.error("--threads must be at least 1")
    return arguments


def chosen_paths(arguments: argparse.Namespace) -> list[str]:
    skipped = HELD_OUT if arguments.skip_held_out else frozenset()
    paths = [*(case.path for case in all_cases()), *COMPILER_CASES]
    if chosen := [path for path in paths if arguments.filter.search(path) and path not in skipped]:
        return chosen
    raise Failure("no case matches the filter; --list prints them all")


def prepare(cases: list[Case], settings: Settings) -> None:
    for needed in COMPILER, RUNTIME:
        if not needed.exists():
            raise Failure(f"{needed} is missing")
    discard_libraries()
    build_native_library()
    for generator in GENERATORS:
        if generator in settings.peers:
            build_generated_peers(generator, cases, settings.threads)


def measure_all(paths: list[str], arguments: argparse.Namespace) -> Run:
    cpu = arguments.cpu or (host_level() if arguments.quick else None)
    with_ours = not arguments.peers_only
    settings = Settings(arguments.threads, arguments.peers, cpu, arguments.quick, with_ours)
    cases = {case.path: case for case in all_cases() if case.path in paths}
    prepare(list(cases.values()), settings)
    run = Run(settings, measure_host(settings))
    for path in paths:
        if path in cases:
            run.results[path] = measure(cases[path], settings)
            progress(progress_line(run.results[path], arguments.verbose))
        elif with_ours:
            group, name = path.split("/")
            run.results[path] = result = Result(group, name)
            try:
                run.compiler_figures |= COMPILER_CASES[path](arguments.cpu)
            except Failure as failure:
                result.failures["compiler"] = str(failure)
        if arguments.save:
            run.save(arguments.save)
    return run


def main() -> int:
    arguments = parse_arguments()
    if arguments.check_model:
        prepare([], Settings(1, [], arguments.cpu, False, True))
        check_model(arguments.filter, arguments.cpu, arguments.verbose)
        return 0
    paths = chosen_paths(arguments)
    if arguments.list:
        print(*paths, sep="\n")
        return 0

    if arguments.load:
        run = load_runs(arguments.load)
        run.results = {path: run.results[path] for path in paths if path in run.results}
        if arguments.save:
            run.save(arguments.save)
    else:
        run = measure_all(paths, arguments)
    print(full_report(run, arguments.markdown), flush=True)
    results = run.results.values()
    for result in results:
        for label, message in result.failures.items():
            progress(f"FAILED {result.path}, {label}: {message}")
    if arguments.svg:
        ratios = {result.name: result.ratio for result in results if result.ratio}
        arguments.svg.write_text(ratio_chart(ratios, run.settings.threads))
    if arguments.update_docs:
        update_manual(run)
    return 1 if any(result.failures for result in results) else 0


try:
    sys.exit(main())
except (Failure, OSError) as fatal:
    sys.exit(f"bench: {fatal}")
