"""Writes a run's figures into the manual and the README, between their marker comments."""

from pathlib import Path

from .chart import ratio_chart
from .generated_peers import GENERATORS
from .report import describe_run, format_ratio, full_report, paragraph, summary_tables
from .results import PEER_TITLES, Run
from .summary import (
    EVERYDAY,
    TUNED,
    compile_costs,
    everyday_summary,
    held_out_summary,
    mean_seconds,
    tuned_summary,
)
from .workspace import BENCH, Failure

README = BENCH.parent / "README.md"
PAGE = BENCH.parent / "docs" / "performance.md"
CHART = PAGE.with_suffix(".svg")


def replace_block(file: Path, name: str, content: str) -> None:
    begin, end = f"<!-- bench: {name} -->\n", "<!-- bench: end -->"
    before, found_begin, rest = file.read_text().partition(begin)
    _, found_end, after = rest.partition(end)
    if not (found_begin and found_end):
        raise Failure(f"{file} lacks {begin.strip()} or the {end} after it")
    file.write_text(f"{before}{begin}\n{content}\n\n{end}{after}")


def has_all_peers(run: Run, prefix: str) -> bool:
    """A peer that failed or was left out would raise the ratios of the cases under `prefix`."""
    needed = set(PEER_TITLES) - (set(GENERATORS) if prefix == EVERYDAY else set())
    has_failed = any(x.failures for path, x in run.results.items() if path.startswith(prefix))
    return needed <= set(run.settings.peers) and not has_failed


def headline(run: Run) -> str:
    everyday, held_out, tuned = everyday_summary(run), held_out_summary(run), tuned_summary(run)
    cpu = f" and `--cpu {run.settings.cpu}`" if run.settings.cpu else ""
    text = (
        f"On {everyday.case_count} everyday kernels, written with no schedule, stridegen runs at "
        f"**{format_ratio(everyday.mean)}** times the speed of the best peer (the geometric mean, "
        f"on one thread with {run.host.vector_isa}{cpu}). The worst case is "
        f"**{format_ratio(everyday.values[everyday.lowest])}** (`{everyday.lowest}`). The mean is "
        f"{format_ratio(held_out.mean)} on the {held_out.case_count} that are held out from tuning"
    )
    if tuned.is_complete and has_all_peers(run, TUNED):
        text += (
            f", and {format_ratio(tuned.mean)} on {tuned.case_count} other cases that the "
            "scheduling rules were tuned on"
        )
    seconds = mean_seconds(compile_costs(run, EVERYDAY))
    return paragraph(f"{text}. An everyday kernel compiles in {seconds:.1f} s on average.")


def update_manual(run: Run) -> None:
    """A run on one thread gives the tables, the chart and the headline; any other, a summary."""
    everyday = everyday_summary(run)
    if not everyday.is_complete:
        count = f"{len(everyday.values)} of {everyday.case_count}"
        raise Failure(f"the manual needs a ratio for every everyday kernel, and has {count}")
    if not has_all_peers(run, EVERYDAY):
        raise Failure("the manual needs every peer of the everyday kernels")
    if run.settings.threads > 1:
        parts = [describe_run(run), *summary_tables(run, markdown=True)]
        replace_block(PAGE, "several threads", "\n\n".join(parts))
        return
    replace_block(PAGE, "one thread", full_report(run, markdown=True))
    replace_block(README, "headline", headline(run))
    ratios = dict(sorted(everyday.values.items(), key=lambda item: -item[1]))
    CHART.write_text(ratio_chart(ratios, run.settings.threads))
