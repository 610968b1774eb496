"""Where things are, and the native library, which is built once for each kind of CPU."""

import fcntl
import functools
import hashlib
import os
import platform
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

BENCH = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("STRIDEGEN_BUILD", BENCH.parent / "build")).resolve()
KERNELS = BENCH / "kernels"
COMPILER = BUILD / "bin" / "stridegen"
RUNTIME = BUILD / "lib" / "libstridegen_runtime.so"
# Compiled kernels stay here after a run, for a profiler or a disassembler.
OUTPUT = BUILD / "bench-output"
CACHE = Path(os.environ.get("STRIDEGEN_BENCH_CACHE", BENCH.parent / ".cache" / "bench")).resolve()


class Failure(Exception):
    """A step went wrong. The message is for the user."""


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def run(*command: str | Path) -> str:
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode != 0:
        raise Failure(f"{command[0]} failed:\n{done.stdout}")
    return done.stdout


def describe_status(status: int) -> str:
    """For a command that ran under `timeout`."""
    if status < 0:
        return signal.Signals(-status).name
    return "out of time" if status == 124 else f"status {status}"


def fingerprint(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:12]


def cpu_info(field: str) -> str:
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        name, _, value = line.partition(":")
        if name.strip() == field:
            return value.strip()
    return platform.machine()


@functools.cache
def native_cache() -> Path:
    """For code that runs only on this kind of CPU."""
    return CACHE / f"cpu-{fingerprint(cpu_info('model name'), cpu_info('flags'))}"


@contextmanager
def cache_lock(name: str) -> Iterator[None]:
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def native_library() -> Path:
    return native_cache() / "native" / "libstridegen_bench.so"


def build_native_library() -> None:
    folder = native_library().parent
    with cache_lock("native"):
        # CMake refuses a folder that was configured for another copy of the sources.
        settings = folder / "CMakeCache.txt"
        if settings.exists() and f"HOME_DIRECTORY:INTERNAL={BENCH}\n" not in settings.read_text():
            shutil.rmtree(folder)
        if not (folder / "build.ninja").exists():
            progress("Building the C++ peers")
            run("cmake", "-S", BENCH, "-B", folder, "-G", "Ninja", "-DCMAKE_BUILD_TYPE=Release")
        run("ninja", "-C", folder, f"-j{len(os.sched_getaffinity(0))}", "stridegen_bench")
