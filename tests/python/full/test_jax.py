"""JAX's arrays, which are immutable."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import stridegen
from numpy.testing import assert_array_equal


@pytest.mark.parametrize(
    ("name", "dtype", "factor"), [("twice", jnp.float32, 2), ("halve", jnp.bfloat16, 0.5)]
)
def test_they_are_inputs_and_results_but_no_outputs(lib, name, dtype, factor):
    x = jnp.arange(5, dtype=dtype)
    result = lib[name](x)
    assert isinstance(result, jax.Array)
    assert_array_equal(result, factor * x, strict=True)
    with pytest.raises(ValueError, match="Y is written to, but the array is read-only"):
        lib[name](x, result)


def test_a_result_is_not_narrowed_in_silence():
    step = stridegen.compile("""
      kernel step(X: f32[n], inout A: f32[n], out Y: f64[n]) { A[i] = A[i] + 1  Y[i] = f64(X[i]) }
    """).step
    state = np.zeros(3, np.float32)
    with pytest.raises(TypeError, match="step: Y is f64"):
        step(jnp.ones(3), state)
    assert not state.any()
