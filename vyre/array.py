"""Array: values that stay on a backend. Its operators are the ops of `ops.tensor`."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from vyre.backends import selection
from vyre.errors import VyreError
from vyre.ir import Type
from vyre.ir.floats import is_float
from vyre.runtime.graph import Meta
from vyre.runtime.resident import Resident
from vyre.runtime.spec import OpSpec
from vyre.runtime.storage import Storage
from vyre.runtime.values import (
    TYPE_OF,
    Operand,
    TypeLike,
    as_type,
    flat_bytes,
    host_value,
    natural_type,
)

_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_Binary = Callable[["Array", Operand], "Array"]


def _tensor(name: str) -> OpSpec:
    # Loaded late, so that `vyre generate` can run while the generated package is missing.
    import vyre_ops

    return vyre_ops.get(f"tensor.{name}", version=1)


def _operate(name: str, array: "Array", *others: Operand, reflected: bool = False) -> "Array":
    """NumPy's values, or an error where NumPy would give them another type."""
    op = _tensor(name)
    if name == "div" and not is_float(array.dtype):
        problem = "`/` would turn integers into floats"
        raise VyreError(problem, "use // to round down, or convert with astype('float32')")
    if TYPE_OF.get(array.dtype) not in op.types["T"]:
        problem = f"the operator {name} does not take an Array of {array.dtype}"
        raise VyreError(problem, "convert it with astype()")
    for other in others:
        operand = other if isinstance(other, Resident) else host_value(other, "the other operand")
        weak = not isinstance(operand, Resident) and operand.weak
        adapts = weak and (array.dtype != np.bool or name in ("eq", "ne"))
        if operand.dtype != array.dtype and not adapts:
            problem = f"the operator {name} is given {array.dtype} and {operand.dtype}"
            raise VyreError(problem, "convert one operand with astype()")
    if name in _COMPARISONS and isinstance(number := others[0], int) and array.dtype.kind != "f":
        type = TYPE_OF[array.dtype]
        if not type.min <= number <= type.max:
            # Every element compares with it as zero does, so any test that is that constant serves.
            op, others = _tensor("eq" if getattr(operator, name)(0, number) else "ne"), (array,)
    result: Array = op(*others, array) if reflected else op(array, *others)
    return result


def _is_dtype(wanted: TypeLike, dtype: np.dtype[Any]) -> bool:
    """An Array may hold int8 already, though none can be converted to it."""
    if wanted in (np.int8, "int8", np.dtype(np.int8)) and dtype == np.int8:
        return True
    return as_type(wanted, "the type of an Array").dtype == dtype


def _binary(name: str, *, reflected: bool = False) -> _Binary:
    return lambda array, other: _operate(name, array, other, reflected=reflected)


class Array(Resident):
    """An immutable array on a backend. `vyre.asarray` and ops make them.

    Ops on Arrays only queue work. `.numpy()`, `np.asarray` and `.item()` wait for it.
    """

    __slots__ = ()
    __array_priority__ = 100.0

    __add__, __radd__ = _binary("add"), _binary("add", reflected=True)
    __sub__, __rsub__ = _binary("sub"), _binary("sub", reflected=True)
    __mul__, __rmul__ = _binary("mul"), _binary("mul", reflected=True)
    __truediv__, __rtruediv__ = _binary("div"), _binary("div", reflected=True)
    __floordiv__, __rfloordiv__ = _binary("floor_div"), _binary("floor_div", reflected=True)
    __mod__, __rmod__ = _binary("mod"), _binary("mod", reflected=True)
    __pow__, __rpow__ = _binary("pow"), _binary("pow", reflected=True)
    __and__, __rand__ = _binary("and"), _binary("and", reflected=True)
    __or__, __ror__ = _binary("or"), _binary("or", reflected=True)
    __xor__, __rxor__ = _binary("xor"), _binary("xor", reflected=True)
    __lshift__, __rlshift__ = _binary("shl"), _binary("shl", reflected=True)
    __rshift__, __rrshift__ = _binary("shr"), _binary("shr", reflected=True)
    __lt__, __le__, __gt__, __ge__ = _binary("lt"), _binary("le"), _binary("gt"), _binary("ge")

    def __eq__(self, other: Operand) -> "Array":  # type: ignore[override]
        return _operate("eq", self, other)

    def __ne__(self, other: Operand) -> "Array":  # type: ignore[override]
        return _operate("ne", self, other)

    def __neg__(self) -> "Array":
        return _operate("neg", self)

    def __pos__(self) -> "Array":
        return self

    def __abs__(self) -> "Array":
        return _operate("abs", self)

    def __invert__(self) -> "Array":
        return _operate("not", self)

    def __divmod__(self, other: Operand) -> tuple["Array", "Array"]:
        return self // other, self % other

    def __rdivmod__(self, other: Operand) -> tuple["Array", "Array"]:
        return self.__rfloordiv__(other), self.__rmod__(other)

    def astype(self, dtype: TypeLike) -> "Array":
        """The elements in another type. Integers wrap; floats round, or truncate and saturate."""
        if _is_dtype(dtype, self.dtype):
            return self
        result: Array = _tensor("astype")(self, dtype)
        return result

    def __reduce__(self) -> tuple[Any, ...]:
        return asarray, (self.numpy(),)


def asarray(value: Operand, dtype: TypeLike | None = None) -> Array:
    """Copies values to the current backend, and converts them to `dtype` if nothing is lost.

    Without `dtype` they keep their own, and 16-bit integers widen to 32. An Array is returned as it
    is, unless `vyre.use` asks for another backend than its own.
    """
    if isinstance(value, Array):
        source, wanted = value._source, selection.chosen()
        if not isinstance(source, Storage) or wanted in (None, source.backend):
            same = dtype is None or _is_dtype(dtype, value.dtype)
            return value if same else _converted(value, as_type(dtype, "dtype"))
    meta, data, own = prepare(value, dtype)
    return Array(meta, Storage.of(selection.current(), data), own)


def _converted(array: Array, type: Type) -> Array:
    if not (type.floating or is_float(array.dtype)):
        converted: Array = _tensor("convert")(array, type)
        return converted
    if not np.can_cast(array.dtype, type.dtype):
        raise VyreError(f"{type} does not hold every {array.dtype}", "round it with astype()")
    return array.astype(type)


def prepare(value: object, dtype: TypeLike | None = None) -> tuple[Meta, Any, np.dtype[Any]]:
    """What an Array of a host value is made from: its type and shape, its bytes and its dtype."""
    host = host_value(value, "the value")
    if host.dtype == np.int8 and (dtype is None or _is_dtype(dtype, host.dtype)):
        array, type = host.array, natural_type(host)
    else:
        type = natural_type(host) if dtype is None else as_type(dtype, "dtype")
        array = host.converted(type, "the value")
    return Meta(type, array.shape), flat_bytes(array), array.dtype
