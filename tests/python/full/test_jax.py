"""JAX's arrays, which are immutable."""

import jax
import jax.numpy as jnp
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
    widen = stridegen.compile("kernel widen(X: f32[n], out Y: f64[n]) { Y[i] = f64(X[i]) }").widen
    with pytest.raises(TypeError, match="widen: Y is f64"):
        widen(jnp.ones(3))
