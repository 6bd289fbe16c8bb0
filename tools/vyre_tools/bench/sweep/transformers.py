"""GPT-2 with seeded weights, as a vyre user would write it and as a PyTorch user would."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import vyre
from vyre_tools.bench.sweep.tasks import Task

_HEAD = 64
_OF_A_LAYER = 12
"""A layer has a weight and a bias for each of two normalisations and four products."""
_Arrays = Sequence[Any]


class _Vyre:
    """The steps that the two libraries spell differently."""

    def __init__(self, xp: Any) -> None:
        self.xp, self._ops = xp, xp.ops.tensor

    def norm(self, x: Any, weight: Any, bias: Any) -> Any:
        return self._ops.layer_norm(x, weight, bias)

    def linear(self, x: Any, weight: Any, bias: Any) -> Any:
        return x @ weight + bias

    def gelu(self, x: Any) -> Any:
        return self._ops.gelu(x)

    def attend(self, queries: Any, keys: Any, values: Any, seen: Any) -> Any:
        scores = self.xp.where(seen, queries @ keys.mT * _HEAD**-0.5, -math.inf)
        return self._ops.softmax(scores) @ values

    def stored(self, cache: Any, new: Any, slot: Any, place: Any) -> Any:
        return self.xp.where(slot, new, cache)


class _Torch:
    def __init__(self, torch: Any) -> None:
        self.xp, self._ops = torch, torch.nn.functional

    def norm(self, x: Any, weight: Any, bias: Any) -> Any:
        return self._ops.layer_norm(x, weight.shape, weight, bias)

    def linear(self, x: Any, weight: Any, bias: Any) -> Any:
        return self.xp.addmm(bias, x, weight)

    def gelu(self, x: Any) -> Any:
        return self._ops.gelu(x)

    def attend(self, queries: Any, keys: Any, values: Any, seen: Any) -> Any:
        given = (each[None] for each in (queries, keys, values))
        return self._ops.scaled_dot_product_attention(*given, seen)[0]

    def stored(self, cache: Any, new: Any, slot: Any, place: Any) -> Any:
        return cache.index_copy_(1, place, new)


def _block(lib: Any, x: Any, weights: _Arrays, seen: Any, keep: Callable[..., _Arrays]) -> Any:
    """`keep` takes the new keys and values, and returns all that are to be attended to."""
    norm, packed, mixed, second_norm, up, down = (weights[k : k + 2] for k in range(0, 12, 2))
    heads = lib.linear(lib.norm(x, *norm), *packed).reshape(len(x), 3, -1, _HEAD)
    queries, keys, values = (lib.xp.moveaxis(heads[:, k], 0, 1) for k in range(3))
    attended = lib.attend(queries, *keep(keys, values), seen)
    x = x + lib.linear(lib.xp.moveaxis(attended, 0, 1).reshape(x.shape), *mixed)
    return x + lib.linear(lib.gelu(lib.linear(lib.norm(x, *second_norm), *up)), *down)


def _layers(weights: _Arrays) -> list[_Arrays]:
    return [weights[k : k + _OF_A_LAYER] for k in range(0, len(weights), _OF_A_LAYER)]


def _one_block(lib: Any, weights: _Arrays, x: Any, places: Any) -> Any:
    return _block(lib, x, weights, places <= places[:, None], lambda *new: new)


def _prefill(lib: Any, weights: _Arrays, tokens: Any, places: Any) -> Any:
    table, positions, *norm = weights[:4]
    x, seen = table[tokens] + positions[places], places <= places[:, None]
    for layer in _layers(weights[4:]):
        x = _block(lib, x, layer, seen, lambda *new: new)
    return lib.norm(x[-1:], *norm) @ table.T


def _decode(lib: Any, weights: _Arrays, token: Any, place: Any, slots: Any, *cache: Any) -> Any:
    """Returns the logits after one token, and the cache with that token's keys and values."""
    table, positions, *norm = weights[:4]
    x, seen, slot = (
        table[token] + positions[place],
        (slots <= place)[None],
        (slots == place)[:, None],
    )
    kept: list[Any] = []

    def keep(*new: Any) -> _Arrays:
        old = cache[len(kept) :]
        kept.extend(lib.stored(*each, slot, place) for each in zip(old, new, strict=False))
        return kept[-2:]

    for layer in _layers(weights[4:]):
        x = _block(lib, x, layer, seen, keep)
    return lib.norm(x, *norm) @ table.T, *kept


def _task(
    label: str, function: Callable[..., Any], count: int, operands: Callable[[], _Arrays]
) -> Task:
    """The first `count` operands are the weights."""

    def entry(library: Any, module: Any, *given: Any) -> Callable[[], Any]:
        run = partial(function, library(module), given[:count])
        return partial(vyre.compile(run) if library is _Vyre else run, *given[count:])

    entries = {"vyre": partial(entry, _Vyre), "PyTorch": partial(entry, _Torch)}
    return Task("program", label, "float32", operands, entries, 1e-3)


def tasks(scale: float) -> Iterator[Task]:
    """Yields a block, a prefill and a decoding step. With a `scale` of 1, they are GPT-2's."""
    heads, depth, words, length = (max(round(n * scale), 1) for n in (12, 12, 50257, 512))
    width = heads * _HEAD

    def normal(*shapes: tuple[int, ...]) -> list[NDArray[Any]]:
        rng = np.random.default_rng(0)
        return [
            rng.standard_normal(shape, np.float32) * 0.02 + (shape == (1, width))
            for shape in shapes
        ]

    def weights(layers: int, *first: tuple[int, ...]) -> list[NDArray[Any]]:
        def linear(inputs: int, outputs: int) -> tuple[tuple[int, ...], ...]:
            return (inputs * width, outputs * width), (outputs * width,)

        norm = (1, width), (width,)
        layer = *norm, *linear(1, 3), *linear(1, 1), *norm, *linear(1, 4), *linear(4, 1)
        found = normal(*first, *norm * bool(first), *layer * layers)
        return [each[0] if each.shape == (1, width) else each for each in found]

    def model() -> list[NDArray[Any]]:
        return weights(depth, (words, width), (2 * length, width))

    def block() -> _Arrays:
        return [*weights(1), *normal((2 * length, width)), np.arange(2 * length)]

    def prefill() -> _Arrays:
        return [*model(), np.arange(length) * 97 % words, np.arange(length)]

    def decode() -> _Arrays:
        cache = normal(*[(heads, length, _HEAD)] * 2 * depth)
        return [
            *model(),
            np.array([words // 3]),
            np.array([length // 2]),
            np.arange(length),
            *cache,
        ]

    count = 4 + depth * _OF_A_LAYER
    yield _task(f"transformer block, {2 * length} tokens", _one_block, _OF_A_LAYER, block)
    yield _task(f"GPT-2 prefill, {length} tokens", _prefill, count, prefill)
    yield _task(f"GPT-2 decoding, a cache of {length}", _decode, count, decode)
