"""All the cases. Each module lists its own in CASES."""

import functools
import importlib

from runner.case import Case

EVERYDAY_MODULES = ("imaging", "numeric", "views", "llm", "vision", "quant")
OTHER_MODULES = (
    "programs",
    "language",
    "pipelines",
    "resnet",
    "llama",
    "bert",
    "spellings",
    "python",
    "operations",
)
MODULES = (*EVERYDAY_MODULES, *OTHER_MODULES)

# Tune no rule or constant on these: their mean estimates the speed of a kernel that the compiler's
# authors have not worked on. They are every third everyday kernel in alphabetical order, except
# those that have been tuned on. Remove any that you tune on.
HELD_OUT = frozenset(
    {
        "everyday/llm/bias_gelu",
        "everyday/llm/rope_halves",
        "everyday/numeric/batched_3x3_f64",
    }
)


@functools.cache
def all_cases() -> list[Case]:
    return [case for name in MODULES for case in importlib.import_module(f"cases.{name}").CASES]
