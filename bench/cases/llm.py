"""Everyday kernels of language models, at real sizes, with weights as a checkpoint stores them."""

import ml_dtypes
import numpy as np
from runner.case import Case, case_decorator
from runner.contest import Contest
from runner.native import Array

from .arrays import aligned, f64, random, zeros
from .onnx_peer import MICROSOFT, node, onnx_peer
from .references import causal_mask, gelu, rms_normalised, silu, softmax

CASES: list[Case] = []
case = case_decorator(CASES, "everyday/llm")


@case
def linear_1_token(contest: Contest) -> None:
    x, w, y = random(1, 896), random(4864, 896), zeros(1, 4864)
    contest.expect(y, f64(x) @ f64(w).T)
    contest.kernel(x, w, y)
    onnx_peer(contest, [node("Gemm", "X W", "Y", transB=1)], {"X": x}, {"W": w}, {"Y": y})
    contest.peer("numpy", lambda: np.matmul(x, w.T, out=y))


@case
def linear_128_tokens(contest: Contest) -> None:
    x, w, b, y = random(128, 768), random(3072, 768), random(3072), zeros(128, 3072)
    contest.expect(y, f64(x) @ f64(w).T + b)
    contest.kernel(x, w, b, y)
    onnx_peer(contest, [node("Gemm", "X W B", "Y", transB=1)], {"X": x}, {"W": w, "B": b}, {"Y": y})
    contest.peer("numpy", lambda: np.add(np.matmul(x, w.T, out=y), b, out=y))


@case
def linear_bf16_1_token(contest: Contest) -> None:
    x, w, y = random(896), random(4864, 896, dtype=ml_dtypes.bfloat16), zeros(4864)
    contest.expect(y, f64(w) @ f64(x))
    contest.kernel(x, w, y)
    contest.plain_peer(x, w, y)


@case
def swiglu_mlp(contest: Contest) -> None:
    x, y = random(64, 576), zeros(64, 576)
    gate, up, down = aligned(random(1536, 576) / 8), random(1536, 576), random(576, 1536)
    contest.expect(y, (silu(f64(x) @ gate.T) * (f64(x) @ up.T)) @ down.T + x)
    contest.kernel(x, gate, up, down, y)
    nodes = [
        node("Gemm", "X Gate", "G", transB=1),
        node("Gemm", "X Up", "U", transB=1),
        node("Sigmoid", "G", "S"),
        node("Mul", "G S", "A"),
        node("Mul", "A U", "H"),
        node("Gemm", "H Down X", "Y", transB=1),
    ]
    onnx_peer(contest, nodes, {"X": x}, {"Gate": gate, "Up": up, "Down": down}, {"Y": y})


@case
def expert_linear(contest: Contest) -> None:
    x, w, y = random(128, 1024), random(8, 512, 1024), zeros(128, 512)
    expert = aligned(random(128, dtype=np.int32) % 8)
    contest.expect(y, np.stack([f64(w[e]) @ row for e, row in zip(expert, x, strict=True)]))
    contest.kernel(x, expert, w, y)

    def grouped_by_expert() -> None:
        for e in range(8):
            rows = np.flatnonzero(expert == e)
            y[rows] = x[rows] @ w[e].T

    contest.peer("numpy", grouped_by_expert)


def causal_attention(q: Array, k: Array, v: Array) -> Array:
    """For [token, head, 64], where several heads of `q` may share one of `k` and `v`."""
    q, k, v = (f64(x).repeat(q.shape[1] // x.shape[1], 1).swapaxes(0, 1) for x in (q, k, v))
    scores = q @ k.swapaxes(1, 2) / 8 + causal_mask(q.shape[1], k.shape[1])
    return (softmax(scores) @ v).swapaxes(0, 1)


def by_token(**arrays: Array) -> dict[str, Array]:
    """From [token, head, 64] to onnxruntime's [batch, token, feature]."""
    return {name: x.reshape(1, len(x), -1) for name, x in arrays.items()}


def sequence_length(n: int) -> dict[str, Array]:
    return {"Last": np.array([n - 1], np.int32), "Length": np.array(n, np.int32)}


@case
def attention_causal_gqa(contest: Contest) -> None:
    q, k, v, y = random(512, 14, 64), random(512, 2, 64), random(512, 2, 64), zeros(512, 14, 64)
    contest.expect(y, causal_attention(q, k, v))
    contest.kernel(q, k, v, y)
    attention = node(
        "GroupQueryAttention",
        "Q K V _ _ Last Length",
        "Y Keys Values",
        domain=MICROSOFT,
        num_heads=14,
        kv_num_heads=2,
    )
    onnx_peer(contest, [attention], by_token(Q=q, K=k, V=v), sequence_length(512), by_token(Y=y))


@case
def attention_causal_ranges(contest: Contest) -> None:
    q, k, v, y = (random(192, 12, 64) for _ in range(4))
    contest.expect(y, causal_attention(q, k, v))
    contest.kernel(q, k, v, y)
    attention = node(
        "MultiHeadAttention", "Q K V", "Y", domain=MICROSOFT, num_heads=12, unidirectional=1
    )
    onnx_peer(contest, [attention], by_token(Q=q, K=k, V=v), {}, by_token(Y=y))


@case
def attention_decode_cache_view(contest: Contest) -> None:
    n, q, y = 1000, random(32, 64), zeros(32, 64)
    keys, values = random(8, 2048, 64), random(8, 2048, 64)
    k, v = keys[:, :n], values[:, :n]
    contest.expect(y, causal_attention(q[None], k.swapaxes(0, 1), v.swapaxes(0, 1))[0])
    contest.kernel(q, k, v, y)
    attention = node(
        "GroupQueryAttention",
        "Q K V Keys Values Last Length",
        "Y NewKeys NewValues",
        domain=MICROSOFT,
        num_heads=32,
        kv_num_heads=8,
    )
    # onnxruntime appends the last token to the cache, in place.
    keys, values = aligned(keys[None]), aligned(values[None])
    last = by_token(Q=q[None], K=aligned(k[None, :, -1]), V=aligned(v[None, :, -1]))
    inputs = last | {"Keys": keys, "Values": values}
    outputs = by_token(Y=y[None]) | {"NewKeys": keys, "NewValues": values}
    onnx_peer(contest, [attention], inputs, sequence_length(n), outputs)
    contest.peer(
        "numpy", lambda: softmax(q.reshape(8, 4, 64) / 8 @ k.swapaxes(1, 2)) @ v, returns=True
    )


@case
def rope_halves(contest: Contest) -> None:
    x, y, angle = random(128, 32, 64), zeros(128, 32, 64), 3 * random(128, 32)
    cos, sin = aligned(np.cos(angle)), aligned(np.sin(angle))
    rotated = (f64(x[..., :32]) + 1j * x[..., 32:]) * np.exp(1j * f64(angle))[:, None]
    contest.expect(y, np.concatenate([rotated.real, rotated.imag], -1))
    contest.kernel(x, cos, sin, y)
    contest.plain_peer(x, cos, sin, y)


@case
def residual_rmsnorm_two_outputs(contest: Contest) -> None:
    x, skip, gain = random(128, 896), random(128, 896), random(896)
    summed, y = zeros(128, 896), zeros(128, 896)
    contest.expect(summed, f64(x) + skip)
    contest.expect(y, rms_normalised(f64(x) + skip, 1e-6) * gain)
    contest.kernel(x, skip, gain, summed, y)
    operator = "SkipSimplifiedLayerNormalization"
    norm = node(operator, "X Skip Gain", "Y _ _ Sum", domain=MICROSOFT, epsilon=1e-6)
    onnx_peer(contest, [norm], {"X": x, "Skip": skip}, {"Gain": gain}, {"Y": y, "Sum": summed})
    contest.plain_peer(x, skip, gain, summed, y)


@case
def bias_gelu(contest: Contest) -> None:
    x, b, y = aligned(3 * random(128, 3072)), random(3072), zeros(128, 3072)
    contest.expect(y, gelu(f64(x) + b))
    contest.kernel(x, b, y)
    nodes = [node("BiasGelu", "X B", "Y", domain=MICROSOFT)]
    onnx_peer(contest, nodes, {"X": x}, {"B": b}, {"Y": y})


@case
def top_40_logits(contest: Contest) -> None:
    x, y = aligned(np.argsort(random(49152)), np.float32), zeros(40)
    contest.expect(y, len(x) - 1 - np.arange(40), tolerance=0)
    contest.kernel(x, y)
    contest.peer("numpy", lambda: np.sort(np.partition(x, -40)[-40:])[::-1], returns=True)
