"""Kernels as PyTorch operators, which work with autograd and under `torch.compile`."""

from __future__ import annotations

import operator as builtin
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch

from ._kernel import Kernel, Parameter
from ._types import long_name

if TYPE_CHECKING:
    from ._core import Formula

__all__ = ["operator"]

# The operations of the formulas for shapes, by their spellings, on PyTorch's symbolic integers.
OPERATIONS: dict[str, Callable[..., Any]] = {
    "+": builtin.add,
    "-": lambda a, b=None: -a if b is None else a - b,
    "*": builtin.mul,
    "/": builtin.floordiv,
    "%": builtin.mod,
    "<<": builtin.lshift,
    ">>": builtin.rshift,
    "&": builtin.and_,
    "|": builtin.or_,
    "^": builtin.xor,
    "~": lambda a: -1 - a,
    "==": builtin.eq,
    "!=": builtin.ne,
    "<": builtin.lt,
    "<=": builtin.le,
    "&&": builtin.and_,
    "||": builtin.or_,
    "!": torch.sym_not,
    "abs": abs,
    "min": torch.sym_min,
    "max": torch.sym_max,
    "select": lambda condition, a, b: a if condition else b,
}


def operator(
    name: str,
    kernel: Kernel,
    backward: Callable[..., Any] | None = None,
    *,
    setup_context: Callable[..., None] | None = None,
) -> Any:
    """Registers a CPU kernel as the operator `name`, such as "mine::scale", and returns it.

    The operator takes the kernel's parameters but for its outputs, and then the symbols that only
    the outputs have. It returns the outputs, and changes `inout` buffers in place.

    `backward(ctx, *output_gradients)` returns a gradient or None for each argument, as for
    `torch.library.register_autograd`. Unless `setup_context` is given, `ctx.saved_tensors` holds
    the input tensors and then the outputs, and `ctx.scalars` the other arguments by name.
    """
    if not re.fullmatch(r"\w+::\w+", name):
        raise ValueError(
            f"an operator's name has a namespace, as in 'mine::scale', unlike {name!r}"
        )
    check_is_suitable(kernel, backward)
    inputs = [each for each in kernel.parameters if each.kind != "out"]
    outputs = [each for each in kernel.parameters if each.kind == "out"]
    keywords, shapes = kernel._formulas()
    inputs += [Parameter(keyword, "scalar", "i64", 0, "") for keyword in keywords]
    names = [each.name for each in inputs]
    has_tensor = any(each.kind != "scalar" for each in inputs)

    def allocate(*arguments: Any) -> dict[str, torch.Tensor]:
        given = dict(zip(names, arguments, strict=True))
        return {
            output.name: torch.empty(
                [evaluate(extent, given) for extent in shape],
                dtype=getattr(torch, long_name(output.type)),
                device="cpu",
            )
            for output, shape in zip(outputs, shapes, strict=True)
        }

    def run(*arguments: Any) -> Any:
        plain = (each.detach() if isinstance(each, torch.Tensor) else each for each in arguments)
        # Without a tensor to go by, the kernel would make NumPy's arrays.
        results = {} if has_tensor else allocate(*arguments)
        return kernel(**dict(zip(names, plain, strict=True)), **results)

    def fake(*arguments: Any) -> Any:
        for each, argument in zip(inputs, arguments, strict=True):
            if each.kind != "scalar":
                check_rank(kernel, each, argument)
        results = tuple(allocate(*arguments).values())
        return results if len(results) > 1 else next(iter(results), None)

    def save_everything(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        given = dict(zip(names, inputs, strict=True))
        ctx.scalars = {k: v for k, v in given.items() if not isinstance(v, torch.Tensor)}
        tensors = [value for key, value in given.items() if key not in ctx.scalars]
        ctx.save_for_backward(*tensors, *(output if isinstance(output, tuple) else [output]))

    mutated = [each.name for each in inputs if each.kind == "inout"]
    registered = torch.library.custom_op(
        name, run, mutates_args=mutated, schema=schema_of(inputs, len(outputs))
    )
    registered.register_fake(fake)
    if backward is not None:
        registered.register_autograd(backward, setup_context=setup_context or save_everything)
    return registered


def check_is_suitable(kernel: Kernel, backward: object) -> None:
    if not isinstance(kernel, Kernel):
        raise TypeError(f"kernel must be a kernel of a library, not {type(kernel).__name__}")
    if kernel.target != "cpu":
        raise ValueError(f"{kernel.__name__} is for {kernel.target}, where PyTorch has no tensors")
    for each in kernel.parameters:
        if each.kind == "inout" and backward is not None:
            raise ValueError(f"PyTorch has no autograd for an operator that changes {each.name}")
        if each.kind == "out" and re.search(r"\bstrides\(|\bscope\(paged", each.declaration):
            raise ValueError(
                f"an operator's outputs are compact, but {kernel.__name__} has "
                f"`{each.declaration}`; declare it with no strides, or `strided`"
            )


def check_rank(kernel: Kernel, parameter: Parameter, tensor: torch.Tensor) -> None:
    """While PyTorch traces, the kernel does not run, and so cannot refuse."""
    if tensor.dim() != parameter.rank:
        raise ValueError(
            f"{kernel.__name__}: {parameter.name} must have rank {parameter.rank}, "
            f"but it has rank {tensor.dim()}"
        )


def schema_of(inputs: list[Parameter], outputs: int) -> str:
    def type_of(position: int, parameter: Parameter) -> str:
        if parameter.kind != "scalar":
            return f"Tensor(a{position}!)" if parameter.kind == "inout" else "Tensor"
        return {"b": "bool", "f": "float"}.get(parameter.type[0], "SymInt")

    listed = ", ".join(f"{type_of(at, each)} {each.name}" for at, each in enumerate(inputs))
    returned = "Tensor" if outputs == 1 else f"({', '.join(['Tensor'] * outputs)})"
    return f"({listed}) -> {returned}"


def evaluate(formula: Formula, arguments: dict[str, Any]) -> Any:
    if not isinstance(formula, tuple):
        return arguments[formula] if isinstance(formula, str) else formula
    operation, *operands = formula
    if operation == "extent":
        return arguments[operands[0]].shape[operands[1]]
    if operation not in OPERATIONS:
        raise ValueError(f"PyTorch's symbolic shapes have no {operation}")
    return OPERATIONS[operation](*(evaluate(each, arguments) for each in operands))
