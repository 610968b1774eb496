"""Runs stridegen, and measures it as it runs."""

import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from .workspace import BENCH, COMPILER, OUTPUT, Failure, describe_status, run

CPU_LEVELS = ("x86-64", "x86-64-v3", "x86-64-v4")
COMPILE_LIMIT_SECONDS = 120


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: int


def compile_file(source: Path, folder: Path, *options: str) -> Cost:
    folder.mkdir(parents=True, exist_ok=True)
    command = [str(COMPILER), "compile", str(source), "-o", str(folder), *options]
    if not COMPILER.exists():
        raise Failure(f"{COMPILER} is missing")
    start = time.perf_counter()
    with subprocess.Popen(
        ["timeout", str(COMPILE_LIMIT_SECONDS), *command], stderr=subprocess.PIPE, text=True
    ) as process:
        assert process.stderr is not None
        message = process.stderr.read().strip()
        _, status, usage = os.wait4(process.pid, 0)  # Popen.wait does not tell the memory
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        reason = describe_status(process.returncode)
        raise Failure(f"{source.name} did not compile ({reason}): {message}")
    return Cost(time.perf_counter() - start, usage.ru_maxrss * 1024)


class Kernels:
    """Compiles each kernel of bench/kernels when it is first needed."""

    def __init__(self, cpu: str | None) -> None:
        self.cpu_options = ("--cpu", cpu) if cpu else ()
        self.costs: dict[tuple[str, str], Cost] = {}
        self.failures: dict[tuple[str, str], Failure] = {}

    def library(self, kernel: str, device: str) -> Path:
        key, folder = (kernel, device), OUTPUT / device
        if key not in self.costs and key not in self.failures:
            options = self.cpu_options if device == "cpu" else ("--target", device)
            source = BENCH / "kernels" / f"{kernel}.te"
            try:
                self.costs[key] = compile_file(source, folder, "--emit", "shared", *options)
            except Failure as failure:
                self.failures[key] = failure
        if key in self.failures:
            raise self.failures[key]
        return folder / f"{kernel}.so"

    def pasted_library(self, kernel: str) -> Path:
        source, folder = BENCH / "kernels" / f"{kernel}.te", OUTPUT / "pasted"
        options = self.cpu_options or ("--cpu", "native")
        explanation = run(COMPILER, "explain", source, *options)
        folder.mkdir(exist_ok=True)
        pasted = folder / source.name
        pasted.write_text(source.read_text() + explanation[explanation.index("\nschedule ") :])
        compile_file(pasted, folder, "--emit", "shared", *self.cpu_options)
        return folder / f"{kernel}.so"


def code_bytes(kernel: str, cpu_level: str) -> int:
    """The machine code in a kernel's object file, entry checks included."""
    folder = OUTPUT / cpu_level
    compile_file(BENCH / "kernels" / f"{kernel}.te", folder, "--emit", "obj", "--cpu", cpu_level)
    sections = map(str.split, run("size", "-A", folder / f"{kernel}.o").splitlines())
    return sum(int(fields[1]) for fields in sections if fields and fields[0].startswith(".text"))


def many_kernels(count: int) -> str:
    return "".join(
        f"kernel scale{k}(X: f32[m, n], out Y: f32[m, n]) {{ Y[i, j] = X[i, j] * {k}.5 }}\n"
        for k in range(count)
    )


def many_stages(count: int) -> str:
    """Each stage reads two elements of the last, so that inlining them all would be exponential."""
    stages = "".join(
        f"  let S{k + 1}[i < m, j < n] = S{k}[i, j] * {k}.5 + S{k}[i, n - 1 - j]\n"
        for k in range(count)
    )
    head = "kernel chain(S0: f32[m, n], out Y: f32[m, n])"
    return f"{head} {{\n{stages}  Y[i, j] = S{count}[i, j]\n}}\n"


GROWING_SOURCES = {"kernels": many_kernels, "stages": many_stages}


def tenfold_costs(what: str, cpu_options: tuple[str, ...]) -> tuple[Cost, Cost]:
    """The cost of compiling some kernels or stages, and ten times as many."""

    def cost(count: int) -> Cost:
        source = OUTPUT / f"{what}_{count}.te"
        source.write_text(GROWING_SOURCES[what](count))
        return compile_file(source, OUTPUT / "growth", "--emit", "obj", *cpu_options)

    return cost(5), cost(50)
