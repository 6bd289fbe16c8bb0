"""The types of values and of buffer elements."""

from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Lanes = NDArray[Any]
"""A flat NumPy array with one value an invocation, or a single value that all of them share."""


class Type(StrEnum):
    """A type, under the name that specs use.

    Bool and Bytes take one byte an element. Bytes is a type of buffers only: its elements load as
    U32, and a store keeps the low byte. Void is the result of a function that returns nothing.
    """

    BOOL = "Bool"
    U32 = "U32"
    I32 = "I32"
    U64 = "U64"
    I64 = "I64"
    F32 = "F32"
    VEC2 = "Vec2U32"
    VEC4 = "Vec4U32"
    BYTES = "Bytes"
    VOID = "Void"

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """How NumPy holds an element."""
        return np.dtype(_DTYPES[self])

    @cached_property
    def size(self) -> int:
        """Bytes an element."""
        return self.dtype.itemsize

    @cached_property
    def bits(self) -> int:
        """Bits that carry a value."""
        return 1 if self is Type.BOOL else 8 * self.size

    @cached_property
    def signed(self) -> bool:
        """Whether this is a two's complement integer."""
        return self in (Type.I32, Type.I64)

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


_DTYPES = {
    Type.BOOL: "?",
    Type.U32: "<u4",
    Type.I32: "<i4",
    Type.U64: "<u8",
    Type.I64: "<i8",
    Type.F32: "<f4",
    Type.VEC2: "V8",
    Type.VEC4: "V16",
    Type.BYTES: "u1",
    Type.VOID: "V0",
}

UNSIGNED = (Type.U32, Type.U64)
INTEGERS = (Type.U32, Type.I32, Type.U64, Type.I64)
SCALARS = (*INTEGERS, Type.BOOL)
VECTORS = (Type.VEC2, Type.VEC4)
VALUES = (*SCALARS, Type.F32, *VECTORS)
ELEMENTS = (*SCALARS, Type.F32, Type.BYTES)
"""What the arrays that ops take and return may hold."""

WORDS = {4: Type.U32, 8: Type.VEC2, 16: Type.VEC4}
"""The views through which any buffer may be read and written, by their size in bytes."""
