"""`astype` between any two types gives what exact arithmetic on Python's numbers gives."""

import math
from fractions import Fraction

import numpy as np
import pytest

import vyre
from tests.support.sweeps import slow
from vyre.ir.types import FLOATS, REALS, TYPE_NAMED, Type
from vyre_conform.cases import witnesses

TYPES = [type for type in TYPE_NAMED.values() if not type.complex]


def nearest(number, type):
    """Rounds once, with ties to even, as Python's `round` does."""
    if number == 0 or not math.isfinite(number):
        return float(number)
    exponent = number.bit_length() if isinstance(number, int) else math.frexp(number)[1]
    unit = Fraction(2) ** (max(exponent - 1, 1 - type.bias) - type.fraction_bits)
    size = round(abs(Fraction(number)) / unit) * unit
    return math.copysign(size if size < 2 ** (type.bias + 1) else math.inf, number)


def cast(number, type):
    if type is Type.BOOL:
        return number != 0
    if type.floating:
        return nearest(number, type)
    if isinstance(number, float):
        return 0 if math.isnan(number) else int(min(max(number, type.min), type.max))
    return type.wrap(number)


def near_ties():
    """Integers at and beside a tie of each float, which two roundings in a row get wrong."""
    for type in FLOATS:
        for top in range(type.fraction_bits + 2, 64):
            half = 1 << top - type.fraction_bits - 1
            yield from ((1 << top) + odd * half + miss for odd in (1, 3) for miss in (-1, 0, 1))


@np.errstate(all="ignore")
def values_of(type):
    (values,) = witnesses.operands([type], 300)
    if type.size < 4:
        return values
    ties = [each for each in near_ties() if type.floating or each <= type.max]
    ties = np.array(ties, type.dtype)
    scaled = [np.ldexp(ties, -shift) for shift in (40, 70, 180)] if type.floating else []
    return np.concatenate([values, ties, -ties, *scaled])


@np.errstate(invalid="ignore")
def numbers(array):
    """The elements as Python's numbers, which hold them exactly."""
    exact = array if array.dtype.kind in "biu" else array.astype(float)
    return exact.tolist()


@pytest.mark.parametrize("backend", ["reference", slow("lavapipe")], indirect=True)
@pytest.mark.parametrize("source", TYPES)
def test_every_cast_is_exact_or_rounded_once(backend, source):
    x = vyre.asarray(values := values_of(source))
    for type in TYPES:
        result = x.astype(type.dtype).numpy()
        assert result.dtype == type.dtype
        pairs = zip(numbers(values), numbers(result), strict=True)
        assert [pair for pair in pairs if repr(cast(pair[0], type)) != repr(pair[1])] == [], type


@pytest.mark.parametrize("source", TYPES)
@pytest.mark.parametrize("type", [Type.C64, Type.C128])
def test_a_cast_to_a_complex_type_rounds_the_real_part_once(reference, source, type):
    result = vyre.asarray(values := values_of(source)).astype(type.dtype).numpy()
    pairs = zip(numbers(values), numbers(result.real), strict=True)
    assert [pair for pair in pairs if repr(cast(pair[0], type.part)) != repr(pair[1])] == []
    assert result.imag.tobytes() == bytes(result.imag.nbytes)


@pytest.mark.parametrize("type", FLOATS)
def test_python_floats_are_rounded_once(reference, type):
    values = numbers(values_of(Type.F64))
    pairs = zip(values, numbers(vyre.asarray(values, type.dtype).numpy()), strict=True)
    assert [pair for pair in pairs if repr(nearest(pair[0], type)) != repr(pair[1])] == []


@pytest.mark.parametrize("type", REALS)
def test_python_integers_beside_floats_are_rounded_once(reference, type):
    integers = values_of(Type.I64).tolist()
    zeros = vyre.asarray(np.zeros(len(integers), type.dtype))

    def choose(values):
        return vyre.ops.tensor.where(False, zeros, values)

    for function in (choose, vyre.compile(choose)):
        assert numbers(function(integers).numpy()) == [nearest(each, type) for each in integers]
