"""Ops that have a meaning, and kernels of modular multiplication."""

from tests.support.specs import elementwise, load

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
