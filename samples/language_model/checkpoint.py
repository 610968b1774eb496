"""Loads a model of the Llama family from a folder or from the Hugging Face hub."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import huggingface_hub
import ml_dtypes  # noqa: F401 (teaches NumPy bf16, which safetensors then reads)
import numpy as np
from safetensors.numpy import load_file
from tokenizers import Tokenizer

# The settings that change a model's arithmetic, and the one value of each that llama.te has.
SUPPORTED = {
    "model_type": "llama",
    "hidden_act": "silu",
    "attention_bias": False,
    "mlp_bias": False,
    "rope_scaling": None,
}


@dataclass
class Model:
    layers: int
    width: int
    heads: int
    kv_heads: int
    head_size: int
    epsilon: float
    theta: float
    end_tokens: list[int]
    weights: dict[str, np.ndarray]
    tokenizer: Any

    def of_layer(self, layer: int, name: str) -> np.ndarray:
        return self.weights[f"model.layers.{layer}.{name}.weight"]

    @property
    def words(self) -> np.ndarray:
        return self.weights["model.embed_tokens.weight"]

    @property
    def final_gain(self) -> np.ndarray:
        return self.weights["model.norm.weight"]

    @property
    def head(self) -> np.ndarray:
        return self.weights.get("lm_head.weight", self.words)


def load(name: str) -> Model:
    """Raises OSError or ValueError, with the cause."""
    folder = Path(name)
    if not folder.is_dir():
        wanted = ["config.json", "tokenizer.json", "model.safetensors"]
        for file in wanted:
            folder = Path(huggingface_hub.hf_hub_download(name, file)).parent
    config = json.loads((folder / "config.json").read_bytes())
    for key, value in SUPPORTED.items():
        if config.get(key, value) != value:
            raise ValueError(f"{name} has {key} = {config[key]}, and only {value} is supported")
    weights: dict[str, np.ndarray] = {}
    for shard in sorted(folder.glob("*.safetensors")):
        weights |= load_file(shard)
    if not weights:
        raise ValueError(f"{folder} has no .safetensors file")
    heads = config["num_attention_heads"]
    tokenizer = Tokenizer.from_str((folder / "tokenizer.json").read_text(encoding="utf-8"))
    return Model(
        layers=config["num_hidden_layers"],
        width=config["hidden_size"],
        heads=heads,
        kv_heads=config.get("num_key_value_heads", heads),
        head_size=config.get("head_dim", config["hidden_size"] // heads),
        epsilon=config["rms_norm_eps"],
        theta=config.get("rope_parameters", config).get("rope_theta", 10000),
        end_tokens=np.ravel(config.get("eos_token_id", [])).tolist(),
        weights=weights,
        tokenizer=tokenizer.compile(),
    )
