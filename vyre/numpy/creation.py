"""New Arrays, on the current backend."""

from typing import Any

import numpy as np

import vyre as xp
from vyre import Array
from vyre.array.namespace import arguments
from vyre.array.namespace.arguments import Shape
from vyre.array.namespace.data_type_functions import type_of
from vyre.calls.binding import explained
from vyre.calls.host_values import Operand, TypeLike
from vyre.errors import BadValue, LacksOption
from vyre.ir.types import INTEGERS
from vyre.numpy.originals import tied, viewed
from vyre.numpy.views import diagonal, main_diagonal

__all__ = [
    "arange",
    "array",
    "asarray",
    "ascontiguousarray",
    "copy",
    "copyto",
    "diag",
    "empty",
    "empty_like",
    "eye",
    "fill_diagonal",
    "full",
    "full_like",
    "identity",
    "indices",
    "ix_",
    "linspace",
    "logspace",
    "ones",
    "ones_like",
    "tril",
    "tril_indices",
    "triu",
    "triu_indices",
    "zeros",
    "zeros_like",
]

_Type = TypeLike | None


@explained
def asarray(a: Operand, dtype: _Type = None, *, copy: bool | None = None) -> Array:
    """Returns values as an Array. Unlike `vyre.asarray`, it truncates floats to an integer type.

    A NumPy array is copied, and neither it nor the copy can be written to while both exist.
    """
    if copy is not False and dtype is not None and _is_written_out(a):
        try:
            with np.errstate(over="ignore"):
                return xp.asarray(np.array(a, type_of(dtype).dtype))
        except (OverflowError, TypeError, ValueError) as error:
            problem = f"{a!r:.80} is no array of {dtype}: {str(error).rstrip('.')}"
            raise BadValue(problem, "pass numbers that fit, in rows of equal length") from None
    if copy is False:
        return xp.asarray(a, dtype, copy=False)
    given = xp.asarray(a, arguments.default_type(a))
    made = given if dtype is None else given.astype(dtype, copy=False)
    if made._is_scalar or (copy and made is given and _is_borrowed(given, a)):
        return xp.asarray(made, copy=True)
    return made if copy or made is not given else tied(made, a)


def _is_borrowed(made: Array, given: object) -> bool:
    """Returns whether a write to what `vyre.asarray` has made would show in what it was given."""
    return made is given or made._base._is_shared


def _is_written_out(a: object) -> bool:
    """Returns whether these are Python's numbers, by the first of them."""
    while isinstance(a, list | tuple) and a:
        a = a[0]
    return type(a) in (bool, int, float, complex, list, tuple, range)


@explained
def array(
    object: Operand, dtype: _Type = None, *, copy: bool | None = True, ndmin: int = 0
) -> Array:
    """Returns a copy of values as an Array, with at least `ndmin` axes."""
    made = asarray(object, dtype, copy=copy)
    return made if made.ndim >= ndmin else made[(None,) * (ndmin - made.ndim)]


@explained
def copy(a: Operand) -> Array:
    """Returns the same elements in memory of their own."""
    return asarray(a, copy=True)


@explained
def copyto(dst: Array, src: Operand, *, where: Operand = True) -> None:
    """Writes values to an Array, or to its elements under a mask. They must be of its kind."""
    if not isinstance(dst, Array):
        raise BadValue(f"copyto cannot write to a {type(dst).__name__}", "pass an Array")
    values: Any = src if type(src) in (int, float) else arguments.arrays((dst, src))[1]
    own = values.dtype if isinstance(values, Array) else xp.result_type(dst, values)
    if not np.can_cast(own, dst.dtype, "same_kind"):
        raise BadValue(f"an Array of {dst.dtype} cannot hold {own}", "convert with astype() first")
    if where is True:
        dst[...] = values
    else:
        dst[...] = xp.where(where, xp.full_like(dst, values), dst)


@explained
def ascontiguousarray(a: Operand, dtype: _Type = None) -> Array:
    """Returns an Array with at least one axis, copied unless its elements lie in order."""
    given = array(a, dtype, copy=None, ndmin=1)
    return given if given._is_contiguous() else given.copy()


@explained
def full(shape: Shape, fill_value: Operand, dtype: _Type = None) -> Array:
    """Returns an array with every element `fill_value`, which gives the default type."""
    return xp.full(shape, fill_value, dtype=dtype)


@explained
def zeros(shape: Shape, dtype: _Type = None) -> Array:
    """Returns an array of zeros, by default in float64."""
    return xp.zeros(shape, dtype=dtype)


@explained
def ones(shape: Shape, dtype: _Type = None) -> Array:
    """Returns an array of ones, by default in float64."""
    return xp.ones(shape, dtype=dtype)


@explained
def empty(shape: Shape, dtype: _Type = None) -> Array:
    """Returns an array of zeros, so that even a program which reads it too early is repeatable."""
    return xp.empty(shape, dtype=dtype)


@explained
def full_like(
    a: Operand, fill_value: Operand, dtype: _Type = None, *, shape: Shape | None = None
) -> Array:
    """Returns `fill_value` on the device of `a`, by default in its type and shape."""
    like = arguments.array(a)
    shape, dtype = like.shape if shape is None else shape, like.dtype if dtype is None else dtype
    return xp.full(shape, fill_value, dtype=dtype, device=like.device)


@explained
def zeros_like(a: Operand, dtype: _Type = None, *, shape: Shape | None = None) -> Array:
    """Returns zeros on the device of `a`, by default in its type and shape."""
    return full_like(a, 0, dtype, shape=shape)


@explained
def ones_like(a: Operand, dtype: _Type = None, *, shape: Shape | None = None) -> Array:
    """Returns ones on the device of `a`, by default in its type and shape."""
    return full_like(a, 1, dtype, shape=shape)


@explained
def empty_like(prototype: Operand, dtype: _Type = None, *, shape: Shape | None = None) -> Array:
    """Returns what `zeros_like` does."""
    return full_like(prototype, 0, dtype, shape=shape)


@explained
def arange(start: Any = None, stop: Any = None, step: Any = 1, dtype: _Type = None) -> Array:
    """Returns the numbers from `start` to before `stop`, or from 0 to before `start`."""
    first = 0 if start is None and stop is not None else start
    numbers = xp.arange(first, stop, step, dtype=dtype)
    if numbers._declared.type in INTEGERS and (step % 1 or (stop is not None and first % 1)):
        problem = "NumPy's arange truncates the start and the step first"
        raise LacksOption(problem, "pass whole ones, or convert the result with astype()")
    return numbers


@explained
def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: _Type = None,
) -> Any:
    """Returns `num` evenly spaced numbers, and with `retstep` their distance too."""
    if any(arguments.shape_of(each, "an end of linspace") for each in (start, stop)):
        raise LacksOption("linspace takes no arrays as its ends", "stack a call for each pair")
    numbers = xp.linspace(start, stop, num, dtype=dtype, endpoint=endpoint)
    if not retstep:
        return numbers
    return numbers, (stop - start) / (num - endpoint) if num > endpoint else xp.nan


@explained
def logspace(
    start: Any, stop: Any, num: int = 50, endpoint: bool = True, base: float = 10.0
) -> Array:
    """Returns `base` to each power that `linspace` gives."""
    return xp.pow(base, linspace(start, stop, num, endpoint))


@explained
def eye(N: int, M: int | None = None, k: int = 0, dtype: _Type = None) -> Array:
    """Returns a matrix with ones on diagonal `k`, and zeros elsewhere."""
    return xp.eye(N, M, k=k, dtype=dtype)


@explained
def identity(n: int, dtype: _Type = None) -> Array:
    """Returns the identity matrix."""
    return xp.eye(n, dtype=dtype)


@explained
def tril(m: Operand, k: int = 0) -> Array:
    """Returns each matrix with zeros above diagonal `k`."""
    return xp.tril(m, k=k)


@explained
def triu(m: Operand, k: int = 0) -> Array:
    """Returns each matrix with zeros below diagonal `k`."""
    return xp.triu(m, k=k)


@explained
def diag(v: Operand, k: int = 0) -> Array:
    """Returns `diagonal` `k` of a matrix, or the matrix that has a vector there."""
    if (given := viewed(v)).ndim == 2:
        return diagonal(given, k)
    if given.ndim != 1:
        raise BadValue(f"diag got an array of {given.ndim} axes", "pass a vector or a matrix")
    matrix = zeros_like(given, shape=(len(given) + abs(k),) * 2)
    main_diagonal(matrix[max(-k, 0) :, max(k, 0) :])[...] = given
    return matrix


@explained
def fill_diagonal(a: Array, val: Operand) -> None:
    """Writes a number, or one for each row, to the diagonal of a matrix."""
    if not (isinstance(a, Array) and a.ndim == 2):
        raise BadValue("fill_diagonal writes to an Array of two axes", "pass one")
    main_diagonal(a)[...] = val


@explained
def indices(dimensions: Shape, dtype: _Type = None) -> Array:
    """Returns for each axis of a shape the position of every element along it."""
    lines = (xp.arange(each, dtype=dtype) for each in arguments.integers(dimensions, "an extent"))
    return xp.stack(xp.meshgrid(*lines, indexing="ij"))


@explained
def tril_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Array, ...]:
    """Returns the rows and the columns of the elements on and below diagonal `k`."""
    return xp.nonzero(tril(ones((n, n if m is None else m), bool), k))


@explained
def triu_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Array, ...]:
    """Returns the rows and the columns of the elements on and above diagonal `k`."""
    return xp.nonzero(triu(ones((n, n if m is None else m), bool), k))


@explained
def ix_(*args: Operand) -> tuple[Array, ...]:
    """Returns vectors of positions, or masks, as an index that picks every combination of them."""
    given = arguments.arrays(args)
    lines = [xp.nonzero(x)[0] if x.dtype == bool or not x.size else x for x in given]
    return tuple(
        x.reshape(*[1] * k, len(x), *[1] * (len(lines) - 1 - k)) for k, x in enumerate(lines)
    )
