"""A whole model as a contestant: one call runs a list of kernels."""

from typing import TypeAlias

from runner.contest import Contest
from runner.native import Array
from runner.results import OURS
from runner.timing import Call
from runner.workspace import KERNELS

Step: TypeAlias = tuple[str, list[Array | float]]  # a kernel's name, and its arguments


def enter_model(contest: Contest, file_name: str, steps: list[Step]) -> None:
    def prepare() -> Call:
        source = KERNELS / "models" / file_name
        calls = [contest.bound_kernel(source, name, *arguments) for name, arguments in steps]

        def run() -> None:
            for call in calls:
                call()

        return run

    contest.enter(OURS, prepare)
