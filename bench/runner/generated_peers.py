"""Halide and TVM: compiled ahead of time, and kept in the cache.

Each schedule for a case becomes a library that exports

    void peer_bind(void* const* storage);    the allocation behind each argument
    int peer_run(void);                      one call; 0 if it succeeded
"""

import functools
import shutil
import subprocess
import sys
from pathlib import Path

from .case import Case
from .workspace import BENCH, cache_lock, fingerprint, native_cache, progress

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
    assert case.problem is not None
    kind = "parallel" if threads > 1 else "serial"
    problem = fingerprint(case.problem.operation, repr(case.problem.views))
    return generator_folder(generator) / f"{case.name}-{kind}-{problem}"


def peer_libraries(generator: str, case: Case, threads: int) -> list[Path]:
    return sorted(case_folder(generator, case, threads).glob("*.so"))


def build_generated_peers(generator: str, cases: list[Case], threads: int) -> None:
    """Builds what the cache lacks. A case that fails to build is left without libraries."""
    with cache_lock("peers"):
        for outdated in set(native_cache().glob(f"{generator}-*")) - {generator_folder(generator)}:
            shutil.rmtree(outdated)
        for case in cases:
            if generator in case.generators and not case_folder(generator, case, threads).exists():
                progress(f"Compiling {case.path} with {generator}")
                arguments = [generator, str(threads), case.module, case.path]
                command = [sys.executable, "-P", "-m", "schedules", *arguments]
                subprocess.run(command, stdout=sys.stderr)
