"""Shapes are inferred from a signature's declarations, so each of those must parse again."""

import inspect

import pytest
import stridegen

PARAMETERS = [
    "X: f32[n], k: u8, out Y: f32[i64(k) * n + max(n - 3, 0) / 2 % 5, n << 2]",
    "X: f32[m, n], out Y: f32[select(m < n && !(m == 0), m, n), abs(m - n), -(-n)]",
    "X: f32[n], out Y: f16[n] layout(i -> i / 4, i % 4) pad_value(nan)",
    "X: f32[n], out Y: bf16[n] layout(i -> n - 1 - i + 2) pad_value(-0.5)",
    "X: f32[n], out Y: bool[n] layout(i -> i + 1) pad_value(true)",
    "X: f32[n], out Y: i64[n] layout(i -> i + 1) pad_value(-9223372036854775807 - 1)",
    "X: f32[n], out Y: u64[n] layout(i -> i + 1) pad_value(18446744073709551615)",
    "X: f32[n], fill: f32, k: i64, out Y: f32[n] layout(i -> i / k, i % k) pad_value(2 * fill)",
    "X: f32[c, w], out Y: f32[c, w] layout(k, x -> k / 4 | x, k % 4) scope(texture)",
    "X: f32[m, n] strides(2 * p, -1) elem_offset(e), out Y: f32[m] offset_factor(4) align(4)",
]


@pytest.mark.parametrize("parameters", PARAMETERS)
@pytest.mark.filterwarnings("ignore::stridegen.CompileWarning")
def test_declarations_parse_again(parameters):
    output = parameters.partition("out Y: ")[2]
    indices = "i, j" if output.startswith(("f32[i64", "f32[c")) else "i"
    indices = "i, j, l" if "select" in output else indices
    zero = "false" if output.startswith("bool") else "0"
    kernel = stridegen.compile(f"kernel f({parameters}) {{ Y[{indices}] = {zero} }}").f
    assert list(inspect.signature(kernel).parameters)[-1] == "Y"
    assert "Y: " in kernel.explain().svg
