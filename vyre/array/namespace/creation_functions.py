"""New Arrays. Each is filled on its device, which is `device` or else the current backend."""

import math
from numbers import Complex, Real
from typing import Any, Literal

from vyre.array import writing
from vyre.array.array import Array, Device, asarray
from vyre.array.complex_numbers import call_complex_op
from vyre.array.namespace.arguments import Shape, array, arrays, integers, tensor
from vyre.array.namespace.data_type_functions import type_of
from vyre.backends.selection import on
from vyre.calls.binding import explained
from vyre.calls.host_values import Operand, TypeLike
from vyre.errors import BadValue
from vyre.ir import Type
from vyre.ir.types import INTEGERS


def _progression(start: Any, step: Any, count: int, type: Type) -> Array:
    """Returns `start + i * step`, worked out in I64 or F64."""
    if not all(isinstance(each, int) for each in (start, step)):
        wide, start, step = Type.F64, float(start), float(step)
    else:
        wide, start, step = Type.I64, Type.I64.wrap(start), Type.I64.wrap(step)
    return tensor("arange", asarray(start, wide), step, count).astype(type, copy=False)


def positions(count: int, like: Array) -> Array:
    """Returns the integers from 0 to before `count`, on the device of another Array."""
    with on(like.device):
        return _progression(0, 1, count, Type.I64)


def _number(given: Any, function: str, kind: type) -> Any:
    """Returns a Python number of a kind, which may have come as an array with no axes."""
    number = given.item() if getattr(given, "shape", None) == () else given
    if not isinstance(number, kind):
        raise BadValue(f"{function} got {given!r:.80}", f"pass a {kind.__name__.lower()} number")
    return number


@explained
def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: TypeLike | None = None,
    device: Device | None = None,
) -> Array:
    """Returns the numbers from `start` to before `stop`, `step` apart, or from 0 to before `start`.

    Raises ValueError if they are endless, or if an integer type does not hold them.
    """
    given = (0, start, step) if stop is None else (start, stop, step)
    numbers = [_number(each, "arange", Real) for each in given]
    first, end, apart = numbers
    is_whole = all(isinstance(each, int) for each in numbers)
    if not (apart and (is_whole or math.isfinite((end - first) / apart))):
        raise BadValue(f"steps of {step} from {first} never reach {end}", "pass a finite range")
    count: int = max(-((first - end) // apart) if is_whole else math.ceil((end - first) / apart), 0)
    if math.inf in (apart, -apart):
        count, apart = int((end - first) * apart > 0), 0.0
    type = type_of(dtype if dtype is not None else Type.I64 if is_whole else Type.F64)
    ends = [first, first + (count - 1) * apart] if count else []
    if type in INTEGERS and not all(type.min <= int(each) <= type.max for each in ends):
        problem = f"{type.dtype} does not hold the numbers from {ends[0]} to {ends[1]}"
        raise BadValue(problem, "pass a wider dtype")
    if type.part.floating and not all(Type.I64.min <= each <= Type.I64.max for each in ends):
        first = float(first)
    with on(device):
        return _progression(first, apart, count, type)


@explained
def linspace(
    start: complex,
    stop: complex,
    /,
    num: int,
    *,
    dtype: TypeLike | None = None,
    device: Device | None = None,
    endpoint: bool = True,
) -> Array:
    """Returns `num` evenly spaced numbers from `start`. With `endpoint`, the last is `stop`."""
    ends = [_number(each, "linspace", Complex) for each in (start, stop)]
    first, last = map(complex, ends)
    with on(device):
        numbers = _spaced(first.real, last.real, num, endpoint)
        if any(isinstance(each, complex) for each in ends):
            numbers = call_complex_op(
                "join", numbers, _spaced(first.imag, last.imag, num, endpoint)
            )
        type = numbers._declared.type if dtype is None else type_of(dtype)
        return (tensor("floor", numbers) if type in INTEGERS else numbers).astype(type, copy=False)


def _spaced(start: float, stop: float, count: int, endpoint: bool) -> Array:
    numbers = _progression(start, (stop - start) / max(count - endpoint, 1), count, Type.F64)
    if endpoint and count > 1:
        numbers[-1] = stop
    return numbers


@explained
def full(
    shape: Shape,
    fill_value: Operand,
    *,
    dtype: TypeLike | None = None,
    device: Device | None = None,
) -> Array:
    """Returns an array of a shape, with every element `fill_value`. That gives the default type."""
    with on(device):
        if dtype is not None:
            fill_value = writing.converted(fill_value, type_of(dtype))
        filled = tensor("broadcast", asarray(fill_value), integers(shape, "an extent"))
        return asarray(filled, copy=True)


@explained
def zeros(shape: Shape, *, dtype: TypeLike | None = None, device: Device | None = None) -> Array:
    """Returns an array of zeros, by default in float64."""
    return full(shape, 0.0, dtype=dtype, device=device)


@explained
def ones(shape: Shape, *, dtype: TypeLike | None = None, device: Device | None = None) -> Array:
    """Returns an array of ones, by default in float64."""
    return full(shape, 1.0, dtype=dtype, device=device)


@explained
def empty(shape: Shape, *, dtype: TypeLike | None = None, device: Device | None = None) -> Array:
    """Returns an array of zeros, so that even a program which reads it too early is repeatable."""
    return zeros(shape, dtype=dtype, device=device)


@explained
def full_like(
    x: Operand,
    /,
    fill_value: Operand,
    *,
    dtype: TypeLike | None = None,
    device: Device | None = None,
) -> Array:
    """Returns `fill_value` in the shape of x, and by default in its type and on its device."""
    like = array(x)
    dtype, device = like.dtype if dtype is None else dtype, device or like.device
    return full(like.shape, fill_value, dtype=dtype, device=device)


@explained
def zeros_like(
    x: Operand, /, *, dtype: TypeLike | None = None, device: Device | None = None
) -> Array:
    """Returns zeros in the shape of x, and by default in its type and on its device."""
    return full_like(x, 0, dtype=dtype, device=device)


@explained
def ones_like(
    x: Operand, /, *, dtype: TypeLike | None = None, device: Device | None = None
) -> Array:
    """Returns ones in the shape of x, and by default in its type and on its device."""
    return full_like(x, 1, dtype=dtype, device=device)


@explained
def empty_like(
    x: Operand, /, *, dtype: TypeLike | None = None, device: Device | None = None
) -> Array:
    """Returns what `zeros_like` does."""
    return zeros_like(x, dtype=dtype, device=device)


def _diagonals(rows: int, columns: int, k: int) -> tuple[Array, Array]:
    """Returns for each row the column of diagonal `k`, and the number of each column."""
    shifted = _progression(min(max(k, -rows), columns), 1, rows, Type.I64)
    return shifted[:, None], _progression(0, 1, columns, Type.I64)


@explained
def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: TypeLike | None = None,
    device: Device | None = None,
) -> Array:
    """Returns a matrix with ones on diagonal `k`, which counts upwards, and zeros elsewhere."""
    with on(device):
        diagonal, columns = _diagonals(n_rows, n_rows if n_cols is None else n_cols, k)
        return (diagonal == columns).astype(Type.F64 if dtype is None else dtype)


def _triangle(x: Array, k: int, comparison: str) -> Array:
    if x.ndim < 2:
        raise BadValue(f"an array of {x.ndim} axes has no triangle", "pass matrices")
    with on(x.device):
        diagonal, columns = _diagonals(x.shape[-2], x.shape[-1], k)
    return tensor("where", tensor(comparison, columns, diagonal), x, False)


@explained
def tril(x: Operand, /, *, k: int = 0) -> Array:
    """Returns each matrix of x with zeros above diagonal `k`."""
    return _triangle(array(x), k, "le")


@explained
def triu(x: Operand, /, *, k: int = 0) -> Array:
    """Returns each matrix of x with zeros below diagonal `k`."""
    return _triangle(array(x), k, "ge")


@explained
def meshgrid(*vectors: Operand, indexing: Literal["xy", "ij"] = "xy") -> tuple[Array, ...]:
    """Returns each vector, repeated along the axes of the others. "xy" swaps the first two axes."""
    if indexing not in ("xy", "ij"):
        raise BadValue(f"indexing cannot be {indexing!r}", 'use "xy" or "ij"')
    given, axes = arrays(vectors), [*range(len(vectors))]
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    shape = tuple(given[axis].size for axis in axes)
    lines = (
        x.reshape(x.size, *[1] * (len(axes) - 1 - k)) for x, k in zip(given, axes, strict=True)
    )
    return tuple(tensor("broadcast", each, shape).copy() for each in lines)
