"""The seeded data of each row, at about a given size."""

import binascii
import sysconfig
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

import vyre
from vyre.ir.floats import is_float
from vyre_conform.library import STANDARD
from vyre_conform.reference import find_reference

_MIME_LINE = 76
_SCRIPT = b"""
/** Groups the rows of a table by one column. */
export function groupBy(rows, column, { limit = 1e3, label = 'other' } = {}) {
  const groups = new Map(), clean = /^\\s+|["'/]+$/g;  // trims quotes too
  for (let i = 0; i < rows.length && groups.size <= limit; i++) {
    const key = `${column}:${String(rows[i][column] ?? label).replace(clean, "")}`;
    if (!(key in groups)) groups.set(key, { share: (i + 0.5) / rows.length, items: [] });
  }
  return groups.size ? groups : typeof label === "string" && /\\w/.test(label);
}
"""


@dataclass(frozen=True)
class Work:
    """A row's operands. If `expected` is None, the row's last entry provides the result."""

    operands: Sequence[Any]
    expected: Any = None
    nbytes: int | None = None
    """What GB/s counts, if that is not the operands."""
    judge: Callable[[Sequence[Any]], bool | None] | None = None
    """Takes the place of `expected` where the entries return tuples of arrays. It returns whether
    such a result is right, or None if that is not known.
    """


@lru_cache(4)
def _random_bytes(nbytes: int, seed: int) -> Any:
    return np.random.default_rng(seed).integers(0, 1 << 64, nbytes // 8, np.uint64)


def uniform(*dtypes: Any) -> Callable[[int], Work]:
    """Returns a maker of random arrays. Floats are multiples of 2^-24 in (0, 1]."""

    def array(nbytes: int, seed: int, dtype: Any) -> Any:
        bits = _random_bytes(nbytes, seed)
        if np.dtype(dtype) == np.bool:
            return bits.view(np.int8) < 0
        if not is_float(np.dtype(dtype)):
            return bits.view(dtype)
        counts = ((bits.view(np.uint32) >> 8) + 1).astype(np.float32)
        return (counts * 2**-24).astype(dtype, copy=False)

    return lambda nbytes: Work([array(nbytes, *each) for each in enumerate(dtypes)])


def summands(nbytes: int) -> Work:
    """Returns floats of so similar a magnitude that their sum in float64 is exact."""
    (x,) = uniform(np.float32)(nbytes).operands
    return Work([x], np.float32(x.sum(dtype=np.float64)))


def keys_to_order(nbytes: int) -> Work:
    """Returns int32 keys. Their stable order is found by sorting each with its position."""
    (keys,) = uniform(np.int32)(nbytes).operands
    return Work([keys], np.sort(keys.astype(np.int64) << 32 | np.arange(len(keys))) & 0xFFFFFFFF)


def half_masked(nbytes: int) -> Work:
    """Returns random words, and a random mask that keeps half of them."""
    mask = _random_bytes(nbytes, 1).view(np.uint8)[: nbytes // 4] > 127
    return Work([_random_bytes(nbytes, 0).view(np.uint32), mask])


def mime_text(nbytes: int) -> Work:
    """Returns random bytes as base64, in lines that end in CRLF."""
    lines = nbytes // (_MIME_LINE + 2)
    plain = _random_bytes(nbytes, 0).view(np.uint8)[: lines * _MIME_LINE // 4 * 3]
    text = np.empty((lines, _MIME_LINE + 2), np.uint8)
    encoded = binascii.b2a_base64(plain.data, newline=False)
    text[:, :-2] = np.frombuffer(encoded, np.uint8).reshape(lines, -1)
    text[:, -2:] = [*b"\r\n"]
    return Work([text.ravel()], plain)


def source_text(nbytes: int) -> Any:
    """Returns the source of Python's standard library, repeated to the given size."""
    library = Path(sysconfig.get_path("stdlib"))
    paths = sorted(
        path for path in library.rglob("*.py") if "-packages" not in str(path.relative_to(library))
    )
    text = bytearray()
    for path in paths:
        if len(text) >= nbytes:
            break
        text += path.read_bytes()
    return np.resize(np.frombuffer(text, np.uint8), nbytes)


def javascript(nbytes: int) -> Work:
    """Returns many copies of a function that has every kind of token."""
    reference = find_reference(vyre.ops.get("string.tokenize"), STANDARD)
    assert reference
    script, copies = np.frombuffer(_SCRIPT, np.uint8), nbytes // len(_SCRIPT)
    classes = np.frombuffer(reference.compute(script), np.uint8)
    return Work([np.tile(script, copies)], np.tile(classes, copies))


def power_law_graph(nbytes: int) -> Work:
    """Returns a graph with power-law degrees, an edge per 16 bytes and a node per 16 edges."""
    rng, edges, nodes = np.random.default_rng(0), nbytes // 16, nbytes // 256
    names = rng.permutation(nodes).astype(np.uint32)
    starts, targets = (names[(rng.random(edges) ** 3 * nodes).astype(np.intp)] for _ in range(2))
    offsets = np.insert(np.cumsum(np.bincount(starts, minlength=nodes)), 0, 0)
    depths, degrees = np.full(nodes, 0xFFFFFFFF, np.uint32), np.diff(offsets)
    frontier, depth = np.arange(nodes) == names[nodes // 2], 0
    while frontier.any():
        depths[frontier] = depth
        following = np.zeros(nodes, bool)
        following[targets[np.repeat(frontier, degrees)]] = True
        frontier, depth = following & (depths == 0xFFFFFFFF), depth + 1
    return Work([offsets, targets, names[nodes // 2 :][:1]], depths)
