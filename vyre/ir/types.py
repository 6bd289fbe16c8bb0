"""The table of types. Everything else that vyre knows about a type is derived from its row."""

from enum import Enum, StrEnum, auto
from functools import cache, cached_property, lru_cache
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Lanes = NDArray[Any]
"""A flat NumPy array with one value an invocation, or a single value that all of them share."""


class Kind(Enum):
    """How the bits of a type are read."""

    BOOL = auto()
    UNSIGNED = auto()
    SIGNED = auto()
    FLOAT = auto()
    COMPLEX = auto()
    """Two floats, the real part first. To the IR it is a vector of their words."""
    VECTOR = auto()
    BYTES = auto()
    """A type of buffers only. Its elements load as U32, and a store keeps the low byte."""
    VOID = auto()
    """The result of a function that returns nothing."""


class Row(NamedTuple):
    """The facts about one type."""

    kind: Kind
    size: int
    """Bytes an element."""
    numpy: str
    wgsl: str
    """The WGSL type of a variable. A float is held as its bits, and a narrow integer extended."""
    cuda: str
    """The same in CUDA C++."""
    promotes_to: str = ""
    """The next types up the promotion lattice."""
    fraction_bits: int = 0
    """The stored bits of a float's significand."""


# fmt: off
TABLE = {
    #              kind         size  numpy         wgsl         cuda     promotes to, fraction
    "Bool":    Row(Kind.BOOL,      1, "bool",       "bool",      "bool",  "U8 I8"),
    "U8":      Row(Kind.UNSIGNED,  1, "uint8",      "u32",       "u32",   "U16 I16 F16 BF16"),
    "I8":      Row(Kind.SIGNED,    1, "int8",       "i32",       "i32",   "I16 F16 BF16"),
    "U16":     Row(Kind.UNSIGNED,  2, "uint16",     "u32",       "u32",   "U32 I32 F32"),
    "I16":     Row(Kind.SIGNED,    2, "int16",      "i32",       "i32",   "I32 F32"),
    "U32":     Row(Kind.UNSIGNED,  4, "uint32",     "u32",       "u32",   "U64 I64"),
    "I32":     Row(Kind.SIGNED,    4, "int32",      "i32",       "i32",   "I64"),
    "U64":     Row(Kind.UNSIGNED,  8, "uint64",     "vec2<u32>", "u64",   "F64"),
    "I64":     Row(Kind.SIGNED,    8, "int64",      "vec2<u32>", "i64",   "F64"),
    "F16":     Row(Kind.FLOAT,     2, "float16",    "u32",       "u32",   "F32",     10),
    "BF16":    Row(Kind.FLOAT,     2, "bfloat16",   "u32",       "u32",   "F32",     7),
    "F32":     Row(Kind.FLOAT,     4, "float32",    "u32",       "u32",   "F64 C64", 23),
    "F64":     Row(Kind.FLOAT,     8, "float64",    "vec2<u32>", "u64",   "C128",    52),
    "C64":     Row(Kind.COMPLEX,   8, "complex64",  "vec2<u32>", "uint2", "C128"),
    "C128":    Row(Kind.COMPLEX,  16, "complex128", "vec4<u32>", "uint4"),
    "Vec2U32": Row(Kind.VECTOR,    8, "V8",         "vec2<u32>", "uint2"),
    "Vec4U32": Row(Kind.VECTOR,   16, "V16",        "vec4<u32>", "uint4"),
    "Bytes":   Row(Kind.BYTES,     1, "uint8",      "",          ""),
    "Void":    Row(Kind.VOID,      0, "V0",         "",          ""),
}
"""Operands of two types promote to the first row that both reach."""
# fmt: on


class Type(StrEnum):
    """A type, under the name that specs use.

    A literal is an int. That of a float or a vector is its bits.
    """

    BOOL = "Bool"
    U8 = "U8"
    I8 = "I8"
    U16 = "U16"
    I16 = "I16"
    U32 = "U32"
    I32 = "I32"
    U64 = "U64"
    I64 = "I64"
    F16 = "F16"
    BF16 = "BF16"
    F32 = "F32"
    F64 = "F64"
    C64 = "C64"
    C128 = "C128"
    VEC2 = "Vec2U32"
    VEC4 = "Vec4U32"
    BYTES = "Bytes"
    VOID = "Void"

    @cached_property
    def row(self) -> Row:
        """Its row of the table."""
        return TABLE[self]

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """How NumPy holds an element."""
        if self.extends_numpy:
            # This takes longer than all of vyre's other imports together.
            import_module("ml_dtypes")
        return np.dtype(self.row.numpy)

    @cached_property
    def extends_numpy(self) -> bool:
        """Whether this is a float that NumPy lacks, and that ml_dtypes adds to it."""
        return self.floating and not hasattr(np, self.row.numpy)

    @cached_property
    def size(self) -> int:
        """Bytes an element."""
        return self.row.size

    @cached_property
    def bits(self) -> int:
        """Bits that carry a value."""
        return 1 if self is Type.BOOL else 8 * self.size

    @cached_property
    def signed(self) -> bool:
        """Whether this is a two's complement integer."""
        return self.row.kind is Kind.SIGNED

    @cached_property
    def floating(self) -> bool:
        """Whether this is a float."""
        return self.row.kind is Kind.FLOAT

    @cached_property
    def complex(self) -> bool:
        """Whether this is a complex number."""
        return self.row.kind is Kind.COMPLEX

    @cached_property
    def part(self) -> "Type":
        """The float of a complex number's real part. Any other type is its own."""
        return Type(f"F{self.bits // 2}") if self.complex else self

    @cached_property
    def fraction_bits(self) -> int:
        """The stored bits of a float's significand."""
        return self.row.fraction_bits

    @cached_property
    def exponent_bits(self) -> int:
        """The bits of a float's exponent."""
        return self.bits - 1 - self.fraction_bits

    @cached_property
    def bias(self) -> int:
        """The exponent field of a float's 1.0."""
        return (1 << self.exponent_bits - 1) - 1

    @cached_property
    def min(self) -> int:
        """The least literal."""
        return -(1 << (self.bits - 1)) if self.signed else 0

    @cached_property
    def max(self) -> int:
        """The greatest literal."""
        return self.min + (1 << self.bits) - 1

    @cached_property
    def unsigned(self) -> "Type":
        """The unsigned integer of a number's size."""
        return Type(f"U{8 * self.size}")

    @cached_property
    def word(self) -> "Type":
        """The type in which a narrow integer is computed, U32 or I32. Any other type is its own."""
        return self if self not in NARROW else Type.I32 if self.signed else Type.U32

    @cached_property
    def loaded(self) -> "Type":
        """The type that an element has in a variable."""
        return Type.U32 if self is Type.BYTES else self

    @cached_property
    def of_array(self) -> "Type":
        """The type of the array that holds an op's result of this type."""
        return Type.U8 if self is Type.BYTES else self

    def wrap(self, value: int) -> int:
        """The literal that has the low bits of `value`."""
        return (value - self.min) % (1 << self.bits) + self.min

    def lanes(self, value: int) -> Lanes:
        """A literal as a NumPy array of one element."""
        return np.frombuffer(value.to_bytes(self.size, "little", signed=self.signed), self.dtype)

    def literal(self, number: float) -> int:
        """The literal for a number: a float rounds it, and an integer wraps its whole part."""
        if self.complex:
            return self.part.literal(number.real) | self.part.literal(number.imag) << self.part.bits
        if not self.floating:
            return self.wrap(int(number))
        if isinstance(number, int) and self is not Type.F64:
            # Some releases of ml_dtypes reach a half by way of F32, which must then round nothing.
            number = _rounded_to_odd(number, Type.F32 if self in NARROW_FLOATS else Type.F64)
        with np.errstate(over="ignore"):
            return int.from_bytes(np.array([number], float).astype(self.dtype).tobytes(), "little")

    def number(self, literal: int) -> float:
        """The number that a literal stands for."""
        return float(self.lanes(literal)[0]) if self.floating else literal


def _rounded_to_odd(number: int, holder: Type) -> int:
    """Cuts to the precision of `holder`, and marks any loss in the last bit, to round only once."""
    cut = max(number.bit_length() - holder.fraction_bits - 1, 0)
    kept = number >> cut << cut
    return number if kept == number else kept | 1 << cut


def _of_kind(*kinds: Kind) -> tuple[Type, ...]:
    return tuple(Type(name) for name, row in TABLE.items() if row.kind in kinds)


UNSIGNED = _of_kind(Kind.UNSIGNED)
INTEGERS = _of_kind(Kind.UNSIGNED, Kind.SIGNED)
NARROW = tuple(type for type in INTEGERS if type.size < 4)
"""The integers that are packed in memory, and computed in words."""
FLOATS = _of_kind(Kind.FLOAT)
NARROW_FLOATS = tuple(type for type in FLOATS if type.size < 4)
"""The floats that are only moved, and cast to and from F32."""
REALS = tuple(type for type in FLOATS if type not in NARROW_FLOATS)
"""The floats that have arithmetic."""
NUMBERS = (*INTEGERS, *REALS)
SCALARS = (*INTEGERS, Type.BOOL)
COMPLEXES = _of_kind(Kind.COMPLEX)
VECTORS = _of_kind(Kind.VECTOR, Kind.COMPLEX)
"""The types that are only moved, packed from words and taken apart into them."""
VALUES = (*SCALARS, *FLOATS, *VECTORS)
ELEMENTS = (*SCALARS, *FLOATS, *COMPLEXES, Type.BYTES)
"""What the buffers that ops take and return may hold."""

TYPE_NAMED = {type.row.numpy: type for type in (Type.BOOL, *INTEGERS, *FLOATS, *COMPLEXES)}
"""The types of arrays, by NumPy's names."""

WORDS = {4: Type.U32, 8: Type.VEC2, 16: Type.VEC4}
"""The views through which any buffer may be read and written, by their size in bytes."""


@lru_cache(256)
def type_of(dtype: np.dtype[Any]) -> Type | None:
    """The type of an array's elements, if vyre has it."""
    return TYPE_NAMED.get(dtype.name) if dtype.isnative else None


@cache
def promotions(type: Type) -> frozenset[Type]:
    """An array's type, and every type that it may be promoted to."""
    above = (promotions(Type(name)) for name in type.row.promotes_to.split())
    return frozenset([type]).union(*above)


@cache
def promote(*types: Type) -> Type:
    """The common type of arrays, by the Array API standard, and by NumPy 2 where that is silent."""
    common = frozenset.intersection(*map(promotions, types))
    return next(type for type in TYPE_NAMED.values() if type in common)


def holds(type: Type, other: Type) -> bool:
    """Whether a type has every value of another. 64-bit integers promote to F64, which rounds."""
    rounds = type.part.floating and other in INTEGERS and other.bits > type.part.fraction_bits + 1
    return type.of_array in promotions(other) and not rounds
