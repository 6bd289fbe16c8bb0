"""Python's operators on Arrays. Each gives NumPy's values and type, or an error."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from vyre.array import complex_numbers
from vyre.array.standard_ops import call_tensor_op, tensor_op
from vyre.calls.host_values import HostValue, host_value
from vyre.calls.promotion import Argument, common_type, is_weak, own_type
from vyre.calls.resident import Resident, adopted
from vyre.calls.signatures import remembering
from vyre.errors import VyreError
from vyre.ir import Type
from vyre.ir.types import INTEGERS, NARROW_FLOATS

_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_LOGIC = {"add": "or", "mul": "and", "maximum": "or", "minimum": "and"}
"""What these operators mean for booleans."""
_AS_SMALL_INTEGERS = ("floor_div", "mod", "pow", "shl", "shr")
"""The operators for which NumPy takes booleans as int8."""
_EXACT_POWERS = {2: "square", 0.5: "sqrt", -1: "inverse"}
"""The exponents for which a power of floats is another op, as it is in NumPy."""


@remembering
def operate(name: str, *operands: object) -> Any:
    """Returns the result of an operator, which is named as its op in `ops.tensor`.

    One of the operands is an Array.
    """
    if ready := _type_if_ready(name, operands):
        return _in_type(name, operands, ready)
    operands = (*map(adopted, operands),)
    if any(isinstance(each, Resident) and each._declared.domain for each in operands):
        return call_tensor_op(name, *operands)
    arguments = [
        each if isinstance(each, Resident) else host_value(each, "the other operand")
        for each in operands
    ]
    type = _type_of(name, arguments)
    if name == "pow" and type.part.floating and (simple := _simple_power(arguments[1])):
        name, arguments = simple, arguments[:1]
    if type.complex:
        return complex_numbers.operate(name, *(_converted(each, type) for each in arguments))
    if name in _COMPARISONS:
        return _compare(name, arguments, type)
    if type is Type.BOOL and (result := _on_booleans(name, arguments)) is not None:
        return result
    if type not in tensor_op(name).types["T"]:
        problem = f"the operator {name} does not take an Array of {type.dtype}"
        if any(each.dtype != type.dtype for each in arguments if not _is_number(each)):
            given = " and ".join(str(each.dtype) for each in arguments)
            problem = f"the operator {name} does not take {type.dtype}, the common type of {given}"
        raise VyreError(problem, "convert the operands with astype()")
    return _in_type(name, [_converted(each, type) for each in arguments], type)


def _in_type(name: str, operands: Sequence[object], type: Type) -> Any:
    """Calls the op. By default matmul widens narrow integers, where NumPy wraps in their type."""
    return call_tensor_op(name, *operands, *((False, False, type) if name == "matmul" else ()))


def _type_if_ready(name: str, operands: Sequence[object]) -> Type | None:
    """Returns the operands' type if the op takes them as they are, with no promotion."""
    a, b = operands[0], operands[-1]
    array, other = (a, b) if isinstance(a, Resident) else (b, a)
    if not isinstance(array, Resident) or array._weak:
        return None
    own = array._declared.type
    if own is Type.BOOL or own not in tensor_op(name).types["T"]:
        return None
    if name == "pow" and own.floating:
        return None  # Some exponents select another op.
    if isinstance(other, Resident):
        return own if other._declared.type is own else None
    if own.floating:
        return own if type(other) in (int, float) else None
    return own if type(other) is int and own.min <= other <= own.max else None


def _is_number(argument: Argument) -> bool:
    """Returns whether it is a Python number. To an operator, a list is an array."""
    return is_weak(argument) and not _unwrapped(argument).ndim


def _unwrapped(argument: Argument) -> Any:
    return argument.array if isinstance(argument, HostValue) else argument


def _type_of(name: str, arguments: Sequence[Argument]) -> Type:
    """Returns the type in which NumPy would compute."""
    arrays = [each for each in arguments if not _is_number(each)]
    type = common_type(arrays, [*filter(_is_number, arguments)])
    if name == "div" and not type.part.floating:
        return Type.F64
    return Type.I8 if type is Type.BOOL and name in _AS_SMALL_INTEGERS else type


def _converted(argument: Argument, type: Type) -> Any:
    if isinstance(argument, Resident):
        same = argument._declared.type is type
        return argument if same else call_tensor_op("astype", argument._promotable(), type)
    array = argument.promoted(type, "the other operand")
    # A call with a Python number is remembered, and so is quicker the next time.
    return array.item() if _is_number(argument) and type not in NARROW_FLOATS else array


def _simple_power(exponent: Argument) -> str | None:
    """Returns the name of a quicker op, if the exponent is one number that has one."""
    if isinstance(exponent, Resident):
        if not exponent.ndim:
            exponent._defer_to_host()
        return None
    return None if exponent.array.ndim else _EXACT_POWERS.get(exponent.array.item())


def _on_booleans(name: str, arguments: Sequence[Argument]) -> Any:
    """Returns None for an operator whose op takes booleans, or that NumPy refuses too."""
    if name in _LOGIC:
        return call_tensor_op(_LOGIC[name], *map(_unwrapped, arguments))
    if name == "matmul":
        counts = call_tensor_op(name, *(_converted(each, Type.U32) for each in arguments))
        return call_tensor_op("ne", counts, 0)
    return call_tensor_op("or", arguments[0], False) if name == "abs" else None


def _compare(name: str, arguments: Sequence[Argument], type: Type) -> Any:
    """Integers compare by their values, even where no type holds them all."""
    types = [*map(own_type, arguments)]
    for k, each in enumerate(arguments):
        is_given = isinstance(each, HostValue) and _is_number(each)
        if is_given and type in INTEGERS and not type.min <= _unwrapped(each).item() <= type.max:
            # The number is past every element, and so compares with each as it does with 0.
            array, answer = arguments[1 - k], _with_zero(name, _unwrapped(each).item(), k)
            return call_tensor_op("eq" if answer else "ne", array, array)
    if type.floating and not any(each.floating for each in types):
        # One is U64. The other decides wherever it is negative, and elsewhere fits U64 too.
        signed = 0 if types[0].signed else 1
        result = call_tensor_op(name, *(_wrapped(each, Type.U64) for each in arguments))
        negative = _unwrapped(arguments[signed]) < 0
        return call_tensor_op("where", negative, _with_zero(name, -1, signed), result)
    return call_tensor_op(name, *(_converted(each, type) for each in arguments))


def _with_zero(name: str, number: int, position: int) -> bool:
    """Returns the comparison of a number with 0. `position` is the number's side."""
    return bool(getattr(operator, name)(*((0, number) if position else (number, 0))))


def _wrapped(argument: Argument, type: Type) -> Any:
    if isinstance(argument, Resident):
        return _converted(argument, type)
    return np.asarray(argument.converted(own_type(argument), "the other operand"), type.dtype)
