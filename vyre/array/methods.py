"""The methods of Array that NumPy's arrays have too. Each is a function of the namespace."""

from collections.abc import Sequence
from importlib import import_module
from types import ModuleType
from typing import Any, Self, cast

from vyre.array import writing
from vyre.calls.binding import explained
from vyre.calls.host_values import Operand, TypeLike
from vyre.calls.resident import Resident
from vyre.calls.signatures import remembering
from vyre.errors import BadValue, LacksName

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
_Axes = int | Sequence[int] | None


class Methods(Resident):
    """An Array's reductions, and its other shorthands."""

    __slots__ = ()

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        """Returns the module `vyre`. Raises ValueError for an unknown version of the standard."""
        if api_version not in (None, *API_VERSIONS):
            problem = f"vyre has no version {api_version!r} of the Array API standard"
            raise BadValue(problem, "use one of " + ", ".join(API_VERSIONS))
        return import_module("vyre")

    def _function(self, name: str, *args: object, **named: object) -> Self:
        """A NumPy array's own method may round otherwise, so its stand-in does not answer."""
        self._defer_to_host()
        result: Self = getattr(self.__array_namespace__(), name)(self, *args, **named)
        return result

    def _as_numpy(self, name: str, *args: object, **named: object) -> Self:
        self._defer_to_host()
        result: Self = getattr(import_module("vyre.numpy"), name)(self, *args, **named)
        return result

    def _flat(self, axis: int | None) -> Self:
        return self.ravel() if axis is None else self

    @remembering
    def sum(
        self, axis: _Axes = None, dtype: TypeLike | None = None, *, keepdims: bool = False
    ) -> Self:
        """Returns `vyre.sum` of it."""
        return self._function("sum", axis=axis, dtype=dtype, keepdims=keepdims)

    @remembering
    def prod(
        self, axis: _Axes = None, dtype: TypeLike | None = None, *, keepdims: bool = False
    ) -> Self:
        """Returns `vyre.prod` of it."""
        return self._function("prod", axis=axis, dtype=dtype, keepdims=keepdims)

    @remembering
    def mean(
        self, axis: _Axes = None, dtype: TypeLike | None = None, *, keepdims: bool = False
    ) -> Self:
        """Returns `vyre.mean` of it, converted to `dtype` first."""
        return self._as_numpy("mean", axis, dtype, keepdims=keepdims)

    @remembering
    def max(self, axis: _Axes = None, *, keepdims: bool = False) -> Self:
        """Returns `vyre.max` of it."""
        return self._function("max", axis=axis, keepdims=keepdims)

    @remembering
    def min(self, axis: _Axes = None, *, keepdims: bool = False) -> Self:
        """Returns `vyre.min` of it."""
        return self._function("min", axis=axis, keepdims=keepdims)

    @remembering
    def all(self, axis: _Axes = None, *, keepdims: bool = False) -> Self:
        """Returns `vyre.all` of it."""
        return self._function("all", axis=axis, keepdims=keepdims)

    @remembering
    def any(self, axis: _Axes = None, *, keepdims: bool = False) -> Self:
        """Returns `vyre.any` of it."""
        return self._function("any", axis=axis, keepdims=keepdims)

    @remembering
    def argmax(self, axis: int | None = None, *, keepdims: bool = False) -> Self:
        """Returns `vyre.argmax` of it."""
        return self._function("argmax", axis=axis, keepdims=keepdims)

    @remembering
    def argmin(self, axis: int | None = None, *, keepdims: bool = False) -> Self:
        """Returns `vyre.argmin` of it."""
        return self._function("argmin", axis=axis, keepdims=keepdims)

    @remembering
    def var(
        self,
        axis: _Axes = None,
        dtype: TypeLike | None = None,
        *,
        ddof: float = 0,
        keepdims: bool = False,
    ) -> Self:
        """Returns `vyre.var` of it, with `ddof` as the correction."""
        return self._as_numpy("var", axis, dtype, ddof=ddof, keepdims=keepdims)

    @remembering
    def std(
        self,
        axis: _Axes = None,
        dtype: TypeLike | None = None,
        *,
        ddof: float = 0,
        keepdims: bool = False,
    ) -> Self:
        """Returns `vyre.std` of it, with `ddof` as the correction."""
        return self._as_numpy("std", axis, dtype, ddof=ddof, keepdims=keepdims)

    @remembering
    def cumsum(self, axis: int | None = None, dtype: TypeLike | None = None) -> Self:
        """Returns `vyre.cumulative_sum` of it. With no axis, it is flattened first."""
        return self._flat(axis)._function("cumulative_sum", axis=axis, dtype=dtype)

    @remembering
    def cumprod(self, axis: int | None = None, dtype: TypeLike | None = None) -> Self:
        """Returns `vyre.cumulative_prod` of it. With no axis, it is flattened first."""
        return self._flat(axis)._function("cumulative_prod", axis=axis, dtype=dtype)

    @remembering
    def argsort(
        self, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None
    ) -> Self:
        """Returns `vyre.argsort` of it. It is stable, and with the axis None, flat."""
        return self._flat(axis)._function("argsort", axis=axis or 0)

    @remembering
    def clip(self, min: Operand | None = None, max: Operand | None = None) -> Self:
        """Returns `vyre.clip` of it."""
        return self._function("clip", min, max)

    @remembering
    def round(self, decimals: int = 0) -> Self:
        """Returns it rounded to so many decimal places, as NumPy rounds."""
        return self._as_numpy("round", decimals)

    def __round__(self, ndigits: int | None = None) -> Any:
        self._defer_to_host()
        return round(self._real_item()) if ndigits is None else self.round(ndigits)

    def __trunc__(self) -> int:
        return int(self)

    @remembering
    def conj(self) -> Self:
        """Returns `vyre.conj` of it."""
        return self._function("conj")

    conjugate = conj

    @explained
    def dot(self, other: Operand, /) -> Self:
        """Returns `vyre.numpy.dot` of it and another array."""
        return self._as_numpy("dot", other)

    @explained
    def diagonal(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Self:
        """Returns a read-only view of a diagonal of the matrices in two axes."""
        return self._as_numpy("diagonal", offset, axis1, axis2)

    @explained
    def trace(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Self:
        """Returns the sum of a diagonal of the matrices in two axes."""
        return self._as_numpy("trace", offset, axis1, axis2)

    @explained
    def take(self, indices: Operand, axis: int | None = None) -> Self:
        """Returns its parts at some positions along an axis, or in the flat array."""
        return self._as_numpy("take", indices, axis)

    @explained
    def swapaxes(self, axis1: int, axis2: int) -> Self:
        """Returns a view with two axes swapped."""
        return self._as_numpy("swapaxes", axis1, axis2)

    @explained
    def searchsorted(self, v: Operand, side: str = "left", sorter: Operand | None = None) -> Self:
        """Returns `vyre.searchsorted` of it and v."""
        return self._as_numpy("searchsorted", v, side, sorter)

    def nonzero(self) -> tuple[Self, ...]:
        """Returns `vyre.nonzero` of it."""
        return cast("tuple[Self, ...]", self._function("nonzero"))

    @explained
    def sort(self, axis: int = -1, kind: str | None = None, *, stable: bool | None = None) -> None:
        """Sorts it in place along an axis."""
        writing.assign(self, self._function("sort", axis=axis))

    @explained
    def fill(self, value: Operand) -> None:
        """Writes a value to every element."""
        self._defer_to_host()
        writing.assign(self, value)

    def tobytes(self) -> bytes:
        """Waits for the array, and returns the bytes of its elements in order."""
        self._defer_to_host()
        return bytes(self)

    @property
    def itemsize(self) -> int:
        """The bytes that one element takes."""
        return self.dtype.itemsize

    @explained
    def repeat(self, repeats: Operand, axis: int | None = None) -> Self:
        """Returns `vyre.repeat` of it."""
        return self._function("repeat", repeats, axis=axis)

    @remembering
    def squeeze(self, axis: _Axes = None) -> Self:
        """Returns a view without some axes of one element, by default all."""
        return self._function("squeeze", axis)

    @explained
    def ravel(self) -> Self:
        """Returns its elements along one axis, as a view only if it is contiguous."""
        return self._function("reshape", -1, copy=not self._is_contiguous() or None)

    @remembering
    def flatten(self) -> Self:
        """Returns a copy of its elements along one axis."""
        return self._function("reshape", -1, copy=True)

    @remembering
    def transpose(self, *axes: Any) -> Self:
        """Returns a view with the axes in the order given, or by default reversed."""
        order = axes[0] if len(axes) == 1 else axes or None
        return self._function("permute_dims", range(self.ndim)[::-1] if order is None else order)

    @property
    @remembering
    def mT(self) -> Self:
        """A view with the last two axes swapped. Raises ValueError if it has fewer."""
        return self._function("moveaxis", -2, -1)


def _lacking(name: str, fix: str) -> property:
    def refuse(array: Methods) -> None:
        array._defer_to_host()
        raise LacksName(f"an Array has no {name}", fix)

    return property(refuse)


LACKING = {
    **dict.fromkeys(
        """base byteswap ctypes data dump dumps flags getfield setfield setflags strides tofile
        view""".split(),
        "use that of its copy on the host, .numpy()",
    ),
    **dict.fromkeys(("argpartition", "partition"), "use that function of vyre.numpy"),
    **dict.fromkeys(("choose", "compress", "put"), "index it, as in x[positions]"),
    "flat": "use .ravel(), or .reshape(-1)",
    "resize": "use .reshape()",
}
"""The other attributes of NumPy's arrays. A `__getattr__` would slow every other access."""
for _name, _fix in LACKING.items():
    setattr(Methods, _name, _lacking(_name, _fix))
