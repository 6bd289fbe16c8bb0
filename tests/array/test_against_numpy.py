"""Seeded expressions on every type of NumPy's give NumPy's values, shapes and types.

Where NumPy raises, vyre must raise too. Where NumPy has an answer, vyre may refuse only with one of
the errors in ALLOWED.
"""

import operator
import re
from functools import partial

import numpy as np
import pytest

import vyre
from tests.support.arrays import same
from vyre import ops
from vyre.ir import types
from vyre_conform.cases import witnesses
from vyre_conform.floats import distances

INTEGERS = [type.dtype for type in types.INTEGERS]
DTYPES = [np.dtype(np.bool), *INTEGERS, *map(np.dtype, (np.float16, np.float32, np.float64))]
MATRICES = [each for each in DTYPES if each != np.bool]
ALLOWED = [
    ("matmul does not take", lambda result: result.dtype not in MATRICES),
    # NumPy takes an index of uint64 that is past int64 for a negative one.
    (r"holds 1844674407370955\d+, which does not fit", lambda result: True),
    # NumPy does not look at an exponent or an index that no element of the result needs.
    ("negative power|the index .* is (outside|negative)", lambda result: result.size == 0),
]
"""The words of each error, and what NumPy's result must be like for it."""
BINARY = "add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift eq ne lt le gt ge matmul"
REDUCTIONS = "sum prod mean min max argmin argmax any all"


def draw_shape(rng):
    return tuple(rng.choice([0, 1, 2, 3, 5], rng.integers(4), p=[0.05, 0.15, 0.3, 0.3, 0.2]))


def draw_array(rng, shape, dtype=None, *, exact=False):
    """Any bits, small numbers, or the ends of the type's range.

    With `exact`, numbers are so plain that no order of adding or multiplying them as floats rounds.
    """
    dtype = np.dtype(DTYPES[rng.integers(len(DTYPES))] if dtype is None else dtype)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    if dtype.kind == "f" and exact:
        return np.asarray(rng.choice([-2, -1, -0.5, 0.5, 1, 2], shape), dtype)
    match 1 if exact else rng.integers(3):
        case 0:
            return np.frombuffer(
                rng.bytes(np.prod(shape, dtype=int) * dtype.itemsize), dtype
            ).reshape(shape)
        case 1:
            return np.asarray(rng.integers(0 if dtype.kind == "u" else -3, 70, shape), dtype)
    return np.asarray(rng.choice(witnesses.boundaries(types.type_of(dtype)), shape))


def draw_operand(rng, beside, *, exact):
    """An operand as NumPy gets it, and as vyre does."""
    shape = beside.shape[rng.integers(beside.ndim + 1) :] if rng.random() < 0.9 else draw_shape(rng)
    array = draw_array(rng, shape, beside.dtype if rng.random() < 0.4 else None, exact=exact)
    match rng.integers(6):
        case 0:
            return (draw_array(rng, ()).item(),) * 2
        case 1:
            return (draw_array(rng, ())[()],) * 2
        case 2 if array.size and array.ndim and array.dtype != np.uint64:
            return (array.tolist(),) * 2
        case 3:
            return array, array
    return array, vyre.asarray(array)


def draw_item(rng, extent):
    def bound():
        return None if rng.random() < 0.4 else int(rng.integers(-extent - 2, extent + 3))

    match rng.integers(9):
        case 0:
            return int(rng.integers(-extent - 1, extent + 1))
        case 1:
            return None if rng.random() < 0.5 else ...
        case 2:
            positions = rng.integers(-extent - 1, extent + 1, rng.integers(1, 4))
            return positions.astype(INTEGERS[rng.integers(len(INTEGERS))])
        case 3:
            return rng.random(extent + (rng.random() < 0.1)) < 0.5
    return slice(bound(), bound(), [None, 1, 2, -1, -3][rng.integers(5)])


def quieted(operand):
    """For NumPy, a signalling NaN to the power 0 is 1 on some processors and NaN on others."""
    if isinstance(operand, list):
        return [*map(quieted, operand)]
    return operand * 1 if np.asarray(operand).dtype.kind == "f" else operand


def agrees(ours, theirs, *case, ulp=0):
    """Whether both gave a result, which must then be the same."""
    try:
        with np.errstate(all="ignore"):
            expected = theirs()
    except (ValueError, TypeError, IndexError, OverflowError):
        with pytest.raises(vyre.VyreError):
            print(case, ours().numpy())
        return False
    try:
        actual = ours().numpy()
    except vyre.VyreError as error:
        refusal = error.problem
    else:
        if ulp and actual.dtype == expected.dtype and actual.dtype.kind == "f":
            expected = np.where(distances(np.asarray(expected), actual) <= ulp, actual, expected)
        np.testing.assert_array_equal(actual, expected, repr(case), strict=True)
        return True
    allowed = (re.search(words, refusal) and fits(expected) for words, fits in ALLOWED)
    assert any(allowed), (case, refusal)
    return False


@pytest.mark.slow_for("pow", "matmul")
@pytest.mark.parametrize("name", BINARY.split())
def test_binary_operators(reference, name):
    rng, operate = np.random.default_rng([*name.encode()]), getattr(operator, name)
    exact, ulp = name == "matmul", 2 * (name == "pow")
    dtypes = [np.bool, *MATRICES] if exact else DTYPES

    def trial():
        a = draw_array(rng, draw_shape(rng), dtypes[rng.integers(len(dtypes))], exact=exact)
        (b, y), x, order = draw_operand(rng, a, exact=exact), vyre.asarray(a), rng.choice([1, -1])
        return agrees(
            lambda: operate(*(x, y)[::order]),
            lambda: operate(*map(quieted, (a, b)[::order])),
            a,
            b,
            order,
            ulp=ulp,
        )

    assert sum(trial() for _ in range(200)) >= 20


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("operate", [operator.neg, operator.pos, operator.invert, abs])
def test_unary_operators(reference, operate, dtype):
    rng = np.random.default_rng(0)
    for _ in range(10):
        a = draw_array(rng, draw_shape(rng), dtype)
        agrees(partial(operate, vyre.asarray(a)), partial(operate, a), a)


def test_indexing(reference):
    rng = np.random.default_rng(1)

    def trial():
        a = draw_array(rng, draw_shape(rng))
        if a.ndim and rng.random() < 0.1:
            key = (rng.random(a.shape[: rng.integers(1, a.ndim + 1)]) < 0.5,)
        else:
            extents = (*a.shape, 1)[: rng.integers(a.ndim + 2)]
            key = tuple(draw_item(rng, int(extent)) for extent in extents)
        resident = rng.random() < 0.5
        given = [vyre.asarray(k) if resident and isinstance(k, np.ndarray) else k for k in key]
        return agrees(lambda: vyre.asarray(a)[*given], lambda: a[key], a, key)

    assert sum(trial() for _ in range(600)) >= 300


@pytest.mark.filterwarnings("ignore:Mean of empty slice")
@pytest.mark.parametrize("name", REDUCTIONS.split())
def test_reductions(reference, name):
    rng = np.random.default_rng([*name.encode()])

    def trial():
        a = draw_array(rng, draw_shape(rng) or (4,), INTEGERS[rng.integers(len(INTEGERS))])
        if name == "mean" and a.itemsize == 8:
            # NumPy rounds a sum that is past 2^53.
            a = a >> 20
        axis = None if rng.random() < 0.3 else int(rng.integers(-a.ndim - 1, a.ndim + 1))
        named = {"axis": axis, "keepdims": bool(rng.integers(2))}
        ours, theirs = getattr(ops.tensor, name), getattr(np, name)
        return agrees(lambda: ours(vyre.asarray(a), **named), lambda: theirs(a, **named), a, named)

    assert sum(trial() for _ in range(60)) >= 25


@pytest.mark.parametrize("dtype", INTEGERS)
def test_running_sums_and_flat_reductions(reference, dtype):
    rng = np.random.default_rng(2)
    ufuncs = {"sum": np.add, "min": np.minimum, "max": np.maximum, "xor": np.bitwise_xor}
    for _ in range(5):
        a = draw_array(rng, (rng.integers(1, 300),), dtype)
        same(ops.collection.scan(vyre.asarray(a)), np.cumsum(a))
        for op, ufunc in ufuncs.items():
            same(ops.collection.reduce(vyre.asarray(a), op), ufunc.reduce(a))
