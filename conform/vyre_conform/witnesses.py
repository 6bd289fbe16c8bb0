"""Seeded operands: the values at which integer code breaks, and random ones of every magnitude."""

import zlib
from collections.abc import Sequence

import numpy as np

from vyre.ir import Type
from vyre.ir.types import Lanes


def boundaries(type: Type, extra: Sequence[int] = ()) -> Lanes:
    """The edges of a type, of its halves and of a shift count."""
    half, top = 1 << type.bits // 2, 1 << type.bits - 1
    edges = [0, 1, 2, 3, type.bits - 1, type.bits, type.bits + 1, half - 1, half, top - 1, top]
    edges += [top + 1, -2, -1, (1 << type.bits) // 3, (2 << type.bits) // 3, *extra]
    return np.concatenate([type.lanes(value) for value in sorted(set(map(type.wrap, edges)))])


def random(type: Type, count: int, rng: np.random.Generator) -> Lanes:
    """Half are uniform bits; the others are shifted down, so that small values are common too."""
    if type is Type.BOOL:
        return rng.integers(0, 2, count).astype(bool)
    values = np.frombuffer(rng.bytes(count * type.size), type.dtype).copy()
    if type is not Type.F32:
        values[::2] >>= rng.integers(0, type.bits, len(values[::2])).astype(type.dtype)
    return rng.permutation(values)


def operands(
    types: Sequence[Type], count: int, extra: Sequence[int] = (), seed: int = 0
) -> list[Lanes]:
    """An array a type: all combinations of the first three's boundaries, then `count` more."""
    rng = np.random.default_rng(seed)
    edges = [boundaries(type, extra[:16]) for type in types]
    columns = [grid.ravel() for grid in np.meshgrid(*edges[:3])]
    columns += [rng.choice(values, len(columns[0])) for values in edges[3:]]
    if rest := extra[16:]:
        # Too many to combine: each is tried in every place, beside itself and its neighbours.
        listed = [np.concatenate([type.lanes(type.wrap(v)) for v in rest]) for type in types]
        columns = [
            np.concatenate([columns[k], each, np.roll(each, k)]) for k, each in enumerate(listed)
        ]
    return [
        np.concatenate([c, random(type, count, rng)])
        for c, type in zip(columns, types, strict=True)
    ]


def seeded(array: Lanes) -> np.random.Generator:
    """Randomness that an array decides, for a reference that makes valid inputs of random ones."""
    return np.random.default_rng(zlib.crc32(array.tobytes()))


def soup(data: Lanes, fragments: Sequence[bytes]) -> Lanes:
    """As many bytes as `data` has, of fragments in a random order."""
    picks = seeded(data).integers(0, len(fragments), len(data)).tolist()
    return np.frombuffer(b"".join(fragments[k] for k in picks)[: len(data)], np.uint8)
