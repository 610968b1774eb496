"""Plants each fault in a copy of the sources, and fails unless the tests catch it.

usage: plant.py [--check | WORD...]

With words, plants only the faults whose names hold one. --check only sees that each still applies.
"""

import shutil
import subprocess
import sys
from pathlib import Path

from faults import FAULTS, Fault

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


def planted_text(fault: Fault) -> str:
    text = (ROOT / fault.file).read_text()
    if text.count(fault.right) != 1:
        sys.exit(f"{fault.file} no longer has exactly one `{fault.right}`")
    return text.replace(fault.right, fault.wrong)


def first_failing_test(fault: Fault) -> str | None:
    (COPY / fault.file).write_text(planted_text(fault))
    try:
        run_in_copy("cmake", "--build", "build", "--target", "kernels_test")
    finally:
        shutil.copy(ROOT / fault.file, COPY / fault.file)
    return first_failure_in(fault)


def first_failure_in(fault: Fault) -> str | None:
    """Runs the suite that should catch the fault, as it was last built."""
    options = [f"--target={fault.target}", f"--gtest_filter={fault.suite}*", "--gtest_fail_fast"]
    done = subprocess.run(
        [COPY / "build/bin/kernels_test", *options], capture_output=True, text=True
    )
    # The last test that started is the one that failed or crashed; the rest are skipped.
    ran = done.stdout.split("[  FAILED  ]")[0].split("[ RUN      ] ")
    return ran[-1].split()[0] if done.returncode != 0 and len(ran) > 1 else None


def main() -> int:
    words = sys.argv[1:]
    for fault in FAULTS:
        planted_text(fault)
    if words == ["--check"]:
        return 0
    chosen = [fault for fault in FAULTS if not words or any(word in fault.name for word in words)]
    if not chosen:
        sys.exit("no fault's name holds that; they are:\n" + "\n".join(f.name for f in FAULTS))
    copy_sources()
    run_in_copy("cmake", "--preset", "default")
    run_in_copy("cmake", "--build", "build", "--target", "kernels_test")
    for fault in {(fault.target, fault.suite): fault for fault in chosen}.values():
        if test := first_failure_in(fault):
            sys.exit(f"{test} fails with no fault planted")
    missed = 0
    for fault in chosen:
        test = first_failing_test(fault)
        print(f"{fault.name}: {f'caught by {test}' if test else 'MISSED'}", flush=True)
        missed += test is None
    return 1 if missed else 0


sys.exit(main())
