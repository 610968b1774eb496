"""Times compiled kernels on a GPU beside PyTorch, and checks their results at full size.

Both sides enqueue many calls and wait for the last. PyTorch's are replayed from a CUDA graph, so
that Python's overhead does not count, and TF32 is off, so that both sides compute in f32.
"""

import argparse
import math
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import stridegen
import torch
from pytorch_cases import CASES, Case
from torch import Tensor

ROUND_SECONDS = 0.05  # waiting for a Vulkan queue takes 0.3 ms
ROUNDS = 3
CALLS_IN_GRAPH = 20
# The norm of the error over the norm of the result, against PyTorch in f64.
TOLERANCES = {torch.float32: 2e-5, torch.float16: 1e-3}
PEER_DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def seconds_per_call(run: Callable[[int], None]) -> float:
    """The median over a few rounds. `run` makes that many calls, and waits for them."""

    def timed(calls: int) -> float:
        start = time.perf_counter()
        run(calls)
        return (time.perf_counter() - start) / calls

    first = timed(1)
    if first > 2 * ROUND_SECONDS:
        return first
    calls = math.ceil(ROUND_SECONDS / timed(math.ceil(ROUND_SECONDS / 10 / first)))
    return statistics.median(timed(calls) for _ in range(ROUNDS))


def time_peer(case: Case, inputs: list[Tensor]) -> float:
    arguments = [each.to(PEER_DEVICE, copy=True) for each in inputs]

    def call(count: int) -> None:
        for _ in range(count):
            case.peer(*arguments)

    call(2)  # cuDNN chooses its algorithm
    if PEER_DEVICE == "cpu":
        return seconds_per_call(call)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        call(CALLS_IN_GRAPH)

    def replay(count: int) -> None:
        for _ in range(count):
            graph.replay()
        torch.cuda.synchronize()

    return seconds_per_call(replay) / CALLS_IN_GRAPH


def reference_of(case: Case, inputs: list[Tensor]) -> Tensor:
    """The exact result, rounded to the type of the kernel's output."""
    given = [each.to(PEER_DEVICE, copy=True) for each in inputs]
    exact = case.peer(*(each.double() if each.is_floating_point() else each for each in given))
    return exact.to(case.peer(*given).dtype)


def time_kernel(kernel: stridegen.Kernel, inputs: list[Tensor], expected: Tensor) -> float:
    unwritten = torch.full(expected.shape, 77, dtype=expected.dtype)
    tensors = inputs if CASES[kernel.__name__].updates_last else [*inputs, unwritten]
    arguments = [stridegen.asarray(each, kernel.target) for each in tensors]

    def run(calls: int) -> None:
        for _ in range(calls):
            kernel(*arguments)
        stridegen.synchronize()

    run(1)
    result = torch.from_dlpack(stridegen.asarray(arguments[-1], "cpu"))
    difference = result.to(PEER_DEVICE).double() - expected.double()
    error = float(difference.norm() / expected.double().norm())
    if not error <= TOLERANCES.get(expected.dtype, 0):
        raise ValueError(f"a wrong result, with a relative error of {error:.2g}")
    return seconds_per_call(run)


def calls_in(path: Path, only: list[str]) -> Iterator[tuple[str, str, dict[str, int]]]:
    for line in path.read_text().splitlines():
        kernel, *words = line.split()
        if kernel in CASES and (not only or kernel in only):
            yield line, kernel, {name: int(size) for name, size in (w.split("=") for w in words)}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="+", choices=["opencl", "vulkan"])
    parser.add_argument("--calls", type=Path, default=Path(__file__).with_name("timed_calls.txt"))
    parser.add_argument("--kernel", action="append", default=[], help="time only this one")
    return parser.parse_args()


def main() -> int:
    options = parse_arguments()
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    torch.manual_seed(0)
    source = Path(__file__).with_name("kernels.te")
    libraries = {target: stridegen.load(source, target=target) for target in options.targets}

    peer = torch.cuda.get_device_name() if PEER_DEVICE == "cuda" else "the CPU"
    print(f"PyTorch {torch.__version__} on {peer}: microseconds, and PyTorch's time over ours")
    print(f"{'':36}{'PyTorch':>9}", *(f"{target:>14}" for target in libraries))
    failures = []
    for line, kernel, sizes in calls_in(options.calls, options.kernel):
        case = CASES[kernel]
        inputs = case.inputs(**sizes)
        expected = reference_of(case, inputs)
        theirs = time_peer(case, inputs)
        cells = []
        for target, library in libraries.items():
            try:
                ours = time_kernel(library[kernel], inputs, expected)
                cells.append(f"{ours * 1e6:9.1f} {theirs / ours:4.2f}")
            except (ValueError, TypeError, MemoryError) as error:
                cells.append(f"{'failed':>14}")
                failures.append(f"{line}, {target}: {error}")
        print(f"{line:36}{theirs * 1e6:9.1f}", *cells, flush=True)
    for failure in failures:
        print(failure)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
