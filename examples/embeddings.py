"""Embeds the lines of a file with a sentence-transformers model, and finds those nearest a query.

A line's embedding has the same bits on every backend and in any batch, so an index that was built
on a GPU can be extended on a laptop. The model is a name on the Hugging Face hub, or a folder.
A line is cut at the model's longest, which by default is 256 tokens.

    pip install huggingface-hub safetensors "tokenizers>=1"
    python -m vyre.examples.embeddings lines.txt "How do I open a file?"
"""

import argparse
import hashlib
import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import vyre
from vyre import Array
from vyre_ops import tensor

DEFAULT = "sentence-transformers/all-MiniLM-L6-v2"
PACKAGES = 'huggingface-hub safetensors "tokenizers>=1"'
BATCH = 32


class Model:
    """BERT with mean pooling, with its weights on the current backend."""

    def __init__(self, config: Mapping[str, Any], weights: Mapping[str, NDArray[Any]]) -> None:
        self.config = config
        self.weights = {name: vyre.asarray(values) for name, values in weights.items()}

    def linear(self, x: Array, name: str) -> Array:
        """Applies a dense layer."""
        return x @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"]

    def norm(self, x: Array, name: str) -> Array:
        """Applies a layer normalisation."""
        weight, bias = (self.weights[f"{name}.LayerNorm.{each}"] for each in ("weight", "bias"))
        return tensor.layer_norm(x, weight, bias, eps=self.config["layer_norm_eps"])

    def attend(self, x: Array, is_token: Array, name: str) -> Array:
        """Lets each position attend to every token of its sentence."""
        heads = (*x.shape[:2], self.config["num_attention_heads"], -1)
        queries, keys, values = (
            self.linear(x, f"{name}.{each}").reshape(heads).swapaxes(1, 2)
            for each in ("query", "key", "value")
        )
        scores = queries @ keys.mT / math.sqrt(keys.shape[3])
        scores = vyre.where(is_token[:, None, None], scores, -math.inf)
        return (tensor.softmax(scores) @ values).swapaxes(1, 2).reshape(x.shape)

    def embed(self, tokens: Array, is_token: Array) -> Array:
        """Returns a unit vector for each row of tokens, which are padded on the right."""
        words, types, places = (
            self.weights[f"embeddings.{each}_embeddings.weight"]
            for each in ("word", "token_type", "position")
        )
        x = self.norm(words[tokens] + types[0] + places[: tokens.shape[1]], "embeddings")
        for layer in (f"encoder.layer.{k}" for k in range(self.config["num_hidden_layers"])):
            mixed = self.attend(x, is_token, f"{layer}.attention.self")
            x = x + self.linear(mixed, f"{layer}.attention.output.dense")
            x = self.norm(x, f"{layer}.attention.output")
            hidden = tensor.gelu(self.linear(x, f"{layer}.intermediate.dense"))
            x = self.norm(x + self.linear(hidden, f"{layer}.output.dense"), f"{layer}.output")
        # The mean has the direction of the sum.
        sums = vyre.where(is_token[..., None], x, 0).sum(axis=1)
        return sums / vyre.sqrt((sums * sums).sum(axis=1, keepdims=True))


def embedded(model: Model, tokenizer: Any, sentences: Sequence[str]) -> Array:
    """Returns a row for each sentence. Those of like lengths share a batch, which saves padding."""
    if isinstance(sentences, str) or not len(sentences):
        raise ValueError(
            f"{sentences!r:.80} is no list of sentences. Fix: pass one or more in a list."
        )
    ids = [tokenizer.encode(each).ids for each in sentences]
    order, parts = sorted(range(len(ids)), key=lambda k: len(ids[k])), []
    for start in range(0, len(ids), BATCH):
        batch = [ids[k] for k in order[start : start + BATCH]]
        tokens = vyre.asarray([each + [-1] * (len(batch[-1]) - len(each)) for each in batch])
        parts.append(model.embed(vyre.maximum(tokens, 0), tokens >= 0))
    return vyre.concat(parts)[np.argsort(order)]


def load(name: str) -> tuple[Model, Any]:
    """Returns a model and its tokenizer, which cuts a sentence at the model's longest."""
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer, Truncation

    def path(file: str) -> Path:
        return Path(name, file) if Path(name).is_dir() else Path(hf_hub_download(name, file))

    config, limits, pooling = (
        json.loads(path(each).read_bytes())
        for each in ("config.json", "sentence_bert_config.json", "1_Pooling/config.json")
    )
    is_bert = (config.get("model_type"), config.get("hidden_act")) == ("bert", "gelu")
    if not (is_bert and pooling.get("pooling_mode_mean_tokens")):
        raise SystemExit(f"{name} is not BERT with mean pooling. Fix: try {DEFAULT}.")
    tokenizer = Tokenizer.from_file(str(path("tokenizer.json")))
    tokenizer.padding, tokenizer.truncation = None, Truncation(limits["max_seq_length"])
    return Model(config, load_file(path("model.safetensors"))), tokenizer.compile()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Finds the lines nearest a query in meaning.")
    parser.add_argument("file", type=Path, help="UTF-8 text, with a sentence on each line")
    parser.add_argument("query")
    parser.add_argument("--model", default=DEFAULT)
    parser.add_argument("--top", type=int, default=5, help="how many lines to print")
    arguments = parser.parse_args()
    if arguments.top < 1:
        raise SystemExit(f"--top cannot be {arguments.top}. Fix: pass 1 or more.")
    try:
        lines = [x for x in arguments.file.read_text("utf-8-sig").splitlines() if x.strip()]
    except (OSError, UnicodeDecodeError) as error:
        raise SystemExit(f"{arguments.file}: {error}. Fix: name a file of UTF-8 text.") from None
    if not lines:
        raise SystemExit(f"{arguments.file} is empty. Fix: give it a sentence on each line.")
    try:
        model, tokenizer = load(arguments.model)
    except ImportError as error:
        raise SystemExit(f"{error}. Fix: pip install {PACKAGES}") from None
    except OSError as error:
        raise SystemExit(f"{error}\nFix: name a model on the hub, or its folder.") from None
    index = embedded(model, tokenizer, lines)
    similarities = index @ embedded(model, tokenizer, [arguments.query])[0]
    best = vyre.top_k(similarities, min(arguments.top, len(lines)))
    for similarity, line in zip(best.values.tolist(), best.indices.tolist(), strict=True):
        print(f"{similarity:.3f}  {lines[line]}")
    print(hashlib.sha256(index.tobytes()).hexdigest())
