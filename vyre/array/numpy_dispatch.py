"""NumPy's functions on an Array. Those that vyre has stay on the device, and the others download.

A call that has an argument which vyre's function lacks, such as `order`, downloads too.
"""

import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from importlib import import_module
from inspect import signature
from typing import Any

import numpy as np

from vyre.array.operators import operate
from vyre.array.standard_ops import call_tensor_op, tensor_op
from vyre.calls.observing import current_observer
from vyre.calls.resident import Resident
from vyre.errors import BadCall, BadValue, DataError, OutOfMemory, Unsupported, VyreError
from vyre.runtime.storage import Storage

_NO_WRITES = "NumPy cannot write to an Array", "assign its result, as in x[...] = result"
_OPERATORS = dict(
    zip(
        """add subtract multiply divide floor_divide remainder power matmul bitwise_and bitwise_or
        bitwise_xor left_shift right_shift equal not_equal less less_equal greater
        greater_equal""".split(),
        "add sub mul div floor_div mod pow matmul and or xor shl shr eq ne lt le gt ge".split(),
        strict=True,
    )
)
"""NumPy calls these for an operator that has an Array on its right."""
_IN_A_FIELD: dict[Callable[..., Any], str] = {
    np.linalg.solve: "solve",
    np.linalg.det: "det",
    np.linalg.inv: "inv",
    np.linalg.matrix_rank: "rank",
}
"""The ops that NumPy's linear algebra reaches if an operand is in a field."""

# NumPy shuffles another library's array by swapping its rows, which duplicates rows that are views.
# It offers no hook there, and only warns.
warnings.filterwarnings("error", "you are shuffling a 'Array' object", UserWarning)


def _own(function: Callable[..., Any]) -> Any:
    """Returns the function of `vyre.numpy` that stands for one of NumPy's, or None."""
    name, ours = function.__name__, import_module("vyre.numpy")
    for theirs, module in ((np, ours), (np.linalg, ours.linalg)):
        if name in module.__all__ and getattr(theirs, name, None) is function:
            own = getattr(module, name)
            return None if own is function else own
    return None


def call_function(
    array: Any, function: Callable[..., Any], args: Sequence[Any], named: Mapping[str, Any]
) -> Any:
    """Returns the result of a NumPy function that has an Array among its arguments."""
    if function in (np.shape, np.ndim, np.size):
        # For plain arrays, this method of ndarray runs NumPy's own implementation.
        return np.empty(0).__array_function__(function, (np.ndarray,), tuple(args), dict(named))
    array._defer_to_host()
    if function is np.array_equal:
        return function(*(x.numpy() if isinstance(x, Resident) else x for x in args), **named)
    if function is np.convolve and any(map(_is_in_a_domain, (*args, *named.values()))):
        return _convolve(*args, **named)
    if function in _IN_A_FIELD:
        operands = signature(function).bind(*args, **named).arguments.values()
        if _are_in_a_field(_IN_A_FIELD[function], operands):
            return call_tensor_op(_IN_A_FIELD[function], *operands)
    array._require_plain()
    if function not in (np.allclose, np.apply_along_axis) and (own := _own(function)):
        return _where_it_can(own, function, args, named)
    return _on_the_host(function, args, named)


def call_ufunc(
    array: Any, ufunc: np.ufunc, method: str, args: Sequence[Any], named: Mapping[str, Any]
) -> Any:
    """Returns the result of a ufunc that has an Array among its operands."""
    name = ufunc.__name__
    is_plain = method == "__call__" and not named and getattr(np, name, None) is ufunc
    if isinstance(args[0], Resident):
        array._require_plain()  # With a NumPy array on the left, this call may be an operator's.
    if is_plain and name in _OPERATORS:
        return operate(_OPERATORS[name], *args)
    array._defer_to_host()
    array._require_plain()
    if is_plain and (own := _own(ufunc)):
        return _where_it_can(own, ufunc, args, named)
    if method == "at" and isinstance(args[0], Resident):
        raise BadValue(*_NO_WRITES)
    return _on_the_host(getattr(ufunc, method), args, named)


def _is_in_a_domain(value: object) -> bool:
    return isinstance(value, Resident) and value._declared.domain is not None


def _convolve(a: Any, v: Any, mode: str = "full") -> Any:
    """Returns NumPy's convolve, in the domain of an operand."""
    if np.ndim(a) != 1 or np.ndim(v) != 1:
        problem = f"np.convolve takes flat arrays, and is given {np.shape(a)} and {np.shape(v)}"
        raise BadValue(problem, "use ops.tensor.convolve, which takes stacks")
    first, end = convolved_part(mode, *sorted((len(a), len(v))))
    return call_tensor_op("convolve", a, v)[first:end]


def convolved_part(mode: str, shorter: int, longer: int) -> tuple[int, int]:
    """Returns the range of a full convolution that one of NumPy's modes keeps."""
    start, edge = (shorter - 1) // 2, shorter - 1
    kept = {"full": (0, longer + edge), "same": (start, start + longer), "valid": (edge, longer)}
    if mode not in kept:
        raise BadValue(f"convolve has no mode {mode!r}", 'pass "full", "same" or "valid"')
    return kept[mode]


def _are_in_a_field(name: str, operands: Collection[Any]) -> bool:
    """Returns whether they are just the inputs of an op, and one is in a domain that has the op."""
    op = tensor_op(name)
    domains = (each._declared.domain for each in operands if isinstance(each, Resident))
    assert op.contracts
    return len(operands) == len(op.inputs) and any(
        each and each._spec.contracts.issuperset(op.contracts.requires) for each in domains
    )


def _where_it_can(
    own: Callable[..., Any],
    function: Callable[..., Any],
    args: Sequence[Any],
    named: Mapping[str, Any],
) -> Any:
    """Calls vyre's function, or NumPy's for arguments that only that takes, such as strings."""
    try:
        return own(*args, **named)
    except BadCall:
        pass
    except (DataError, OutOfMemory, Unsupported):
        raise  # Where the result is computed must not depend on the data or the device.
    except VyreError as error:
        try:
            return _on_the_host(function, args, named)
        except (ValueError, TypeError, IndexError, VyreError):
            raise error from None
    return _on_the_host(function, args, named)


def _on_the_host(
    function: Callable[..., Any], args: Sequence[Any], named: Mapping[str, Any]
) -> Any:
    """The downloads and their views are read-only, since a write to one would be lost."""

    def downloaded(value: Any) -> Any:
        if isinstance(value, Resident):
            if (observer := current_observer.get()) and not isinstance(value._source, Storage):
                observer.give_up("calls a NumPy function that computes on the host")
            return np.asarray(value)
        return type(value)(map(downloaded, value)) if type(value) in (list, tuple) else value

    try:
        return function(*map(downloaded, args), **{k: downloaded(x) for k, x in named.items()})
    except ValueError as error:
        if "read-only" in str(error):
            raise BadValue(*_NO_WRITES) from error
        raise
