"""Times kernels as PyTorch operators beside eager PyTorch and torch.compile, on one thread."""

import math
import sys
import timeit
from collections.abc import Callable
from pathlib import Path

import stridegen
import stridegen.torch
import torch
from torch import Tensor
from torch._inductor.cpu_vec_isa import pick_vec_isa

ROUNDS, CALLS = 60, 5
SHAPES = (256, 1000), (128, 4096)


def softmax(x: Tensor) -> Tensor:
    return x.softmax(1)


def rms_norm(x: Tensor, gain: Tensor) -> Tensor:
    return torch.nn.functional.rms_norm(x, gain.shape, gain, 1e-6)


def race(title: str, ours: Callable[..., Tensor], eager: Callable[..., Tensor], *x: Tensor) -> None:
    """Checks each contestant, and prints their least times over interleaved rounds."""
    contestants = ours, eager, torch.compile(eager, dynamic=False)
    exact = eager(*(each.double() for each in x)).float()
    for contestant in contestants:
        torch.testing.assert_close(contestant(*x), exact)
    seconds = [math.inf] * len(contestants)
    for _ in range(ROUNDS):
        for at, contestant in enumerate(contestants):
            timer = timeit.Timer("call(*x)", globals={"call": contestant, "x": x})
            seconds[at] = min(seconds[at], timer.timeit(CALLS) / CALLS)
    cells = " | ".join(f"{each * 1e6:.0f}" for each in seconds)
    print(f"| {title} | {cells} | {min(seconds[1:]) / seconds[0]:.2f} |", flush=True)


def main() -> None:
    if not pick_vec_isa():
        sys.exit("error: torch.compile finds no vector instructions, so it is no fair peer")
    torch.set_num_threads(1)
    stridegen.set_threads(1)
    library = stridegen.load(Path(__file__).with_name("kernels.te"))
    ours = {name: stridegen.torch.operator(f"race::{name}", library[name]) for name in library}
    print(f"PyTorch {torch.__version__}, {pick_vec_isa()}, one thread, in microseconds\n")
    print("| case | stridegen | eager | `torch.compile` | ratio |\n|---|---:|---:|---:|---:|")
    for rows, columns in SHAPES:
        x, gain = torch.randn(rows, columns), torch.rand(columns)
        race(f"softmax, {rows} × {columns}", ours["softmax"], softmax, x)
        race(f"RMSNorm, {rows} × {columns}", ours["rms_norm"], rms_norm, x, gain)


if __name__ == "__main__":
    main()
