"""A BERT encoder with the sizes of all-MiniLM-L6-v2, with random weights."""

import functools
from typing import NamedTuple

import numpy as np
import onnx
from runner.case import Case
from runner.contest import Contest
from runner.native import Array

from .arrays import aligned, f64, generator, random, weights, zeros
from .model import Step, enter_model
from .onnx_peer import MICROSOFT, node, onnx_peer
from .references import gelu, softmax, standardised

LAYERS, HEADS, HEAD_SIZE, FEATURES, VOCABULARY, MAX_TOKENS = 6, 12, 32, 1536, 30522, 512
WIDTH = HEADS * HEAD_SIZE
EPSILON = 1e-12


class Embedding(NamedTuple):
    words: Array
    positions: Array
    kind: Array
    gain: Array
    bias: Array


class Layer(NamedTuple):
    qkv: Array
    qkv_bias: Array
    output: Array
    output_bias: Array
    first_gain: Array
    first_bias: Array
    up: Array
    up_bias: Array
    down: Array
    down_bias: Array
    second_gain: Array
    second_bias: Array


def random_layer() -> Layer:
    def linear(outputs: int, inputs: int) -> list[Array]:
        return [weights(outputs, inputs), aligned(random(outputs) / 10)]

    def norm() -> list[Array]:
        return [aligned(1 + random(WIDTH) / 10), aligned(random(WIDTH) / 10)]

    attention = linear(3 * WIDTH, WIDTH) + linear(WIDTH, WIDTH) + norm()
    return Layer(*attention, *linear(FEATURES, WIDTH), *linear(WIDTH, FEATURES), *norm())


def reference(ids: Array, mask: Array, embedding: Embedding, layers: list[Layer]) -> Array:
    x = f64(embedding.words[ids]) + embedding.positions[: ids.shape[1]] + embedding.kind
    x = standardised(x, EPSILON) * embedding.gain + embedding.bias
    for layer in layers:
        projected = (x @ layer.qkv.T + layer.qkv_bias).reshape(*ids.shape, 3, HEADS, HEAD_SIZE)
        q, k, v = projected.transpose(2, 0, 3, 1, 4)
        scores = np.where(mask[:, None, None], q @ k.swapaxes(2, 3) / HEAD_SIZE**0.5, -np.inf)
        mixed = (softmax(scores) @ v).swapaxes(1, 2).reshape(x.shape)
        x = standardised(x + mixed @ layer.output.T + layer.output_bias, EPSILON)
        x = x * layer.first_gain + layer.first_bias
        x = x + gelu(x @ layer.up.T + layer.up_bias) @ layer.down.T + layer.down_bias
        x = standardised(x, EPSILON) * layer.second_gain + layer.second_bias
    return x


def layer_nodes(i: int) -> list[onnx.NodeProto]:
    """With the fused operators that onnxruntime has for transformers."""
    fused = functools.partial(node, domain=MICROSOFT)
    norm = functools.partial(fused, "SkipLayerNormalization", epsilon=EPSILON)
    return [
        fused("Attention", f"x{i} qkv{i} qkv_bias{i} mask", f"a{i}", num_heads=HEADS),
        node("MatMul", f"a{i} output{i}", f"o{i}"),
        norm(f"o{i} x{i} first_gain{i} first_bias{i} output_bias{i}", f"n{i}"),
        node("MatMul", f"n{i} up{i}", f"u{i}"),
        fused("BiasGelu", f"u{i} up_bias{i}", f"h{i}"),
        node("MatMul", f"h{i} down{i}", f"d{i}"),
        norm(f"d{i} n{i} second_gain{i} second_bias{i} down_bias{i}", f"x{i + 1}"),
    ]


def enter_encoder(contest: Contest, batch: int, tokens: int) -> None:
    ids = aligned(generator.integers(VOCABULARY, size=(batch, tokens)))
    mask = aligned(np.ones_like(ids))
    mask[:, -2:] = 0
    tables = random(VOCABULARY, WIDTH), random(MAX_TOKENS, WIDTH)
    embedding = Embedding(*tables, random(WIDTH), random(WIDTH), random(WIDTH))
    layers = [random_layer() for _ in range(LAYERS)]
    x, y = zeros(2, batch, tokens, WIDTH)
    steps: list[Step] = [("embed", [ids, *embedding, x])]
    for layer in layers:
        steps.append(("layer", [x, mask, *layer, y]))
        x, y = y, x
    contest.expect(x, reference(ids, mask, embedding, layers))
    enter_model(contest, "bert.te", steps)

    constants = embedding._asdict() | {"positions": embedding.positions[:tokens] + embedding.kind}
    nodes = [
        node("Gather", "words ids", "looked_up"),
        node("Add", "looked_up positions", "embedded"),
        node("LayerNormalization", "embedded gain bias", "x0", epsilon=EPSILON),
    ]
    for i, layer in enumerate(layers):
        nodes += layer_nodes(i)
        constants |= {f"{name}{i}": array.T for name, array in layer._asdict().items()}
    inputs = {"ids": ids, "mask": mask.astype(np.int32)}
    onnx_peer(contest, nodes, inputs, constants, {f"x{LAYERS}": x})


CASES = [
    Case(
        "models",
        f"minilm_{batch}x{tokens}",
        __name__,
        functools.partial(enter_encoder, batch=batch, tokens=tokens),
    )
    for batch, tokens in [(1, 16), (1, 128), (8, 64), (1, 512)]
]
