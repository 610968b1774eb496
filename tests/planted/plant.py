"""Mutation testing: plants each bug in a copy of the sources, and fails unless a test catches it.

usage: plant.py [--check | WORD...]

With words, plants only the mutants whose names hold one. --check only sees that each still applies.
"""

import shutil
import subprocess
import sys
from pathlib import Path

from mutants import MUTANTS, Mutant

ROOT = Path(__file__).resolve().parents[2]
COPY = ROOT / "build-planted"


def copy_sources() -> None:
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        source, copy = ROOT / name, COPY / name
        if source.is_file() and not (copy.exists() and copy.read_bytes() == source.read_bytes()):
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, copy)


def run_in_copy(*command: str) -> None:
    done = subprocess.run(command, cwd=COPY, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(done.stdout + done.stderr)


def planted_text(mutant: Mutant) -> str:
    text = (ROOT / mutant.file).read_text()
    if text.count(mutant.right) != 1:
        sys.exit(f"{mutant.file} no longer has exactly one `{mutant.right}`")
    return text.replace(mutant.right, mutant.wrong)


def first_failing_test(mutant: Mutant) -> str | None:
    (COPY / mutant.file).write_text(planted_text(mutant))
    try:
        run_in_copy("cmake", "--build", "build", "--target", "kernels_test")
    finally:
        shutil.copy(ROOT / mutant.file, COPY / mutant.file)
    return first_failure_in(mutant)


def first_failure_in(mutant: Mutant) -> str | None:
    """Runs the suite that should catch the mutant, as it was last built."""
    options = [f"--target={mutant.target}", f"--gtest_filter={mutant.suite}*", "--gtest_fail_fast"]
    done = subprocess.run(
        [COPY / "build/bin/kernels_test", *options], capture_output=True, text=True
    )
    # The last test that started is the one that failed or crashed; the rest are skipped.
    ran = done.stdout.split("[  FAILED  ]")[0].split("[ RUN      ] ")
    return ran[-1].split()[0] if done.returncode != 0 and len(ran) > 1 else None


def main() -> int:
    words = sys.argv[1:]
    for mutant in MUTANTS:
        planted_text(mutant)
    if words == ["--check"]:
        return 0
    chosen = [
        mutant for mutant in MUTANTS if not words or any(word in mutant.name for word in words)
    ]
    if not chosen:
        sys.exit("no mutant's name holds that; they are:\n" + "\n".join(f.name for f in MUTANTS))
    copy_sources()
    run_in_copy("cmake", "--preset", "default")
    run_in_copy("cmake", "--build", "build", "--target", "kernels_test")
    for mutant in {(mutant.target, mutant.suite): mutant for mutant in chosen}.values():
        if test := first_failure_in(mutant):
            sys.exit(f"{test} fails with no mutant planted")
    missed = 0
    for mutant in chosen:
        test = first_failing_test(mutant)
        print(f"{mutant.name}: {f'caught by {test}' if test else 'MISSED'}", flush=True)
        missed += test is None
    return 1 if missed else 0


sys.exit(main())
