"""Single operations on exact views, beside peers that are written for each view.

The automatic scheduling rules were tuned on these cases.
"""

from dataclasses import replace

from runner.case import Case
from runner.problem import Problem, View, compact

from .operation_contest import operation_case


def transposed(m: int, n: int) -> View:
    return View((m, n), (1, m))


def stepped(m: int, n: int) -> View:
    return View((m, n), (2 * n, 2))


def problem(operation: str, *views: View, kernel: str = "") -> Problem:
    return Problem(kernel or operation, operation, views)


def add(second: View) -> Problem:
    return problem("add", compact(*second.shape), second, compact(*second.shape))


def add_alike(view: View, kernel: str = "add") -> Problem:
    return problem("add", view, view, view, kernel=kernel)


def matmul(a: View, b: View) -> Problem:
    return problem("matmul", a, b, compact(a.shape[0], b.shape[1]))


def softmax(x: View) -> Problem:
    return problem("softmax", x, compact(*x.shape))


def transpose(n: int) -> Problem:
    return problem("transpose", compact(n, n), compact(n, n))


def row_sum(x: View, kernel: str = "row_sum") -> Problem:
    return problem("row_sum", x, compact(x.shape[0]), kernel=kernel)


def dense_cases() -> list[Case]:
    rows, row, image = compact(1024, 1024), compact(1024), compact(1, 56, 56, 64)
    problems = {
        "add_128": add(compact(128, 128)),
        "add_4096": add(compact(4096, 4096)),
        "row_sum_2048": row_sum(compact(2048, 2048)),
        "column_sum_2048": problem("column_sum", compact(2048, 2048), compact(2048)),
        "softmax_1024": softmax(rows),
        "layernorm_1024": problem("layernorm", rows, row, row, rows),
        "matmul_512": matmul(compact(512, 512), compact(512, 512)),
        "matmul_1000": matmul(compact(1000, 1000), compact(1000, 1000)),
        "gemv_4096": problem("gemv", compact(4096, 4096), compact(4096), compact(4096)),
        "conv_56": problem("conv", image, compact(3, 3, 64, 64), compact(64), image),
        "blur_1080p": problem(
            "blur", compact(1082, 1922, dtype="u8"), compact(1080, 1920, dtype="u8")
        ),
    }
    return [operation_case("tuned/dense", name, each) for name, each in problems.items()]


def view_cases() -> list[Case]:
    problems = {
        "add_128_stepped": add(stepped(128, 128)),
        "add_128_reversed": add(View((128, 128), (128, -1), offset=127)),
        "add_128_row_broadcast": add(View((128, 128), (0, 1))),
        "add_128_column_broadcast": add(View((128, 128), (1, 0))),
        "add_128_transposed": add(transposed(128, 128)),
        "add_128_crop": add_alike(View((128, 128), (144, 1), offset=1)),
        "add_2048_transposed": add(transposed(2048, 2048)),
        "transpose_2048": transpose(2048),
        "transpose_2000": transpose(2000),
        "nchw_to_nhwc": problem("to_nhwc", compact(8, 64, 56, 56), compact(8, 56, 56, 64)),
        "matmul_512_a_transposed": matmul(transposed(512, 512), compact(512, 512)),
        "matmul_512_b_transposed": matmul(compact(512, 512), transposed(512, 512)),
        "matmul_512_stepped": matmul(stepped(512, 512), stepped(512, 512)),
        "softmax_1024_transposed": softmax(transposed(1024, 1024)),
    }
    return [operation_case("tuned/views", name, each) for name, each in problems.items()]


def fused_cases() -> list[Case]:
    square, rows = compact(512, 512), compact(1024, 1024)
    problems = {
        "matmul_512_gelu": problem("matmul_gelu", square, square, compact(512), square),
        "residual_rmsnorm_1024": problem("residual_rmsnorm", rows, rows, compact(1024), rows),
    }
    return [operation_case("tuned/fused", name, each) for name, each in problems.items()]


def beside(group: str, name: str, ours: Problem, baseline: Problem) -> Case:
    return operation_case(group, name, ours, peers=(), baseline=baseline)


def call_cases() -> list[Case]:
    small = compact(128, 128)
    return [
        beside("calls", "strided_beside_compact", add(small), add_alike(small, "add_compact")),
        operation_case("calls", "small_call", add(compact(1, 4)), peers=("halide",)),
    ]


def pasted_cases() -> list[Case]:
    chosen = {"add_128", "row_sum_2048", "softmax_1024", "layernorm_1024", "conv_56"}
    chosen |= {"blur_1080p", "matmul_512_gelu", "to_blocked_64"}
    return [
        beside("pasted", f"pasted_{x.name}", replace(x.problem, is_pasted=True), x.problem)
        for x in dense_cases() + fused_cases() + layout_cases()
        if x.problem and x.name in chosen
    ]


def shape_cases() -> list[Case]:
    """Contractions of other proportions, which must not fall off the fast path."""
    shapes = [(1, 4096, 4096), (4, 4096, 4096), (16, 2048, 2048), (4096, 512, 8), (2048, 16, 2048)]
    problems = {
        f"matmul_{m}x{k}x{n}": matmul(compact(m, k), compact(k, n))
        for m, k, n in [*shapes, (48, 48, 48)]
    }
    problems["matmul_4x4096x4096_b_transposed"] = matmul(compact(4, 4096), transposed(4096, 4096))
    peers = ("openblas", "onednn")
    return [operation_case("shapes", name, each, peers) for name, each in problems.items()]


def ragged_cases() -> list[Case]:
    """Sizes that are not whole vectors, where the ends of rows count."""
    long_rows, row = compact(10000, 1000), compact(1000)
    problems = {
        "add_3000x50_row_broadcast": add(View((3000, 50), (0, 1))),
        "add_100000x100_row_broadcast": add(View((100000, 100), (0, 1))),
        "add_100_transposed": add(transposed(100, 100)),
        "add_1500x1100_transposed": add(transposed(1500, 1100)),
        "transpose_100": transpose(100),
        "row_sum_8192x100": row_sum(compact(8192, 100)),
        "softmax_8192x100": softmax(compact(8192, 100)),
        "layernorm_10000x1000": problem("layernorm", long_rows, row, row, long_rows),
    }
    peers = ("plain", "openblas", "onednn")
    return [operation_case("ragged", name, each, peers) for name, each in problems.items()]


def layout_cases() -> list[Case]:
    blocked, rows = compact(8, 4, 56, 56, 16), compact(1024, 1024)
    cases = []
    for channels in (64, 61):
        plain = compact(8, channels, 56, 56)
        for each in (
            problem("to_blocked", plain, blocked),
            problem("from_blocked", blocked, plain),
        ):
            cases.append(operation_case("layouts", f"{each.kernel}_{channels}", each, ("onednn",)))
    pairs = {
        "add_blocked": (
            add_alike(blocked, "add_blocked"),
            add_alike(compact(8, 64, 56, 56), "add_nchw"),
        ),
        "add_pitched": (
            add_alike(replace(rows, strides=(1040, 1)), "add_pitched"),
            add_alike(rows, "add_compact"),
        ),
        "row_sum_paged": (
            row_sum(replace(rows, paged=True), "row_sum_paged"),
            row_sum(rows, "row_sum_compact"),
        ),
    }
    return cases + [beside("layouts", name, *pair) for name, pair in pairs.items()]


def update_cases() -> list[Case]:
    def append(tokens: int) -> Problem:
        """Caches of any size end at one address, so that the same row is written."""
        cache = replace(compact(tokens, 8, 128), offset=(6400 - tokens) * 8 * 128)
        return problem("append", compact(8, 128), cache)

    image = compact(1080, 1920, dtype="u8")
    histogram = problem("histogram", image, compact(256, dtype="u32"))
    integral = problem("integral_image", image, compact(1080, 1920, dtype="u32"))
    return [
        beside("updates", "append_100x_cache", append(6400), append(64)),
        operation_case("updates", "histogram_1080p", histogram, ("plain",)),
        operation_case("updates", "integral_image_1080p", integral, ("plain",)),
    ]


def device_cases(device: str) -> list[Case]:
    def case(name: str, each: Problem, peer: str = "handwritten", launches: int = 1) -> Case:
        name = f"{device}_{name}"
        return operation_case(device, name, each, (peer,), device=device, launches=launches)

    square = compact(512, 512)
    matmul_peer = "clblast" if device == "opencl" else "handwritten"
    return [
        case("add_2048", add(compact(2048, 2048))),
        case("transpose_2048", transpose(2048)),
        case("row_sum_2048", row_sum(compact(2048, 2048))),
        case("softmax_1024", softmax(compact(1024, 1024))),
        case("matmul_512", matmul(square, square), matmul_peer),
        case("small_calls", add(compact(16, 16)), launches=1000),
    ]


CASES = [
    *dense_cases(),
    *view_cases(),
    *fused_cases(),
    *call_cases(),
    *shape_cases(),
    *ragged_cases(),
    *pasted_cases(),
    *layout_cases(),
    *update_cases(),
    *device_cases("opencl"),
    *device_cases("vulkan"),
]
