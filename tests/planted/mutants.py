"""Bugs that a change could plausibly bring, each with the kernel tests that must catch it."""

from typing import NamedTuple


class Mutant(NamedTuple):
    name: str
    file: str
    right: str
    wrong: str
    suite: str
    target: str = "x86-64-v3"


MUTANTS = [
    Mutant(
        "a view's offset is dropped on devices",
        "lower/contract/entry.cc",
        "info.elem_offset = given.byte_offset / size;",
        "info.elem_offset = 0;",
        "Strides",
        "vulkan",
    ),
    Mutant(
        "a rewrite of division rounds a negative dividend toward zero",
        "tir/arith/simplify.cc",
        "wants_whole ? whole - 1 : rest + divisor",
        "wants_whole ? whole : rest",
        "Language",
    ),
    Mutant(
        "a tail's mask lets one more lane through",
        "lower/schedule/loop_nest.cc",
        "guards.push_back(lt(whole.var, whole.extent))",
        "guards.push_back(le(whole.var, whole.extent))",
        "Strides",
    ),
    Mutant(
        "neighbouring parameters are not checked for overlap",
        "lower/contract/overlap_checks.cc",
        "size_t j = 0; j < i; ++j",
        "size_t j = 0; j + 1 < i; ++j",
        "Checks",
    ),
    Mutant(
        "declared alignment is not checked",
        "lower/contract/bind.cc",
        "given.address % param.align_bytes",
        "given.address % size",
        "Checks",
    ),
    Mutant(
        "a subscript may reach the extent",
        "lower/contract/subscripts.cc",
        "within(form, 0, extent - 1, context",
        "within(form, 0, extent, context",
        "Checks*:Language",
    ),
    Mutant(
        "max drops a NaN",
        "lower/legalize/arithmetic.cc",
        "select(any_is_nan, all_ones(b), select(beats(), b, a))",
        "select(beats(), b, a)",
        "Arithmetic",
    ),
    Mutant(
        "bf16 ties do not round to even",
        "lower/legalize/halves.cc",
        "word + 0x7FFF + (shift_right(word, 16) & 1)",
        "word + 0x8000",
        "Arithmetic",
    ),
    Mutant(
        "a stepped load reads past its last element",
        "lower/loops/group_loads.cc",
        "std::min(start, span - width)",
        "start",
        "Strides",
    ),
    Mutant(
        "a row's last vector overlaps the one before it, though it runs in place",
        "lower/loops/peel_borders.cc",
        "!is_written && !may_be_in_place",
        "!is_written && (may_be_in_place || !is_written)",
        "Pixels",
    ),
    Mutant(
        "an average is found in a sum that wraps",
        "lower/graph/fixed_point_idioms.cc",
        "ranges_.without_wrapping(expr).fits(expr.scalar())",
        "ranges_(expr).fits(expr.scalar())",
        "FixedPoint",
    ),
    Mutant(
        "the product of two zero points is left out",
        "lower/graph/separate_zero_points.cc",
        "offset_products + left.offset * right.offset",
        "offset_products * left.offset",
        "Quantized",
    ),
    Mutant(
        "a stage writes over the scratch memory that it reads",
        "lower/plan_memory.cc",
        "slot.back()->last < allocation->first",
        "slot.back()->last <= allocation->first",
        "Workloads*:Language*:Views",
    ),
    Mutant(
        "threads share one tile of scratch memory",
        "lower/plan_memory.cc",
        "each * own_copy",
        "Expr(0)",
        "Workloads",
    ),
    Mutant(
        "a reversed or broadcast operand is taken for a dense one",
        "lower/loops/pack.cc",
        "eq(found.strides.back(), 1)",
        "le(found.strides.back(), 1)",
        "Workloads",
    ),
    Mutant(
        "a workgroup reads its tile before it is filled",
        "lower/loops/build_stage.cc",
        "if (shares_tiles) stmts.emplace_back(Barrier{});\n    const bool starts_accumulator",
        "const bool starts_accumulator",
        "Workloads",
        "opencl",
    ),
]
