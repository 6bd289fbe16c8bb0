"""The examples' models give one set of bits on every backend, however a text is batched."""

import hashlib
import os
import runpy

import numpy as np
import pytest

import vyre
from tests.conftest import DEVICES, open_backend
from tests.support.arrays import same_bits
from tests.support.specs import ROOT
from tests.support.sweeps import slow

EXAMPLE = runpy.run_path(str(ROOT / "examples/generate.py"))
Model = EXAMPLE["Model"]


def seeded_model(width, layers, vocabulary):
    rng, shapes = np.random.default_rng(0), {"wte": (vocabulary, width), "wpe": (64, width)}
    dense = {"attn.c_attn": (1, 3), "attn.c_proj": (1, 1), "mlp.c_fc": (1, 4), "mlp.c_proj": (4, 1)}
    for k in range(layers):
        shapes |= {f"h.{k}.{name}": (a * width, b * width) for name, (a, b) in dense.items()}
        shapes |= {f"h.{k}.ln_{j}": (width,) for j in (1, 2)}
    weights = {}
    for name, shape in (shapes | {"ln_f": (width,)}).items():
        # NumPy's normal draws call the C library, which differs from one machine to another.
        weights[f"{name}.weight"] = rng.random(shape, np.float32) - np.float32(0.5)
        weights[f"{name}.bias"] = rng.random(shape[-1], np.float32) - np.float32(0.5)
    config = {"n_layer": layers, "n_head": 4, "layer_norm_epsilon": 1e-5}
    return Model(config, weights)


def logits_however_run(model, prompt, length):
    """Returns the logits of a prompt alone, having checked them padded in a batch, and decoded."""
    alone = model.logits(np.array([prompt]), {})[0].numpy()
    batch = np.random.default_rng(0).integers(0, alone.shape[1], (8, length))
    batch[3, : len(prompt)] = prompt
    same_bits(model.logits(batch, {})[3, : len(prompt)], alone)
    cache = {}
    same_bits([model.logits(np.array([[each]]), cache)[0, 0].numpy() for each in prompt], alone)
    return alone


def loaded(example, name):
    try:
        return example["load"](name)
    except OSError as error:
        missing = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        missing(f"the model does not download: {error}")


def digest(logits):
    return hashlib.sha256(np.asarray(logits).tobytes()).hexdigest()[:16]


@pytest.mark.slow_for("lavapipe")
@pytest.mark.parametrize(
    "kind", [slow(x) if x in ("reference", "opengl") else x for x in ("reference", *DEVICES)]
)
def test_seeded_weights_give_one_hash(kind):
    with vyre.use(open_backend(kind)):
        logits = logits_however_run(seeded_model(160, 2, 300), [5, 250, 17, 99], 7)
    assert digest(logits) == "b8e4326740cb0d25"


@pytest.mark.slow
@pytest.mark.parametrize("kind", DEVICES)
def test_distilgpt2_gives_one_hash_and_the_tokens_of_transformers(kind):
    with vyre.use(open_backend(kind)):
        model, tokenizer = loaded(EXAMPLE, "distilbert/distilgpt2")
        prompt = tokenizer.encode("The capital of France is").ids
        tokens, logits = zip(*model.generate(prompt, 8), strict=True)
        same_bits(logits_however_run(model, prompt, 6)[-1], logits[0])
    assert tokenizer.decode(tokens) == " the capital of the French Republic. The"
    assert digest(logits) == "e5272824fb356930"


SENTENCES = ["A man is eating food.", "", "The cat sat on the mat. " * 3, "Someone has a meal."]


@pytest.mark.parametrize("kind", [x if x == "cpu" else slow(x) for x in DEVICES])
def test_minilm_gives_one_hash_in_any_batch_and_the_similarities_of_pytorch(kind):
    example = runpy.run_path(str(ROOT / "examples/embeddings.py"))
    with vyre.use(open_backend(kind)):
        model, tokenizer = loaded(example, example["DEFAULT"])
        index = example["embedded"](model, tokenizer, SENTENCES)
        (query,) = example["embedded"](model, tokenizer, SENTENCES[-1:])
        same_bits(query, index[-1].numpy())
        assert vyre.top_k(index @ query, 2).indices.tolist() == [3, 0]
        np.testing.assert_allclose(
            (index @ query).numpy(), [0.6795422, 0.0549924, 0.0649134, 0.9999998], atol=1e-6
        )
    assert digest(index) == "0378e9fa6eabde68"
    with pytest.raises(ValueError, match="no list of sentences"):
        example["embedded"](model, tokenizer, SENTENCES[0])
