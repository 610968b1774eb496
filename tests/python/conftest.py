import os
import subprocess
import sys
import textwrap

import pytest
import stridegen
from hypothesis import settings

settings.register_profile("repeatable", deadline=None, derandomize=True, database=None)
settings.load_profile("repeatable")

BASICS = """
kernel scale(a: f32, X: f32[m, n] strided, out Y: f32[m, n] strided) { Y[i, j] = a * X[i, j] }
kernel twice(X: f32[n], out Y: f32[n]) { Y[i] = 2 * X[i] }
kernel add_to(X: f32[n], inout Y: f32[n]) { Y[i] = Y[i] + X[i] }
kernel extremes(X: f32[n], out Low: f32[], out High: f32[]) {
  Low[] = min[i < n](X[i])
  High[] = max[i < n](X[i])
}
kernel resize(X: u8[h, w], out Y: u8[oh, ow]) {
  require h > 0 && w > 0
  Y[i, j] = X[min(i * h / oh, h - 1), min(j * w / ow, w - 1)]
}
kernel halve(X: bf16[n] strided, out Y: bf16[n]) { Y[i] = X[i] / 2 }
kernel spin(turns: i64, out Y: f32[]) { Y[] = sum[i < turns](sin(f32(i % 7))) }
"""


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["STRIDEGEN_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def lib(private_cache):
    return stridegen.compile(BASICS)


@pytest.fixture
def command(tmp_path):
    """Runs `stridegen` in the test's folder, and returns what it prints."""

    def run(*words, **environment):
        done = subprocess.run(
            [sys.executable, "-m", "stridegen", *map(str, words)],
            cwd=tmp_path,
            env=os.environ | environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture
def fresh_process():
    """Runs a program in an interpreter of its own, which must end silently and with status 0."""

    def run(program):
        program = f"BASICS = {BASICS!r}\n{textwrap.dedent(program)}"
        done = subprocess.run(
            [sys.executable, "-c", program], capture_output=True, text=True, timeout=600
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return run
