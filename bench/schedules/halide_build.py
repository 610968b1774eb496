"""Compiles each Halide schedule of a case to a library."""

from pathlib import Path

import halide as hl
from runner.cases import Case, View
from runner.workspace import run

from .common import is_worth_threads
from .halide_schedules import SCHEDULES, Context

TARGET = hl.get_host_target()
INCLUDE = Path(hl.__file__).parent / "include"
TYPES = {"f32": (hl.Float(32), "halide_type_float, 32"), "u8": (hl.UInt(8), "halide_type_uint, 8")}


def pin(parameter: hl.OutputImageParam, view: View) -> None:
    """Tells Halide all about a view. Its dimensions run from the innermost."""
    for axis, (extent, stride) in enumerate(zip(view.shape[::-1], view.strides[::-1], strict=True)):
        parameter.dim(axis).set_bounds(0, extent).set_stride(stride)
    if view.offset == 0:
        parameter.set_host_alignment(64)


def entry_points(views: tuple[View, ...]) -> str:
    lines = ['#include "pipeline.h"', '#include "HalideRuntime.h"']
    binds = []
    for k, view in enumerate(views):
        pairs = zip(view.shape[::-1], view.strides[::-1], strict=True)
        axes = ", ".join(f"{{0, {extent}, {stride}}}" for extent, stride in pairs)
        halide_type, c_type = TYPES[view.dtype]
        lines.append(f"static halide_dimension_t axes{k}[] = {{{axes}}};")
        lines.append(
            f"static halide_buffer_t buffer{k} = "
            f"{{.type = {{{c_type}, 1}}, .dimensions = {len(view.shape)}, .dim = axes{k}}};"
        )
        byte_offset = view.offset * halide_type.bytes()
        binds.append(f"buffer{k}.host = (uint8_t*)storage[{k}] + {byte_offset};")
    arguments = ", ".join(f"&buffer{k}" for k in range(len(views)))
    lines.append(f"void peer_bind(void* const* storage) {{ {' '.join(binds)} }}")
    lines.append(f"int peer_run(void) {{ return pipeline({arguments}); }}")
    return "\n".join(lines) + "\n"


def shared_runtime(folder: Path) -> Path:
    """One runtime for all schedules, so that they have one thread pool."""
    library = folder / "libhalide_runtime.so"
    if not library.exists():
        hl.compile_standalone_runtime(str(folder / "runtime.o"), TARGET)
        run("cc", "-shared", "-o", library, folder / "runtime.o", "-lpthread", "-ldl")
    return library


def build(case: Case, has_threads: bool, folder: Path) -> None:
    views = case.problem.views
    # The cost of a call is compared like for like: any size, and all checks.
    is_general = case.group == "calls"
    schedule, choices = SCHEDULES["general_add" if is_general else case.problem.operation]
    (folder / "entry.c").write_text(entry_points(views))
    for k, choice in enumerate(choices(views)):
        inputs = [
            hl.ImageParam(TYPES[view.dtype][0], len(view.shape), f"input{position}")
            for position, view in enumerate(views[:-1])
        ]
        context = Context(views, has_threads and is_worth_threads(case.problem))
        output = schedule(context, *inputs, *choice)
        if not is_general:
            for parameter, view in zip([*inputs, output.output_buffer()], views, strict=True):
                pin(parameter, view)
        files = {
            hl.OutputFileType.object: str(folder / f"{k}.o"),
            hl.OutputFileType.c_header: str(folder / "pipeline.h"),
        }
        output.compile_to(
            files, inputs, "pipeline", TARGET.with_feature(hl.TargetFeature.NoRuntime)
        )
        sources = [folder / "entry.c", folder / f"{k}.o", shared_runtime(folder.parent)]
        options = ["-O2", "-shared", "-fPIC", "-Wl,-Bsymbolic", f"-I{INCLUDE}"]
        run("cc", *options, "-o", folder / f"{k}.so", *sources, "-lm")
