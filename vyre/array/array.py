"""Array: values that stay on a backend. Its operators are the ops of `ops.tensor`."""

import math
import operator
from collections.abc import Callable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from vyre.array import indexing
from vyre.backends import selection
from vyre.calls import domain_operands, exchange
from vyre.calls.calling import call, queue
from vyre.calls.host_values import (
    Operand,
    Tensor,
    TypeLike,
    as_type,
    flat_bytes,
    host_value,
    natural_type,
)
from vyre.calls.op_spec import OpSpec
from vyre.calls.resident import Resident, adopted
from vyre.errors import VyreError
from vyre.ir import Type
from vyre.ir.floats import is_float
from vyre.ir.types import type_of
from vyre.plan.graph import Meta
from vyre.runtime.storage import Storage
from vyre.spec import domains
from vyre.spec.domains import Domain

_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_Binary = Callable[["Array", Operand], "Array"]


@cache
def _tensor(name: str) -> OpSpec:
    # Loaded late, so that `vyre generate` can run while the generated package is missing.
    import vyre_ops

    return vyre_ops.get(f"tensor.{name}")


def _call(name: str, *args: object) -> "Array":
    """Calls an op of `ops.tensor` that has an Array among its operands."""
    return cast("Array", queue(_tensor(name), args, {})[0])


def _operate(name: str, array: "Array", *others: Operand, reflected: bool = False) -> "Array":
    """NumPy's values, or an error where NumPy would give them a type that vyre does not."""
    others = (*map(adopted, others),)
    op, order = _tensor(name), -1 if reflected else 1
    if any(isinstance(each, Resident) and each._declared.domain for each in (array, *others)):
        return _call(name, *(array, *others)[::order])
    if others:
        array, other = _promoted(name, array, *others)
        others = (other,)
    if name == "div" and not is_float(array.dtype):
        problem = "`/` would turn integers into floats"
        raise VyreError(problem, "use // to round down, or convert with astype('float32')")
    if type_of(array.dtype) not in {Type(each).of_array for each in op.types["T"]}:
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
        type = array._declared.type
        if not type.min <= number <= type.max:
            # Every element compares with it as zero does, so any test that is that constant serves.
            return _call("eq" if getattr(operator, name)(0, number) else "ne", array, array)
    return _call(name, *(array, *others)[::order])


def _promoted(name: str, array: "Array", other: Operand) -> tuple["Array", Operand]:
    """Integers of two types in their common one. As in NumPy, a list of integers is int64."""
    if isinstance(other, int | float):
        return array, other
    operand = other if isinstance(other, Array) else host_value(other, "the other operand").array
    if array.dtype == operand.dtype or not {array.dtype.kind, operand.dtype.kind} <= {*"biu"}:
        return array, other
    if (common := np.result_type(array.dtype, operand.dtype)).kind != "f":
        wider = (
            operand._promoted_to(common) if isinstance(operand, Array) else operand.astype(common)
        )
        return array._promoted_to(common), wider
    # Compared in the type of the array, a list that fits it gives what NumPy gives.
    return array, other if name in _COMPARISONS else operand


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
    __matmul__, __rmatmul__ = _binary("matmul"), _binary("matmul", reflected=True)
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
        """Plain elements of another type. Integers wrap; floats round, or truncate and saturate."""
        if as_type(dtype, "the type of an Array").dtype == self.dtype and not self._declared.domain:
            return self
        return _call("astype", self, dtype)

    def _promoted_to(self, dtype: np.dtype[Any]) -> "Array":
        """The operand of an operator in a wider type. A stand-in for a Python number has none."""
        return self.astype(dtype)

    @property
    def domain(self) -> Domain | None:
        """The arithmetic of the elements. Floats and Bool have none."""
        plain = self.dtype.kind in "iu" and domain(domains.DEFAULT)
        return self._declared.domain or plain or None

    @property
    def T(self) -> "Array":
        """The array with its axes reversed."""
        return _call("transpose", self)

    def reshape(self, *shape: Any) -> "Array":
        """The same elements in another shape, of which one extent may be -1."""
        return _call("reshape", self, shape[0] if len(shape) == 1 else shape)

    def __getitem__(self, key: Any) -> "Array":
        key = (*map(adopted, key),) if isinstance(key, tuple) else adopted(key)
        if indexing.is_mask(key) and np.ndim(key) > 1:
            if np.shape(key) != self.shape[: np.ndim(key)]:
                problem = f"a mask of the shape {np.shape(key)} does not fit {self.shape}"
                raise indexing.BadIndex(problem, "give it the extents of the first axes")
            rows = self.reshape(np.prod(np.shape(key)), *self.shape[np.ndim(key) :])
            return rows[_tensor("flatten")(key)]
        slices, axes, picks = indexing.select(key, self.shape)
        result = self
        bounds = [(each.start, each.stop, each.step) for each in slices]
        if any(bound is not None for each in bounds for bound in each):
            result = _call("slice", self, *zip(*bounds, strict=True))
        if picks:
            result = _call(
                "index_select", result, _positions(picks[1], self.shape[picks[0]]), picks[0]
            )
        if axes == [*range(self.ndim)]:
            return result
        return result.reshape([1 if axis is None else result._meta.shape[axis] for axis in axes])

    if not TYPE_CHECKING:  # So that a type checker still refuses the assignment.

        def __setitem__(self, key: object, value: object) -> None:
            fix = "make a new one with ops.tensor.where() or scatter(), or change its .numpy()"
            raise VyreError("an Array is immutable", fix)

    def __array_function__(self, function: Any, _: object, args: Any, kwargs: Any) -> Any:
        if function is np.array_equal:
            args = [each.numpy() if isinstance(each, Array) else each for each in args]
        elif function not in (np.shape, np.ndim, np.size):
            self._require_plain()
        # For plain arrays, this method of ndarray runs NumPy's own implementation.
        return np.empty(0).__array_function__(function, (np.ndarray,), tuple(args), kwargs)

    def __iter__(self) -> Iterator["Array"]:
        return map(self.__getitem__, range(len(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        return asarray, (self.numpy(), None, self._declared.domain)


def _positions(index: Any, extent: int) -> Operand:
    """Those that a flat index picks. A negative one counts from the end."""
    if indexing.is_mask(index):
        if len(index) != extent:
            problem = f"a mask of {len(index)} elements does not fit an axis of {extent}"
            raise indexing.BadIndex(problem, "make them equal")
        found: Operand = _tensor("flatten")(_tensor("nonzero")(index))
        return found
    if not isinstance(index, Array):
        index = host_value(index, "the index").converted(Type.I64, "the index")
        if (outside := index[(index < -extent) | (index >= extent)]).size:
            problem = f"the index {outside[0]} is outside an axis of {extent} elements"
            raise indexing.BadIndex(problem, "stay within the shape")
    elif index.dtype.kind != "i" or index._declared.domain:
        return index
    # One that is too far back stays as it is, so that the error names it.
    signed: Operand = index + ((index < 0) & (index >= -extent)).astype(index.dtype) * extent
    return signed


def domain(name: str, /, **parameters: int) -> Domain:
    """A standard domain: "integer", "finite_field" with p, "padic" with p and k, or "tropical"."""
    return _tensor("embed").home().domain(name, **parameters)


def asarray(value: Operand, dtype: TypeLike | None = None, domain: Domain | None = None) -> Array:
    """Copies values to the current backend, and converts them to `dtype` if nothing is lost.

    Without `dtype` they keep their own. An Array is returned as it
    is, unless `vyre.use` asks for another backend than its own. A tensor that is on a CUDA GPU is
    shared, not copied. With `domain`, integers become the elements that they stand for.
    """
    if isinstance(domain, Domain) and isinstance(value, int | list | tuple | np.ndarray):
        host = host_value(value, "the value")
        value = value if is_float(host.dtype) else domain_operands.narrowed(host, domain).array
    array = _resident(adopted(value), dtype)
    if domain is None or domain == array._declared.domain:
        return array
    if not isinstance(domain, Domain):
        raise VyreError(f"the domain cannot be {domain!r:.80}", "pass what vyre.domain() gives")
    if array.dtype.kind not in "iub":
        raise VyreError(f"{domain} has no elements of {array.dtype}", "pass integers")
    if domain.name == domains.DEFAULT:
        return array.astype(array.dtype)
    embedded: Array = call(domains.over(_tensor("embed"), domain), [array.astype(array.dtype)], {})
    return embedded


def from_dlpack(tensor: Tensor, /) -> Array:
    """Another library's array, under the name that those libraries use. It is `asarray`."""
    if not hasattr(tensor, "__dlpack__"):
        raise VyreError(f"a {type(tensor).__name__} has no DLPack", "use vyre.asarray()")
    return asarray(tensor)


def _shared(tensor: Any) -> Array:
    """One that is not contiguous is copied on its device."""
    meta, storage, shape, first, strides = exchange.borrowed(tensor)
    order = sorted(range(len(shape)), key=lambda axis: -strides[axis])
    extents = tuple(shape[axis] for axis in order)
    dense = all(
        shape[axis] == 1 or strides[axis] == math.prod(extents[k + 1 :])
        for k, axis in enumerate(order)
    )
    if not meta.size or (dense and (real := [x for x in order if shape[x] > 1]) == sorted(real)):
        return Array(meta._replace(shape=shape), storage)
    if dense:
        made = _call("permute", Array(meta._replace(shape=extents), storage), np.argsort(order))
    else:
        made = _call("as_strided", Array(meta, storage), shape, strides, first)
    return Array(meta._replace(shape=shape), made._source)


Resident._adopt = _shared


def _resident(value: Operand, dtype: TypeLike | None) -> Array:
    if isinstance(value, Array):
        source, wanted = value._source, selection.chosen()
        if type(value) is not Array:
            # Inside vyre.compile, it stands for a value on the host.
            value = Array(value._declared, source)
        if not isinstance(source, Storage) or wanted in (None, source.backend):
            same = dtype is None or as_type(dtype, "dtype").dtype == value.dtype
            return value if same else _converted(value, as_type(dtype, "dtype"))
    meta, data = prepare(value.numpy() if isinstance(value, Array) else value, dtype)
    if isinstance(value, Array) and meta.type.dtype == value.dtype:
        meta = value._meta
    return Array(meta, Storage.of(selection.current(), data))


def _converted(array: Array, type: Type) -> Array:
    if not (type.floating or is_float(array.dtype)):
        return _call("convert", array, type)
    if not np.can_cast(array.dtype, type.dtype):
        raise VyreError(f"{type} does not hold every {array.dtype}", "round it with astype()")
    return array.astype(type)


def prepare(value: object, dtype: TypeLike | None = None) -> tuple[Meta, Any]:
    """Returns what an Array of a host value is made from: its type and shape, and its bytes."""
    host = host_value(value, "the value")
    type = natural_type(host) if dtype is None else as_type(dtype, "dtype").of_array
    array = host.converted(type, "the value")
    return Meta(type, array.shape), flat_bytes(array)
