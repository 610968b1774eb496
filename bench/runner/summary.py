"""Figures over many cases: geometric means, worst cases and the cost of compiling."""

import statistics
from dataclasses import dataclass

from cases import HELD_OUT, all_cases

from .results import SPELLINGS, Cost, Run

EVERYDAY, TUNED = "everyday/", "tuned/"


@dataclass(frozen=True)
class Summary:
    title: str
    values: dict[str, float]  # by the name of each case that has one
    case_count: int  # with those that failed or did not run

    @property
    def is_complete(self) -> bool:
        return len(self.values) == self.case_count

    @property
    def mean(self) -> float:
        return statistics.geometric_mean(self.values.values())

    @property
    def lowest(self) -> str:
        return min(self.values, key=self.values.__getitem__)

    @property
    def highest(self) -> str:
        return max(self.values, key=self.values.__getitem__)


def paths_under(prefix: str) -> list[str]:
    return [case.path for case in all_cases() if case.path.startswith(prefix)]


def summarise(run: Run, title: str, paths: list[str]) -> Summary:
    results = [run.results[path] for path in paths if path in run.results]
    values = {x.name: value for x in results if (value := x.ratio or x.spread)}
    return Summary(title, values, len(paths))


def everyday_summary(run: Run) -> Summary:
    return summarise(run, "everyday kernels", paths_under(EVERYDAY))


def held_out_summary(run: Run) -> Summary:
    return summarise(run, "everyday: held out from tuning", sorted(HELD_OUT))


def tuned_summary(run: Run) -> Summary:
    return summarise(run, "tuned cases", paths_under(TUNED))


def spellings_summary(run: Run) -> Summary:
    return summarise(run, SPELLINGS, paths_under(f"{SPELLINGS}/"))


def ratio_summaries(run: Run) -> list[Summary]:
    def by_group(chosen: list[str]) -> list[Summary]:
        return [summarise(run, x.replace("/", ": "), paths_under(f"{x}/")) for x in chosen]

    groups = list(dict.fromkeys(case.group for case in all_cases()))
    open_to_tuning = [path for path in paths_under(EVERYDAY) if path not in HELD_OUT]
    summaries = [
        everyday_summary(run),
        held_out_summary(run),
        summarise(run, "everyday: not held out", open_to_tuning),
        *by_group([group for group in groups if group.startswith(EVERYDAY)]),
        *by_group(["programs", "language", "pipelines", "models"]),
        tuned_summary(run),
        *by_group([group for group in groups if group.startswith(TUNED)]),
        *by_group(["opencl", "vulkan"]),
    ]
    return [summary for summary in summaries if summary.values]


def compile_costs(run: Run, prefix: str) -> dict[str, Cost]:
    """By source file, for the cases whose paths start with `prefix`."""
    results = (result for path, result in run.results.items() if path.startswith(prefix))
    return {source: cost for result in results for source, cost in result.costs.items()}


def mean_seconds(costs: dict[str, Cost]) -> float:
    return statistics.mean(cost.seconds for cost in costs.values())


def compile_figures(run: Run) -> dict[str, str]:
    figures = {}
    for prefix in EVERYDAY, TUNED, "pipelines/", "models/":
        if costs := compile_costs(run, prefix):
            title, slowest = prefix.rstrip("/"), max(costs, key=lambda x: costs[x].seconds)
            figures[f"{title}: mean time per file, of {len(costs)}"] = (
                f"{mean_seconds(costs):.2f} s"
            )
            figures[f"{title}: longest time, {slowest}"] = f"{costs[slowest].seconds:.2f} s"
    if costs := compile_costs(run, ""):
        largest = max(costs, key=lambda source: costs[source].peak_bytes)
        figures[f"most memory, {largest}"] = f"{costs[largest].peak_bytes / 1e6:.0f} MB"
    return figures | run.compiler_figures
