"""All the cases. Each module lists its own in CASES."""

import functools
import importlib

from runner.case import Case

EVERYDAY_MODULES = ("imaging", "numeric", "views", "llm", "vision", "quant")
MODULES = (*EVERYDAY_MODULES, "pipelines", "resnet", "llama", "bert", "spellings", "operations")

# Tune no rule or constant on these: their mean estimates the speed of a kernel that the compiler's
# authors have not worked on. They are every third everyday kernel in alphabetical order, except
# those that have been tuned on. Remove any that you tune on.
HELD_OUT = frozenset(
    {
        "everyday/imaging/gaussian_5x5",
        "everyday/imaging/lookup_table",
        "everyday/imaging/rgb_to_planar_float",
        "everyday/llm/attention_causal_gqa",
        "everyday/llm/bias_gelu",
        "everyday/llm/linear_1_token",
        "everyday/llm/rope_halves",
        "everyday/numeric/batched_3x3_f64",
        "everyday/numeric/csr_matvec",
        "everyday/numeric/matmul_f64",
        "everyday/numeric/polynomial",
        "everyday/views/crop_channel_sums",
        "everyday/views/nhwc_to_nchw_rgb",
        "everyday/views/stereo_channel_power",
        "everyday/vision/conv3x3_nchw_7x7_map",
        "everyday/vision/global_pool",
        "everyday/vision/stem7x7_stride2",
    }
)


@functools.cache
def all_cases() -> list[Case]:
    return [case for name in MODULES for case in importlib.import_module(f"cases.{name}").CASES]
