"""Threads, forks and the interpreter's exit."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import stridegen
from numpy.testing import assert_array_equal


@pytest.fixture
def switch_interval():
    before = sys.getswitchinterval()
    yield sys.setswitchinterval
    sys.setswitchinterval(before)


def test_threads_share_kernels_while_the_pool_changes(lib, switch_interval):
    def work(seed):
        for turn in range(200):
            x = np.full((1 + seed, 100_000 if turn % 10 == 0 else 1 + turn % 3), seed, np.float32)
            assert_array_equal(lib.scale(turn, x), turn * x, strict=True)
            stridegen.set_threads(turn % 4)

    switch_interval(1e-6)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(8)))
    stridegen.set_threads(0)


def test_set_threads():
    default = stridegen.get_threads()
    stridegen.set_threads(np.int8(7))
    assert stridegen.get_threads() == 7
    for bad, error in (-1, ValueError), (2**70, ValueError), (1.5, TypeError):
        with pytest.raises(error):
            stridegen.set_threads(bad)
    stridegen.set_threads(0)
    assert stridegen.get_threads() == default


def test_a_long_call_releases_the_gil(lib, switch_interval):
    result, seen, go = np.zeros((), np.float32), [], threading.Event()
    switch_interval(1000)  # so that only a release lets the watcher run
    watcher = threading.Thread(target=lambda: (go.wait(), seen.append(True)))
    watcher.start()
    go.set()
    for _ in range(100):
        if not seen:
            lib.spin(20_000_000, result)
    ran_meanwhile = bool(seen)
    watcher.join()
    assert ran_meanwhile


def test_threads_compile_at_once():
    def answer(n):
        source = f"kernel answer(out Y: i32[]) {{ Y[] = {n} + 1000 }}"
        result = stridegen.compile(source, target=["cpu", "vulkan"][n % 2]).answer()
        return stridegen.asarray(result).numpy().item() - 1000

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(answer, range(12))) == list(range(12))


BUSY_THREADS = """
    import itertools, os, threading, time, warnings
    import numpy as np, stridegen
    lib, x = stridegen.compile(BASICS), np.ones((600, 600), np.float32)
    stridegen.set_threads(3)
    def answer(n):
        return stridegen.compile(f"kernel f(out Y: i64[]) {{ Y[] = {n} }}").f()
    def forever(work):
        for n in itertools.count(os.getpid() * 1000):
            work(n)
    for work in answer, lambda n: lib.scale(n, x):
        threading.Thread(target=forever, args=[work], daemon=True).start()
"""


def test_a_child_works_whatever_the_parent_was_doing(lib, fresh_process):
    fresh_process(
        BUSY_THREADS
        + """
    warnings.simplefilter("ignore", DeprecationWarning)  # of a fork beside threads
    for n in range(5):
        time.sleep(0.03)
        if (child := os.fork()) == 0:
            os._exit(0 if (lib.scale(2, x) == 2).all() and answer(-n) == -n else 1)
        assert os.waitpid(child, 0)[1] == 0
    """
    )


def test_a_child_is_refused_the_parents_device(fresh_process):
    printed = fresh_process("""
        import os, warnings, numpy as np, stridegen
        warnings.simplefilter("ignore", DeprecationWarning)
        array = stridegen.asarray(np.ones(3), "vulkan")
        if (child := os.fork()) == 0:
            try:
                array.numpy()
            except ValueError as error:
                print(error)
        else:
            assert os.waitpid(child, 0)[1] == 0 and array.numpy().sum() == 3
    """)
    assert "fork" in printed


@pytest.mark.parametrize("seconds", [0.05, 0.13, 0.21])
def test_the_interpreter_exits_under_running_threads(lib, fresh_process, seconds):
    fresh_process(BUSY_THREADS + f"    time.sleep({seconds})")
