"""Times contestants in interleaved rounds, so that a change in the host's speed affects all."""

import math
import os
import time
from collections.abc import Callable, Collection
from pathlib import Path
from typing import TypeAlias

from .native import NativeCall

Call: TypeAlias = Callable[[], object]

MIN_SAMPLE_SECONDS = 50e-6  # far above the cost of reading the clock
SLICE_SECONDS = 4e-3  # for one contestant in one round
# A slice's first call wakes threads and finds the cache as another contestant left it, so a
# second follows, unless calls are too long for that to matter.
LONG_CALL_SECONDS = 15e-3
# A peer this many times slower than the best peer cannot decide the ratio, and skips extra rounds.
MAX_PEER_SLOWDOWN = 3


def seconds_for(call: Call, repeats: int) -> float:
    if isinstance(call, NativeCall):
        return call.seconds_for(repeats)
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return time.perf_counter() - start


def is_running(thread: Path) -> bool:
    try:
        return ") R " in (thread / "stat").read_text()
    except OSError:  # it has ended
        return False


def wait_for_other_threads_to_sleep() -> None:
    """Thread pools spin after their work, and would take cores from the next contestant."""
    deadline = time.perf_counter() + 1
    threads = Path("/proc/self/task")
    while sum(map(is_running, threads.iterdir())) > 1 and time.perf_counter() < deadline:
        os.sched_yield()


def time_slice(call: Call, best: float) -> float:
    """The minimum of `best` and the times of some more calls."""
    wait_for_other_threads_to_sleep()
    deadline, samples = time.perf_counter() + SLICE_SECONDS, 0
    while True:
        repeats = 1 + int(MIN_SAMPLE_SECONDS / best)
        best = min(best, seconds_for(call, repeats) / repeats)
        samples += 1
        if (samples > 1 or best > LONG_CALL_SECONDS) and time.perf_counter() > deadline:
            return best


def min_times(calls: dict[str, Call], peers: Collection[str], quick: bool) -> dict[str, float]:
    """The minimum time of one call of each contestant, in seconds."""
    min_rounds, seconds = (3, 0.25) if quick else (7, 2)
    best = dict.fromkeys(calls, math.inf)
    deadline, rounds = time.perf_counter() + seconds, 0
    while calls and (rounds < min_rounds or time.perf_counter() < deadline):
        limit = MAX_PEER_SLOWDOWN * min((best[label] for label in peers), default=math.inf)
        for label, call in calls.items():
            if rounds < min_rounds or label not in peers or best[label] <= limit:
                best[label] = time_slice(call, best[label])
        rounds += 1
    return best
