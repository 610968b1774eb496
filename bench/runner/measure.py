"""Hands each case to the harness, in a process of its own so that a crash fails only that case."""

import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from .cases import Case, Problem
from .compiler import Kernels
from .generated_peers import GENERATORS, peer_libraries
from .workspace import OUTPUT, RUNTIME, Failure, cpu_info, describe_status

OURS = "ours"
BASELINE = "baseline"
CASE_LIMIT_SECONDS = 300


@dataclass(frozen=True)
class Settings:
    harness: Path
    threads: int
    peers: tuple[str, ...]
    quick: bool
    with_ours: bool


@dataclass
class Result:
    case: Case
    # By label. A peer with several schedules has one for each: halide.0, halide.1 and so on.
    seconds: dict[str, float] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    scratch_bytes: int | None = None
    platform: str = ""

    def best_seconds(self, name: str) -> float | None:
        times = [time for label, time in self.seconds.items() if label.split(".")[0] == name]
        return min(times, default=None)

    @property
    def ratio(self) -> float | None:
        others = [time for label, time in self.seconds.items() if label != OURS]
        return min(others) / self.seconds[OURS] if others and OURS in self.seconds else None


def environment(threads: int) -> dict[str, str]:
    variables = dict(os.environ)
    for slowing in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        variables.pop(slowing, None)
    # OpenBLAS gives an Intel processor that is newer than itself its SSE3 kernels.
    if "avx512_bf16" in cpu_info("flags").split():
        variables["OPENBLAS_CORETYPE"] = "Cooperlake"
    for pool in ("OMP", "OPENBLAS", "HL", "TVM", "LP"):
        variables[f"{pool}_NUM_THREADS"] = str(threads)
    return variables | {
        "POCL_MAX_PTHREAD_COUNT": str(threads),
        # Each turn waits for the last one's threads to sleep. These spin long enough to stay
        # awake between calls, but not for the tenths of a second that they would by default.
        "OPENBLAS_THREAD_TIMEOUT": "22",
        "TVM_THREAD_POOL_SPIN_COUNT": "5000",
        "TVM_BIND_THREADS": "0",  # it would bind the calling thread for every contestant
        # Memory that a peer allocates on each call is kept, not mapped afresh.
        "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
        "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
    }


def run_harness(settings: Settings, argument: str) -> tuple[list[list[str]], str | None]:
    """The harness's lines, split into their three fields, and why it stopped if it did."""
    done = subprocess.run(
        ["timeout", str(CASE_LIMIT_SECONDS), settings.harness, argument],
        env=environment(settings.threads),
        capture_output=True,
        text=True,
        errors="replace",
    )
    lines = [line.split("\t", 2) for line in done.stdout.splitlines() if line.count("\t") >= 2]
    reason = f"stopped ({describe_status(done.returncode)}) {done.stderr.strip()}"
    return lines, reason if done.returncode != 0 else None


def measure_host(settings: Settings) -> dict[str, str]:
    lines, stopped = run_harness(settings, "--host")
    if stopped:
        raise Failure(f"the harness {stopped}")
    return {label: value for _, label, value in lines}


def problem_lines(problem: Problem) -> list[str]:
    lines = [f"problem {problem.operation}"]
    for view in problem.views:
        axes = " ".join(f"{n} {s}" for n, s in zip(view.shape, view.strides, strict=True))
        lines.append(f"view {view.dtype} {view.paged:d} {view.offset} {axes}")
    return lines


def job_lines(case: Case, settings: Settings, kernels: Kernels, result: Result) -> list[str]:
    """An entrant that cannot be built is left out, and noted in `result`."""

    def kernel_lines(label: str, problem: Problem) -> list[str]:
        if not settings.with_ours:
            return []
        try:
            if problem.is_pasted:
                library = kernels.pasted_library(problem.kernel)
            else:
                library = kernels.library(problem.kernel, case.device)
        except Failure as failure:
            result.failures[label] = str(failure)
            return []
        return [f"entrant kernel {label} {problem.kernel} {library}"]

    def peer_lines(peer: str) -> list[str]:
        if peer not in GENERATORS:
            return [f"entrant built_in {peer} {peer}"]
        libraries = peer_libraries(peer, case, settings.threads)
        if not libraries:
            result.failures[peer] = "it could not be built"
        return [f"entrant library {peer}.{k} {peer} {path}" for k, path in enumerate(libraries)]

    lines = [
        f"device {case.device}",
        f"runtime {RUNTIME}",
        f"threads {settings.threads}",
        f"calls_per_sync {case.calls_per_sync}",
        f"min_rounds {3 if settings.quick else 7}",
        f"seconds {0.25 if settings.quick else 2}",
        *problem_lines(case.problem),
        *kernel_lines(OURS, case.problem),
    ]
    for peer in case.peers:
        if peer in settings.peers:
            lines += peer_lines(peer)
    if case.baseline:
        lines += problem_lines(case.baseline) + kernel_lines(BASELINE, case.baseline)
    return lines


def measure(case: Case, settings: Settings, kernels: Kernels) -> Result:
    result = Result(case)
    job = OUTPUT / f"{case.name}.job"
    job.write_text("\n".join(job_lines(case, settings, kernels, result)) + "\n")
    lines, stopped = run_harness(settings, str(job))
    stage = "setup"
    for kind, label, value in lines:
        if kind == "stage":
            stage = label
        elif kind == "seconds":
            result.seconds[label] = float(value)
        elif kind == "failure":
            result.failures[label] = value
        elif kind == "scratch" and label == OURS:
            result.scratch_bytes = int(value)
        elif kind == "platform":
            result.platform = value
    if stopped:
        result.failures[stage] = stopped
    return result
