"""Compiles tensor expressions to fast kernels, which take any view of an array without a copy.

    import numpy as np
    import stridegen

    lib = stridegen.compile('''
      kernel scale(a: f32, X: f32[m, n] strided, out Y: f32[m, n]) { Y[i, j] = a * X[i, j] }
    ''')
    y = lib.scale(2.0, np.ones((3, 4), np.float32).T)

`stridegen.torch` makes PyTorch operators of kernels.
"""

from ._arrays import Array, asarray
from ._core import VERSION as __version__
from ._core import CompileError
from ._kernel import Explanation, Kernel, Parameter
from ._library import CompileWarning, Library, compile, load
from ._runtime import devices, get_threads, scratch_bytes, set_threads, synchronize

__all__ = [
    "Array",
    "CompileError",
    "CompileWarning",
    "Explanation",
    "Kernel",
    "Library",
    "Parameter",
    "__version__",
    "asarray",
    "compile",
    "devices",
    "get_threads",
    "load",
    "scratch_bytes",
    "set_threads",
    "synchronize",
]
