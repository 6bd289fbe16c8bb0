"""Generates text with a model of the GPT-2 family, and prints a hash of its logits.

The hash is the same on every backend. The model is a name on the Hugging Face hub, or a folder.

    pip install huggingface-hub safetensors "tokenizers>=1"
    python examples/generate.py distilbert/distilgpt2 "The same bytes on"
"""

import argparse
import hashlib
import json
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import vyre
from vyre import Array
from vyre_ops import tensor

Cache = dict[int, tuple[Array, Array]]
"""Each layer's keys and values so far, with the axes batch, head, position and channel."""


class Model:
    """GPT-2, with its weights on the current backend."""

    def __init__(self, config: Mapping[str, Any], weights: Mapping[str, NDArray[Any]]) -> None:
        self.config = config
        self.weights = {k.removeprefix("transformer."): vyre.asarray(v) for k, v in weights.items()}

    def linear(self, x: Array, name: str) -> Array:
        """Applies a dense layer."""
        return x @ self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def norm(self, x: Array, name: str) -> Array:
        """Applies a layer normalisation."""
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return tensor.layer_norm(x, weight, bias, eps=self.config["layer_norm_epsilon"])

    def attend(self, x: Array, layer: int, cache: Cache) -> Array:
        """Lets each position attend to itself and to all before it, and adds it to the cache."""
        batch, count, _ = x.shape
        packed = self.linear(x, f"h.{layer}.attn.c_attn")
        heads = packed.reshape(batch, count, 3, self.config["n_head"], -1)
        queries, keys, values = tensor.permute(heads, (2, 0, 3, 1, 4))
        if layer in cache:
            keys = tensor.concat([cache[layer][0], keys], axis=2)
            values = tensor.concat([cache[layer][1], values], axis=2)
        cache[layer] = keys, values
        positions = np.arange(keys.shape[2])
        scores = queries @ tensor.permute(keys, (0, 1, 3, 2)) / math.sqrt(keys.shape[3])
        scores = tensor.where(positions <= positions[-count:, None], scores, -np.inf)
        mixed = tensor.permute(tensor.softmax(scores) @ values, (0, 2, 1, 3))
        return self.linear(mixed.reshape(x.shape), f"h.{layer}.attn.c_proj")

    def logits(self, tokens: NDArray[Any], cache: Cache) -> Array:
        """Returns those after each of a batch of tokens, which follow the ones in the cache."""
        start = cache[0][0].shape[2] if cache else 0
        table, positions = self.weights["wte.weight"], start + np.arange(tokens.shape[1])
        x = table[tokens] + self.weights["wpe.weight"][positions]
        for layer in range(self.config["n_layer"]):
            x = x + self.attend(self.norm(x, f"h.{layer}.ln_1"), layer, cache)
            hidden = self.linear(self.norm(x, f"h.{layer}.ln_2"), f"h.{layer}.mlp.c_fc")
            x = x + self.linear(gelu(hidden), f"h.{layer}.mlp.c_proj")
        return self.norm(x, "ln_f") @ table.T

    def generate(self, prompt: list[int], count: int) -> Iterator[tuple[int, NDArray[Any]]]:
        """Yields the likeliest next token and its logits, `count` times."""
        tokens, cache = prompt, Cache()
        for _ in range(count):
            logits = self.logits(np.array([tokens]), cache)[0, -1].numpy()
            tokens = [int(logits.argmax())]
            yield tokens[0], logits


@vyre.compile
def gelu(x: Array) -> Array:
    """The approximation that GPT-2 was trained with."""
    return 0.5 * x * (1 + tensor.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


def load(name: str) -> tuple[Model, Any]:
    """Returns a model and its tokenizer."""
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    def path(file: str) -> Path:
        return Path(name, file) if Path(name).is_dir() else Path(hf_hub_download(name, file))

    config = json.loads(path("config.json").read_bytes())
    if (config.get("model_type"), config.get("activation_function")) != ("gpt2", "gelu_new"):
        raise SystemExit(f"{name} is not built as GPT-2 is. Fix: try distilbert/distilgpt2.")
    weights = load_file(path("model.safetensors"))
    return Model(config, weights), Tokenizer.from_file(str(path("tokenizer.json"))).compile()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Generates text, and hashes its logits.")
    parser.add_argument("model")
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=20, help="how many to generate")
    arguments = parser.parse_args()
    model, tokenizer = load(arguments.model)
    text, digest = tokenizer.encode(arguments.prompt).ids, hashlib.sha256()
    if not 0 < len(text) <= (room := model.config["n_positions"] - arguments.tokens):
        raise SystemExit(f"The prompt has {len(text)} tokens. Fix: give it 1 to {room}.")
    for token, logits in model.generate([*text], arguments.tokens):
        text.append(token)
        digest.update(logits.tobytes())
    print(tokenizer.decode(text))
    print(digest.hexdigest())
