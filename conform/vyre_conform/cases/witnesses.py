"""Seeded operands: boundary values at which code tends to break, and random ones of every size."""

import math
import zlib
from collections.abc import Sequence

import numpy as np

from vyre.ir import Type
from vyre.ir.types import Lanes

_EDGES_OF_DOUBLES = (2.0**53, 2.0**63, 2.0**64, 2.0**-150, 1 + 2.0**-24, 2.0**128 - 2.0**103)
"""Where the integers and F32 end, and the ties of a cast to F32."""
_SPECIAL_PARTS = (0.0, -0.0, 1.0, -1.0, math.inf, -math.inf, math.nan)


def numbers(type: Type, values: Sequence[float]) -> Lanes:
    """Converts numbers to an array. An integer type wraps integers, and takes a float's bits."""
    literals = (
        type.literal(each)
        if type.part.floating or isinstance(each, int)
        else type.wrap(Type.F32.literal(each))
        for each in values
    )
    return np.frombuffer(b"".join(type.lanes(each).tobytes() for each in literals), type.dtype)


def _float_edges(type: Type, extra: Sequence[float]) -> Lanes:
    """Returns the limits of formats and integer types, ties and two NaNs, each with both signs."""
    normal, infinity, one = 1 << type.fraction_bits, type.literal(math.inf), type.literal(1)
    sizes = [0, 1, normal - 1, normal, one - 1, one, one + 1, infinity - 1, infinity, infinity + 1]
    sizes += map(type.literal, (0.5, 1.5, 2**24, 2**31, math.nan))
    if type.size == 8:
        sizes += map(type.literal, _EDGES_OF_DOUBLES)
    signed = {size | sign << type.bits - 1 for size in sizes for sign in (0, 1)}
    return np.concatenate([*map(type.lanes, sorted(signed)), numbers(type, extra)])


def _pairs(type: Type, values: Lanes) -> Lanes:
    """Returns each complex number whose parts are both among the values."""
    return np.stack(np.meshgrid(values, values), -1).view(type.dtype).ravel()


def boundaries(type: Type, extra: Sequence[float] = ()) -> Lanes:
    """Returns a type's limits, the limits of its halves, shift counts and the `extra` values."""
    if type.complex:
        return _pairs(type, numbers(type.part, _SPECIAL_PARTS))
    if type.floating:
        return _float_edges(type, extra)
    half, top = 1 << type.bits // 2, 1 << type.bits - 1
    edges = [0, 1, 2, 3, type.bits - 1, type.bits, type.bits + 1, half - 1, half, top - 1, top]
    edges += [top + 1, -2, -1, (1 << type.bits) // 3, (2 << type.bits) // 3]
    edges += [each for each in extra if isinstance(each, int)]
    return np.concatenate([type.lanes(value) for value in sorted(set(map(type.wrap, edges)))])


def random(type: Type, count: int, rng: np.random.Generator) -> Lanes:
    """Returns random values. Half are uniform bits, and the rest small or hard to round."""
    if type is Type.BOOL:
        return rng.integers(0, 2, count).astype(bool)
    if type.complex:
        return _random_complex(type, count, rng)
    values = np.frombuffer(rng.bytes(count * type.size), type.dtype).copy()
    if type.floating:
        _make_awkward(values[::2].view(f"u{type.size}"), type, rng)
    else:
        values[::2] >>= rng.integers(0, type.bits, len(values[::2])).astype(type.dtype)
    return rng.permutation(values)


def _random_complex(type: Type, count: int, rng: np.random.Generator) -> Lanes:
    """Some parts are boundaries. Logarithms cancel on the unit circles about 0 and about -1."""
    parts = random(type.part, 2 * count, rng)
    parts[::5] = rng.choice(boundaries(type.part), len(parts[::5]))
    values = parts.view(type.dtype)
    slopes = rng.standard_normal(len(values[::8])) * 2.0 ** rng.integers(-12, 3, len(values[::8]))
    values[::8] = (1 + 1j * slopes) / (1 - 1j * slopes) - rng.integers(0, 2, len(slopes))
    return rng.permutation(values)


def _make_awkward(bits: Lanes, type: Type, rng: np.random.Generator) -> None:
    """Short fractions make ties. Sizes near 1 make sums cancel, and tiny ones underflow."""
    width, count = type.fraction_bits, len(bits)
    near_one = (type.literal(1) >> width) + rng.integers(-13, 14, count)
    exponents = np.where(rng.random(count) < 0.2, rng.integers(0, 3, count), near_one)
    kept = (-1 << rng.integers(0, width + 1, count)) & ~type.literal(math.inf)
    bits[:] = bits & kept.astype(bits.dtype) | (exponents << width).astype(bits.dtype)


def operands(
    types: Sequence[Type], count: int, extra: Sequence[float] = (), seed: int = 0
) -> list[Lanes]:
    """Returns an array for each type: all combinations of boundaries, then `count` random values.

    Only the boundaries of the first three types are combined.
    """
    rng = np.random.default_rng(seed)
    edges = [boundaries(type, extra[:16]) for type in types]
    if len(types) == 1 and types[0].complex:
        edges, extra = [_pairs(types[0], boundaries(types[0].part, extra))], ()
    columns = [grid.ravel() for grid in np.meshgrid(*edges[:3])]
    columns += [rng.choice(values, len(columns[0])) for values in edges[3:]]
    if rest := extra[16:]:
        # Too many to combine: each is tried in every place, beside itself and its neighbours.
        listed = [numbers(type, rest) for type in types]
        columns = [
            np.concatenate([columns[k], each, np.roll(each, k)]) for k, each in enumerate(listed)
        ]
    return [
        np.concatenate([c, random(type, count, rng)])
        for c, type in zip(columns, types, strict=True)
    ]


def seeded(array: Lanes) -> np.random.Generator:
    """Returns a generator seeded by an array, for a reference that derives valid inputs from it."""
    return np.random.default_rng(zlib.crc32(array.tobytes()))


def soup(data: Lanes, fragments: Sequence[bytes]) -> Lanes:
    """Returns as many bytes as `data` has, made of the fragments in a random order."""
    picks = seeded(data).integers(0, len(fragments), len(data)).tolist()
    return np.frombuffer(b"".join(fragments[k] for k in picks)[: len(data)], np.uint8)


def indexes(like: Lanes, extent: int, errors: str) -> Lanes:
    """Returns as many random indexes as `like` has. If errors are ignored, some are invalid."""
    margin = 2 if errors == "ignore" or not extent else 0
    return seeded(like).integers(-margin, extent + margin, len(like))
