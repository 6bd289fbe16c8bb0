"""Array: values that stay on a backend. Its operators are the ops of `ops.tensor`."""

from collections.abc import Callable, Iterator
from dataclasses import fields
from functools import partial
from importlib import import_module
from typing import Any, TypeAlias, cast

import numpy as np

from vyre.array import indexing, numpy_dispatch, writing
from vyre.array.complex_numbers import call_complex_op
from vyre.array.methods import Methods
from vyre.array.operators import operate
from vyre.array.printing import as_text, represent
from vyre.array.standard_ops import call_tensor_op, tensor_op
from vyre.backends import selection
from vyre.backends.hosted import as_given
from vyre.backends.protocol import Backend
from vyre.calls import dlpack, domain_operands, exchange
from vyre.calls.binding import explained
from vyre.calls.calling import call, queue
from vyre.calls.host_values import (
    HostValue,
    Operand,
    Tensor,
    TypeLike,
    as_type,
    flat_bytes,
    host_value,
    natural_type,
)
from vyre.calls.observing import current_observer
from vyre.calls.resident import Resident, adopted
from vyre.calls.signatures import remembering
from vyre.errors import BadCall, BadValue, CannotExchange, LacksName, MustCopy, VyreError
from vyre.ir import Type
from vyre.ir.floats import is_float
from vyre.plan.graph import Meta
from vyre.runtime.storage import Storage
from vyre.spec import domains
from vyre.spec.domains import Domain

Device: TypeAlias = str | Backend
"""A backend, or a name that `vyre.use` takes."""

_StoredDomain = tuple[str | dict[str, Any], dict[str, int]]
"""A standard domain's name or the fields of another's spec, and its parameters."""
_Binary = Callable[["Array", Operand], "Array"]
_operate: Callable[..., "Array"] = operate
_call: Callable[..., "Array"] = call_tensor_op
_copied: Callable[["Array"], "Array"] = remembering(writing.copied)


def _binary(name: str, *, reflected: bool = False) -> _Binary:
    if reflected:
        return remembering(lambda array, other: _operate(name, other, array))
    return remembering(lambda array, other: _operate(name, array, other))


@remembering
def _times(array: "Array", other: Operand) -> "Array":
    return NotImplemented if _repeats(array, other) else _operate("mul", array, other)


@remembering
def _reflected_times(array: "Array", other: Operand) -> "Array":
    return NotImplemented if _repeats(array, other) else _operate("mul", other, array)


def _repeats(count: "Array", other: object) -> bool:
    """Returns whether a product is Python's to work out, as `[0] * x[3]` is in NumPy."""
    if isinstance(other, list | tuple | str | bytes) and count._is_scalar:
        count._defer_to_host()
        return count.dtype.kind in "iu"
    return False


@remembering
def _cast(array: "Array", dtype: TypeLike) -> "Array":
    return _call("astype", array, as_type(dtype, "the type of an Array"))


def _like(copy: "Array", original: "Array") -> "Array":
    """Returns a copy, which is a scalar only if its original is."""
    copy._is_variable = not original._is_scalar
    return copy


def _in_place(name: str) -> _Binary:
    def update(array: "Array", other: Operand) -> "Array":
        if not array._declared.shape and array._is_scalar:
            # Python binds the name to this new value.
            return array * other if name == "mul" else _operate(name, array, other)
        writing.update(array, _operate(name, array, other), name)
        return array

    return update


class Array(Methods):
    """An array on a backend. `vyre.asarray` and ops make them.

    Ops on Arrays only queue work. `.numpy()`, `np.asarray` and `.item()` wait for it. An assignment
    or an in-place operator changes the Array, and every view that shares its memory.
    """

    __slots__ = ()
    __array_priority__ = 100.0
    _has_views = True

    __add__, __radd__ = _binary("add"), _binary("add", reflected=True)
    __sub__, __rsub__ = _binary("sub"), _binary("sub", reflected=True)
    __mul__, __rmul__ = _times, _reflected_times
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
    __iadd__, __isub__, __imul__ = map(_in_place, ("add", "sub", "mul"))
    __itruediv__, __ifloordiv__, __imod__ = map(_in_place, ("div", "floor_div", "mod"))
    __ipow__, __imatmul__, __iand__, __ior__ = map(_in_place, ("pow", "matmul", "and", "or"))
    __ixor__, __ilshift__, __irshift__ = map(_in_place, ("xor", "shl", "shr"))

    @remembering
    def __eq__(self, other: Operand) -> "Array":  # type: ignore[override]
        return _operate("eq", self, other)

    @remembering
    def __ne__(self, other: Operand) -> "Array":  # type: ignore[override]
        return _operate("ne", self, other)

    @remembering
    def __neg__(self) -> "Array":
        return _operate("neg", self)

    def __pos__(self) -> "Array":
        if self._declared.type is Type.BOOL:
            raise VyreError("the operator + does not take an Array of bool", "leave the sign out")
        return _copied(self)

    @remembering
    def __abs__(self) -> "Array":
        return _operate("abs", self)

    @remembering
    def __invert__(self) -> "Array":
        return _operate("not", self)

    def __divmod__(self, other: Operand) -> tuple["Array", "Array"]:
        return self // other, self % other

    def __rdivmod__(self, other: Operand) -> tuple["Array", "Array"]:
        return self.__rfloordiv__(other), self.__rmod__(other)

    @explained
    def astype(self, dtype: TypeLike, *, copy: bool = True) -> "Array":
        """Returns the elements as another type, and in no domain.

        Integers wrap, and floats round. A float becomes an integer by truncating and saturating.
        With `copy=False`, an Array that needs no converting is returned itself.
        """
        may_stay = not (copy or self._declared.domain)
        if may_stay and as_type(dtype, "the type of an Array").dtype == self.dtype:
            return self
        return _like(_cast(self, dtype), self)

    @explained
    def copy(self) -> "Array":
        """Returns the same elements, contiguous and in memory of their own."""
        return _like(_copied(self), self)

    def __copy__(self) -> "Array":
        return self.copy()

    def __deepcopy__(self, memo: object) -> "Array":
        return self.copy()

    @property
    def domain(self) -> Domain | None:
        """The arithmetic of the elements. Floats and Bool have none."""
        plain = self.dtype.kind in "iu" and domain(domains.DEFAULT)
        return self._declared.domain or plain or None

    @property
    def device(self) -> Backend:
        """The backend that holds it. Inside vyre.compile, that is the backend of the call."""
        if (observer := current_observer.get()) and not isinstance(self._source, Storage):
            return as_given(observer.backend)
        return self.backend

    def to_device(self, device: Device, /, *, stream: None = None) -> "Array":
        """Returns a copy on another backend, or the Array itself if it is there already."""
        if stream is not None:
            raise BadValue("a copy between backends takes no stream", "leave stream= out")
        return asarray(self, device=device)

    @property
    @remembering
    def T(self) -> "Array":
        """A view of the array with its axes reversed."""
        return _call("transpose", self)

    @property
    def real(self) -> "Array":
        """A view of the real parts. For real numbers it is the Array itself."""
        return self._part("real") if self._declared.type.complex else self

    @real.setter
    def real(self, value: Operand) -> None:
        self.real[...] = value

    @property
    def imag(self) -> "Array":
        """A view of the imaginary parts. For real numbers it is read-only zeros."""
        if self._declared.type.complex:
            return self._part("imag")
        return _call("broadcast", asarray(False, self.dtype, device=self.device), self.shape)

    @imag.setter
    def imag(self, value: Operand) -> None:
        self.imag[...] = value

    def _part(self, name: str) -> "Array":
        self._defer_to_host()
        return cast("Array", call_complex_op(name, self))

    @remembering
    def reshape(self, *shape: Any) -> "Array":
        """Returns the same elements in another shape, as a view if the strides allow.

        One extent may be -1, and is then worked out. Raises VyreError if the sizes differ.
        """
        return _call("reshape", self, shape[0] if len(shape) == 1 else shape)

    @remembering
    def __getitem__(self, key: Any) -> "Array":
        return cast("Array", indexing.get_item(self, key))

    def __setitem__(self, key: Any, value: Operand) -> None:
        indexing.set_item(self, key, value)

    def __array_function__(self, function: Any, _: object, args: Any, kwargs: Any) -> Any:
        return numpy_dispatch.call_function(self, function, args, kwargs)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **named: Any) -> Any:
        return numpy_dispatch.call_ufunc(self, ufunc, method, args, named)

    def __iter__(self) -> Iterator["Array"]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        return represent(self)

    def __str__(self) -> str:
        return as_text(self)

    def __hash__(self) -> int:
        self._defer_to_host()
        if not self._is_scalar:
            problem = "only a scalar can be a key, or be in a set"
            raise BadCall(problem, "use the Array's .item(), or a tuple of its .tolist()")
        return hash(self.item())

    def __contains__(self, value: Operand) -> bool:
        return bool((self == value).any())

    def __reduce__(self) -> tuple[Any, ...]:
        values, domain = self.numpy(), self._declared.domain
        return unpickled, (values[()] if self._is_scalar else values, domain and _as_data(domain))


def _as_data(domain: Domain) -> _StoredDomain:
    """A pack may be missing where a pickle is loaded, so its domain goes there whole."""
    spec = domain._spec
    is_standard = tensor_op("embed").home().domains().get(spec.name) is spec
    whole = {each.name: getattr(spec, each.name) for each in fields(spec)}
    return spec.name if is_standard else whole, domain.parameters


def unpickled(values: Any, stored: _StoredDomain | None) -> Array:
    """Returns the Array of a pickle. Stored pickles have this name and these arguments."""
    array = asarray(values)
    if stored:
        spec, parameters = stored
        make = partial(domain, spec) if isinstance(spec, str) else domains.DomainSpec(**spec)
        array = Array(array._declared._replace(domain=make(**parameters)), array._source)
    array._is_variable = not isinstance(values, np.generic)
    return array


unpickled.__module__ = "vyre.array"  # The name stays if the function moves to another file.


def domain(name: str, /, **parameters: int) -> Domain:
    """Returns a standard domain. Raises VyreError if its name or a parameter is wrong.

    The names are "integer", "finite_field" with p, "binary_field" with polynomial, "padic" with p
    and k, and "tropical".
    """
    return tensor_op("embed").home().domain(name, **parameters)


def asarray(
    value: Operand,
    dtype: TypeLike | None = None,
    domain: Domain | None = None,
    *,
    device: Device | None = None,
    copy: bool | None = None,
) -> Array:
    """Copies values to `device`, or else to the current backend, and converts them to `dtype`.

    Floats round, and an integer that does not fit is an error. Without `dtype` the values keep
    their own. An Array is returned as it is, unless `device` or `vyre.use` asks for another backend
    than its own. A tensor that is on a CUDA GPU is shared, unless `device` is another. With
    `domain`, integers become the elements that they stand for. `copy=True` always copies, and with
    `copy=False`, needing to raises ValueError.
    """
    with selection.on(device):
        is_moved = device is not None and dlpack.is_on_a_device(value)
        if (copy is False or is_moved) and _is_foreign(value):
            value = _imported(value, copy=False if copy is False else None)
        array = _in_domain(value := adopted(value), dtype, domain)
    is_shared = isinstance(value, Array) and array._base is value._base
    if copy is False and not is_shared:
        raise MustCopy("making this Array takes a copy", "leave out copy=False")
    made = array.copy() if copy and is_shared else array
    if made is not value:
        made._is_variable = True
    return made


def _is_foreign(value: object) -> bool:
    return hasattr(value, "__dlpack__") and not isinstance(value, Array)


def _in_domain(value: Operand, dtype: TypeLike | None, domain: Domain | None) -> Array:
    if isinstance(domain, Domain) and isinstance(value, int | list | tuple | np.ndarray):
        # galois holds the elements of its larger fields as Python's integers.
        given = value.tolist() if isinstance(value, np.ndarray) and value.dtype == object else value
        host = host_value(given, "the value")
        value = value if host.is_inexact else domain_operands.narrowed(host, domain).array
    array = _resident(value, dtype)
    if domain is None or domain == array._declared.domain:
        return array
    if not isinstance(domain, Domain):
        raise VyreError(f"the domain cannot be {domain!r:.80}", "pass what vyre.domain() gives")
    if array.dtype.kind not in "iub":
        raise VyreError(f"{domain} has no elements of {array.dtype}", "pass integers")
    if domain.name == domains.DEFAULT:
        return array.astype(array.dtype, copy=False)
    if not isinstance(value, Array) and domain_operands.are_elements(array._declared.type, domain):
        return Array(array._declared._replace(domain=domain), array._source)
    embed = domains.over(tensor_op("embed"), domain)
    plain = domain_operands.with_signs_checked(embed, array.astype(array.dtype, copy=False), queue)
    embedded: Array = call(embed, [plain], {})
    return embedded


def from_dlpack(
    tensor: Tensor, /, *, device: Device | None = None, copy: bool | None = None
) -> Array:
    """Returns another library's tensor as an Array, on `device` or the backend that is in use.

    With neither, a tensor on a CUDA GPU stays there. Its memory is shared, and with `copy=False`
    so is that of a tensor on the host, by the backend "cpu". `copy=True` always copies. Raises
    BufferError if the tensor cannot be taken, which is a ValueError too if only `copy=False`
    prevents that, and AttributeError if it has no DLPack.
    """
    if not (hasattr(tensor, "__dlpack__") and hasattr(tensor, "__dlpack_device__")):
        raise LacksName(f"a {type(tensor).__name__} has no DLPack", "use vyre.asarray()")
    with selection.on(device):
        return _imported(tensor, copy=copy) if _is_foreign(tensor) else asarray(tensor, copy=copy)


def _imported(tensor: Any, *, copy: bool | None) -> Array:
    """Shares a tensor's memory if it can, and else has its library hand it over on the host."""
    if isinstance(tensor, np.ma.MaskedArray):
        raise CannotExchange("DLPack would drop the mask", "pass its .filled(value)")
    backend = exchange.backend_for(tensor, copy=copy)
    try:
        if exchange.can_borrow(backend, tensor, copy=copy):
            options = {"copy": False} if copy is False else {}
            array = _view_of(exchange.borrowed(backend, tensor, **options))
            return array.copy() if copy else array
        if copy is False:
            problem = f"taking this {type(tensor).__name__} to {backend} copies it"
            raise MustCopy(problem, "leave out copy=False")
        moved = {"dl_device": dlpack.HOST} if dlpack.is_on_a_device(tensor) else {}
        return asarray(dlpack.on_the_host(tensor, **moved))
    except VyreError:
        raise
    except BufferError as error:
        raise exchange.refusal(tensor, error) from error


def _view_of(memory: exchange.Borrowed) -> Array:
    base = Array(memory.meta, memory.storage)
    base._is_shared = True
    view = _call("as_strided", base, memory.shape, memory.strides, memory.first)
    if view._alias:
        view._alias.is_read_only = memory.is_read_only
    return view


Resident._adopt = lambda tensor: _view_of(exchange.as_operand(tensor))


def _resident(value: Operand, dtype: TypeLike | None) -> Array:
    if isinstance(value, Array):
        source, wanted = value._source, selection.chosen()
        if type(value) is not Array:
            # Inside vyre.compile, it stands for a value on the host.
            if dtype is None and value.dtype not in (np.bool, np.int64, np.float64):
                value._promotable()  # A Python number would get one of those types.
            value = Array(value._declared, source)
        if wanted is None or as_given(wanted) is value.device:
            same = dtype is None or as_type(dtype, "dtype").dtype == value.dtype
            return value if same else _converted(value, as_type(dtype, "dtype"))
    if isinstance(value, list | tuple) and _holds_arrays(value):
        stacked: Array = import_module("vyre").stack([asarray(each, dtype) for each in value])
        return stacked
    host = host_value(value.numpy() if isinstance(value, Array) else value, "the value")
    if dtype is not None and _rounds(host, type_ := as_type(dtype, "dtype")):
        return _resident(host.array, None).astype(type_)
    meta, data = prepare(host, dtype)
    if isinstance(value, Array) and meta.type.dtype == value.dtype:
        meta = value._meta
    return Array(meta, Storage.of(selection.current(), data))


def _holds_arrays(value: object) -> bool:
    """Looks only at the first item of each level, since a long list of numbers is far commoner."""
    while isinstance(value, list | tuple) and value:
        value = value[0]
    return type(value) is Array and value._declared.domain is None


def _rounds(host: HostValue, type: Type) -> bool:
    return (
        (type.part.floating or type is Type.BOOL) and not host.fits(type) and host.dtype != object
    )


def _converted(array: Array, type: Type) -> Array:
    if type.part.floating or type is Type.BOOL or array._declared.type.complex:
        return array.astype(type)
    if is_float(array.dtype):
        raise VyreError(f"{type} does not hold every {array.dtype}", "round it with astype()")
    return _call("convert", array, type)


def prepare(host: HostValue, dtype: TypeLike | None = None) -> tuple[Meta, Any]:
    """Returns what an Array of a host value is made from: its type and shape, and its bytes."""
    type = natural_type(host) if dtype is None else as_type(dtype, "dtype").of_array
    array = host.converted(type, "the value")
    return Meta(type, array.shape), flat_bytes(array)
