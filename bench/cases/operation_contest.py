"""Sets up a case from the description of an operation on views."""

import numpy as np
from numpy.lib.stride_tricks import as_strided
from runner.case import Case
from runner.contest import Contest
from runner.expectation import Expectation, poison
from runner.generated_peers import GENERATORS
from runner.native import Argument, Array, PagedRows
from runner.problem import Problem, View
from runner.results import BASELINE, OURS
from runner.workspace import KERNELS

from .arrays import f64, generator, random
from .operation_references import REFERENCES

PAGE_BYTES = 4096
DTYPES = {"f32": np.float32, "u8": np.uint8, "u32": np.uint32}
CPU_PEERS = ("plain", "openblas", "onednn", *GENERATORS)


def allocate(*problems: Problem) -> list[Array]:
    """The memory behind each argument, which is large enough for all the problems."""
    return [
        random(
            max(view.storage_size for view in views),
            dtype=DTYPES[views[0].dtype],
            alignment=PAGE_BYTES,
        )
        for views in zip(*(problem.views for problem in problems), strict=True)
    ]


def array_of(view: View, storage: Array) -> Array:
    strides = [stride * storage.itemsize for stride in view.strides]
    return as_strided(storage[view.offset :], view.shape, strides)


def arrays_of(problem: Problem, storage: list[Array]) -> list[Array]:
    return list(map(array_of, problem.views, storage))


def input_values(argument: Argument) -> Array:
    values = argument.rows[argument.order] if isinstance(argument, PagedRows) else argument
    array = np.asarray(values)
    return f64(array) if array.dtype.kind == "f" else array


def enter_kernel(contest: Contest, label: str, problem: Problem, storage: list[Array]) -> None:
    """Also makes this problem's result the one that is expected."""
    *inputs, output = arrays_of(problem, storage)
    arguments: list[Argument] = [
        PagedRows(array, generator.permutation(len(array))) if view.paged else array
        for view, array in zip(problem.views[:-1], inputs, strict=True)
    ]
    poison(output)
    reference = REFERENCES[problem.operation]
    values = reference.compute(*map(input_values, arguments), output)
    errors = reference.absolute_error, reference.relative_error
    contest.expectations = [Expectation(output, values, *errors)]
    source = KERNELS / "operations" / f"{problem.kernel}.te"
    contest.native_kernel(label, source, [*arguments, output], problem.is_pasted)


def operation_case(
    group: str,
    name: str,
    problem: Problem,
    peers: tuple[str, ...] = CPU_PEERS,
    baseline: Problem | None = None,
    device: str = "cpu",
    launches: int = 1,
) -> Case:
    """On a device, a call enqueues `launches` launches before it waits."""

    def set_up(contest: Contest) -> None:
        storage = allocate(problem, baseline or problem)
        arrays = arrays_of(problem, storage)
        if device != "cpu":
            contest.use_device(device, arrays, launches)
        enter_kernel(contest, OURS, problem, storage)
        for peer in peers:
            if peer not in GENERATORS:
                contest.built_in_peer(peer, problem.operation, *arrays)
        contest.generated_peers(storage)
        if baseline:
            enter_kernel(contest, BASELINE, baseline, storage)

    generators = tuple(peer for peer in peers if peer in GENERATORS)
    return Case(group, name, "cases.operations", set_up, generators, problem)
