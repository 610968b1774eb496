"""A Llama-style decoder with the sizes of SmolLM2-135M, in f32, with random weights."""

from typing import NamedTuple

import numpy as np
import onnx
from numpy.typing import DTypeLike
from runner.case import Case, case_decorator
from runner.contest import Contest
from runner.native import Array

from .arrays import aligned, f64, generator, random, weights, zeros
from .model import Step, enter_model
from .onnx_peer import MICROSOFT, node, onnx_peer
from .references import causal_mask, rms_normalised, silu, softmax

CASES: list[Case] = []
case = case_decorator(CASES, "models")
LAYERS, HEADS, KV_HEADS, HEAD_SIZE, FEATURES, VOCABULARY = 30, 9, 3, 64, 1536, 49152
WIDTH, HALF = HEADS * HEAD_SIZE, HEAD_SIZE // 2
CACHE_TOKENS, PROMPT_TOKENS = 512, 256
EPSILON = 1e-5


class Layer(NamedTuple):
    attention_gain: Array
    qkv: Array
    output: Array
    mlp_gain: Array
    gate: Array
    up: Array
    down: Array


def random_layer() -> Layer:
    qkv, output = weights((HEADS + 2 * KV_HEADS) * HEAD_SIZE, WIDTH), weights(WIDTH, WIDTH)
    mlp = weights(FEATURES, WIDTH), weights(FEATURES, WIDTH), weights(WIDTH, FEATURES)
    return Layer(random(WIDTH), qkv, output, random(WIDTH), *mlp)


class Decoder:
    """One step: from `count` tokens that follow `start` cached ones, to the last token's logits."""

    def __init__(self, start: int, count: int) -> None:
        self.start, self.ids = start, aligned(generator.integers(VOCABULARY, size=count))
        self.words, self.gain = random(VOCABULARY, WIDTH), random(WIDTH)
        self.layers = [random_layer() for _ in range(LAYERS)]
        angle = np.arange(CACHE_TOKENS)[:, None] * 1e5 ** (-np.arange(HALF) / HALF)
        self.cos, self.sin = aligned(np.cos(angle), np.float32), aligned(np.sin(angle), np.float32)
        self.cache = random(LAYERS, 2, KV_HEADS, CACHE_TOKENS, HEAD_SIZE)

    def attend(self, x: Array, layer: Layer, keys: Array, values: Array) -> Array:
        count, start, end = len(x), self.start, self.start + len(x)
        projected = (rms_normalised(x, EPSILON) * layer.attention_gain) @ layer.qkv.T
        heads = projected.reshape(count, -1, HEAD_SIZE).swapaxes(0, 1)
        low, high = np.split(heads[:-KV_HEADS], 2, axis=-1)
        cos, sin = self.cos[start:end], self.sin[start:end]
        rotated = np.concatenate([low * cos - high * sin, high * cos + low * sin], -1)
        keys[:, start:end], values[:, start:end] = rotated[HEADS:], heads[-KV_HEADS:]
        queries = rotated[:HEADS].reshape(KV_HEADS, -1, count, HEAD_SIZE)
        scores = queries @ keys[:, None, :end].swapaxes(2, 3) / 8 + causal_mask(count, end)
        mixed = (softmax(scores) @ values[:, None, :end]).reshape(HEADS, count, HEAD_SIZE)
        return mixed.swapaxes(0, 1).reshape(count, WIDTH) @ layer.output.T

    def with_numpy(self, dtype: DTypeLike, cache: Array) -> Array:
        x = self.words[self.ids].astype(dtype)
        for layer, (keys, values) in zip(self.layers, cache, strict=True):
            x = x + self.attend(x, layer, keys, values)
            normalised = rms_normalised(x, EPSILON) * layer.mlp_gain
            x = x + (silu(normalised @ layer.gate.T) * (normalised @ layer.up.T)) @ layer.down.T
        return self.words @ (rms_normalised(x[-1], EPSILON) * self.gain)

    def steps(self, logits: Array) -> list[Step]:
        x = zeros(len(self.ids), WIDTH)
        steps: list[Step] = [("embed", [self.ids, self.words, x])]
        for layer, cache in zip(self.layers, aligned(self.cache), strict=True):
            steps.append(("attend", [self.start, x, *layer[:3], self.cos, self.sin, *cache]))
            steps.append(("mlp", [x, *layer[3:]]))
        return [*steps, ("logits", [x[-1:], self.gain, self.words, logits])]


def layer_nodes(i: int) -> list[onnx.NodeProto]:
    return [
        node("SimplifiedLayerNormalization", f"x{i} attention_gain{i}", f"n{i}", epsilon=EPSILON),
        node("MatMul", f"n{i} qkv{i}", f"p{i}"),
        node(
            "GroupQueryAttention",
            f"p{i} _ _ keys{i} values{i} last length cos sin",
            f"a{i} new_keys{i} new_values{i}",
            domain=MICROSOFT,
            num_heads=HEADS,
            kv_num_heads=KV_HEADS,
            do_rotary=1,
        ),
        node("MatMul", f"a{i} output{i}", f"b{i}"),
        node("Add", f"x{i} b{i}", f"y{i}"),
        node("SimplifiedLayerNormalization", f"y{i} mlp_gain{i}", f"m{i}", epsilon=EPSILON),
        node("MatMul", f"m{i} gate{i}", f"g{i}"),
        node("MatMul", f"m{i} up{i}", f"u{i}"),
        node("Sigmoid", f"g{i}", f"s{i}"),
        node("Mul", f"g{i} s{i}", f"t{i}"),
        node("Mul", f"t{i} u{i}", f"h{i}"),
        node("MatMul", f"h{i} down{i}", f"d{i}"),
        node("Add", f"y{i} d{i}", f"x{i + 1}"),
    ]


def enter_onnxruntime(contest: Contest, model: Decoder, logits: Array) -> None:
    end = model.start + len(model.ids)
    inputs = {
        "ids": model.ids[None],
        "last": np.array([end - 1], np.int32),
        "length": np.array(end, np.int32),
    }
    outputs = {"logits": logits.reshape(1, 1, -1)}
    constants = {"words": model.words, "head": model.words.T, "gain": model.gain}
    constants |= {"cos": model.cos, "sin": model.sin, "final": np.array([len(model.ids) - 1])}
    nodes = [node("Gather", "words ids", "x0")]
    for i, (layer, cache) in enumerate(zip(model.layers, aligned(model.cache), strict=True)):
        nodes += layer_nodes(i)
        constants |= {f"{name}{i}": x.T for name, x in layer._asdict().items()}
        for name, x in zip(("keys", "values"), cache, strict=True):  # updated in place
            inputs[f"{name}{i}"] = outputs[f"new_{name}{i}"] = x[None]
    nodes += [
        node("Gather", f"x{LAYERS} final", "z", axis=1),
        node("SimplifiedLayerNormalization", "z gain", "normalised", epsilon=EPSILON),
        node("MatMul", "normalised head", "logits"),
    ]
    onnx_peer(contest, nodes, inputs, constants, outputs)


def enter_decoder(contest: Contest, model: Decoder) -> None:
    """Each contestant has a cache of its own, so that none can use what another stored."""
    logits, cache = zeros(VOCABULARY), model.cache.copy()
    contest.expect(logits, model.with_numpy(np.float64, f64(model.cache)))
    enter_model(contest, "llama.te", model.steps(logits))
    enter_onnxruntime(contest, model, logits)
    contest.peer("numpy", lambda: model.with_numpy(np.float32, cache), returns=True)


@case
def smollm2_prefill_256(contest: Contest) -> None:
    enter_decoder(contest, Decoder(start=0, count=PROMPT_TOKENS))


@case
def smollm2_decode(contest: Contest) -> None:
    enter_decoder(contest, Decoder(start=PROMPT_TOKENS, count=1))
