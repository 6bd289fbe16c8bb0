"""Reduces a failing case to a short one with plain elements, which still fails."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from vyre.ir.types import Lanes
from vyre.spec.definition import Definition
from vyre_conform.cases import Case, is_map

_TRIES = 400
_BYTES_PER_TRY = 1 << 18
"""A long case counts as several tries."""
_SHORT = 8
"""Elements are made plain only in arrays of up to this many."""


def shrunk(op: Definition, case: Case, fails: Callable[[Case], bool]) -> Case:
    """Returns the smallest failing case that a bounded number of steps from this one find."""
    tries = 0
    while tries < _TRIES:
        for smaller in _smaller(op, case):
            tries += 1 + smaller.nbytes // _BYTES_PER_TRY
            if fails(smaller):
                case = smaller
                break
            if tries >= _TRIES:
                break
        else:
            break
    return case


def halves(op: Definition, case: Case) -> list[Case]:
    """Returns the two halves of a case with no shapes, unless it has at most one element."""
    arrays = case.arrays(op)
    length = max(map(len, arrays), default=0)
    parts = (slice(length // 2), slice(length // 2, None)) if length > 1 else ()
    return [case.holding([x[part] if len(x) == length else x for x in arrays]) for part in parts]


def cuts(op: Definition, case: Case) -> Iterator[Case]:
    """Yields the case with some starts and some ends of its inputs, along each axis."""
    arrays = case.arrays(op)
    for extent in sorted({e for each in arrays for e in each.shape}, reverse=True):
        for part in _parts(extent):
            cut = [x[tuple(part if e == extent else slice(None) for e in x.shape)] for x in arrays]
            shapes = tuple(each.shape for each in cut) if case.shapes else ()
            yield replace(case, shapes=shapes).holding(cut)


def _smaller(op: Definition, case: Case) -> Iterator[Case]:
    yield from halves(op, case) if is_map(op) else ()
    yield from cuts(op, case)
    for k, array in enumerate(arrays := case.arrays(op)):
        for plainer in _plainer(array.ravel()):
            yield case.holding([*arrays[:k], plainer, *arrays[k + 1 :]])
    for name, value in case.parameters.items():
        for less in _less(value) if type(value) is int and value > 0 else ():
            yield replace(case, parameters={**case.parameters, name: less})


def _less(number: int) -> list[int]:
    """Returns some smaller numbers, least first: the smallest, and ones that keep a remainder."""
    bits = range(number.bit_length())
    found = {*range(min(number, 4)), *(number % (1 << k) for k in bits), number // 2}
    return sorted(found | {number - (1 << k) for k in bits})


def _parts(extent: int) -> Iterator[slice]:
    for length in _less(extent) if extent else ():
        yield slice(length)
    for length in _less(extent)[1:] if extent else ():
        yield slice(extent - length, None)


def _plainer(array: Lanes) -> Iterator[Lanes]:
    bits = array.view(f"u{array.real.itemsize}")
    if not bits.any():
        return
    yield np.zeros_like(array)
    for k in np.flatnonzero(bits) if len(bits) <= _SHORT else ():
        value = int(bits[k])
        cleared = (value & ~(1 << bit) for bit in reversed(range(value.bit_length())))
        for less in dict.fromkeys(x for x in (0, 1, value // 2, *cleared) if x < value):
            changed = bits.copy()
            changed[k] = less
            yield changed.view(array.dtype)
