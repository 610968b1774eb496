"""Halide and TVM: installed in an environment of their own, and compiled ahead of time.

Each schedule for a case becomes a library that exports

    void peer_bind(void* const* storage);    the allocation behind each argument
    int peer_run(void);                      one call; 0 if it succeeded
"""

import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

from .cases import Case
from .workspace import BENCH, CACHE, Failure, cache_lock, fingerprint, native_cache, progress, run

GENERATORS = ("halide", "tvm")
REQUIREMENTS = BENCH / "requirements.txt"


@functools.cache
def generator_fingerprint(generator: str) -> str:
    sources = [
        REQUIREMENTS,
        BENCH / "schedules" / "common.py",
        *sorted((BENCH / "schedules").glob(f"{generator}_*.py")),
    ]
    return fingerprint(*(source.read_text() for source in sources))


def generator_folder(generator: str) -> Path:
    return native_cache() / f"{generator}-{generator_fingerprint(generator)}"


def case_folder(generator: str, case: Case, threads: int) -> Path:
    kind = "parallel" if threads > 1 else "serial"
    problem = fingerprint(case.problem.operation, repr(case.problem.views))
    return generator_folder(generator) / f"{case.name}-{kind}-{problem}"


def peer_libraries(generator: str, case: Case, threads: int) -> list[Path]:
    return sorted(case_folder(generator, case, threads).glob("*.so"))


def install_environment() -> Path:
    folder = CACHE / f"python-{fingerprint(REQUIREMENTS.read_text())}"
    python, marker = folder / "bin" / "python", folder / "complete"
    if not marker.exists():
        progress("Installing Halide and TVM")
        run(sys.executable, "-m", "venv", "--clear", folder)
        run(python, "-m", "pip", "install", "--quiet", "--no-compile", "-r", REQUIREMENTS)
        marker.touch()
    return python


def build_generated_peers(generator: str, cases: list[Case], threads: int) -> None:
    """Builds what the cache lacks. A case that fails to build is left without libraries."""
    with cache_lock("peers"):
        missing = [
            case.name
            for case in cases
            if generator in case.peers and not case_folder(generator, case, threads).exists()
        ]
        if not missing:
            return
        try:
            python = install_environment()
        except Failure as failure:
            progress(str(failure))
            return
        for outdated in set(native_cache().glob(f"{generator}-*")) - {generator_folder(generator)}:
            shutil.rmtree(outdated)
        progress(f"Compiling {len(missing)} cases with {generator}")
        command = [str(python), "-P", "-m", "schedules", generator, str(threads), *missing]
        subprocess.run(command, env=os.environ | {"PYTHONPATH": str(BENCH)}, stdout=sys.stderr)
