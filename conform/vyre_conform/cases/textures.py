"""Arrays with the structure that real data have and random ones lack: ties, runs and extremes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator

from vyre.ir.types import Lanes, Type
from vyre_conform.cases import witnesses


@dataclass(frozen=True)
class Palette:
    """What an array of one input may be made of."""

    type: Type
    mentioned: Lanes
    """The type's boundaries, and the numbers in the spec."""
    examples: Lanes
    """The elements of the examples' inputs, in order."""


def palette(type: Type, numbers: Sequence[int], extra: Sequence[float], examples: Lanes) -> Palette:
    """Returns the palette for a type, given the bits of a kernel's constants."""
    if type is Type.BOOL:
        return Palette(type, np.array([False, True]), examples)
    if type.complex:
        return Palette(type, witnesses.boundaries(type), examples)
    fitting = [each % (1 << 8 * type.size) for each in numbers if abs(each) < 1 << 8 * type.size]
    constants = np.array(fitting[:96], f"u{type.size}").view(type.dtype)
    return Palette(type, np.concatenate([witnesses.boundaries(type, extra), constants]), examples)


def _random(of: Palette, count: int, rng: Generator) -> Lanes:
    return witnesses.random(of.type, count, rng)


def _mentioned(of: Palette, count: int, rng: Generator) -> Lanes:
    return rng.choice(of.mentioned, count)


def _few(of: Palette, count: int, rng: Generator) -> Lanes:
    source = _mentioned if rng.random() < 0.5 else _random
    return rng.choice(source(of, int(rng.integers(2, 5)), rng), count)


def _small(of: Palette, count: int, rng: Generator) -> Lanes:
    """Numbers that could be positions or counts. Floats are of one magnitude."""
    if of.type.complex:
        return np.asarray(rng.normal(0, 3, 2 * count)).view(complex).astype(of.type.dtype)
    if of.type.floating:
        return np.asarray(rng.normal(0, 3, count)).astype(of.type.dtype)
    high = int(rng.choice([2, 10, count + 2]))
    return rng.integers(-high * of.type.signed, high, count).astype(of.type.dtype)


def _runs(of: Palette, count: int, rng: Generator) -> Lanes:
    lengths = rng.geometric(1 / rng.choice([2, 20, 300]), count)
    lengths = lengths[: np.searchsorted(lengths.cumsum(), count) + 1]
    return _few(of, len(lengths), rng).repeat(lengths)[:count]


def _ascending(of: Palette, count: int, rng: Generator) -> Lanes:
    values = (_small if rng.random() < 0.5 else _random)(of, count, rng)
    with np.errstate(invalid="ignore"):
        return values[np.argsort(values.real.astype(np.float64), kind="stable")]


def _descending(of: Palette, count: int, rng: Generator) -> Lanes:
    return _ascending(of, count, rng)[::-1]


def _extreme(of: Palette, count: int, rng: Generator, *, greatest: bool) -> Lanes:
    """Copies of one limit, which overflow a sum soonest, and expose a wrong start of an extreme."""
    if of.type.part.floating:
        sizes = np.abs(_small(of, count, rng)).astype(of.type.dtype)
        return sizes if greatest else -sizes
    return of.type.lanes(of.type.max if greatest else of.type.min).repeat(count)


_greatest = partial(_extreme, greatest=True)


def _negative(of: Palette, count: int, rng: Generator) -> Lanes:
    """Numbers whose top bit is set."""
    if of.type is Type.BOOL:
        return _random(of, count, rng)
    bits = np.frombuffer(rng.bytes(count * of.type.size), f"u{of.type.part.size}")
    return np.asarray(bits | bits.dtype.type(1 << 8 * bits.itemsize - 1)).view(of.type.dtype)


def _sparse(of: Palette, count: int, rng: Generator) -> Lanes:
    """Zeros, but for a few elements, which are often at an end."""
    values = np.zeros(count, of.type.dtype)
    places = rng.choice([0, count - 1, *rng.integers(0, count + 1, 3)], 2) % max(count, 1)
    values[places[:count]] = _random(of, min(count, 2), rng)
    return values


def _quoting(of: Palette, count: int, rng: Generator) -> Lanes:
    """Pieces of the examples, which hold the tokens that a parser looks for."""
    if not len(of.examples):
        return _mentioned(of, count, rng)
    starts = rng.integers(0, len(of.examples), count) * (rng.random(count) < 0.2)
    return np.asarray(of.examples[(starts.cumsum() + np.arange(count)) % len(of.examples)])


TEXTURES: tuple[Callable[[Palette, int, Generator], Lanes], ...] = (
    _random,
    _mentioned,
    _few,
    _small,
    _runs,
    _ascending,
    _descending,
    _greatest,
    partial(_extreme, greatest=False),
    _negative,
    _sparse,
    _quoting,
)
"""Each returns that many elements. The first is the one that hides least."""
MODERATE, GREATEST = TEXTURES.index(_small), TEXTURES.index(_greatest)
