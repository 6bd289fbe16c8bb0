"""`r_`, `c_` and `mgrid`, which build arrays from what is written between brackets."""

from collections.abc import Callable
from typing import Any

import vyre as xp
from vyre import Array
from vyre.errors import BadValue, LacksOption
from vyre.numpy.creation import arange, linspace
from vyre.numpy.shapes import column_stack
from vyre.numpy.views import atleast_1d

__all__ = ["c_", "mgrid", "r_"]


class _Indexed:
    """Calls a function with its index."""

    def __init__(self, function: Callable[[Any], Array]) -> None:
        self._function, self.__doc__ = function, function.__doc__

    def __getitem__(self, key: Any) -> Array:
        return self._function(key)


def _numbers(item: object) -> Array:
    """Returns the numbers of a slice. An imaginary step is their count, and includes the stop."""
    if not isinstance(item, slice):
        raise BadValue(f"{item!r:.80} is no range", "write start:stop:step, or start:stop:5j")
    start, step = 0 if item.start is None else item.start, 1 if item.step is None else item.step
    if item.stop is None:
        raise BadValue("a range has no stop", "write start:stop")
    if isinstance(step, complex):
        spaced: Array = linspace(start, item.stop, int(abs(step)))
        return spaced
    return arange(start, item.stop, step)


def _parts(key: Any) -> list[Array]:
    """Returns each item in the common type, to which Python's numbers adapt."""
    written = key if isinstance(key, tuple) else (key,)
    items = [_numbers(x) if isinstance(x, slice) else x for x in written]
    if any(isinstance(each, str) for each in items):
        raise LacksOption("r_ and c_ take no directive", "use concatenate() or stack()")
    given = [x if type(x) in (bool, int, float, complex) else atleast_1d(x) for x in items]
    types = [x for x in given if isinstance(x, Array)] or [*map(xp.asarray, given)]
    dtype = xp.result_type(*types, *given)
    device = types[0].device
    return [atleast_1d(xp.asarray(each, dtype, device=device)) for each in given]


def _rows(key: Any) -> Array:
    """`r_[0, x, 1:4]` joins numbers, arrays and ranges along the first axis."""
    return xp.concat(_parts(key))


def _columns(key: Any) -> Array:
    """`c_[x, y]` joins vectors as columns, and matrices side by side."""
    parts = _parts(key)
    if any(each.ndim > 2 for each in parts):
        raise LacksOption("c_ takes vectors and matrices", "use concatenate(parts, axis=-1)")
    return column_stack(parts)


def _grid(key: Any) -> Array:
    """`mgrid[0:2, 0:1:5j]` has for each range its value at every point of the grid."""
    if not isinstance(key, tuple):
        return _numbers(key)
    return xp.stack(xp.meshgrid(*map(_numbers, key), indexing="ij"))


r_, c_, mgrid = _Indexed(_rows), _Indexed(_columns), _Indexed(_grid)
