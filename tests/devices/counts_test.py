"""The device counts are right where they are known, and a missed limit fails the run."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from counts.compilers import fma_percent

KERNELS = Path(__file__).with_name("wasteful.te").resolve()


def run_counts(line: str) -> tuple[int, str]:
    with tempfile.NamedTemporaryFile("w") as table:
        print(f"[{KERNELS}]\n{line}", file=table, flush=True)
        command = [sys.executable, "-B", "-m", "counts", "--table", table.name]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    return done.returncode, done.stdout + done.stderr


class CountsTest(unittest.TestCase):
    def expect(self, line: str, status: int, *phrases: str) -> None:
        found, output = run_counts(line)
        self.assertEqual(found, status, output)
        for phrase in phrases:
            self.assertIn(phrase, output)

    def test_coalesced_copy_is_ideal(self) -> None:
        limits = "sectors<=1 spread<=1 groups>=200 launches<=1 nv_spills<=0 amd_spills<=0"
        self.expect(f"along_rows m=50 n=256: {limits}", 0, "1.00 |   1.00")

    def test_scattered_copy_misses(self) -> None:
        self.expect(
            "down_columns m=1280 n=16: sectors<=1.5 spread<=1.5 groups>=128 launches<=0",
            *(1, "sectors is 8.00", "spread is 8.00", "groups is 20,", "launches is 1,"),
        )

    def test_spills_are_found(self) -> None:
        self.expect(
            "crowded m=1024 k=8: amd_spills<=0 nv_spills<=0 fma>=75",
            *(1, "amd_spills is", "nv_spills is", "fma is 0,"),
        )

    def test_share_is_of_the_inner_loop(self) -> None:
        lines = [".L_x_0:", "LDG.E R0, [R2]", ".L_x_1:", "LDS.128 R4, [R1]"]
        lines += ["FFMA R8, R4, R5, R8"] * 6
        lines += ["@!P0 BRA `(.L_x_1)", "@P1 BRA `(.L_x_0)", "FFMA R8, R4, R5, R8", "EXIT"]
        assembly = "\n".join(x if x.startswith(".") else f"  /*0010*/  {x} ;" for x in lines)
        self.assertEqual(fma_percent(assembly), 75)

    def test_mistakes_in_the_table_are_errors(self) -> None:
        self.expect("along_rows m=1 n=1: sector<=1", 2, ":2: 'sector<=1'")
        self.expect("along_rows m=1 n=1 sectors<=1", 2, ":2: wanted")
        self.expect("along_rows m=1:", 2, "record_launches")
        self.expect("absent m=1:", 2, "absent")


if __name__ == "__main__":
    unittest.main()
