"""For each kernel of kernels.te: its inputs, and the PyTorch code that a user would write."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional


@dataclass(frozen=True)
class Case:
    inputs: Callable[..., list[Tensor]]  # takes the call's sizes by name
    peer: Callable[..., Tensor]  # takes the inputs, and returns the kernel's last parameter
    updates_last: bool = False  # the last input is also the output


def floats(*shapes: tuple[int, ...]) -> list[Tensor]:
    return [torch.randn(shape) for shape in shapes]


def halves(*shapes: tuple[int, ...]) -> list[Tensor]:
    return [each.half() for each in floats(*shapes)]


def pixels(*shape: int) -> list[Tensor]:
    return [torch.randint(256, shape, dtype=torch.uint8)]


def last_state(steps: Tensor, weights: Tensor) -> Tensor:
    state = steps[0].tanh()
    for step in steps[1:]:
        state = torch.addmm(step, state, weights.T).tanh_()
    return state


CASES = {
    "add": Case(lambda m, n: floats((m, n), (m, n)), torch.add),
    "add_f16": Case(lambda n: halves((n,), (n,)), torch.add),
    "gelu": Case(lambda n: floats((n,)), functional.gelu),
    "to_float": Case(lambda n: pixels(n), lambda x: x * 0.25),
    "invert": Case(lambda h, w: pixels(h, w), lambda x: 255 - x),
    "transpose": Case(lambda m, n: floats((m, n)), lambda x: x.T.contiguous()),
    "to_nhwc": Case(
        lambda b, c, h, w: floats((b, c, h, w)), lambda x: x.permute(0, 2, 3, 1).contiguous()
    ),
    "sum_all": Case(lambda n: floats((n,)), torch.sum),
    "column_sum": Case(lambda m, n: floats((m, n)), lambda x: x.sum(0)),
    "largest": Case(lambda m, n: floats((m, n)), lambda x: x.argmax(1)),
    "softmax": Case(lambda m, n: floats((m, n)), lambda x: x.softmax(1)),
    "layernorm": Case(
        lambda m, n: floats((m, n), (n,), (n,)),
        lambda x, g, b: functional.layer_norm(x, g.shape, g, b),
    ),
    "rmsnorm": Case(
        lambda m, n: halves((m, n), (n,)), lambda x, g: functional.rms_norm(x, g.shape, g, 1e-5)
    ),
    "matvec": Case(lambda m, k: floats((m, k), (k,)), torch.mv),
    "matvec_f16": Case(lambda m, k: halves((m, k), (k,)), torch.mv),
    "matmul": Case(lambda m, n, k: floats((m, k), (k, n)), torch.mm),
    "matmul_f16": Case(lambda m, n, k: halves((m, k), (k, n)), torch.mm),
    "linear_relu": Case(
        lambda m, n, k: floats((m, k), (n, k), (n,)),
        lambda x, w, b: functional.linear(x, w, b).relu_(),
    ),
    "conv": Case(
        lambda b, c, o, h, w: floats((b, c, h, w), (o, c, 3, 3)),
        lambda x, w: functional.conv2d(x, w, padding=1),
    ),
    "max_pool": Case(
        lambda c, h, w: floats((c, 2 * h + 1, 2 * w + 1)), lambda x: functional.max_pool2d(x, 3, 2)
    ),
    "depthwise": Case(
        lambda c, h, w: floats((c, h + 2, w + 2), (c, 3, 3)),
        lambda x, w: functional.conv2d(x, w[:, None], groups=len(w)),
    ),
    "box_blur": Case(
        lambda h, w: floats((h + 4, w + 4)), lambda x: functional.avg_pool2d(x[None], 5, 1)[0]
    ),
    "sharpen": Case(
        lambda h, w: floats((h + 10, w + 10)),
        lambda x: 2 * x[5:-5, 5:-5] - functional.avg_pool2d(x[None], 11, 1)[0],
    ),
    "attention": Case(
        lambda h, n, t, d: floats((h, n, d), (h, t, d), (h, t, d)),
        lambda q, k, v: functional.scaled_dot_product_attention(q[None], k[None], v[None])[0],
    ),
    "causal_attention": Case(
        lambda h, n: floats((h, n, 64), (h, n, 64), (h, n, 64)),
        lambda q, k, v: functional.scaled_dot_product_attention(
            q[None], k[None], v[None], is_causal=True
        )[0],
    ),
    "linear_i8": Case(
        lambda m, n, k: [pixels(rows, k)[0].view(torch.int8) for rows in (m, n)],
        lambda x, w: torch._int_mm(x, w.T),
    ),
    "sort_rows": Case(lambda m, n: floats((m, n)), lambda x: x.sort(1).values),
    "top_40": Case(lambda m, n: floats((m, n)), lambda x: x.topk(40, 1).values),
    "rnn": Case(
        lambda steps, b, d: [torch.randn(steps, b, d), torch.randn(d, d) / (2 * d**0.5)], last_state
    ),
    "cumsum": Case(lambda m, n: floats((m, n)), lambda x: x.cumsum(1)),
    "histogram": Case(lambda n: pixels(n), lambda x: torch.histc(x.float(), 256, 0, 256).int()),
    "scatter_add": Case(
        lambda n, m: [torch.randint(m, (n,), dtype=torch.int32), *floats((n,), (m,))],
        lambda at, x, y: y.index_add_(0, at, x),
        updates_last=True,
    ),
}
