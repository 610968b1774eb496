"""What AMD's and NVIDIA's compilers make of a shader."""

import functools
import platform
import re
from dataclasses import dataclass

from .tools import BUILD, Failure, downloaded, run

AMD_GPU = "navi21"
NVIDIA_GPU = "sm_90"


@dataclass
class Compiled:
    registers: int  # of a thread
    spills: int  # bytes of a thread's values that are kept in memory
    fma_percent: float | None = None  # of a contraction's inner loop


def number(pattern: str, text: str) -> int:
    if found := re.search(pattern, text, re.MULTILINE):
        return int(found[1])
    raise Failure(f"no '{pattern}' in:\n{text}")


@functools.cache
def compile_for_amd(spirv: str, buffers: int) -> Compiled:
    """RADV compiles for a GPU that is absent if it is told the family."""
    report = run(
        *(BUILD / "bin/pipeline_statistics", spirv, str(buffers)),
        VK_DRIVER_FILES=f"/usr/share/vulkan/icd.d/radeon_icd.{platform.machine()}.json",
        RADV_FORCE_FAMILY=AMD_GPU,
        MESA_SHADER_CACHE_DISABLE="true",
    )
    spilled = number(r"^Spilled VGPRs=(\d+)", report) + number(r"^Spilled SGPRs=(\d+)", report)
    wave_scratch = number(r"^Scratch size=(\d+)", report)
    return Compiled(number(r"^VGPRs=(\d+)", report), max(4 * spilled, wave_scratch // 64))


def loops_of(assembly: str) -> list[list[str]]:
    """The mnemonics from each backward branch's target to the branch."""
    mnemonics: list[str] = []
    labels, loops = {}, []
    for line in assembly.splitlines():
        if line.startswith(".L"):
            labels[line.rstrip(":")] = len(mnemonics)
        elif instruction := re.search(r"\*/\s+(?:@\S+\s+)?([A-Z]\w*)(.*);", line):
            mnemonics.append(instruction[1])
            target = re.search(r"\.L\w+", instruction[2])
            if instruction[1] == "BRA" and target and target[0] in labels:
                loops.append(mnemonics[labels[target[0]] :])
    return loops


def fma_percent(assembly: str) -> float | None:
    """Of the shortest loop with the most multiply-adds, among those that read shared memory."""
    loops = [loop for loop in loops_of(assembly) if "LDS" in loop and "FFMA" in loop]
    if not loops:
        return None
    inner = max(loops, key=lambda loop: (loop.count("FFMA"), -len(loop)))
    return 100 * inner.count("FFMA") / len(inner)


@functools.cache
def compile_for_nvidia(opencl_c: str) -> Compiled:
    """Clang and libclc stand in for the driver's front end. ptxas allocates the registers."""
    library = downloaded("libclc-19/usr/lib/clc/nvptx64--nvidiacl.bc")
    run(
        *("clang-19", "-x", "cl", "-cl-std=CL1.2", "-O3", "-S", opencl_c, "-o", "shader.ptx"),
        *("-target", "nvptx64--nvidiacl", f"-march={NVIDIA_GPU}", "-Dcl_nv_compiler_options"),
        *("-Xclang", "-mlink-builtin-bitcode", "-Xclang", library),
    )
    ptxas, nvdisasm = (downloaded(f"nvidia/**/bin/{name}") for name in ("ptxas", "nvdisasm"))
    report = run(ptxas, f"-arch={NVIDIA_GPU}", "-v", "shader.ptx", "-o", "shader.cubin")
    return Compiled(
        number(r"Used (\d+) registers", report),
        max(map(int, re.findall(r"(\d+) bytes (?:stack frame|spill stores)", report))),
        fma_percent(run(nvdisasm, "-c", "shader.cubin")),
    )
