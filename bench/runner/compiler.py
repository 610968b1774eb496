"""Runs stridegen, and measures it as it runs."""

import json
import platform
import shutil
import subprocess
import time
from dataclasses import asdict
from pathlib import Path

from .results import Cost
from .workspace import COMPILER, KERNELS, OUTPUT, Failure, cpu_info, describe_status, run

# The levels of the compiler's default --cpu, each with its flags in /proc/cpuinfo.
AVX2 = {"avx2", "fma", "bmi2"}
AVX512 = {"avx512f", "avx512bw", "avx512dq", "avx512vl"}
CPU_LEVELS = {
    "x86-64": set(),
    "x86-64-v3": AVX2,
    "x86-64-v3+avxvnni": AVX2 | {"avx_vnni"},
    "x86-64-v4": AVX512,
    "x86-64-v4+avx512vnni": AVX512 | {"avx512_vnni"},
}
COMPILE_LIMIT_SECONDS = 600
LIBRARIES = OUTPUT / "kernels"


def host_level() -> str | None:
    """The level of a default object that this machine runs, where there are several."""
    if platform.machine() != "x86_64":
        return None
    flags = set(cpu_info("flags").split())
    return [level for level, features in CPU_LEVELS.items() if features <= flags][-1]


def cpu_options(cpu: str | None) -> tuple[str, ...]:
    return ("--cpu", cpu) if cpu else ()


def compile_file(source: Path, folder: Path, *options: str) -> Cost:
    folder.mkdir(parents=True, exist_ok=True)
    # A child's own peak memory starts at its parent's, so a small program has to be the parent.
    peak = folder / f"{source.stem}.peak_kib"
    wrappers = ["time", "-f", "%M", "-o", str(peak), "timeout", str(COMPILE_LIMIT_SECONDS)]
    command = [*wrappers, str(COMPILER), "compile", str(source), "-o", str(folder), *options]
    start = time.perf_counter()
    done = subprocess.run(command, stderr=subprocess.PIPE, text=True)
    if done.returncode != 0:
        reason = describe_status(done.returncode)
        raise Failure(f"{source.name} did not compile ({reason}): {done.stderr.strip()}")
    return Cost(time.perf_counter() - start, int(peak.read_text()) * 1024)


def discard_libraries() -> None:
    """A run starts with this, since the compiler or its options may have changed."""
    shutil.rmtree(LIBRARIES, ignore_errors=True)
    LIBRARIES.mkdir(parents=True)


def compile_library(source: Path, device: str, cpu: str | None) -> tuple[Path, Cost]:
    """Compiles a file of bench/kernels, unless an earlier case of this run has."""
    library = LIBRARIES / device / source.relative_to(KERNELS).with_suffix(".so")
    record = library.with_suffix(".cost")
    if not record.exists():
        options = cpu_options(cpu) if device == "cpu" else ("--target", device)
        cost = compile_file(source, library.parent, "--emit", "shared", *options)
        record.write_text(json.dumps(asdict(cost)))
    return library, Cost(**json.loads(record.read_text()))


def compile_pasted_library(source: Path, cpu: str | None) -> Path:
    """Compiles a kernel under the schedule that `stridegen explain` prints for it."""
    explanation = run(COMPILER, "explain", source, *cpu_options(cpu or "native"))
    pasted = LIBRARIES / "pasted" / source.name
    pasted.parent.mkdir(exist_ok=True)
    pasted.write_text(source.read_text() + explanation[explanation.index("\nschedule ") :])
    compile_file(pasted, pasted.parent, "--emit", "shared", *cpu_options(cpu))
    return pasted.with_suffix(".so")
