"""Arrays of complex numbers: their own ops, and those of floats on their two parts."""

from typing import Any

from vyre.array.standard_ops import call_tensor_op, standard_op
from vyre.calls.calling import queue
from vyre.errors import VyreError

_OPS = ("add", "sub", "mul", "div", "pow", "neg", "sqrt", "eq")


def call_complex_op(name: str, *args: object) -> Any:
    """Calls an op of `ops.complex` that has an Array among its operands, and returns an Array."""
    return queue(standard_op(f"complex.{name}"), args, {})[0]


def operate(name: str, *operands: Any) -> Any:
    """Returns the result of an operator, on operands of one complex type."""
    match name, operands:
        case "ne", _:
            return ~call_complex_op("eq", *operands)
        case "abs", (z,):
            return call_tensor_op("hypot", z.real, z.imag)
        case "square", (z,):
            return call_complex_op("mul", z, z)
        case "inverse", (z,):
            return call_complex_op("div", 1, z)
        case "matmul", _:
            (a, b), (c, d) = ((each.real, each.imag) for each in operands)
            return call_complex_op("join", a @ c - b @ d, a @ d + b @ c)
    if name not in _OPS:
        fix = "apply it to their .real, their .imag or their abs()"
        raise VyreError(f"the operator {name} does not take complex numbers", fix)
    return call_complex_op(name, *operands)
