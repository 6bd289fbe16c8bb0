"""Casts, promotion and the facts about each type."""

from typing import Any, NamedTuple

import numpy as np

from vyre.array.array import Array, Device
from vyre.array.namespace.arguments import array
from vyre.calls.binding import explained
from vyre.calls.host_values import Operand, TypeLike, as_type, host_value
from vyre.calls.promotion import common_type
from vyre.errors import BadValue
from vyre.ir import Type
from vyre.ir.types import COMPLEXES, FLOATS, INTEGERS, UNSIGNED, promote, promotions

KINDS = {
    "bool": (Type.BOOL,),
    "signed integer": tuple(each for each in INTEGERS if each.signed),
    "unsigned integer": UNSIGNED,
    "integral": INTEGERS,
    "real floating": FLOATS,
    "complex floating": COMPLEXES,
    "numeric": (*INTEGERS, *FLOATS, *COMPLEXES),
}


class FloatInfo(NamedTuple):
    """The limits of a float type."""

    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: np.dtype[Any]


class IntegerInfo(NamedTuple):
    """The limits of an integer type."""

    bits: int
    max: int
    min: int
    dtype: np.dtype[Any]


def type_of(given: Array | TypeLike) -> Type:
    """Returns the type of an array, or the type that a dtype names."""
    is_array = isinstance(given, Array | np.ndarray | np.generic)
    return as_type(getattr(given, "dtype") if is_array else given, "dtype").of_array  # noqa: B009


@explained
def astype(
    x: Operand, dtype: TypeLike, /, *, copy: bool = True, device: Device | None = None
) -> Array:
    """Returns x in another type, as `Array.astype` does, and on `device` if one is given."""
    given = array(x)
    moved = given if device is None else given.to_device(device)
    return moved.astype(dtype, copy=copy and moved is given)


@explained
def can_cast(from_: Array | TypeLike, to: TypeLike, /) -> bool:
    """Returns whether one type promotes to another."""
    return type_of(to) in promotions(type_of(from_))


@explained
def finfo(type: Array | TypeLike, /) -> FloatInfo:
    """Returns the limits of a float type, or of a complex type's parts.

    Raises ValueError for any other.
    """
    if not (own := type_of(type).part).floating:
        raise BadValue(f"{own.dtype} is no float type", "use iinfo() for integers")
    eps, least = 2.0**-own.fraction_bits, 2.0 ** (1 - own.bias)
    most = (2 - eps) * 2.0**own.bias
    return FloatInfo(own.bits, eps, most, -most, least, own.dtype)


@explained
def iinfo(type: Array | TypeLike, /) -> IntegerInfo:
    """Returns the limits of an integer type. Raises ValueError for any other."""
    if (own := type_of(type)) not in INTEGERS:
        raise BadValue(f"{own.dtype} is no integer type", "use finfo() for floats")
    return IntegerInfo(own.bits, own.max, own.min, own.dtype)


@explained
def isdtype(dtype: TypeLike, kind: TypeLike | tuple[TypeLike, ...]) -> bool:
    """Returns whether a type is a given one, of a kind such as "integral", or any of these."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if not isinstance(kind, str):
        return type_of(dtype) is type_of(kind)
    if kind not in KINDS:
        raise BadValue(f"there is no kind of type {kind!r}", "use one of " + ", ".join(KINDS))
    return type_of(dtype) in KINDS[kind]


@explained
def result_type(*arrays_and_dtypes: Array | TypeLike | complex) -> np.dtype[Any]:
    """Returns the type to which arrays, types and Python's numbers promote together."""
    is_weak = [type(each) in (bool, int, float, complex) for each in arrays_and_dtypes]
    given: list[Any] = [*arrays_and_dtypes]
    if not (types := [type_of(x) for x, weak in zip(given, is_weak, strict=True) if not weak]):
        raise BadValue("result_type is given no array or type", "pass at least one")
    numbers = [host_value(x, "a number") for x, weak in zip(given, is_weak, strict=True) if weak]
    return common_type([host_value(promote(*types).lanes(0), "a type")], numbers).dtype
