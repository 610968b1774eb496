"""Compiles each TVM schedule of a case to a library."""

from pathlib import Path

import tvm
import tvm_ffi
from runner.problem import Problem, View
from runner.workspace import run

from .common import LANES, is_worth_threads
from .tvm_schedules import SCHEDULES, Pipeline

TVM = Path(tvm.__file__).parent
FFI = Path(tvm_ffi.__file__).parent
TYPES = {"f32": "kDLFloat, 32", "u8": "kDLUInt, 8"}
# TVM's loader would fill in these pointers, through which a kernel reaches the runtime.
SERVICES = ("TVMBackendParallelLaunch", "TVMBackendAllocWorkspace", "TVMBackendFreeWorkspace")
TARGET = {
    "kind": "llvm",
    "mcpu": tvm.target.codegen.llvm_get_system_cpu(),
    "fast-math": True,
    "vector-width": 32 * LANES,
    "opt-level": 3,
}
# A virtual machine may hide AVX-512 on a CPU whose name implies it.
if LANES == 8:
    TARGET["mattr"] = ["-avx512f"]


def entry_points(views: tuple[View, ...], shapes: list[list[int]]) -> str:
    lines = ["#include <tvm/ffi/c_api.h>"]
    lines += [f"void {name}(void); void (*__{name})(void) = {name};" for name in SERVICES]
    lines.append("int __tvm_ffi_pipeline(void*, const TVMFFIAny*, int32_t, TVMFFIAny*);")
    for k, (view, shape) in enumerate(zip(views, shapes, strict=True)):
        lines.append(f"static int64_t shape{k}[] = {{{', '.join(map(str, shape))}}};")
        lines.append(
            f"static DLTensor tensor{k} = {{.device = {{kDLCPU, 0}}, .ndim = {len(shape)}, "
            f".dtype = {{{TYPES[view.dtype]}, 1}}, .shape = shape{k}}};"
        )
    count = len(views)
    values = (f"{{.type_index = kTVMFFIDLTensorPtr, .v_ptr = &tensor{k}}}" for k in range(count))
    binds = (f"tensor{k}.data = storage[{k}];" for k in range(count))
    return "\n".join(
        [
            *lines,
            f"static const TVMFFIAny arguments[] = {{{', '.join(values)}}};",
            f"void peer_bind(void* const* storage) {{ {' '.join(binds)} }}",
            "static TVMFFIAny result;",
            "int peer_run(void)",
            f"{{ return __tvm_ffi_pipeline(0, arguments, {count}, &result); }}\n",
        ]
    )


def build(problem: Problem, has_threads: bool, folder: Path) -> None:
    views = problem.views
    write_schedule, choices = SCHEDULES[problem.operation]
    for k, choice in enumerate(choices(views)):
        pipeline = Pipeline(views, has_threads and is_worth_threads(problem))
        write_schedule(pipeline, *choice)
        tvm.tirx.build(pipeline.schedule.mod, target=TARGET).write_to_file(str(folder / f"{k}.o"))
        (folder / "entry.c").write_text(entry_points(views, pipeline.argument_shapes))
        options = ["-O2", "-shared", "-fPIC", "-Wl,-Bsymbolic", f"-I{FFI / 'include'}"]
        libraries = [FFI / "lib" / "libtvm_ffi.so", TVM / "lib" / "libtvm_runtime.so"]
        options += [f"-Wl,-rpath,{library.parent}" for library in libraries]
        sources = [folder / "entry.c", folder / f"{k}.o", *libraries]
        run("cc", *options, "-o", folder / f"{k}.so", *sources, "-lm")
