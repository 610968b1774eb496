"""Random views against NumPy, on the host and on devices."""

import functools

import numpy as np
import pytest
import stridegen
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as numpy_strategies
from numpy.testing import assert_array_equal

SOURCE = """
type T = f32
kernel mix(A: T[l, m, n] strided, B: T[l, m, n] strided, out Y: T[l, m, n] strided) {
  Y[i, j, k] = 3 * A[i, j, k] - B[i, j, k]
}
kernel totals(A: T[l, m, n] strided, out Y: T[l, n]) { Y[i, k] = sum[j < m](A[i, j, k]) }
"""
DEVICES = ["cpu", "opencl", "vulkan"]
SHAPES = numpy_strategies.array_shapes(min_dims=3, max_dims=3, min_side=0, max_side=19)


@functools.cache
def library(type_name, target="cpu"):
    return stridegen.compile(SOURCE, defines={"T": type_name}, target=target)


@st.composite
def views(draw, shape):
    """A parent's shape, and a function that gives a view of the wanted shape in such a parent."""
    order = draw(st.permutations(range(len(shape))))
    parent, index = [], []
    for axis in order:
        margin, step = draw(st.integers(0, 2)), draw(st.sampled_from([1, 1, 2, 3, -1, -2]))
        parent.append(shape[axis] * abs(step) + margin)
        index.append((slice(margin, None), slice(None, None, step)))
    crop, steps = zip(*index, strict=True)
    return parent, lambda array: array[crop][steps].transpose(*np.argsort(order))


def numbered(shape, dtype):
    return (np.arange(np.prod(shape, dtype=int)) % 101).astype(dtype).reshape(shape)


@pytest.mark.parametrize(("type_name", "dtype"), [("f32", np.float32), ("u8", np.uint8)])
@given(shape=SHAPES, data=st.data())
def test_numpy_views(type_name, dtype, shape, data):
    def some_view(of_shape):
        parent, view = data.draw(views(of_shape))
        return view(numbered(parent, dtype))

    a = some_view(shape)
    b = np.broadcast_to(some_view([data.draw(st.sampled_from([1, n])) for n in shape]), shape)
    parent, view = data.draw(views(shape))
    result, expected = numbered(parent, dtype), numbered(parent, dtype)
    view(expected)[...] = 3 * a - b

    library(type_name).mix(a, b, view(result))
    assert_array_equal(result, expected)  # and nothing between the view's elements is written
    assert_array_equal(library(type_name).mix(a, b), 3 * a - b, strict=True)
    if type_name == "f32":
        assert_array_equal(library(type_name).totals(b), b.sum(1), strict=True)


@pytest.mark.parametrize("device", DEVICES)
@given(shape=SHAPES, data=st.data())
def test_device_views(device, shape, data):
    (a_shape, a_view), (y_shape, y_view) = data.draw(views(shape)), data.draw(views(shape))
    a, expected = numbered(a_shape, np.float32), numbered(y_shape, np.float32)
    there, result = a_view(stridegen.asarray(a, device)), stridegen.asarray(expected, device)
    y_view(expected)[...] = 2 * a_view(a)

    library("f32", device).mix(there, there, y_view(result))
    assert_array_equal(result.numpy(), expected)
    made = library("f32", device).mix(there, there)
    assert isinstance(made, stridegen.Array) and made.device == there.device
    assert_array_equal(made.numpy(), 2 * a_view(a), strict=True)


@given(shape=SHAPES, data=st.data())
def test_indexing_is_numpys(shape, data):
    index = data.draw(numpy_strategies.basic_indices(shape, allow_newaxis=True))
    host = numbered(shape, np.int16)
    array = stridegen.asarray(host, "vulkan")
    assert_array_equal(array[index].numpy(), host[index], strict=True)
    array[index] = host[index] = -1
    assert_array_equal(array.T.numpy(), host.T)
