"""Compiles each Halide schedule of a case to a library."""

import os
import sys
from pathlib import Path

import halide as hl
from runner.problem import Problem, View
from runner.workspace import run

from .common import is_worth_threads
from .halide_pipelines import PIPELINES
from .halide_schedules import SCHEDULES, Context

TARGET = hl.get_host_target()
PACKAGE = Path(hl.__file__).parent
INCLUDE = PACKAGE / "include"
MAX_SMALL_CALL_SIZE = 16  # elements, up to which the time is that of the call itself
TYPES = {
    "f32": (hl.Float(32), "halide_type_float, 32"),
    "u8": (hl.UInt(8), "halide_type_uint, 8"),
    "u16": (hl.UInt(16), "halide_type_uint, 16"),
    "i16": (hl.Int(16), "halide_type_int, 16"),
}
# Adams2019 searches greedily, since the time that it takes grows with the beam.
AUTOSCHEDULERS: dict[str, dict[str, str]] = {"Mullapudi2016": {}, "Adams2019": {"beam_size": "1"}}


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


def input_parameters(views: tuple[View, ...]) -> list[hl.ImageParam]:
    return [
        hl.ImageParam(TYPES[view.dtype][0], len(view.shape), f"input{position}")
        for position, view in enumerate(views[:-1])
    ]


def compile_library(pipeline: hl.Pipeline, inputs: list[hl.ImageParam], library: Path) -> None:
    folder, code = library.parent, library.with_suffix(".o")
    files = {
        hl.OutputFileType.object: str(code),
        hl.OutputFileType.c_header: str(folder / "pipeline.h"),
    }
    pipeline.compile_to(files, inputs, "pipeline", TARGET.with_feature(hl.TargetFeature.NoRuntime))
    sources = [folder / "entry.c", code, shared_runtime(folder.parent)]
    options = ["-O2", "-shared", "-fPIC", "-Wl,-Bsymbolic", f"-I{INCLUDE}"]
    run("cc", *options, "-o", library, *sources, "-lm")


def build_scheduled(problem: Problem, has_threads: bool, folder: Path) -> None:
    views = problem.views
    # The cost of a call is compared like for like: any size, and all checks.
    is_general = problem.operation == "add" and views[-1].size <= MAX_SMALL_CALL_SIZE
    schedule, choices = SCHEDULES["general_add" if is_general else problem.operation]
    for k, choice in enumerate(choices(views)):
        inputs = input_parameters(views)
        context = Context(views, has_threads and is_worth_threads(problem))
        output = schedule(context, *inputs, *choice)
        if not is_general:
            for parameter, view in zip([*inputs, output.output_buffer()], views, strict=True):
                pin(parameter, view)
        compile_library(hl.Pipeline(output), inputs, folder / f"{k}.so")


def build_autoscheduled(problem: Problem, folder: Path) -> None:
    """An autoscheduler that rejects the pipeline is left out, provided that another takes it."""
    for name, options in AUTOSCHEDULERS.items():
        hl.load_plugin(str(PACKAGE / "lib64" / f"libautoschedule_{name.lower()}.so"))
        inputs = input_parameters(problem.views)
        output = PIPELINES[problem.operation](*inputs)
        for parameter, view in zip([*inputs, output], problem.views, strict=True):
            parameter.set_estimates([(0, extent) for extent in view.shape[::-1]])
        pipeline, cores = hl.Pipeline(output), str(len(os.sched_getaffinity(0)))
        try:
            parameters = hl.AutoschedulerParams(name, options | {"parallelism": cores})
            pipeline.apply_autoscheduler(TARGET, parameters)
            compile_library(pipeline, inputs, folder / f"{name}.so")
        except hl.HalideError as error:
            print(f"{name} cannot schedule {problem.operation}: {error}", file=sys.stderr)


def build(problem: Problem, has_threads: bool, folder: Path) -> None:
    (folder / "entry.c").write_text(entry_points(problem.views))
    if problem.operation in PIPELINES:
        build_autoscheduled(problem, folder)
    else:
        build_scheduled(problem, has_threads, folder)
