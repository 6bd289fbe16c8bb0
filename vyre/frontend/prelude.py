"""The part of the kernel language that is written in the language.

The annotation `Float` stands for the type of the floats that a call passes.
"""

PRELUDE = """
def floor_div(a, b):
    if type_of(a).floating:
        # As Python and NumPy do it, which is not always floor(a / b).
        rest = mod(a, b)
        near = (a - rest) / b - type_of(a)(rest != 0 and (rest < 0) != (b < 0))
        whole = floor(near) + type_of(a)(near - floor(near) > 0.5)
        return a / b if b == 0 else copysign(0.0, a / b) if near == 0 else whole
    return div(a, b) - type_of(a)(mod(a, b) != 0 and (a ^ b) < 0)

def floor_mod(a, b):
    rest = mod(a, b)
    if type_of(a).floating:
        return copysign(0.0, b) if rest == 0 else rest + b if (rest < 0) != (b < 0) else rest
    return rest + b if rest != 0 and (rest ^ b) < 0 else rest

def abs(a):
    if type_of(a).floating:
        return copysign(a, 0.0)
    return -a if type_of(a).signed and a < 0 else a

def copysign(a: Float, sign: Float):
    Word, top = type_of(a).unsigned, 1 << type_of(a).bits - 1
    return bitcast(bitcast(a, Word) & top - 1 | bitcast(sign, Word) & top, type_of(a))

def is_nan(a: Float):
    F = type_of(a)
    return bitcast(a, F.unsigned) << 1 > bitcast(F.inf, F.unsigned) << 1

def trunc(a: Float):
    F, Word = type_of(a), type_of(a).unsigned
    exponent = bitcast(a, Word) >> F.fraction_bits & 2 * F.bias + 1
    whole = F.bias + F.fraction_bits
    kept = 1 << F.bits - 1 if exponent < F.bias else Word.max << whole - min(exponent, whole)
    return F.nan if is_nan(a) else bitcast(bitcast(a, Word) & kept, F)

def floor(a: Float):
    return trunc(a) - type_of(a)(a < trunc(a))

def ceil(a: Float):
    return trunc(a) - (type_of(a)(-1) if a > trunc(a) else 0.0)

def to_odd_f32(a: F64):
    # Truncates, and marks any loss in the last bit, so that only a later cast rounds.
    near = F32(a)
    truncated = bitcast(near, U32) - U32(abs(F64(near)) > abs(a))
    return bitcast(truncated | U32(F64(near) != a), F32)

def narrow_fma(a: Float, b: Float, c: Float):
    # The product is exact. An inexact sum is made odd, so that only the cast rounds it.
    product, addend = F64(a) * F64(b), F64(c)
    total = product + addend
    late = total - product
    lost = (product - (total - late)) + (addend - late)
    inexact = abs(lost) > 0
    truncated = bitcast(total, U64) - U64(inexact and (lost < 0) != (total < 0))
    return type_of(a)(bitcast(truncated | U64(inexact), F64))

def to_bf16(a):
    # An integer keeps 24 bits and marks what it lost in the last, so that only BF16 rounds it.
    size = type_of(a).unsigned(abs(a))
    cut = max(type_of(a).bits - clz(size), 24) - 24
    odd = F32((size >> cut | type_of(size)(size >> cut << cut != size)) << cut)
    return BF16(-odd if a < 0 else odd)

def order_key(a):
    if type_of(a).floating:
        Word = type_of(a).unsigned
        Signed = I64 if Word == U64 else I32 if Word == U32 else I16
        return bitcast(a, Word) ^ (Word(bitcast(a, Signed) >> Word.bits - 1) | 1 << Word.bits - 1)
    return type_of(a).unsigned(a - type_of(a).min)

def from_order_key(key, Float):
    sign = 1 << Float.bits - 1
    return bitcast(key ^ sign if key >= sign else ~key, Float)

def rotl(a, count):
    word, last = type_of(a).unsigned(a), type_of(a).bits - 1
    return type_of(a)(word << (count & last) | word >> (-count & last))

def rotr(a, count):
    return rotl(a, -count & type_of(a).bits - 1)

def mul_wide(a: U32, b: U32):
    return U64(a) * U64(b)

def bisect(values, low: U32, high: U32, limit):
    for _ in range(32):
        if low >= high:
            break
        middle = low + (high - low) // 2
        if values[middle] <= limit:
            low = middle + 1
        else:
            high = middle
    return low
"""

FLOAT_DOMAIN = """
PAIRS = False

def dot(total, xs, ys):
    for k in unroll(len(xs)):
        total = total + xs[k] * ys[k]
    return total
"""
"""Floats borrow the default domain's operators. This replaces its shortcuts for 64-bit integers."""
