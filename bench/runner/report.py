"""Tables of the results, as plain text or as Markdown."""

import itertools
import math
import textwrap

from cases import HELD_OUT, all_cases

from .results import BASELINE, OURS, PEER_TITLES, SPELLINGS, Result, Run, contestant_of
from .summary import Summary, compile_figures, ratio_summaries, spellings_summary

COLUMN_TITLES = {OURS: "stridegen", **PEER_TITLES, BASELINE: "baseline"}
LINE_WIDTH = 110


def table(rows: list[list[str]], markdown: bool) -> str:
    """The first row has the titles. The first column aligns to the left, the others right."""
    if markdown:
        rule = ["---"] + ["---:"] * (len(rows[0]) - 1)
        return "\n".join(f"| {' | '.join(row)} |" for row in [rows[0], rule, *rows[1:]])
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ([row[0].ljust(first), *map(str.rjust, row[1:], others)] for row in rows)
    return "\n".join("  ".join(cells).rstrip() for cells in lines)


def paragraph(text: str) -> str:
    return textwrap.fill(text, LINE_WIDTH, break_on_hyphens=False)


def format_seconds(seconds: float) -> str:
    scale, unit = (1e9, "ns") if seconds < 1e-6 else (1e6, "µs") if seconds < 1e-3 else (1e3, "ms")
    value = seconds * scale
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f} {unit}"


def format_bytes(count: int | None) -> str:
    if count is None:
        return "-"
    if count >= 10 << 20:
        return f"{math.ceil(count / (1 << 20))} MiB"
    return f"{count} B" if count < 1024 else f"{math.ceil(count / 1024)} KiB"


def format_ratio(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:.{3 if ratio < 0.1 else 2}f}"


def progress_line(result: Result, verbose: bool) -> str:
    figure = f"spread {result.spread:.2f}" if result.spread else format_ratio(result.ratio)
    line = f"{result.path}: {'FAILED' if result.failures else figure}"
    times = ", ".join(f"{label} {format_seconds(time)}" for label, time in result.seconds.items())
    return f"{line} ({times})" if verbose else line


def describe_run(run: Run) -> str:
    host, settings = run.host, run.settings
    threads = f"{settings.threads} thread{'s' if settings.threads > 1 else ''}"
    cpu = f"`--cpu {settings.cpu}`" if settings.cpu else "the default `--cpu`"
    return paragraph(
        f"{host.processor}, {host.vector_isa}, {threads}, {cpu}"
        f"{', `--quick`' if settings.quick else ''}. {host.limits} "
        f"Peers: {', '.join(host.versions) or 'none'}."
    )


def case_rows(results: list[Result]) -> list[list[str]]:
    """Has a column for each contestant that took part in any of the cases."""

    def time_cell(result: Result, name: str) -> str:
        if seconds := result.best_seconds(name):
            return format_seconds(seconds)
        has_crashed = name == OURS and not result.seconds and result.failures
        return "failed" if has_crashed or name in map(contestant_of, result.failures) else "-"

    present = {OURS} | {contestant_of(x) for r in results for x in [*r.seconds, *r.failures]}
    names = [name for name in COLUMN_TITLES if name in present]
    rows = [[results[0].group, *(COLUMN_TITLES[name] for name in names), "ratio", "scratch"]]
    for result in results:
        title = result.name + (" (held out)" if result.path in HELD_OUT else "")
        times = (time_cell(result, name) for name in names)
        rows.append([title, *times, format_ratio(result.ratio), format_bytes(result.scratch_bytes)])
    has_scratch = any(result.scratch_bytes is not None for result in results)
    return rows if has_scratch else [row[:-1] for row in rows]


def spelling_rows(results: list[Result]) -> list[list[str]]:
    rows = [[SPELLINGS, "spelling", "time", "over the fastest"]]
    for result in results:
        fastest = min(result.seconds.values(), default=0)
        for label, time in sorted(result.seconds.items(), key=lambda item: item[1]):
            rows.append([result.name, label, format_seconds(time), f"{time / fastest:.2f}"])
        rows += ([result.name, label, "failed", "-"] for label in result.failures)
    return rows


def summary_row(summary: Summary, worst: str) -> list[str]:
    count = str(len(summary.values)) + ("" if summary.is_complete else f" of {summary.case_count}")
    figures = format_ratio(summary.mean), format_ratio(summary.values[worst])
    return [summary.title, count, *figures, worst]


def summary_tables(run: Run, markdown: bool) -> list[str]:
    titles, tables = ["cases", "geometric mean", "worst", "worst case"], []
    if summaries := ratio_summaries(run):
        rows = [summary_row(summary, summary.lowest) for summary in summaries]
        tables.append(table([["ratio", *titles], *rows], markdown))
    if (spellings := spellings_summary(run)).values:
        row = summary_row(spellings, spellings.highest)
        tables.append(table([["spread", *titles], row], markdown))
    return tables


def detail_tables(run: Run, markdown: bool) -> list[str]:
    ordered = [run.results[case.path] for case in all_cases() if case.path in run.results]
    tables = []
    for group, members in itertools.groupby(ordered, lambda result: result.group):
        results = list(members)
        tables.append(
            table((spelling_rows if group == SPELLINGS else case_rows)(results), markdown)
        )
        if device := max(result.device for result in results):
            tables.append(f"The {group} device is {device}.")
    if figures := compile_figures(run):
        tables.append(table([["compiling", "result"], *map(list, figures.items())], markdown))
    return tables


def full_report(run: Run, markdown: bool) -> str:
    """In a terminal the summary comes last, where it stays in sight."""
    summary, details = summary_tables(run, markdown), detail_tables(run, markdown)
    return "\n\n".join([describe_run(run), *(summary + details if markdown else details + summary)])
