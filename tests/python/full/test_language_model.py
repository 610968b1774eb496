"""Runs samples/language_model on tiny models with random weights, so that nothing is downloaded."""

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

SCRIPT = Path(__file__).parents[3] / "samples/language_model/generate.py"
LETTERS = "abcdefghijklmnopqrstuvwxyz"
CONFIG = {
    "model_type": "llama",
    "num_hidden_layers": 2,
    "hidden_size": 48,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "rms_norm_eps": 1e-6,
}
LAYER_SHAPES = {
    "input_layernorm": (48,),
    "post_attention_layernorm": (48,),
    "self_attn.q_proj": (48, 48),
    "self_attn.k_proj": (24, 48),
    "self_attn.v_proj": (24, 48),
    "self_attn.o_proj": (48, 48),
    "mlp.gate_proj": (70, 48),
    "mlp.up_proj": (70, 48),
    "mlp.down_proj": (48, 70),
}


def generate(dtype: type, **changes: object) -> subprocess.CompletedProcess[str]:
    shapes = {"model.embed_tokens": (26, 48), "lm_head": (26, 48), "model.norm": (48,)}
    for layer in range(2):
        shapes |= {f"model.layers.{layer}.{name}": shape for name, shape in LAYER_SHAPES.items()}
    random = np.random.default_rng(0)
    weights = {f"{k}.weight": random.normal(0, 0.4, v).astype(dtype) for k, v in shapes.items()}
    vocabulary = {letter: number for number, letter in enumerate(LETTERS)}
    tokenizer = {"version": "1.0", "model": {"type": "BPE", "vocab": vocabulary, "merges": []}}
    with tempfile.TemporaryDirectory() as folder:
        save_file(weights, f"{folder}/model.safetensors")
        Path(folder, "config.json").write_text(json.dumps(CONFIG | changes))
        Path(folder, "tokenizer.json").write_text(json.dumps(tokenizer))
        command = [sys.executable, "-B", str(SCRIPT), LETTERS * 3, "--model", folder, "--check"]
        command += ["--tokens", "5"]
        return subprocess.run(command, capture_output=True, text=True)


class LanguageModel(unittest.TestCase):
    def test_agrees_with_numpy(self) -> None:
        for dtype in ml_dtypes.bfloat16, np.float32:
            done = generate(dtype)
            self.assertEqual(done.returncode, 0, done.stderr)
            self.assertIn("then 4 more", done.stderr)
            self.assertIn("All logits agree", done.stderr)

    def test_refuses_another_architecture(self) -> None:
        done = generate(np.float32, attention_bias=True)
        self.assertEqual(done.returncode, 1)
        self.assertIn("attention_bias", done.stderr)
