"""Estimates the speed of AArch64 code without the hardware, and prints the manual's two tables.

The first has the inner loops' throughput by llvm-mca, and the second the instructions of whole
calls under qemu. Usage: model.py STRIDEGEN
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
CORES = ("n1", "n2", "v1", "v2")
ITERATIONS = 200

# The kernel, its level, the instruction that marks its main loop, and the work that one such
# instruction stands for: multiply-adds for a product, and otherwise pixels.
LOOPS = (
    ("matmul", "generic", "fmla", 4),
    ("matmul_int8", "generic", "sadalp", 8),
    ("matmul_int8", "generic+dotprod", "sdot", 16),
    ("matmul_int8", "generic+dotprod+i8mm", "smmla", 32),
    ("to_gray", "generic", "ld3", 16),
    ("to_pixels", "generic", "st3", 16),
)
CALLS = ("matvec", "matvec_int8", "softmax")


def output_of(*command: str | Path, text: str = "") -> str:
    done = subprocess.run(command, input=text, text=True, capture_output=True, check=True)
    return done.stdout + done.stderr


def compile_kernels(stridegen: str, folder: Path, *options: str) -> None:
    source = HERE / "kernels.te"
    output_of(stridegen, "compile", source, "--triple", "aarch64-linux-gnu", "-o", folder, *options)


def main_loop(assembly: str, kernel: str, mnemonic: str) -> str:
    """Of the kernel's loops of one basic block, the one in which the instruction is densest."""
    loops = []
    for function in re.split(r"(?m)^(?=\S+:\s+// @)", assembly):
        if re.match(rf'"?(\.L)?{kernel}_Y', function):
            blocks = re.finditer(r"(?ms)^(\.LBB\w+):(?:(?!^\.LBB).)*?^\tb\.\w+\t\1$", function)
            loops += [re.sub(r"\s*//.*", "", block[0]) for block in blocks]
    return max(loops, key=lambda loop: loop.count(f"\t{mnemonic}\t") / loop.count("\n"))


def cycles(loop: str, core: str) -> float:
    options = ["-mtriple=aarch64", f"-mcpu=neoverse-{core}", f"-iterations={ITERATIONS}"]
    report = output_of("llvm-mca-19", *options, text=loop)
    return int(re.findall(r"Total Cycles:\s+(\d+)", report)[0]) / ITERATIONS


def print_loops(stridegen: str, folder: Path) -> None:
    print("| kernel | level | inner loop | " + " | ".join(CORES).upper() + " |")
    print("|---|---|---|" + "---:|" * len(CORES))
    for kernel, level, mnemonic, work in LOOPS:
        compile_kernels(stridegen, folder, "--cpu", level, "--emit", "asm")
        loop = main_loop((folder / "kernels.s").read_text(), kernel, mnemonic)
        count, length = loop.count(f"\t{mnemonic}\t"), loop.count("\n")
        rates = [
            "-" if core == "n1" and "i8mm" in level else f"{count * work / cycles(loop, core):.1f}"
            for core in CORES
        ]
        summary = f"{count} `{mnemonic}` of {length}"
        print(f"| `{kernel}` | `{level}` | {summary} | " + " | ".join(rates) + " |")


def print_calls(stridegen: str, folder: Path) -> None:
    compile_kernels(stridegen, folder)
    program = folder / "call_once"
    sources = [HERE / "call_once.c", folder / "kernels.o"]
    output_of("aarch64-linux-gnu-gcc", "-O1", "-static", "-I", folder, *sources, "-o", program)

    def instructions(kernel: str, length: int) -> int:
        tracing = ["qemu-aarch64", "-singlestep", "-d", "exec,nochain"]
        return output_of(*tracing, program, kernel, str(length)).count("Trace ")

    start_up = instructions("nothing", 0)
    print("| kernel | rows of 64 | rows of 63 |\n|---|---:|---:|")
    for kernel in CALLS:
        counts = [f"{instructions(kernel, length) - start_up:,}" for length in (64, 63)]
        print(f"| `{kernel}` | " + " | ".join(counts) + " |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        print_loops(sys.argv[1], Path(temporary))
        print()
        print_calls(sys.argv[1], Path(temporary))
