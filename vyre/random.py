"""Random numbers that are the same on every device, since each is a function of a counter."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from vyre.array.array import Array, Device, asarray
from vyre.array.namespace import arguments
from vyre.array.namespace.arguments import Shape, arrays, copied, tensor
from vyre.array.namespace.data_type_functions import type_of
from vyre.array.namespace.manipulation_functions import broadcast_shapes, concat, take
from vyre.array.namespace.sorting_functions import argsort
from vyre.array.operators import operate
from vyre.backends import selection
from vyre.calls.binding import explained
from vyre.calls.host_values import Operand, TypeLike
from vyre.errors import BadValue, LacksName
from vyre.ir import Type
from vyre.ir.types import INTEGERS, REALS

__all__ = ["Generator"]
_SLACK = 2.0**-12
"""How far chances may add up from 1. Those that were worked out in float32 pass."""


class Generator:
    """Draws from Philox under a key of up to 128 bits, on `device` or else the current backend.

    A shape may also be given as `size`, as in NumPy. With neither, a draw is one element.
    """

    def __init__(self, key: int, *, device: Device | None = None) -> None:
        if not isinstance(key, int | np.integer) or not 0 <= key < 1 << 128:
            raise BadValue(f"the key cannot be {key!r:.80}", "pass an integer from 0 to 2^128 - 1")
        self._key, self._device = np.array(divmod(int(key), 1 << 64)[::-1], np.uint64), device
        self._used = 0
        self._half_used: int | None = None
        """The position of the word whose high half the next 32-bit draw takes."""

    @explained
    def random(
        self, shape: Shape | None = None, dtype: TypeLike = "float64", *, size: Shape | None = None
    ) -> Array:
        """Returns floats from 0 to below 1, which are those of NumPy's generator on Philox."""
        extents, type = _shape(shape, size), _real(dtype)
        draw = self._halves if type is Type.F32 else self._words
        spare = type.bits - type.fraction_bits - 1
        whole = (draw(math.prod(extents)) >> spare).astype(type)
        return (whole * 2.0 ** (spare - type.bits)).reshape(extents)

    @explained
    def integers(
        self,
        low: int,
        high: int | None = None,
        shape: Shape | None = None,
        dtype: TypeLike = "int64",
        endpoint: bool = False,
        *,
        size: Shape | None = None,
    ) -> Array:
        """Returns integers from `low` to below `high`, or from 0 to below `low`.

        With `endpoint`, the upper bound may be drawn too. Each takes 128 bits, so that no value is
        more likely than another by over one part in 2^64. Raises ValueError for an empty range.
        """
        first, last = arguments.integers((0, low) if high is None else (low, high), "a bound")
        last -= not endpoint
        extents, type = _shape(shape, size), type_of(dtype)
        if type not in INTEGERS or not type.min <= first <= last <= type.max:
            problem = f"there are no integers of {type.dtype} from {first} to {last}"
            raise BadValue(problem, "pass a range that is not empty, and a dtype that holds it")
        words, count = self._words(2 * math.prod(extents)), last - first + 1
        drawn, fine = words[::2], words[1::2]
        if count < 1 << 64:
            fraction = drawn * count
            carries = fraction + tensor("mul_hi", fine, count) < fraction
            drawn = tensor("mul_hi", drawn, count) + carries
        return (drawn + Type.U64.wrap(first)).astype(type, copy=False).reshape(extents)

    @explained
    def normal(
        self,
        loc: Any = 0.0,
        scale: Any = 1.0,
        shape: Shape | None = None,
        dtype: TypeLike = "float64",
        *,
        size: Shape | None = None,
    ) -> Array:
        """Returns floats with the mean `loc` and the standard deviation `scale`."""
        extents, type = _shape(shape, size), _real(dtype)
        if shape is None and size is None:
            extents = _common_shape(loc, scale)
        pairs = self.random((math.prod(extents), 2))
        radii = tensor("sqrt", -2 * tensor("log", (1 - pairs[:, 0]).astype(type, copy=False)))
        angles = (pairs[:, 1] * math.tau).astype(type, copy=False)
        drawn = (radii * tensor("cos", angles)).reshape(extents)
        drawn *= scale
        drawn += loc
        return drawn

    @explained
    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Shape | None = None) -> Array:
        """Returns `low + (high - low) * u` for draws u of `random`, as NumPy does."""
        extents = _common_shape(low, high) if size is None else size
        drawn = self.random(extents)
        drawn *= operate("sub", asarray(high, "float64", device=drawn.device), low)
        drawn += low
        return drawn

    @explained
    def standard_normal(self, size: Shape | None = None, dtype: TypeLike = "float64") -> Array:
        """Returns `normal` with the mean 0 and the standard deviation 1."""
        return self.normal(size=size, dtype=dtype)

    @explained
    def exponential(self, scale: Any = 1.0, size: Shape | None = None) -> Array:
        """Returns `-log1p(-u) * scale` for draws u of `random`."""
        drawn = -tensor("log1p", -self.random(_common_shape(scale) if size is None else size))
        drawn *= scale
        return drawn

    @explained
    def choice(
        self, a: Operand, size: Shape | None = None, replace: bool = True, p: Operand | None = None
    ) -> Array:
        """Returns integers below `a`, or parts of `a` along its first axis.

        `p` has the chance of each, and needs `replace`. Without `replace`, none is drawn twice.
        """
        given = None if isinstance(a, int | np.integer) else asarray(a, device=self._device)
        (count,), extents = (
            arguments.integers(a if given is None else len(given), "a count"),
            _shape(None, size),
        )
        if replace and p is not None:
            picks = self._weighted(count, extents, p)
        elif replace:
            picks = self.integers(count, size=extents)
        elif p is None and math.prod(extents) <= count:
            picks = copied(self.permutation(count)[: math.prod(extents)].reshape(extents))
        else:
            problem = f"{math.prod(extents)} of {count} cannot be drawn so without replacement"
            raise BadValue(problem, "leave out p, and ask for no more than there are")
        return picks if given is None else take(given, picks, axis=0)

    def _weighted(self, count: int, extents: Shape, p: Operand) -> Array:
        drawn = self.random(extents)
        chances = asarray(p, "float64", device=drawn.device)
        if chances.shape != (count,) or (chances < 0).any() or not abs(chances.sum() - 1) < _SLACK:
            raise BadValue(f"p is not {count} chances", "pass numbers from 0 up that add up to 1")
        ends = chances.cumsum()
        return (ends / ends[-1]).searchsorted(drawn, "right")

    @explained
    def shuffle(self, x: Array, axis: int = 0) -> None:
        """Puts the parts of an Array along an axis in a random order, in place."""
        if not isinstance(x, Array):
            raise BadValue(f"a {type(x).__name__} cannot be shuffled in place", "pass an Array")
        x[...] = self.permutation(x, axis)

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            raise _lacking(f"a Generator has no {name}")

    @explained
    def permutation(self, x: Operand, axis: int = 0) -> Array:
        """Returns in a random order the integers below x, or the parts of x along an axis."""
        if isinstance(x, int | np.integer):
            return argsort(self._words(int(x)))
        given = x if isinstance(x, Array) else asarray(x, device=self._device)
        count = given.shape[arguments.axis_of(axis, given.ndim)]
        with selection.on(given.device):
            return take(*arrays((given, self.permutation(count))), axis=axis)

    def _words_from(self, first: int, count: int) -> Array:
        counter, skipped = divmod(first, 4)
        key = asarray(self._key, device=self._device)
        return tensor("philox", key, counter, (skipped + count + 3) // 4)[skipped : skipped + count]

    def _words(self, count: int) -> Array:
        if count < 0:
            raise BadValue(f"there cannot be {count} elements", "pass extents from 0 up")
        words = self._words_from(self._used, count)
        self._used += count
        return words

    def _halves(self, count: int) -> Array:
        """Returns 32-bit words, the low half of each first. A last high half is kept for later."""
        kept = []
        if count and self._half_used is not None:
            kept, count = [self._words_from(self._half_used, 1) >> 32], count - 1
            self._half_used = None
        words = self._words((count + 1) // 2)
        if count % 2:
            self._half_used = self._used - 1
        halves = (words[:, None] >> np.array([0, 32], np.uint64)).reshape(-1)[:count]
        return (concat([*kept, halves]) if kept else halves).astype(Type.U32)


def _lacking(problem: str) -> AttributeError:
    fix = "use a method of vyre.random.Generator(seed), or pass NumPy's draws to vyre.asarray()"
    return LacksName(problem, fix)


if not TYPE_CHECKING:

    def __getattr__(name):
        raise _lacking(f"vyre.random has no {name}")


def _shape(shape: Shape | None, size: Shape | None) -> tuple[int, ...]:
    given = size if shape is None else shape
    return () if given is None else arguments.integers(given, "an extent")


def _common_shape(*parameters: Any) -> tuple[int, ...]:
    return broadcast_shapes(*(arguments.shape_of(each, "a parameter") for each in parameters))


def _real(dtype: TypeLike) -> Type:
    if (type := type_of(dtype)) not in REALS:
        raise BadValue(f"floats cannot be drawn in {type.dtype}", "use float32 or float64")
    return type
