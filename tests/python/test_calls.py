"""Arguments, results and refusals."""

import array
import ctypes
import gc
import inspect
import pickle
import pydoc
import sys
import tracemalloc
import weakref

import ml_dtypes
import numpy as np
import pytest
import stridegen
from numpy.testing import assert_array_equal

X = np.arange(6, dtype=np.float32).reshape(2, 3)
ROW = np.arange(4, dtype=np.float32)
INTEGERS = {
    f"{kind}{8 * size}": np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)
}


class OnlyDlpack:
    def __init__(self, wrapped):
        self.wrapped = wrapped

    def __dlpack__(self, **options):
        return self.wrapped.__dlpack__(**options)


class OldDlpack(OnlyDlpack):
    def __dlpack__(self):
        return self.wrapped.__dlpack__()


class OnCuda(OnlyDlpack):
    def __dlpack__(self):
        capsule = self.wrapped.__dlpack__()
        pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        tensor = pointer_in(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        ctypes.c_int32.from_address(tensor + 8).value = 2  # device_type
        return capsule


def read_only(x):
    return np.broadcast_to(x, x.shape)


def test_outputs_are_allocated_or_passed_by_position_or_name(lib):
    result = lib.scale(2.0, X.T)
    assert type(result) is np.ndarray and result.flags.owndata and result.flags.c_contiguous
    assert_array_equal(result, 2 * X.T, strict=True)
    assert lib.scale(3, X, result.T).base is result
    assert_array_equal(result, 3 * X.T)
    assert lib.scale(Y=result, X=X.T, a=4) is result
    assert_array_equal(result, 4 * X.T)
    assert_array_equal(lib.scale(5, X, None), 5 * X)


def test_a_call_returns_its_out_buffers(lib):
    total = ROW.copy()
    assert lib.add_to(ROW, total) is None
    assert_array_equal(total, 2 * ROW)
    assert lib.extremes(ROW) == (0, 3)
    high = np.empty((), np.float32)
    assert lib.extremes(ROW, High=high)[1] is high


def test_symbols_of_outputs_are_keywords(lib):
    picture = np.eye(2, dtype=np.uint8)
    for height, width in (4, 6), (6, 4), (4, 6):
        expected = np.kron(picture, np.ones((height // 2, width // 2), np.uint8))
        assert_array_equal(lib.resize(picture, oh=height, ow=np.int8(width)), expected, strict=True)


def test_shapes_follow_from_expressions_scalars_and_layouts():
    made = stridegen.compile("""
      kernel slide(X: f32[n + k - 1], W: f32[k], out Y: f32[n]) {
        Y[i] = sum[j < k](X[i + j] * W[j])
      }
      kernel count(n: i32, out Y: i64[2 * n - 1]) { Y[i] = i }
      kernel pack(X: f32[n], out Y: f32[n] layout(i -> i % 3, i / 3) pad_value(-inf)) {
        Y[i] = X[i]
      }
      kernel zoom(s: f32, _X: f32[n], out Y: i64[i64(f32(n) * s)]) { Y[i] = i }
      kernel flip(X: f32[m, n] layout(i, j -> j, i + 1), out Y: f32[m, n]) { Y[i, j] = X[i, j] }
    """)
    assert_array_equal(made.slide(ROW, ROW[:2]), np.correlate(ROW, ROW[:2]))
    assert_array_equal(made.count(3), np.arange(5))
    assert_array_equal(made.pack(ROW), [[0, 3], [1, -np.inf], [2, -np.inf]])
    assert_array_equal(made.flip(X), X[:, 1:].T)
    assert [len(made.zoom(s, ROW)) for s in (1.5, 2, 0.3)] == [6, 8, 1]
    assert list(inspect.signature(made.zoom).parameters) == ["s", "_X", "Y"]
    assert made.flip(X[:, :0]).shape == (0, 2)
    with pytest.raises(ValueError, match=r"count: Y would be i64\[-1\].*n = 0"):
        made.count(0)
    with pytest.raises(ValueError, match="n must fit in i32"):
        made.count(2**31 + 5)


def test_outputs_get_the_declared_strides_and_alignment():
    made = stridegen.compile("""
      kernel columns(X: f32[m, n], out Y: f32[m, n] strides(1, m) align(256)) { Y[i, j] = X[i, j] }
      kernel pitched(X: f32[m, n] strides(p, 1), out Y: f32[m, n] strides(p, 1)) {
        Y[i, j] = X[i, j]
      }
      kernel odd(X: f32[m, n], out Y: f32[m, n] strides(p - 1, 1)) { Y[i, j] = X[i, j] }
      kernel back(X: f32[n] elem_offset(3), out Y: f32[n] strides(-2) elem_offset(1)) {
        Y[i] = X[i]
      }
    """)
    columns, pitched, back = made.columns(X), made.pitched(X[:, :2]), made.back(ROW)
    assert columns.strides == (4, 8) and columns.ctypes.data % 256 == 0
    assert pitched.strides == (12, 4) and back.strides == (-8,)
    assert made.pitched(X[:, :2].copy()).strides == (8, 4)
    gc.collect()
    for result, expected in (columns, X), (pitched, X[:, :2]), (back, ROW), (made.odd(X), X):
        assert_array_equal(result, expected, strict=True)
    with pytest.raises(ValueError, match="X must have stride 99"):
        made.pitched(X, p=99)


@pytest.mark.parametrize(
    "wrap",
    [
        read_only,
        memoryview,
        OnlyDlpack,
        OldDlpack,
        lambda x: OnlyDlpack(read_only(x)),
        lambda x: array.array("f", x),
        lambda x: (ctypes.c_float * len(x))(*x),
        lambda x: np.frombuffer(x.tobytes(), np.float32),
        lambda x: x.view(np.recarray),
    ],
)
def test_any_exporter_is_an_input(lib, wrap):
    assert_array_equal(lib.twice(wrap(ROW)), 2 * ROW, strict=True)


@pytest.mark.parametrize("wrap", [memoryview, OnlyDlpack, OldDlpack])
def test_any_exporter_is_written_in_place(lib, wrap):
    result = np.zeros((3, 2), np.float32)
    lib.scale(2, X, wrap(result[::-1].T))
    assert_array_equal(result[::-1].T, 2 * X)


def test_bfloat16(lib):
    x = ROW.astype(ml_dtypes.bfloat16)[::-1]
    for _ in range(2):  # the second call finds its dtype known
        assert_array_equal(lib.halve(x), (ROW[::-1] / 2).astype(x.dtype), strict=True)


@pytest.fixture(scope="module")
def echo():
    types = [*INTEGERS, "f32", "f64", "bool"]
    return stridegen.compile(
        "".join(f"kernel of_{t}(a: {t}, out Y: {t}[]) {{ Y[] = a }}\n" for t in types)
    )


@pytest.mark.parametrize("name", INTEGERS)
def test_integers_have_their_whole_range(echo, name):
    kernel, limits = echo[f"of_{name}"], np.iinfo(INTEGERS[name])
    for value in limits.min, limits.max:
        assert kernel(value).item() == kernel(INTEGERS[name].type(value)).item() == value
    for value in limits.min - 1, limits.max + 1, 10**5000:
        with pytest.raises(ValueError, match="a must fit"):
            kernel(value)
    for value in 1.0, True, np.float32(1), "1", np.ones(1, int), np.timedelta64(5, "ns"):
        with pytest.raises(TypeError, match="a must be an integer"):
            kernel(value)


def test_floats_and_bools(echo):
    for value in 0.1, -np.inf, 2**70, np.float32(0.1), np.uint64(2**63), ml_dtypes.bfloat16(3):
        assert echo.of_f64(value) == float(value)
    assert np.isnan(echo.of_f32(np.nan))
    assert echo.of_f32(2**60 + 2**36 + 1).item() == 2**60 + 2**37  # not rounded twice
    assert echo.of_bool(True) and not echo.of_bool(np.False_)
    for kernel, value in (echo.of_f32, 1j), (echo.of_f32, np.complex64(1)), (echo.of_bool, 1):
        with pytest.raises(TypeError, match="a must be"):
            kernel(value)
    for kernel, value in (echo.of_f64, 10**400), (echo.of_f32, 1e300):
        with pytest.raises(ValueError, match="a must fit"):
            kernel(value)


RECORDS = np.zeros((2, 3), [("value", np.float32), ("flag", np.uint8)])
BAD_ARRAYS = [
    (X.tolist(), TypeError, "must be an array.*list"),
    ("text", TypeError, "must be an array.*str"),
    (X.astype(np.float64), TypeError, "must hold f32, but it holds f64"),
    (X.astype(np.complex64), TypeError, "must hold f32"),
    (X.astype(object), TypeError, "must hold .* object"),
    (X.astype("datetime64[s]"), TypeError, "does not share"),
    (X.astype(ml_dtypes.float8_e4m3fn), TypeError, "does not share"),
    (X.astype(">f4"), TypeError, "byte order"),
    (RECORDS, TypeError, "must hold"),
    (RECORDS["value"], ValueError, "whole elements of 4 bytes.* 15 bytes"),
    (np.zeros(25, np.uint8)[1:].view(np.float32).reshape(2, 3), ValueError, "aligned"),
    (ROW, ValueError, "must have rank 2"),
    (np.zeros((1,) * 20, np.float32), ValueError, "rank 20"),
    (OnCuda(X.copy()), ValueError, "CUDA"),
    (OnlyDlpack(None), TypeError, "does not share"),
]


@pytest.mark.parametrize(("bad", "error", "cause"), BAD_ARRAYS, ids=range(len(BAD_ARRAYS)))
def test_a_bad_array_is_refused_by_name(lib, bad, error, cause):
    result = np.full((2, 3), 7, np.float32)
    for arguments, name in ((bad,), "X"), ((bad, result), "X"), ((X, bad), "Y"):
        with pytest.raises(error, match=f"scale: {name} .*{cause}"):
            lib.scale(2, *arguments)
    assert (result == 7).all()


def test_read_only_arrays_are_no_outputs(lib):
    result = np.zeros(4, np.float32)
    warning = np.broadcast_arrays(result[None], np.zeros((2, 4)))[0][0]
    for bad in read_only(result), OnlyDlpack(read_only(result)), result.data.toreadonly(), warning:
        for kernel in lib.twice, lib.add_to:
            with pytest.raises(ValueError, match="Y is written to, but the array is read-only"):
                kernel(ROW, bad)
    assert not result.any()


def test_bad_calls(lib):
    picture = np.eye(2, dtype=np.uint8)
    for call, error, message in [
        (lambda: lib.twice(), TypeError, r"needs an argument for `X: f32\[n\]`"),
        (lambda: lib.twice(None), TypeError, "X must be an array"),
        (lambda: lib.add_to(ROW), TypeError, "inout Y"),
        (lambda: lib.twice(ROW, ROW, ROW), TypeError, "at most 2"),
        (lambda: lib.twice(ROW, X=ROW), TypeError, "both"),
        (
            lambda: lib.twice(ROW, out=ROW),
            TypeError,
            r"no parameter or symbol out \(it has n, X, Y",
        ),
        (lambda: lib.twice(ROW, ROW.copy(), n=5), ValueError, "with n=5, X must have extent 5"),
        (lambda: lib.twice(ROW, ROW[:3].copy()), ValueError, "Y must have extent n = 4"),
        (lambda: lib.twice(ROW[::2]), ValueError, "X must have stride 1"),
        (lambda: lib.scale(1, X[:, :2], X[:, 1:]), ValueError, "share|overlap"),
        (lambda: lib.resize(picture, oh=2), TypeError, "pass ow="),
        (lambda: lib.resize(picture, oh=2, ow=2.0), TypeError, "ow must be an integer"),
        (lambda: lib.resize(picture, oh=2, ow=-1), ValueError, "negative"),
        (lambda: lib.resize(picture[:0], oh=2, ow=2), ValueError, "resize: .*h"),
        (lambda: lib.resize(picture, oh=2**30, ow=2**30), MemoryError, "resize: Y cannot be"),
        (lambda: lib.resize(picture, oh=2**40, ow=2**40), ValueError, "memory"),
        (lambda: stridegen.Kernel.__new__(stridegen.Kernel)(), TypeError, "not initialised"),
    ]:
        with pytest.raises(error, match=message):
            call()


def test_no_scratch_memory_is_a_memory_error():
    made = stridegen.compile("""
      kernel middle(n: i64, out Y: f32[]) {
        require n > 0
        let T[i < n] = sin(f32(i))
        Y[] = T[n / 2] + T[n - 1]
      }
      schedule middle on cpu { T.compute_root() }
    """)
    with pytest.raises(MemoryError, match="middle"):
        made.middle(2**50)


def test_names_that_python_or_c_reserve():
    made = stridegen.compile("kernel gamma(lambda: f32, out Y: f32[from]) { Y[i] = lambda }")
    assert_array_equal(made.gamma(lambda_=2, from_=3), [2, 2, 2])
    assert list(inspect.signature(made.gamma).parameters) == ["lambda_", "Y", "from_"]


def test_a_kernel_describes_itself(lib):
    signature = inspect.signature(lib.resize)
    assert list(signature.parameters) == ["X", "Y", "oh", "ow"]
    assert signature.parameters["oh"].kind == inspect.Parameter.KEYWORD_ONLY
    assert signature.parameters["X"].annotation == "u8[h, w]"
    for text in "resize(X", "out Y: u8[oh, ow]", "require 0 < h":
        assert text in pydoc.plain(pydoc.render_doc(lib.resize))
    explanation = lib.scale.explain(m=2, n=3)
    assert "schedule scale on cpu" in explanation and "twice" not in explanation
    assert "<svg" in explanation._repr_html_() and "m=2 n=3" in explanation.svg
    assert "twice" in list(lib) and "twice" in dir(lib)


def test_kernels_can_be_pickled(lib):
    assert_array_equal(pickle.loads(pickle.dumps(lib.twice))(ROW), 2 * ROW)
    assert list(pickle.loads(pickle.dumps(lib))) == list(lib)


def test_a_kernel_outlives_its_library_and_then_goes():
    kernel = stridegen.compile("kernel one(out Y: i32[]) { Y[] = 1 }").one
    gc.collect()
    assert kernel() == 1
    watcher = weakref.ref(kernel)
    del kernel
    assert watcher() is None


def test_calls_leak_nothing(lib):
    x, y, wrong, gain = X.copy(), X.copy(), X.astype(np.float64), np.float32(2)
    rows = [np.ones(n, np.float32) for n in (1, 2)]
    watched = [x, y, wrong, gain, x.dtype, lib.scale, *rows]

    def exercise(times):
        for _ in range(times):
            lib.scale(gain, x), lib.scale(gain, OnlyDlpack(x), Y=memoryview(y))
            lib.scale(gain, stridegen.asarray(x)), [lib.extremes(row) for row in rows]
            for arguments in (x, wrong), (OnlyDlpack(wrong),), (x, read_only(y)), (x, []):
                try:
                    lib.scale(gain, *arguments)
                except (TypeError, ValueError):
                    pass

    tracemalloc.start()
    exercise(200)
    gc.collect()
    counts, memory = [sys.getrefcount(each) for each in watched], tracemalloc.get_traced_memory()[0]
    exercise(2000)
    gc.collect()
    grown = tracemalloc.get_traced_memory()[0] - memory
    tracemalloc.stop()
    assert [sys.getrefcount(each) for each in watched] == counts
    assert grown < 16 * 2000  # the smallest object, for each turn


def test_code_and_arrays_are_freed(fresh_process):
    grown = fresh_process("""
        import resource, numpy as np, stridegen
        source = "kernel f(out Y: u8[n] align(64)) { Y[i] = 1 }"
        def peak_after(turns):
            for _ in range(turns):
                assert stridegen.compile(source).f(n=100_000)[-1] == 1
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(-peak_after(100) + peak_after(1000))
    """)
    assert int(grown) < 3000  # KiB; an object's code alone takes 8
