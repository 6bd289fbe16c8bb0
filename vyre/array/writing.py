"""Writes values into an Array, so that its base and all the views of that see them."""

from typing import Any

import numpy as np

from vyre.array.complex_numbers import call_complex_op
from vyre.array.standard_ops import call_tensor_op, tensor_op
from vyre.backends.compiling import CompilingBackend
from vyre.calls.aliases import PARTS, Place, all_of
from vyre.calls.host_values import host_value, wrong_type
from vyre.calls.observing import current_observer
from vyre.calls.resident import Resident, adopted
from vyre.errors import BadValue, VyreError
from vyre.ir import Type
from vyre.ir.types import INTEGERS
from vyre.plan.pieces import aligned, sliced
from vyre.plan.planner import plan_of_update
from vyre.plan.views import reach
from vyre.runtime import execution
from vyre.runtime.storage import Storage
from vyre.spec.domains import Domain
from vyre.spec.formula_functions import Shape, broadcast


def copied(array: Any) -> Any:
    """Returns the same elements in order, in memory of their own. With no axes, it is a scalar."""
    if array._declared.domain:
        return call_tensor_op("where", True, array, array)
    return call_tensor_op("astype", array, array._declared.type)


def assign(target: Any, value: object) -> None:
    """Does `target[...] = value`."""
    given = fitted(
        converted(value, target._declared.type, target._declared.domain), target._meta.shape
    )
    if isinstance(given, Resident) and given._declared.domain == target._declared.domain:
        write(target, stretched(given, target._meta.shape), is_fresh=False)
    else:
        write(target, call_tensor_op("where", True, given, target), is_fresh=True)


def update(target: Any, result: Any, name: str) -> None:
    """Ends an in-place operator: writes what the operator `name` has given to its left operand."""
    own, made = target._meta, result._meta
    if made.shape != own.shape:
        problem = f"the operator {name} gives the shape {made.shape}, in place of {own.shape}"
        raise BadValue(problem, "write it out, as in x = x + y")
    if made.domain != own.domain or _rank(made.type) > _rank(own.type):
        kinds = [each.domain or each.type.dtype for each in (made, own)]
        problem = f"the operator {name} gives {kinds[0]}, which an Array of {kinds[1]} cannot hold"
        raise VyreError(problem, "write it out, as in x = x + y, or convert with astype() first")
    write(target, result.astype(own.type, copy=False) if made != own else result, is_fresh=True)


def _rank(type: Type) -> int:
    """An in-place operator may narrow its result, but not to an earlier kind of number."""
    return 3 + type.complex if type.part.floating else (type is not Type.BOOL) + type.signed


def converted(value: Any, type: Type, domain: Domain | None = None) -> Any:
    """Returns what is assigned to an array of a type, as an Array or a NumPy array."""
    if isinstance(value := adopted(value), Resident):
        if (own := value._declared.domain) not in (None, domain):
            problem = f"an Array of {domain or type.dtype} cannot hold those of {own}"
            raise VyreError(problem, "convert the values with astype() or vyre.asarray()")
        if value._weak:
            value._defer_to_host()
        if domain or value._declared.type is type:
            return value
        if not (value._is_scalar and value._declared.type.floating and type in INTEGERS):
            return call_tensor_op("astype", value, type)
        if not isinstance(value._source, Storage) and (observer := current_observer.get()):
            observer.give_up("assigns a float scalar to integers, which must hold it")
        value = value.item()
    host = host_value(value, "the value")
    if domain or host.dtype == type.dtype:
        return host.array
    if host.dtype.kind == "c" and not (type.complex or type is Type.BOOL):
        raise wrong_type("the value", host.dtype, type)
    if not host.weak:
        return tensor_op("astype")(host.array.ravel(), type).reshape(host.array.shape)
    try:
        with np.errstate(over="ignore"):
            return np.array(value, type.dtype)
    except (OverflowError, ValueError):
        problem = f"the value {value!r:.80} does not fit {type.dtype}"
        raise BadValue(problem, "pass values that fit") from None


def fitted(value: Any, shape: Shape) -> Any:
    """Returns the value without its spare leading axes. Raises unless it broadcasts to a shape."""
    own = value._meta.shape if isinstance(value, Resident) else value.shape
    require_known(*own, *shape)
    spare = max(len(own) - len(shape), 0)
    if {*own[:spare]} - {1} or broadcast(own[spare:], shape) != shape:
        problem = f"values of the shape {own} do not fit a place of the shape {shape}"
        raise BadValue(problem, "make each axis equal, or 1, counting from the last")
    return value.reshape(own[spare:]) if spare else value


def stretched(value: Any, shape: Shape) -> Any:
    """Returns an Array or a NumPy array, broadcast to a shape."""
    if not isinstance(value, Resident):
        return np.broadcast_to(value, shape)
    return value if value.shape == shape else call_tensor_op("broadcast", value, shape)


def require_known(*extents: int) -> None:
    """Has vyre.compile call the function as it is, if the data decide one of these extents."""
    if min(extents, default=0) < 0:
        _give_up()


def _give_up() -> None:
    if observer := current_observer.get():
        observer.give_up(
            "indexes in a way that depends on a length or a position which the data decide"
        )


def write(target: Any, value: Any, *, is_fresh: bool) -> None:
    """Writes an Array of the target's type and shape. No other Array may see a fresh one's memory.

    An error that the value holds is raised first, and leaves the target as it was.
    """
    base, place, shape = target._base, target._place, target._meta.shape
    if target._alias and target._alias.is_read_only:
        problem = "this Array is read-only, as a broadcast view or as another library's memory"
        raise BadValue(problem, "write to a .copy() of it")
    if base._before_write:
        base._before_write()
    if not place:
        _give_up()
    assert place
    require_known(*base._meta.shape)
    if target._alias and (part := target._alias.part):
        whole = call_tensor_op("as_strided", base, shape, place.strides, place.first)
        both = (value, whole.imag) if part == PARTS[0] else (whole.real, value)
        write(whole, call_complex_op("join", *both), is_fresh=True)
        return
    if observer := current_observer.get():
        observer.writes(base)
    else:
        base._stored(), value._stored().settle()
        _require_one_backend(base, value)
    if 0 in shape or (value._base is base and value._place == place):
        return
    in_place = not observer and isinstance(base._source.backend, CompilingBackend)
    is_whole = target.size == base.size and (base.size == 1 or place == all_of(shape))
    if is_whole and not (in_place and base._is_shared):
        own = value if is_fresh else copied(value)
        base._hold((own if shape == base.shape else own.reshape(base.shape))._source)
    elif in_place:
        may_overlap = value._base is base or (base._is_shared and value._base._is_shared)
        _write_in_place(base._source, place, copied(value) if may_overlap else value)
        base._hold(base._source[:])
    else:
        base._hold(call_tensor_op("assign", base, value, place.strides, place.first)._source)


def _require_one_backend(base: Any, value: Any) -> None:
    if base._source.backend is not value._source.backend:
        problem = f"the value is on {value.backend}, and the Array on {base.backend}"
        raise VyreError(problem, "copy it over with vyre.asarray(x) inside vyre.use(...)")


def _write_in_place(storage: Storage, place: Place, value: Any) -> None:
    """Halves the values until the memory that each part reaches is one binding."""
    meta, (before, span) = value._meta, reach(value.shape, place.strides)
    size, start = meta.type.size, place.first - before
    first, *others = sliced(storage.pieces, start * size, (start + span) * size)
    window, limits = aligned(first), storage.backend.limits
    if not others and window.nbytes <= limits.binding_bytes:
        offset = before + (first.offset - window.offset) // size
        parameters = ("stride", place.strides), ("offset", offset)
        plan = plan_of_update(tensor_op("assign"), parameters, window.nbytes // size, meta, limits)
        operands = [Storage(storage.backend, [window]), value._source]
        execution.run(plan, storage.backend, operands, Resident)
        return
    axis = max(range(value.ndim), key=lambda k: abs(place.strides[k]) * (value.shape[k] > 1))
    half = value.shape[axis] // 2
    for at, part in ((0, slice(half)), (half, slice(half, None))):
        moved = Place(place.first + at * place.strides[axis], place.strides)
        _write_in_place(storage, moved, value[(*[slice(None)] * axis, part)])
