"""A library from --tvm-ffi, as a user of tvm-ffi meets it."""

import os
import subprocess
import sys
import tempfile
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import tvm_ffi

COMPILE = [sys.executable, "-m", "stridegen", "compile", "--tvm-ffi", "--emit", "shared"]
FOLDER = tempfile.TemporaryDirectory()
SOURCE = Path(__file__).with_name("kernels.te")
subprocess.run([*COMPILE, SOURCE, "--prefix", "my_", "-o", FOLDER.name], check=True)
KERNELS = tvm_ffi.load_module(f"{FOLDER.name}/kernels.so")


@pytest.fixture(autouse=True)
def in_folder(monkeypatch):
    monkeypatch.chdir(FOLDER.name)


def random(*shape: int) -> Any:
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def check_softmax(x: Any, y: Any) -> None:
    powers = np.exp(x.astype(np.float64))
    assert KERNELS.my_softmax(x, y) is None
    np.testing.assert_allclose(y, powers / powers.sum(axis=1, keepdims=True), rtol=1e-5)


class TvmFfi(unittest.TestCase):
    def test_views_are_used_where_they_lie(self) -> None:
        x = random(700, 900)
        for view in (x, x.T, x[::-1, 1::3], x[:0]):
            rows, columns = view.shape
            parent = np.zeros((rows, 2 * columns), np.float32)
            check_softmax(view, parent[:, ::2])
            self.assertFalse(parent[:, 1::2].any())

    def test_scalars_are_python_numbers(self) -> None:
        y = np.arange(3, dtype=np.float32)
        KERNELS.my_adjust(0.5, -3, True, y)
        KERNELS.my_adjust(2, 0, False, y)
        self.assertEqual(y.tolist(), [-6, -7, -8])

    def test_refusals_are_exceptions_with_the_message(self) -> None:
        x, y = random(2, 3), np.zeros((2, 4), np.float32)
        refusals = [
            (ValueError, "Y must have extent n = 3 on axis 1, but it has 4", (x, y)),
            (TypeError, "X must hold f32, but it holds f64", (x.astype(np.float64), y)),
            (TypeError, "X must be a tensor", ("text", y)),
            (TypeError, "the number of arguments must be 2, but it is 99", (x,) * 99),
        ]
        for kind, message, arguments in refusals:
            with self.assertRaisesRegex(kind, f"softmax: {message}"):
                KERNELS.my_softmax(*arguments)
        self.assertFalse(y.any())

    def test_read_only_arrays_need_what_the_manual_says(self) -> None:
        x, y = random(2, 3), random(2, 3)
        np.save("x.npy", x)
        from_bytes = np.frombuffer(x.tobytes(), np.float32).reshape(2, 3)
        rows = np.lib.stride_tricks.as_strided(x[0], (2, 3), (0, x[0].strides[0]))
        for read_only, writable in [
            (np.load("x.npy", mmap_mode="r"), np.load("x.npy", mmap_mode="c")),
            (np.broadcast_to(x[0], (2, 3)), rows),
            (from_bytes, np.require(from_bytes, requirements="W")),
        ]:
            with self.assertRaisesRegex(BufferError, "Cannot export readonly array"):
                KERNELS.my_softmax(read_only, y)
            check_softmax(writable, y)

    def test_new_build_needs_a_new_path(self) -> None:
        def gain_of_build(gain: int, folder: str) -> float:
            source = Path(folder, "fill.te")
            source.write_text(f"kernel fill(out Y: f32[1]) {{ Y[i] = {gain} }}")
            subprocess.run([*COMPILE, source, "-o", folder], check=True)
            y = random(1)
            tvm_ffi.load_module(f"{folder}/fill.so").fill(y)
            return float(y[0])

        with tempfile.TemporaryDirectory() as folder:
            self.assertEqual([gain_of_build(1, folder), gain_of_build(2, folder)], [1, 1])
        with tempfile.TemporaryDirectory() as folder:
            self.assertEqual(gain_of_build(3, folder), 3)

    @unittest.skipIf(len(os.sched_getaffinity(0)) < 2, "there is one core")
    def test_other_threads_share_the_work(self) -> None:
        x, y = random(4096, 4096), random(4096, 4096)
        everyone, caller = time.process_time(), time.thread_time()
        for _ in range(20):
            KERNELS.my_softmax(x, y)
        everyone, caller = time.process_time() - everyone, time.thread_time() - caller
        self.assertLess(caller, 0.9 * everyone)

    def test_python_threads_may_call_at_once(self) -> None:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda n: check_softmax(random(n, n), random(n, n)), range(500, 532)))

    def test_library_loads_without_tvm_ffi(self) -> None:
        program = (
            "import ctypes; library = ctypes.CDLL('./kernels.so');"
            "assert library['__tvm_ffi_my_softmax'](None, None, 0, None) == -1"
        )
        subprocess.run([sys.executable, "-c", program], check=True)
