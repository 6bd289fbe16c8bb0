"""Ops that have a meaning, and kernels of modular multiplication."""

import numpy as np

from tests.support.specs import elementwise, load
from vyre.frontend.settings import output_types
from vyre.ir.types import type_of
from vyre_conform.meanings.evaluation import evaluate
from vyre_conform.meanings.reading import formula_of

P = 998244353
REDUCED = f"""
[parameters]
errors = {{ choices = ["raise", "ignore"], default = "raise" }}

[[requirements]]
condition = "a < {P} and b < {P}"
problem = "an operand is not reduced"
fix = "reduce it"
"""

BARRETT = f"""
P = {P}

def multiply(a, b):
    x = mul_wide(a, b)
    rest = x - mul_hi(x, (1 << 64) // P) * P
    return U32(rest - P if rest >= P else rest)"""

MONTGOMERY = f"""
P = {P}

def multiply(a, b):
    x = mul_wide(a, b)
    t = U32(x + mul_wide(U32(x) * {-pow(P, -1, 2**32) % 2**32}, P) >> 32)
    return min(t, t - P)"""


def spec_of(meaning, kernel="a", inputs=("U32", "U32"), output="U32", extra=""):
    """With a kernel of one line, the meaning is on line 9, from column 12."""
    return elementwise(kernel, inputs, output, f'meaning = "{meaning}"\n{extra}')


def op_with(root, *args, **named):
    return load(root, spec_of(*args, **named))


def meaning_reference(op):
    """The op's meaning as a function of arrays and parameters, wrapped to the output's type."""

    def compute(*arrays, **parameters):
        pairs = zip(op.inputs, arrays, strict=True)
        types = {port.type: type_of(x.dtype) for port, x in pairs if port.type in op.types}
        settings, operands = op.settle(parameters | types), np.broadcast_arrays(*arrays)
        results = evaluate(formula_of(op, settings), [each.ravel() for each in operands])
        (type,) = output_types(op, settings)
        bits = results.astype(object) & (1 << type.bits) - 1
        return np.asarray(bits, f"u{type.size}").view(type.dtype).reshape(operands[0].shape)

    return compute
