"""Runs FileCheck on the schedule and the inner loops that stridegen makes of a .te file.

FileCheck reads the text of `stridegen explain --variants`, followed on a CPU by one line for each
innermost loop of the assembly:

    loop in f_Y_dense (1 vmulps zmm, 4 vpaddd ymm, 2 spills)

The line counts the instructions that compute or shuffle in vector registers, by mnemonic and by
widest register. It leaves out register numbers, plain moves and address arithmetic, so that it
changes only when the work in the loop does.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

X86 = ["--triple", "x86_64-linux-gnu", "--cpu"]
AARCH64 = ["--triple", "aarch64-linux-gnu", "--cpu"]

# For each target: the compiler's options, and the prefixes of the check lines that apply.
TARGETS = {
    "x86-64": ([*X86, "x86-64"], "CPU,V1"),
    "x86-64-v3": ([*X86, "x86-64-v3"], "CPU,V3"),
    "x86-64-v4": ([*X86, "x86-64-v4"], "CPU,V4"),
    "aarch64": ([*AARCH64, "generic"], "CPU,ARM"),
    "vnni": ([*X86, "x86-64-v4+avx512vnni"], "VNNI"),
    "dotprod": ([*AARCH64, "generic+dotprod"], "DOTPROD"),
    "i8mm": ([*AARCH64, "generic+dotprod+i8mm"], "I8MM"),
    "vulkan": (["--target", "vulkan"], "GPU"),
}

# Widest first: x86's registers, then AArch64's lane arrangements and its scalar floats.
REGISTERS = {
    **{name: rf"%{name}" for name in ("zmm", "ymm", "xmm")},
    **{name: rf"\.{name}\b" for name in ("2d", "4s", "8h", "16b", "2s", "4h", "8b")},
    "scalar": r"\b[sd]\d+\b",
}
PLAIN_MOVE = re.compile(r"v?mov(?!nt).*|fmov|(ld|st)u?[rp]")


def instruction_kind(line: str) -> str | None:
    """What a line of assembly counts as, such as "vaddps ymm"."""
    if re.search(r"\d+-byte (Folded )?Spill", line):
        return "spills"
    instruction = re.match(r"\t([a-z]\w*)\t(.*?)(\s(# |//).*)?$", line)
    if not instruction or PLAIN_MOVE.fullmatch(instruction[1]):
        return None
    for name, pattern in REGISTERS.items():
        if re.search(pattern, instruction[2]):
            return f"{instruction[1]} {name}"
    return None


def summarize_inner_loops(assembly: str) -> str:
    """Finds the loops by the comments that LLVM puts on each basic block."""
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)  # by the loop's header
    inner_loops = {}  # from header to function
    function = block = loop = ""
    for line in assembly.splitlines():
        if start := re.match(r'"?(?:\.L)?(\w+)\S*:\s+(#|//) @', line):
            function, loop = start[1], ""
        elif start := re.match(r"\.L(BB\w+):|(#|//) %bb\.\d+:", line):
            block, loop = start[1], ""
        if "This Inner Loop Header" in line:
            loop = block
            inner_loops[loop] = function
        elif member := re.search(r"in Loop: Header=(\w+)", line):
            loop = member[1]
        elif kind := instruction_kind(line):
            counts[loop][kind] += 1
    lines = []
    for header, function in inner_loops.items():
        summary = ", ".join(f"{count} {kind}" for kind, count in sorted(counts[header].items()))
        lines.append(f"loop in {function} ({summary})\n")
    return "".join(lines)


def describe(stridegen: str, source: Path, target: str) -> str:
    """The input of FileCheck."""
    options = [str(source), *TARGETS[target][0]]
    text = subprocess.check_output([stridegen, "explain", *options, "--variants"], text=True)
    if target == "vulkan":
        return text
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([stridegen, "compile", *options, "--emit", "asm", "-o", folder], check=True)
        return text + summarize_inner_loops(Path(folder, source.stem + ".s").read_text())


def main() -> int:
    parser = argparse.ArgumentParser(description="Checks the code that is generated for a file.")
    parser.add_argument("stridegen")
    parser.add_argument("source", type=Path)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--filecheck", help="FileCheck's path; without it, its input is printed")
    args = parser.parse_args()
    text = describe(args.stridegen, args.source, args.target)
    if args.filecheck is None:
        print(text, end="")
        return 0
    command = [args.filecheck, args.source, f"--check-prefixes={TARGETS[args.target][1]}"]
    return subprocess.run(command, input=text, text=True, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
