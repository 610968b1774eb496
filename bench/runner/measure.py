"""Runs each case in a process of its own, so that a crash fails only that case."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import asdict
from typing import Any

from .case import Case
from .results import Host, Result, Settings
from .workspace import Failure, cpu_info, describe_status

CASE_LIMIT_SECONDS = 900


def environment(threads: int) -> dict[str, str]:
    variables = dict(os.environ)
    for slowing in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        variables.pop(slowing, None)
    # OpenBLAS gives an Intel processor that is newer than itself its SSE3 kernels.
    if "avx512_bf16" in cpu_info("flags").split():
        variables["OPENBLAS_CORETYPE"] = "Cooperlake"
    for pool in ("OMP", "OPENBLAS", "HL", "TVM", "LP", "NUMBA"):
        variables[f"{pool}_NUM_THREADS"] = str(threads)
    return variables | {
        "POCL_MAX_PTHREAD_COUNT": str(threads),
        "OPENCV_FOR_THREADS_NUM": str(threads),
        # A contestant starts once the last one's threads sleep. These spin long enough to stay
        # awake between calls, but not for the tenths of a second that they would by default.
        "OPENBLAS_THREAD_TIMEOUT": "22",
        "TVM_THREAD_POOL_SPIN_COUNT": "5000",
        "TVM_BIND_THREADS": "0",  # it would bind the calling thread for every contestant
        # Huge pages for NumPy's arrays alone would handicap a peer that copies its weights.
        "NUMPY_MADVISE_HUGEPAGE": "0",
        # Memory that a peer allocates on each call is kept, not mapped afresh.
        "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
        "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
    }


def run_worker(settings: Settings, *arguments: str) -> dict[str, Any]:
    worker = [sys.executable, "-P", "-m", "runner.worker", json.dumps(asdict(settings))]
    with tempfile.NamedTemporaryFile("r") as output:
        done = subprocess.run(
            ["timeout", "--foreground", str(CASE_LIMIT_SECONDS), *worker, output.name, *arguments],
            env=environment(settings.threads),
            capture_output=True,
            text=True,
            errors="replace",
        )
        if done.returncode != 0:
            raise Failure(f"stopped ({describe_status(done.returncode)}):\n{done.stderr.strip()}")
        return json.load(output)


def measure_host(settings: Settings) -> Host:
    return Host(**run_worker(settings))


def measure(case: Case, settings: Settings) -> Result:
    try:
        return Result.from_json(run_worker(settings, case.module, case.path))
    except Failure as failure:
        return Result(case.group, case.name, failures={"process": str(failure)})
