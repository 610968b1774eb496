"""The language's element types, under the names that array libraries give them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np


def long_name(type_name: str) -> str:
    """Such as "float32" for "f32"."""
    if type_name == "bool":
        return type_name
    letters = type_name.rstrip("0123456789")
    kinds = {"i": "int", "u": "uint", "f": "float", "bf": "bfloat"}
    return kinds[letters] + type_name.removeprefix(letters)


def numpy_dtype(type_name: str) -> np.dtype[Any]:
    # NumPy takes longer to import than this package, so it is imported only where it is used.
    import numpy as np

    if type_name != "bf16":
        return np.dtype(long_name(type_name))
    try:
        import ml_dtypes
    except ImportError as error:
        raise TypeError("NumPy has no bfloat16 of its own; pip install ml_dtypes") from error
    dtype: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return dtype
