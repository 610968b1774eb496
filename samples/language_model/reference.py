"""The same model in plain NumPy and f64. It has no cache, and shares no code with the kernels."""

import numpy as np
from checkpoint import Model


def logits(model: Model, tokens: list[int]) -> np.ndarray:
    """One row for each token: the scores of what follows it."""
    count, size = len(tokens), model.head_size
    angles = np.outer(np.arange(count), model.theta ** (-np.arange(0, size, 2) / size))
    future = np.triu(np.full((count, count), -np.inf), 1)

    def normed(x: np.ndarray, gain: np.ndarray) -> np.ndarray:
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + model.epsilon) * gain.astype(float)

    def linear(x: np.ndarray, layer: int, name: str) -> np.ndarray:
        return x @ model.of_layer(layer, name).astype(float).T

    def by_heads(x: np.ndarray) -> np.ndarray:
        heads = x.reshape(count, -1, size).swapaxes(0, 1)
        return heads.repeat(model.heads // len(heads), axis=0)

    def turned(x: np.ndarray) -> np.ndarray:
        pairs = (x[..., : size // 2] + 1j * x[..., size // 2 :]) * np.exp(1j * angles)
        return np.concatenate([pairs.real, pairs.imag], -1)

    x = model.words[tokens].astype(float)
    for layer in range(model.layers):
        h = normed(x, model.of_layer(layer, "input_layernorm"))
        q, k, v = (by_heads(linear(h, layer, f"self_attn.{each}_proj")) for each in "qkv")
        scores = turned(q) @ turned(k).swapaxes(1, 2) / np.sqrt(size) + future
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        mixed = shares @ v / shares.sum(-1, keepdims=True)
        x = x + linear(mixed.swapaxes(0, 1).reshape(count, -1), layer, "self_attn.o_proj")
        h = normed(x, model.of_layer(layer, "post_attention_layernorm"))
        gate = linear(h, layer, "mlp.gate_proj")
        hidden = gate / (1 + np.exp(-gate)) * linear(h, layer, "mlp.up_proj")
        x = x + linear(hidden, layer, "mlp.down_proj")
    return normed(x, model.final_gain) @ model.head.astype(float).T
