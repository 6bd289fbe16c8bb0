"""Reads host values as operands, and converts them between types without loss."""

import io
import math
import mmap
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import PurePath
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from vyre.calls import dlpack
from vyre.calls.nulls import count_nulls
from vyre.calls.resident import Resident
from vyre.errors import VyreError
from vyre.ir import Type
from vyre.ir.floats import canonical, is_float
from vyre.ir.types import ELEMENTS, TYPE_NAMED, Lanes, holds, type_of

Number: TypeAlias = int | np.integer[Any] | np.bool
Real: TypeAlias = float | np.floating[Any]
_Numbers: TypeAlias = Sequence[Number | Real | complex] | list[Any] | tuple[Any, ...] | NDArray[Any]
Host: TypeAlias = Number | Real | complex | _Numbers | bytes | bytearray | memoryview | mmap.mmap
"""What an op takes from the host."""


class Tensor(Protocol):
    """Another library's array."""

    def __dlpack_device__(self) -> tuple[int, int]: ...


Operand: TypeAlias = Host | Resident | Tensor
TypeLike: TypeAlias = DTypeLike | Type
ArrayT = TypeVar("ArrayT", bound=Resident)

BYTES_LIKE = (bytes, bytearray, memoryview, mmap.mmap)


class HostValue(NamedTuple):
    """A host value in NumPy. Python's numbers and lists are `weak`: they have no fixed type."""

    array: NDArray[Any]
    weak: bool

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the elements, whatever their byte order."""
        dtype = self.array.dtype
        return dtype if dtype.isnative else dtype.newbyteorder("=")

    @property
    def is_inexact(self) -> bool:
        """Whether the elements are floats, real or complex."""
        return self.dtype.kind == "c" or is_float(self.dtype)

    def fits(self, type: Type) -> bool:
        """Returns whether `type` holds every element exactly. Python's floats may be rounded."""
        array = self.array
        widens = (own := type_of(self.dtype)) is not None and holds(type, own)
        if array.dtype.kind == "c":
            return widens or (self.weak and type.complex)
        if is_float(array.dtype):
            return widens or (self.weak and type.part.floating)
        if widens or not array.size:
            return True
        if type.part.floating:
            return _are_exact(array, type.part)
        return type.min <= int(array.min()) and int(array.max()) <= type.max

    def promoted(self, type: Type, what: str) -> NDArray[Any]:
        """The same as `converted`, except that integers round where NumPy would promote them."""
        rounds = type.part is Type.F64 or (type.part.floating and self.weak)
        if not rounds or self.is_inexact:
            return self.converted(type, what)
        try:
            with np.errstate(over="ignore"):
                return np.asarray(self.array, type.dtype, order="C")
        except (OverflowError, TypeError):
            return self.converted(type, what)

    def converted(self, type: Type, what: str) -> NDArray[Any]:
        """Returns the elements as a contiguous array of `type`. Raises if one does not fit."""
        if self.fits(type):
            with np.errstate(over="ignore", invalid="ignore"):
                array = np.asarray(self.array, type.dtype, order="C")
            return array if self.dtype == type.dtype else canonical(array)
        if self.is_inexact:
            raise wrong_type(what, self.dtype, type)
        if type.part.floating:
            problem = f"{what} holds an integer that {type} would round"
            raise VyreError(
                problem, f"write it as a float, or round it with astype('{type.dtype}')"
            )
        low, high = int(self.array.min()), int(self.array.max())
        if low < Type.I64.min or high > Type.U64.max:
            problem = f"{what} holds an integer of over 64 bits, which does not fit any type"
            raise VyreError(problem, "pass values that fit")
        if low < 0 and high > Type.I64.max:
            problem = f"{what} holds {low} and {high}, a range that does not fit any type"
            raise VyreError(problem, "pass values that fit")
        problem = f"{what} holds {low if low < type.min else high}, which does not fit {type}"
        raise VyreError(problem, f"pass values that fit, or convert with astype('{type.dtype}')")


def wrong_type(what: str, dtype: np.dtype[Any], type: Type) -> VyreError:
    """Returns the error for an operand that would have to be rounded or truncated."""
    fix = f"round it with astype('{type.dtype}')"
    if dtype.kind == "c" and not type.complex:
        fix = "pass its .real, its .imag or its abs()"
    elif not type.part.floating:
        fix = "pass integers; or, if the op takes floats, convert the other operands with astype()"
    return VyreError(f"{what} is {dtype}, and {type} is needed", fix)


@np.errstate(over="ignore", invalid="ignore")
def _are_exact(integers: NDArray[Any], type: Type) -> bool:
    largest = max(-int(integers.min()), int(integers.max()))
    if largest >= 1 << 128:
        return False
    rounded = integers.astype(float).astype(type.dtype).astype(float)
    return bool((rounded == (integers if largest < 1 << 53 else integers.astype(object))).all())


def host_value(value: object, what: str) -> HostValue:
    """Returns a value as NumPy reads it. Raises VyreError unless it holds numbers."""
    if isinstance(value, str):
        fix = "pass numbers, or text.encode() for its bytes"
        raise VyreError(f"{what} is a str, which has no bytes of its own", fix)
    if isinstance(value, PurePath | io.IOBase):
        reading = ".read_bytes()" if isinstance(value, PurePath) else ".read()"
        raise VyreError(f"{what} is a file, and not its contents", f"pass its {reading}")
    if isinstance(value, np.ma.MaskedArray):
        raise VyreError(f"{what} is masked, and ops would ignore that", "pass its .filled(value)")
    if not isinstance(value, Resident) and dlpack.is_on_a_device(value):
        raise VyreError(f"{what} is on a GPU", "pass vyre.asarray() of it, or copy it to the host")
    weak = not isinstance(value, np.generic) and isinstance(
        value, int | float | complex | list | tuple | range
    )
    try:
        array = _read(value)
        nulls = count_nulls(value)
        if weak and array.dtype.kind in "fO":
            array = _exact_integers(value, array)
    except (ValueError, TypeError, BufferError, OverflowError, RuntimeError) as error:
        problem = f"{what} is not an array: {str(error).partition('.')[0]}"
        raise VyreError(problem, "pass numbers, in rows of equal length") from None
    if nulls:
        problem = f"{what} has {nulls:,} null{'s' * (nulls > 1)}, and vyre's arrays can hold none"
        raise VyreError(problem, "fill or drop them first, as with fill_null() or drop_null()")
    if not (array.dtype.kind in "biuc" or is_float(array.dtype) or (weak and _all_integers(array))):
        if array.dtype.kind == "S":
            fix = "join them, and for a batch pass offsets= with where each starts"
            raise VyreError(f"{what} holds several byte strings", fix)
        problem = f"{what} is {type(value).__name__}, with elements of {array.dtype}"
        raise VyreError(problem, "pass numbers, bytes, a NumPy array or a vyre Array")
    host = HostValue(array, weak)
    return host._replace(weak=False) if weak and host.is_inexact and _holds_numpy(value) else host


def _read(value: object) -> NDArray[Any]:
    if hasattr(value, "__dlpack__"):
        # NumPy's own protocol goes first, since it takes more of Arrow's arrays; but no bfloat16.
        with suppress(TypeError):
            if hasattr(value, "__array__"):
                return np.asarray(value)
        return dlpack.on_the_host(value)
    with suppress(TypeError, ValueError):
        view = memoryview(value)  # type: ignore[arg-type]
        if view.shape and math.prod(view.shape) * view.itemsize != view.nbytes:
            # A buffer that has shrunk, as pyarrow's do, may report the shape that it once had.
            return np.frombuffer(view, view.format)
    return np.asarray(memoryview(value) if isinstance(value, BYTES_LIKE) else value)


def _holds_numpy(value: object) -> bool:
    """A list of NumPy's floats has their type, and may not be rounded as Python's are."""
    if isinstance(value, list | tuple):
        return any(type(item) is not float and _holds_numpy(item) for item in value)
    return not isinstance(value, int | float | complex | range) or isinstance(value, np.generic)


def _all_integers(array: NDArray[Any]) -> bool:
    return all(isinstance(item, int | np.integer) for item in array.flat)


def _exact_integers(value: object, guess: NDArray[Any]) -> NDArray[Any]:
    """NumPy makes floats of an empty list, and of integers that share no 64-bit type.

    It makes objects of floats beside an integer that is wider.
    """
    exact = np.array(value, dtype=object)
    if not _all_integers(exact):
        kinds = {*map(type, exact.flat)}
        if guess.dtype.kind == "O" and kinds <= {int, float, complex}:
            return exact.astype(complex if complex in kinds else float)
        return guess
    return exact if exact.size else exact.astype(np.int64)


def natural_type(value: HostValue) -> Type:
    """Returns the type that an Array of these values would have."""
    if value.dtype.kind == "O":
        return Type.U64 if value.fits(Type.U64) else Type.I64
    return type_of(value.dtype) or (Type.C128 if value.dtype.kind == "c" else Type.F64)


def flat_bytes(array: NDArray[Any]) -> Lanes:
    """Returns the bytes of an array, without a copy if it is contiguous."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def as_type(value: object, what: str, among: Collection[str] = ELEMENTS) -> Type:
    """Returns the Type for a NumPy dtype, a Type, or the name of either."""
    type = _type_named(value)
    if type is Type.U8 and type not in among:
        type = Type.BYTES
    if type is None or type not in among:
        name = getattr(value, "__name__", str(value))
        usable = dict.fromkeys(each.row.numpy for each in ELEMENTS if each in among)
        raise VyreError(f"{what} cannot be {name:.80}", "use one of " + ", ".join(usable))
    return type


def _type_named(value: Any) -> Type | None:
    if isinstance(value, str) and value in list(ELEMENTS):
        return Type(value)
    if isinstance(value, str) and value in TYPE_NAMED:
        return TYPE_NAMED[value]
    try:
        return None if value is None else type_of(np.dtype(value))
    except (TypeError, ValueError):
        return None
