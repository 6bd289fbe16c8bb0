"""The functions that formulas can call, and the limits that keep their values small."""

from collections.abc import Callable, Iterable
from functools import reduce
from itertools import accumulate, islice, zip_longest
from typing import Any

from vyre.spec import binary_polynomials, finite_fields
from vyre.spec.source import KernelError

RANK = 8
"""The axes that a kernel sees, once neighbours that can be walked as one are merged."""
_MAX_ITEMS = 4096
_MAX_BITS = 4096

Shape = tuple[int, ...]


def bounded(value: Any) -> Any:
    """Returns a result with any sequence as a tuple. Raises OverflowError if it is too large."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        value = tuple(islice(value, _MAX_ITEMS + 1))
    if isinstance(value, tuple | str) and len(value) > _MAX_ITEMS:
        raise OverflowError(f"over {_MAX_ITEMS} items")
    if isinstance(value, int) and value.bit_length() > _MAX_BITS:
        raise OverflowError(f"over {_MAX_BITS} bits")
    return value


def multiply(a: Any, b: int) -> Any:
    """Returns a product, or a repeated tuple."""
    if isinstance(a, int):
        return a * +b  # The + refuses a tuple, which a huge `a` would repeat.
    return a * min(b, _MAX_ITEMS + 1)


def power(base: int, exponent: int) -> int:
    """Returns a power. One that is too large raises OverflowError before it is computed."""
    if not 0 <= exponent * base.bit_length() <= 2 * _MAX_BITS:
        raise OverflowError("the power is negative or too large")
    return int(base**exponent)


def shift_left(value: int, count: int) -> int:
    """Returns a shifted integer. One that is too large raises OverflowError before it is made."""
    if count > _MAX_BITS:
        raise OverflowError(f"over {_MAX_BITS} bits")
    return value << count


def _product(a: int, b: int) -> Any:
    return bounded(a * +b)


def _axis_of(axis: int, ndim: int) -> int:
    if not -ndim <= axis < ndim:
        fix = f"pass one from {-ndim} to {ndim - 1}" if ndim else "pass an array that has axes"
        raise KernelError("axis", f"there is no axis {axis} among {ndim}", fix)
    return axis % ndim


def broadcast(*shapes: Shape) -> Shape | None:
    """Returns the shape that all the shapes broadcast to, or None if there is none."""
    axes = [{*each} - {1} for each in zip_longest(*map(reversed, shapes), fillvalue=1)]
    fits = all(len(each) < 2 for each in axes)
    return tuple(max(each, default=1) for each in reversed(axes)) if fits else None


def contiguous_strides(shape: Shape, within: Shape = ()) -> Shape:
    """Returns a shape's strides in elements, broadcast to the shape `within` if that is given."""
    steps = [*accumulate(reversed(shape), _product, initial=1)][-2::-1]
    own = [0 if extent == 1 else step for extent, step in zip(shape, steps, strict=True)]
    return (0,) * (len(within) - len(shape)) + tuple(own)


def merged_axes(extents: Shape, *strides: Shape) -> tuple[Shape, ...]:
    """Merges the neighbouring axes that are contiguous under all strides, innermost first."""
    axes: list[list[int]] = []
    for extent, *steps in reversed(list(zip(extents, *strides, strict=True))):
        if axes and steps == [axes[-1][0] * step for step in axes[-1][1:]]:
            axes[-1][0] = _product(axes[-1][0], extent)
        elif extent != 1:
            axes.append([extent, *steps])
    return tuple(tuple(axis[k] for axis in axes) for k in range(1 + len(strides)))


def _padded(values: Shape) -> Shape:
    if len(values) > RANK:
        problem = f"this needs {len(values)} axes that cannot be merged, and the limit is {RANK}"
        raise KernelError("rank", problem, "do it in several steps")
    return values + (0,) * (RANK - len(values))


def _span(start: int | None, stop: int | None, step: int | None, extent: int) -> Shape:
    """Returns the first index, the count and the step of a slice."""
    taken = range(extent)[start:stop:step]
    return taken.start if taken else 0, len(taken), taken.step if len(taken) > 1 else 1


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{each.__name__: each for each in (len, min, max, sum, all, any, abs, sorted, range, zip)},
    "axis_of": _axis_of,
    "strides": contiguous_strides,
    "merged": merged_axes,
    "padded": _padded,
    "span": _span,
    "enumerate": enumerate,
    "broadcast": broadcast,
    "is_prime": finite_fields.is_prime,
    "prime_factors": finite_fields.prime_factors,
    "nearest_divisors": finite_fields.nearest_divisors,
    "primitive_root": finite_fields.primitive_root,
    "primitive_element": finite_fields.primitive_element,
    "is_irreducible": binary_polynomials.is_irreducible,
    "least_irreducible": binary_polynomials.least_irreducible,
    "polynomial_divmod": binary_polynomials.divide,
    "hex": hex,
    "bit_length": int.bit_length,
    "prod": lambda values: reduce(_product, values, 1),
    "ceil_div": lambda a, b: -(-a // b),
}
