"""Cases that measure the compiler itself: the size of its code, and how its cost grows."""

import platform
from collections.abc import Callable

from .compiler import CPU_LEVELS, compile_file, cpu_options
from .results import Cost
from .workspace import KERNELS, OUTPUT, run


def code_bytes(kernel: str, cpu_level: str) -> int:
    """The machine code in a kernel's object file, entry checks included."""
    folder = OUTPUT / cpu_level
    compile_file(
        KERNELS / "operations" / f"{kernel}.te", folder, "--emit", "obj", "--cpu", cpu_level
    )
    sections = map(str.split, run("size", "-A", folder / f"{kernel}.o").splitlines())
    return sum(int(fields[1]) for fields in sections if fields and fields[0].startswith(".text"))


def code_size(cpu: str | None) -> dict[str, str]:
    default_levels = CPU_LEVELS if platform.machine() == "x86_64" else ["native"]
    return {
        f"code of the strided add, {level}": f"{code_bytes('add', level) / 1024:.1f} KiB"
        for level in (cpu.split(",") if cpu else default_levels)
    }


def many_kernels(count: int) -> str:
    return "".join(
        f"kernel scale{k}(X: f32[m, n], out Y: f32[m, n]) {{ Y[i, j] = X[i, j] * {k}.5 }}\n"
        for k in range(count)
    )


def many_stages(count: int) -> str:
    """Each stage reads two elements of the last, so that inlining them all would be exponential."""
    stages = "".join(
        f"  let S{k + 1}[i < m, j < n] = S{k}[i, j] * {k}.5 + S{k}[i, n - 1 - j]\n"
        for k in range(count)
    )
    head = "kernel chain(S0: f32[m, n], out Y: f32[m, n])"
    return f"{head} {{\n{stages}  Y[i, j] = S{count}[i, j]\n}}\n"


def growth(cpu: str | None) -> dict[str, str]:
    """The cost of compiling 50 kernels or stages, over that of 5."""

    def cost(what: str, text: str) -> Cost:
        source = OUTPUT / f"many_{what}.te"
        source.write_text(text)
        return compile_file(source, OUTPUT / "growth", "--emit", "obj", *cpu_options(cpu))

    figures = {}
    for what, write in ("kernels", many_kernels), ("stages", many_stages):
        few, many = cost(what, write(5)), cost(what, write(50))
        factors = {"time": many.seconds / few.seconds, "memory": many.peak_bytes / few.peak_bytes}
        for name, factor in factors.items():
            figures[f"compile {name} for ten times the {what}"] = f"{factor:.2f}x"
    return figures


# Each takes the value of --cpu, and gives its figures by what they measure.
COMPILER_CASES: dict[str, Callable[[str | None], dict[str, str]]] = {
    "compiler/code_size": code_size,
    "compiler/growth": growth,
}
