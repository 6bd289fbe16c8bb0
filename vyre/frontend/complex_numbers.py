"""Takes complex numbers apart, and puts them together. Their arithmetic is in `specs/complex`."""

from vyre.ir import nodes as n
from vyre.ir.operators import apply, u32
from vyre.ir.types import Type


def parts_of(number: n.Expr) -> tuple[n.Expr, n.Expr]:
    """Returns the real and the imaginary part."""
    words = [apply("lane", number, u32(k)) for k in range(number.type.size // 4)]
    if number.type is Type.C128:
        words = [apply("pack", *words[:2]), apply("pack", *words[2:])]
    real, imag = (apply("bitcast", each, to=number.type.part) for each in words)
    return real, imag


def joined(real: n.Expr, imag: n.Expr, type: Type) -> n.Expr:
    """Returns the complex number that has these parts."""
    if type is Type.C64:
        words = [apply("bitcast", each, to=Type.U32) for each in (real, imag)]
    else:
        pairs = [apply("bitcast", each, to=Type.VEC2) for each in (real, imag)]
        words = [apply("lane", pair, u32(k)) for pair in pairs for k in (0, 1)]
    return apply("pack", *words, to=type)
