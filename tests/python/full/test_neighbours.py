"""Other libraries in the same process. Most of these bring an LLVM of their own."""

import pytest

USES = {
    "stridegen": """
import os, stridegen, numpy as np
for target in "cpu", "opencl", "vulkan":
    fresh = int.from_bytes(os.urandom(2))  # so that the compiler runs
    source = f"kernel add(X: i32[n], out Y: i32[n]) {{ Y[i] = X[i] + {fresh} }}"
    ones = stridegen.asarray(np.ones(9, np.int32), target)
    assert (stridegen.compile(source, target=target).add(ones).numpy() == fresh + 1).all()
""",
    "numba": "import numba; assert numba.njit(lambda n: n + 1)(1) == 2",
    "torch": "import torch; assert (torch.ones(99, 99) @ torch.ones(99, 99)).min() == 99",
    "jax": "import jax; assert jax.jit(lambda x: x + 1)(1) == 2",
    "opencv": "import cv2, numpy as np; assert cv2.blur(np.ones((9, 9)), (3, 3)).min() > 0.99",
}
ROTATIONS = [[*USES][first:] + [*USES][:first] for first in range(len(USES))]


@pytest.mark.parametrize("order", ROTATIONS + [each[::-1] for each in ROTATIONS], ids="-".join)
def test_any_order_of_import(fresh_process, order):
    fresh_process("\n".join(USES[name] for name in order * 2))
