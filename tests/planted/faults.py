"""Faults that a change could plausibly bring, each with the kernel tests that must notice it."""

from typing import NamedTuple


class Fault(NamedTuple):
    name: str
    file: str
    right: str
    wrong: str
    suite: str
    target: str = "x86-64-v3"


FAULTS = [
    Fault(
        "a view's offset is dropped on devices",
        "lower/contract/entry.cc",
        "info.elem_offset = given.byte_offset / size;",
        "info.elem_offset = 0;",
        "Strides",
        "vulkan",
    ),
    Fault(
        "a rewrite of division rounds a negative dividend toward zero",
        "tir/arith/simplify.cc",
        "wants_whole ? whole - 1 : rest + divisor",
        "wants_whole ? whole : rest",
        "Language",
    ),
    Fault(
        "a tail's mask lets one more lane through",
        "lower/schedule/loop_nest.cc",
        "guards.push_back(lt(whole.var, whole.extent))",
        "guards.push_back(le(whole.var, whole.extent))",
        "Strides",
    ),
    Fault(
        "neighbouring parameters are not checked for overlap",
        "lower/contract/overlap_checks.cc",
        "size_t j = 0; j < i; ++j",
        "size_t j = 0; j + 1 < i; ++j",
        "Checks",
    ),
    Fault(
        "declared alignment is not checked",
        "lower/contract/bind.cc",
        "given.address % param.align_bytes",
        "given.address % size",
        "Checks",
    ),
    Fault(
        "a subscript may reach the extent",
        "lower/contract/prove_bounds.cc",
        "Polynomial::of(extent) - 1 - p",
        "Polynomial::of(extent) - p",
        "Checks*:Language",
    ),
    Fault(
        "max drops a NaN",
        "lower/legalize/arithmetic.cc",
        "select(b_is_nan, bitcast(b.scalar(), all_set), select(beats, b, a))",
        "select(beats, b, a)",
        "Arithmetic",
    ),
    Fault(
        "bf16 ties do not round to even",
        "lower/legalize/halves.cc",
        "word + 0x7FFF + (shift_right(word, 16) & 1)",
        "word + 0x8000",
        "Arithmetic",
    ),
    Fault(
        "a stepped load reads past its last element",
        "targets/llvm/memory.cc",
        "std::min(start, span - width)",
        "start",
        "Strides",
    ),
    Fault(
        "a stage writes over the scratch memory that it reads",
        "lower/plan_memory.cc",
        "slot.back()->last < need->first",
        "slot.back()->last <= need->first",
        "Workloads*:Language*:Views",
    ),
    Fault(
        "threads share one tile of scratch memory",
        "lower/plan_memory.cc",
        "function.task ? each * function.task->worker : Expr(0)",
        "Expr(0)",
        "Workloads",
    ),
    Fault(
        "a reversed or broadcast operand is taken for a dense one",
        "lower/loops/pack.cc",
        "eq(found.strides.back(), 1)",
        "le(found.strides.back(), 1)",
        "Workloads",
    ),
    Fault(
        "a workgroup reads its tile before it is filled",
        "lower/loops/build_stage.cc",
        "if (shares_tiles) stmts.emplace_back(Barrier{});\n    const bool starts_accumulator",
        "const bool starts_accumulator",
        "Workloads",
        "opencl",
    ),
]
