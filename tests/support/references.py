"""What each elementwise op means, in NumPy and with none of the kernels' own tricks."""

import operator

import numpy as np


def wide(function):
    """Computes in 64 bits and keeps the low 32."""

    def reference(*args):
        return np.asarray(function(*(arg.astype(np.uint64) for arg in args))).astype(np.uint32)

    return reference


def bits_of(x):
    return (x[:, None] >> np.arange(32, dtype=x.dtype)) & 1


def from_bits(bits):
    return (bits.astype(np.uint64) << np.arange(32, dtype=np.uint64)).sum(axis=1)


def field(offset, count):
    places = np.arange(32, dtype=np.uint64)
    return from_bits((places >= offset[:, None]) & (places < (offset + count)[:, None]))


def extract_bits(x, offset, count):
    return (x & field(offset, count)) >> offset


def insert_bits(x, new, offset, count):
    return x & ~field(offset, count) | (new << offset) & field(offset, count)


def clamp(x, lo, hi):
    return np.where(hi < lo, lo, np.clip(x, lo, hi))


def power(a, b):
    if a.dtype.kind == "u":
        return a**b
    return np.where(b < 0, np.where(np.abs(a) == 1, a ** (b & 1), 0), a ** np.maximum(b, 0))


COMPARISONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
SHARED = {
    "and_": np.bitwise_and,
    "or_": np.bitwise_or,
    "xor": np.bitwise_xor,
    "not_": np.invert,
}
ARITHMETIC = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.floor_divide,
    "mod": np.remainder,
}

PRIMITIVES = {
    "bitwise": SHARED
    | {
        "shl": lambda x, count: x << count % 32,
        "shr": lambda x, count: x >> count % 32,
        "rotl": lambda x, count: (x << 32 | x) << count % 32 >> 32,
        "rotr": lambda x, count: (x << 32 | x) >> count % 32,
        "popcount": np.bitwise_count,
        "clz": lambda a: 32 - np.frexp(a.astype(float))[1],
        "ctz": lambda a: (bits_of(a).cumsum(axis=1) == 0).sum(axis=1),
        "reverse_bits": lambda a: from_bits(bits_of(a)[:, ::-1]),
        "extract_bits": extract_bits,
        "extract_bits_packed": lambda x, p: extract_bits(x, p % 32, p // 32 % 32),
        "insert_bits": insert_bits,
        "insert_bits_packed": lambda p, x: insert_bits(x, p // 1024, p % 32, p // 32 % 32),
    },
    "math": ARITHMETIC
    | {
        "min": np.minimum,
        "max": np.maximum,
        "clamp": clamp,
        "clamp_packed": lambda x, p: clamp(x, p % 65536, p // 65536 | p % 65536),
        "abs": lambda a: np.abs(a.astype(np.int32).astype(np.int64)),
        "negate": np.negative,
        "add_sat": lambda a, b: np.minimum(a + b, 0xFFFFFFFF),
        "sub_sat": lambda a, b: np.where(a > b, a - b, 0),
        "abs_diff": lambda a, b: np.abs(a.astype(np.int64) - b.astype(np.int64)),
        "avg_floor": lambda a, b: (a + b) // 2,
        "mul_hi": lambda a, b: a * b >> 32,
        "gcd": np.gcd,
        "lcm": np.lcm,
    },
    "compare": COMPARISONS
    | {
        "select": np.where,
        "select_packed": lambda value, cond: value * (cond != 0),
        "logical_not": np.logical_not,
    },
    "logical": {"and_": np.logical_and, "or_": np.logical_or, "xor": np.logical_xor},
}
TENSOR = {
    **SHARED,
    **ARITHMETIC,
    **COMPARISONS,
    "pow": power,
    "neg": np.negative,
    "abs": np.abs,
    "shl": np.left_shift,
    "shr": np.right_shift,
}

ELEMENTWISE = {
    f"primitive.{family}.{name}": wide(function)
    for family, functions in PRIMITIVES.items()
    for name, function in functions.items()
} | {f"tensor.{name}": function for name, function in TENSOR.items()}
"""By the path of the op's function."""
