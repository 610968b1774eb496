"""stridegen.Array, and kernels on devices."""

import gc

import ml_dtypes
import numpy as np
import pytest
import stridegen
from numpy.testing import assert_array_equal

X = np.arange(24, dtype=np.float32).reshape(6, 4)
TWICE = "kernel twice(X: f32[m, n], out Y: f32[m, n]) { Y[i, j] = 2 * X[i, j] }"


@pytest.mark.parametrize("device", ["cpu", "opencl:0", "vulkan"])
@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float16, ml_dtypes.bfloat16, np.int64])
def test_round_trip(device, dtype):
    host = X.astype(dtype).T
    array = stridegen.asarray(host, device=device)
    assert (array.shape, array.dtype, len(array)) == ((4, 6), host.dtype, 4)
    assert array.device in stridegen.devices() and stridegen.asarray(array, device) is array
    view = array.reshape(-1)[6:12]
    del array
    gc.collect()
    assert_array_equal(view.numpy(), host[1], strict=True)
    assert_array_equal(stridegen.asarray(view, "opencl").numpy(), host[1], strict=True)


def test_only_host_arrays_are_shared():
    array = stridegen.asarray(X)
    np.asarray(array[::-1])[0] = np.from_dlpack(array.T)[:, 0]
    assert not array[0, 0] and float(array[0, 1]) == int(array[0, 1]) == 1
    array[0] = np.float32(7)
    assert_array_equal(array[::5].numpy(), [[7] * 4, X[0]])
    with pytest.raises(TypeError, match=r"vulkan:0.*\.numpy\(\)"):
        np.asarray(stridegen.asarray(X, "vulkan"))


def test_bad_uses():
    array = stridegen.asarray(X, "vulkan")
    for call, error, message in [
        (lambda: stridegen.asarray([1.0]), TypeError, "list"),
        (lambda: stridegen.asarray(X.astype(complex)), TypeError, "must hold"),
        (lambda: stridegen.asarray(X, "cuda"), ValueError, "no device 'cuda'"),
        (lambda: stridegen.asarray(X, "vulkan:99"), ValueError, "99"),
        (lambda: array[0, 0] == 0, TypeError, "no operators"),
        (lambda: bool(array), ValueError, "ambiguous"),
        (lambda: array[6], IndexError, "outside"),
        (lambda: array[0, 0, 0], IndexError, "too many"),
        (lambda: array[[0, 1]], IndexError, "only integers"),
        (lambda: array.transpose(0, 0), ValueError, "axes"),
        (lambda: array.reshape(5, -1), ValueError, "cannot become"),
        (lambda: array.T.reshape(24), ValueError, "copy"),
        (lambda: stridegen.asarray(X > 0).__setitem__(0, 7), TypeError, "cannot hold 7"),
        (lambda: stridegen.asarray(np.arange(3)).__setitem__(0, 1.7), TypeError, "cannot hold"),
        (lambda: array.__setitem__(0, X), ValueError, "rank|shape"),
    ]:
        with pytest.raises(error, match=message):
            call()


def test_an_array_on_another_device_is_refused():
    for target, x in ("vulkan", X), ("cpu", "vulkan"), ("opencl", "vulkan"), ("vulkan", "cpu"):
        argument = stridegen.asarray(X, x) if isinstance(x, str) else x
        with pytest.raises(ValueError, match=f"twice: X must be on {target}.*asarray"):
            stridegen.compile(TWICE, target=target).twice(argument)


@pytest.mark.parametrize("device", ["opencl", "vulkan"])
def test_a_kernel_and_its_input_may_go_while_it_runs(device):
    result = stridegen.compile(TWICE, target=device).twice(stridegen.asarray(X, device))
    gc.collect()
    stridegen.synchronize()
    assert_array_equal(result.numpy(), 2 * X)


@pytest.mark.parametrize(("target", "scope"), [("cpu", "paged"), ("vulkan", "texture")])
def test_page_tables_and_images(target, scope):
    form = f"axis_separators(1) scope({scope})"
    kernel = stridegen.compile(
        f"kernel next(X: f32[m, n] {form}, out Y: f32[m, n] {form}) {{ Y[i, j] = X[i, j] + 1 }}",
        target=target,
    ).next
    assert_array_equal(kernel(kernel(kernel.asarray("X", X))).numpy(), X + 2)
    with pytest.raises(ValueError, match="next: X"):
        kernel(stridegen.asarray(X, target))


def test_a_page_table_must_have_the_declared_rows():
    made = stridegen.compile("""
      kernel first<K>(X: f32[l, m, n] axis_separators(K) scope(paged), out Y: f32[l, m]) {
        Y[i, j] = sum[k < n](X[i, j, k])
      }
      export planes = first<1>
      export rows = first<2>
    """)
    with pytest.raises(ValueError, match="rows: X is paged, but not as"):
        made.rows(made.planes.asarray("X", X.reshape(2, 3, 4)))
