"""Times ten workloads under Node beside plain C, and under Wine beside Linux, on one thread.

Usage: compare.py BUILD_FOLDER
"""

import re
import statistics
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
TOOLS = HERE.parents[1] / "tests/platforms"
LINUX, WINDOWS, WASM = "x86_64-linux-gnu", "x86_64-w64-mingw32", "wasm32-wasi"
RUNS = 20

Times = dict[str, tuple[float, float]]  # by workload: the seconds of the kernel and of its peer


def compile_kernels(build: Path, triple: str) -> list[Path]:
    folder = build / "platforms/race" / triple
    names = re.findall(r"^  X\((\w+),", (HERE / "race.c").read_text(), re.MULTILINE)
    for name in names:
        source = next(HERE.parent.glob(f"kernels/*/{name}.te"))
        command = [str(build / "bin/stridegen"), "compile", str(source), "--triple", triple]
        subprocess.run([*command, "-o", folder], check=True)
    return [folder / f"{name}.o" for name in names]


def link(objects: list[Path], triple: str, name: str, *flags: str) -> list[str]:
    """Returns the command that runs the program."""
    folder = objects[0].parent
    compiler = ["cc"] if triple == LINUX else [str(TOOLS / "cc.sh"), triple]
    peers, program = folder / "plain.o", folder / name
    subprocess.run([*compiler, "-O3", *flags, "-c", HERE / "plain.c", "-o", peers], check=True)
    inputs = [HERE / "race.c", peers, *objects]
    subprocess.run([*compiler, "-O1", "-I", folder, *inputs, "-lm", "-o", program], check=True)
    return [str(program)] if triple == LINUX else [str(TOOLS / "run.sh"), triple, str(program)]


def least_times(commands: list[list[str]]) -> list[Times]:
    """Runs the programs in turns, and keeps each one's least times."""
    results: list[Times] = [{} for _ in commands]
    for _ in range(RUNS):
        for command, times in zip(commands, results, strict=True):
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            if done.returncode != 0:
                sys.exit(f"{command[-1]} failed:\n{done.stdout}{done.stderr}")
            for name, ours, peers in map(str.split, done.stdout.splitlines()):
                before = times.get(name, (float("inf"), float("inf")))
                times[name] = min(before[0], float(ours)), min(before[1], float(peers))
    return results


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    for_wasm = compile_kernels(build, WASM)
    strict, relaxed, linux, wine = least_times(
        [
            link(for_wasm, WASM, "strict.wasm", "-msimd128"),
            link(for_wasm, WASM, "relaxed.wasm", "-msimd128", "-ffast-math"),
            link(compile_kernels(build, LINUX), LINUX, "race"),
            link(compile_kernels(build, WINDOWS), WINDOWS, "race.exe"),
        ]
    )
    print(
        "| workload | Node, ms | speed over C | over C with `-ffast-math` "
        "| Linux, ms | speed under Wine over Linux |"
    )
    print("|---|--:|--:|--:|--:|--:|")
    ratios = []
    for name, (in_node, in_c) in strict.items():
        native = linux[name][0]
        row = in_c / in_node, relaxed[name][1] / relaxed[name][0], native / wine[name][0]
        ratios.append(row)
        print(
            f"| `{name}` | {in_node * 1e3:.2f} | {row[0]:.2f} | {row[1]:.2f} "
            f"| {native * 1e3:.2f} | {row[2]:.2f} |"
        )
    means = [statistics.geometric_mean(column) for column in zip(*ratios, strict=True)]
    print("| geometric mean | | **{:.2f}** | {:.2f} | | **{:.2f}** |".format(*means))


if __name__ == "__main__":
    main()
