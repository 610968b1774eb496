"""Continues a text with a small language model, whose every layer runs in llama.te's kernels."""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import reference
import stridegen
from checkpoint import Model, load

WEIGHT_TYPES = {"bfloat16": "bf16", "float16": "f16", "float32": "f32"}


def compile_kernels(model: Model) -> stridegen.Library:
    definitions: dict[str, float | str] = {
        "WIDTH": model.width,
        "HEADS": model.heads,
        "KV_HEADS": model.kv_heads,
        "HEAD_SIZE": model.head_size,
        "EPSILON": float(model.epsilon),
        "THETA": float(model.theta),
        "WEIGHT": WEIGHT_TYPES[model.words.dtype.name],
    }
    return stridegen.load(Path(__file__).with_name("llama.te"), defines=definitions)


class Decoder:
    """Holds the keys and values of up to `capacity` tokens."""

    def __init__(self, model: Model, capacity: int) -> None:
        def as_weights(values: np.ndarray) -> np.ndarray:
            return values.astype(model.words.dtype, copy=False)

        self.kernels = compile_kernels(model)
        self.words = model.words
        self.final_gain, self.head = as_weights(model.final_gain), as_weights(model.head)
        self.known = 0
        self.layers = []
        for layer in range(model.layers):
            qkv = np.concatenate([model.of_layer(layer, f"self_attn.{x}_proj") for x in "qkv"])
            gain = model.of_layer(layer, "input_layernorm")
            out = model.of_layer(layer, "self_attn.o_proj")
            cache = np.zeros((2, model.kv_heads, capacity, model.head_size), np.float32)
            names = "post_attention_layernorm", "mlp.gate_proj", "mlp.up_proj", "mlp.down_proj"
            forward = [as_weights(model.of_layer(layer, name)) for name in names]
            self.layers.append(([*map(as_weights, (gain, qkv, out)), *cache], forward))

    def feed(self, tokens: list[int]) -> np.ndarray:
        """Returns the scores of the token that follows these."""
        x = self.kernels.embed(np.array(tokens, np.int64), self.words)
        for attention, forward in self.layers:
            self.kernels.attend(self.known, x, *attention)
            self.kernels.feed_forward(x, *forward)
        self.known += len(tokens)
        return self.kernels.predict(x[-1:], self.final_gain, self.head)


def check(model: Model, tokens: list[int], found: np.ndarray) -> None:
    wanted = reference.logits(model, tokens)[-len(found) :]
    error = np.abs(found - wanted).max() / np.abs(wanted).max()
    if not error < 1e-4:
        sys.exit(f"error: the logits differ from NumPy's by {error:.1e} of the largest")
    print(f"All logits agree with NumPy's, within {error:.1e} of the largest.", file=sys.stderr)


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("prompt")
    options.add_argument(
        "--model",
        default="HuggingFaceTB/SmolLM2-135M-Instruct",
        help="a folder, or a name on the Hugging Face hub (default: %(default)s)",
    )
    options.add_argument("--tokens", type=int, default=40, help="the most to generate")
    options.add_argument("--check", action="store_true", help="compare each step with NumPy")
    given = options.parse_args()
    if not given.prompt or given.tokens < 1:
        options.error("the prompt must not be empty, and --tokens must be positive")
    try:
        model = load(given.model)
        tokens = model.tokenizer.encode(given.prompt).ids
        decoder = Decoder(model, len(tokens) + given.tokens)
    except (OSError, ValueError, stridegen.CompileError) as error:
        sys.exit(f"error: {error}")

    steps: list[np.ndarray] = []
    seconds, prompt_length = [], len(tokens)
    while len(steps) < given.tokens and not (steps and tokens[-1] in model.end_tokens):
        start = time.perf_counter()
        steps.append(decoder.feed(tokens[decoder.known :]))
        seconds.append(time.perf_counter() - start)
        tokens.append(int(steps[-1].argmax()))
    print(model.tokenizer.decode(tokens))
    print(
        f"{prompt_length} tokens of prompt in {seconds[0]:.2f} s, "
        f"then {len(steps) - 1} more in {sum(seconds[1:]):.2f} s",
        file=sys.stderr,
    )
    if given.check:
        check(model, tokens[:-1], np.stack(steps))


if __name__ == "__main__":
    main()
