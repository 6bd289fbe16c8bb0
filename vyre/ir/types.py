"""The types of values and of buffer elements."""

from enum import StrEnum
from functools import cached_property, lru_cache
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

Lanes = NDArray[Any]
"""A flat NumPy array with one value an invocation, or a single value that all of them share."""


class Type(StrEnum):
    """A type, under the name that specs use.

    Bool and Bytes take one byte an element. Bytes is a type of buffers only: its elements load as
    U32, and a store keeps the low byte. Void is the result of a function that returns nothing.

    A literal is an int. That of a float or a vector is its bits.
    """

    BOOL = "Bool"
    U32 = "U32"
    I32 = "I32"
    U64 = "U64"
    I64 = "I64"
    F32 = "F32"
    F16 = "F16"
    BF16 = "BF16"
    VEC2 = "Vec2U32"
    VEC4 = "Vec4U32"
    BYTES = "Bytes"
    VOID = "Void"

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """How NumPy holds an element."""
        if self is Type.BF16:
            # This takes longer than all of vyre's other imports together.
            import_module("ml_dtypes")
        return np.dtype(_DTYPE_NAMES[self])

    @cached_property
    def size(self) -> int:
        """Bytes an element."""
        return 2 if self is Type.BF16 else self.dtype.itemsize

    @cached_property
    def bits(self) -> int:
        """Bits that carry a value."""
        return 1 if self is Type.BOOL else 8 * self.size

    @cached_property
    def signed(self) -> bool:
        """Whether this is a two's complement integer."""
        return self in (Type.I32, Type.I64)

    @cached_property
    def floating(self) -> bool:
        """Whether this is a float."""
        return self in FLOATS

    @cached_property
    def min(self) -> int:
        """The least literal."""
        return -(1 << (self.bits - 1)) if self.signed else 0

    @cached_property
    def max(self) -> int:
        """The greatest literal."""
        return self.min + (1 << self.bits) - 1

    @cached_property
    def loaded(self) -> "Type":
        """The type that an element has in a variable."""
        return Type.U32 if self is Type.BYTES else self

    def wrap(self, value: int) -> int:
        """The literal that has the low bits of `value`."""
        return (value - self.min) % (1 << self.bits) + self.min

    def lanes(self, value: int) -> Lanes:
        """A literal as a NumPy array of one element."""
        return np.frombuffer(value.to_bytes(self.size, "little", signed=self.signed), self.dtype)

    def literal(self, number: float) -> int:
        """The literal for a number: a float rounds it, and an integer wraps its whole part."""
        if not self.floating:
            return self.wrap(int(number))
        if isinstance(number, int):
            # Some releases of ml_dtypes reach a half by way of F32, which must then round nothing.
            number = _rounded_to_odd(number, np.float32 if self.size == 2 else np.float64)
        with np.errstate(over="ignore"):
            return int.from_bytes(np.array([number], float).astype(self.dtype).tobytes(), "little")

    def number(self, literal: int) -> float:
        """The number that a literal stands for."""
        return float(self.lanes(literal)[0]) if self.floating else literal


def _rounded_to_odd(number: int, holder: type[np.floating[Any]]) -> int:
    """Cut to what `holder` holds, with any loss marked in the last bit: it then rounds once."""
    cut = max(number.bit_length() - np.finfo(holder).nmant - 1, 0)
    kept = number >> cut << cut
    return number if kept == number else kept | 1 << cut


_DTYPE_NAMES = {
    Type.BOOL: "bool",
    Type.U32: "uint32",
    Type.I32: "int32",
    Type.U64: "uint64",
    Type.I64: "int64",
    Type.F32: "float32",
    Type.F16: "float16",
    Type.BF16: "bfloat16",
    Type.VEC2: "V8",
    Type.VEC4: "V16",
    Type.BYTES: "uint8",
    Type.VOID: "V0",
}

UNSIGNED = (Type.U32, Type.U64)
INTEGERS = (Type.U32, Type.I32, Type.U64, Type.I64)
NUMBERS = (*INTEGERS, Type.F32)
SCALARS = (*INTEGERS, Type.BOOL)
VECTORS = (Type.VEC2, Type.VEC4)
HALVES = (Type.F16, Type.BF16)
FLOATS = (Type.F32, *HALVES)
VALUES = (*SCALARS, *FLOATS, *VECTORS)
ELEMENTS = (*SCALARS, *FLOATS, Type.BYTES)
"""What the arrays that ops take and return may hold."""

TYPE_NAMED = {_DTYPE_NAMES[type]: type for type in ELEMENTS}
"""The same, by NumPy's names."""

WORDS = {4: Type.U32, 8: Type.VEC2, 16: Type.VEC4}
"""The views through which any buffer may be read and written, by their size in bytes."""


@lru_cache(256)
def type_of(dtype: np.dtype[Any]) -> Type | None:
    """The type of an array's elements, if vyre has it."""
    return TYPE_NAMED.get(dtype.name) if dtype.isnative else None
