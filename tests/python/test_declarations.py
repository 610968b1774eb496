"""Shapes are inferred from a signature's declarations, so each of those must parse to the same."""

import numpy as np
import pytest
import stridegen

# The parameters after `X: f32[m, n]`, the arguments after one of shape [3, 10], and Y's shape.
CASES = [
    ("k: u8, out Y: f32[i64(k) * n + max(n - 3, 0) / 2 % 5, n << 2]", [2], (23, 40)),
    ("out Y: f32[select(m < n && !(m == 0), m, n), abs(m - n), -(-n)]", [], (3, 7, 10)),
    ("out Y: f32[i64(u8(n * 30)), n - (m - 1), n / (m * 2)]", [], (44, 8, 1)),
    ("out Y: f16[n] layout(i -> i / 4, i % 4) pad_value(nan)", [], (3, 4)),
    ("out Y: bf16[n] layout(i -> n - 1 - i + 2) pad_value(-0.5)", [], (12,)),
    ("out Y: bool[n] layout(i -> i + 1) pad_value(true)", [], (11,)),
    ("out Y: i64[n] layout(i -> i + 1) pad_value(-9223372036854775807 - 1)", [], (11,)),
    ("out Y: u64[n] layout(i -> i + 1) pad_value(18446744073709551615)", [], (11,)),
    ("a: f32, k: i64, out Y: f32[n] layout(i -> i / k, i % k) pad_value(2 * a)", [1, 7], (2, 7)),
    ("out Y: f32[m, n] layout(k, x -> k / 4 | x, k % 4) scope(texture)", [], (1, 10, 4)),
    ("out Y: f32[m, n] strides(2 * p, -1) elem_offset(e) offset_factor(4) align(4)", [], (3, 10)),
]


@pytest.mark.parametrize(("parameters", "arguments", "shape"), CASES)
@pytest.mark.filterwarnings("ignore::stridegen.CompileWarning")
def test_declarations_parse_again(parameters, arguments, shape):
    logical_rank = 1 if "[n] layout" in parameters else 2 if "[m, n]" in parameters else len(shape)
    indices = ", ".join("ijl"[:logical_rank])
    zero = "false" if "bool" in parameters else "0"
    kernel = stridegen.compile(
        f"kernel f(X: f32[m, n], {parameters}) {{ Y[{indices}] = {zero} }}"
    ).f
    assert kernel(np.zeros((3, 10), np.float32), *arguments).shape == shape
