"""PyTorch's tensors as arguments, and kernels as its operators."""

import re
from pathlib import Path

import pytest
import stridegen
import stridegen.torch
import torch
from torch.testing import assert_close

SOURCE = """
kernel softmax(X: f32[m, n] strided, out Y: f32[m, n]) {
  let Peak[i < m] = max[j < n](X[i, j])
  let E[i < m, j < n] = exp(X[i, j] - Peak[i])
  let Total[i < m] = sum[j < n](E[i, j])
  Y[i, j] = E[i, j] / Total[i]
}
kernel halves(X: f32[n] strided, k: i32, out A: f32[(n + 1) / 2], out B: i64[extra, i64(k)]) {
  A[i] = X[2 * i]
  B[i, j] = i + j
}
kernel count(n: i64, out Y: i32[n]) { Y[i] = i32(i) }
kernel wrapped(n: i64, out Y: i32[i64(u8(n))]) { Y[i] = i32(i) }
kernel columns(X: f32[m, n], out Y: f32[m, n] strides(1, m)) { Y[i, j] = X[i, j] }
"""


@pytest.fixture(scope="module")
def more():
    return stridegen.compile(SOURCE)


@pytest.fixture(scope="module")
def softmax(more):
    def backward(ctx, gradient):
        _, y = ctx.saved_tensors
        return (gradient - (gradient * y).sum(1, keepdim=True)) * y

    return stridegen.torch.operator("test::softmax", more.softmax, backward)


def test_tensors_in_give_tensors_out(lib, more):
    x = torch.rand(5, 7)
    assert_close(lib.scale(2, x.T[1:]), 2 * x.T[1:])
    assert_close(lib.scale(torch.tensor(3), x[:1].expand(4, 7)), 3 * x[:1].expand(4, 7))
    assert_close(lib.halve(x[0].bfloat16()), x[0].bfloat16() / 2)
    assert more.columns(x).stride() == (1, 5) and more.columns(x).equal(x)
    result = torch.zeros(7, 5)
    lib.scale(2, x.numpy(), result.T)
    assert_close(result.T, 2 * x)


def test_tensors_that_are_refused(lib):
    for bad, cause in [
        (torch.rand(3, requires_grad=True), "detach"),
        (torch.rand(3, dtype=torch.complex64).conj().imag, "resolve_neg"),
        (torch.empty(3, device="meta"), "does not share"),
        (torch.rand(3).to_sparse(), "does not share"),
        (torch.rand(3, dtype=torch.float64), "f64"),
    ]:
        with pytest.raises((TypeError, ValueError), match=f"twice: X .*{cause}"):
            lib.twice(bad)


def test_autograd_notices_a_write(lib):
    result = torch.rand(3, requires_grad=True).exp()
    lib.add_to(torch.ones(3), result.detach())
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.sum().backward()


def test_operators_pass_opcheck(lib, more, softmax):
    def scale_backward(ctx, gradient):
        return None, ctx.scalars["a"] * gradient

    operator = stridegen.torch.operator
    transposed = torch.rand(5, 7).T.requires_grad_()
    for registered, arguments in [
        (softmax, (transposed,)),
        (operator("test::scale", lib.scale, scale_backward), (2.0, transposed)),
        (operator("test::add_to", lib.add_to), (torch.rand(4), torch.rand(4))),
        (operator("test::halves", more.halves), (torch.rand(9), 3, 2)),
        (operator("test::count", more.count), (5,)),
        (operator("test::wrapped", more.wrapped), (300,)),
    ]:
        assert set(torch.library.opcheck(registered, arguments).values()) == {"SUCCESS"}


def test_one_compiled_graph_serves_every_size(softmax):
    def model(x):
        return softmax(x.T + 1).square()

    compiled = torch.compile(model, fullgraph=True, dynamic=True)
    for turn, shape in enumerate([(5, 7), (9, 4), (33, 20)]):
        x = torch.rand(shape, requires_grad=True)
        with torch.compiler.set_stance("fail_on_recompile" if turn else "default"):
            ours, theirs = compiled(x), (x.T + 1).softmax(1).square()
        assert_close(ours, theirs)
        assert_close(*(torch.autograd.grad(y.sum(), x) for y in (ours, theirs)))


def test_kernels_that_make_no_operator(lib, more):
    for kernel, backward, message in [
        (more.columns, None, "compact"),
        (lib.add_to, print, "no autograd"),
        (stridegen.compile(SOURCE, target="vulkan").count, None, "vulkan"),
    ]:
        with pytest.raises(ValueError, match=message):
            stridegen.torch.operator("test::bad", kernel, backward)


def test_the_manuals_example_runs():
    page = (Path(__file__).parents[3] / "docs/python.md").read_text()
    blocks = re.findall(r"^```python\n(.*?)^```", page, re.M | re.S)
    exec("\n".join(blocks), {})
