"""The part of the kernel language that is written in the language."""

PRELUDE = """
def floor_div(a, b):
    if type_of(a).floating:
        # As Python and NumPy do it, which is not always floor(a / b).
        rest = mod(a, b)
        near = (a - rest) / b - F32(rest != 0 and (rest < 0) != (b < 0))
        whole = floor(near) + F32(near - floor(near) > 0.5)
        return a / b if b == 0 else copysign(0.0, a / b) if near == 0 else whole
    return div(a, b) - type_of(a)(mod(a, b) != 0 and (a ^ b) < 0)

def floor_mod(a, b):
    rest = mod(a, b)
    if type_of(a).floating:
        return copysign(0.0, b) if rest == 0 else rest + b if (rest < 0) != (b < 0) else rest
    return rest + b if rest != 0 and (rest ^ b) < 0 else rest

def abs(a):
    if type_of(a) == F32:
        return copysign(a, 0.0)
    return -a if type_of(a).signed and a < 0 else a

def copysign(a: F32, sign: F32):
    return bitcast(bitcast(a, U32) & 0x7FFFFFFF | bitcast(sign, U32) & 0x80000000, F32)

def is_nan(a: F32):
    return bitcast(a, U32) << 1 > 0xFF000000

def trunc(a: F32):
    exponent = bitcast(a, U32) >> 23 & 0xFF
    kept = 0x80000000 if exponent < 127 else U32.max << 150 - min(exponent, 150)
    return F32.nan if is_nan(a) else bitcast(bitcast(a, U32) & kept, F32)

def floor(a: F32):
    return trunc(a) - F32(a < trunc(a))

def ceil(a: F32):
    return trunc(a) - (-1.0 if a > trunc(a) else 0.0)

def to_bf16(a):
    # An integer keeps 24 bits and marks what it lost in the last, so that only BF16 rounds it.
    size = type_of(a).unsigned(abs(a))
    cut = max(type_of(a).bits - clz(size), 24) - 24
    odd = F32((size >> cut | type_of(size)(size >> cut << cut != size)) << cut)
    return BF16(-odd if a < 0 else odd)

def order_key(a):
    if type_of(a).floating:
        return bitcast(a, U32) ^ (U32(bitcast(a, I32) >> 31) | 0x80000000)
    return type_of(a).unsigned(a - type_of(a).min)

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
