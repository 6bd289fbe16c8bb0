"""Makes new cases out of known ones, by small random changes."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from vyre.ir.types import Lanes, Type
from vyre.spec.definition import Definition
from vyre_conform.cases import Case, input_types, witnesses
from vyre_conform.cases.domains import as_operands
from vyre_conform.floats import parts

_LONGEST = 10_000
_SHORT, _COPIES = 16, 1024


def elements_near(
    op: Definition, parents: Sequence[Case], count: int, values: Sequence[int], rng: Generator
) -> Case:
    """Returns a case of an elementwise op with `count` changed copies of its parents' operands.

    `values` are numbers that the kernel mentions.
    """
    types = input_types(op, parents[0].settings)
    pools = [np.concatenate(each) for each in zip(*(x.arrays(op) for x in parents), strict=True)]
    rows = rng.integers(0, len(pools[0]), count)
    columns = [pool[rows] for pool in pools]
    for k, type in enumerate(types):
        other = (k + 1) % len(types)
        if other != k and types[other] is type:
            columns[k] = np.where(rng.random(count) < 0.1, columns[other], columns[k])
        for rate in (0.6, 0.3):
            columns[k] = _with_changes(columns[k], type, rate, values, rng)
    return parents[0].holding(as_operands(op, columns))


def case_near(op: Definition, parent: Case, values: Sequence[int], rng: Generator) -> Case:
    """Returns a case of an op with passes, with some elements changed, and perhaps its length."""
    types, arrays = input_types(op, parent.settings), [x.ravel() for x in parent.arrays(op)]
    if not arrays:
        return parent
    k = int(rng.integers(len(arrays)))
    length = len(arrays[k])
    start, stop = sorted(rng.integers(0, length + 1, 2).tolist())
    stop = min(stop, start + int(rng.choice([1, 4, 16, _LONGEST])))
    if not op.shaped and 0 < length <= _SHORT and rng.random() < 0.5:
        # Many changed copies of a short case are as many tries at once.
        arrays = [np.tile(x, _COPIES // length) if len(x) == length else x for x in arrays]
        arrays[k] = _with_changes(arrays[k], types[k], 1 / length, values, rng)
    elif op.shaped or rng.random() < 0.7:
        rate = rng.choice([1, 3, length / 8 + 1]) / max(length, 1)
        arrays[k] = _with_changes(arrays[k], types[k], rate, values, rng)
        if rng.random() < 0.3:
            arrays[k][start:stop] = np.resize(arrays[k][start:][: rng.integers(1, 9)], stop - start)
    else:
        places = np.arange(length)
        repeated = np.tile(places[start:stop], rng.choice([0, 2, 3, 40]))
        places = np.concatenate([places[:start], repeated, places[stop:]])[:_LONGEST]
        arrays = [each[places] if len(each) == length else each for each in arrays]
    return parent.holding(as_operands(op, arrays))


def nudged(op: Definition, parent: Case, bit: int, rng: Generator) -> Case:
    """Returns a case whose sum of some input is about 2 ** `bit` more, or less."""
    arrays = [each.flatten() for each in parent.arrays(op)]
    if numbers := [each for each in arrays if len(each) and each.dtype != bool]:
        array = parts(numbers[int(rng.integers(len(numbers)))])
        words, step = array.view(f"u{array.itemsize}"), min(bit, 8 * array.itemsize - 3)
        places = rng.integers(0, len(words), min(1 << bit - step, len(words)))
        words[places] = (np.add if rng.random() < 0.5 else np.subtract)(words[places], 1 << step)
    return parent.holding(as_operands(op, arrays))


def _with_changes(
    array: Lanes, type: Type, rate: float, values: Sequence[int], rng: Generator
) -> Lanes:
    """Returns a copy, in which some elements have a bit flipped, added or taken, or are new."""
    if type.complex:
        return _with_changes(parts(array), type.part, rate, values, rng).view(type.dtype)
    (places,) = (rng.random(len(array)) < rate).nonzero()
    result, count, word = array.copy(), len(places), np.dtype(f"u{type.size}")
    if type is Type.BOOL:
        result[places] ^= True
        return result
    old = array[places].view(word)
    distances = rng.integers(0, 8 * type.size, count) * (rng.random(count) < 0.8)
    bit = word.type(1) << distances.astype(word)
    mentioned = np.array([each % (1 << 8 * type.size) for each in (0, *values)], word)
    choices = [
        old ^ bit,
        old + bit,
        old - bit,
        rng.choice(mentioned, count),
        rng.choice(array, count).view(word) if count else old,
        witnesses.random(type, count, rng).view(word),
    ]
    result.view(word)[places] = np.choose(rng.integers(0, len(choices), count), choices)
    return result
