"""A case: one row of a table, and the function that sets it up."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from .problem import Problem

if TYPE_CHECKING:
    from .contest import Contest

SetUp: TypeAlias = Callable[["Contest"], None]


@dataclass(frozen=True)
class Case:
    group: str
    name: str
    module: str  # whose CASES lists it
    set_up: SetUp
    generators: tuple[str, ...] = ()  # the peers that are compiled ahead of time, for `problem`
    problem: Problem | None = None

    @property
    def path(self) -> str:
        return f"{self.group}/{self.name}"


def case_decorator(cases: list[Case], group: str) -> Callable[[SetUp], SetUp]:
    """Gives a decorator that appends a function to `cases`, under the function's name."""

    def register(set_up: SetUp) -> SetUp:
        cases.append(Case(group, set_up.__name__, set_up.__module__, set_up))
        return set_up

    return register


def find_case(module: str, path: str) -> Case:
    """Imports only that module, so that a process loads no peer that its case does not use."""
    return next(case for case in importlib.import_module(module).CASES if case.path == path)
