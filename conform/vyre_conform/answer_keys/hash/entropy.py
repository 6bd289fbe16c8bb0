"""The spec's formula on Python's integers."""

from collections import Counter

from vyre_conform.reference import Lanes


def _logarithm(count: int) -> int:
    result, top = count.bit_length() - 1, (count << 32) >> count.bit_length()
    for _ in range(16):
        top = top * top // 2**32
        result, top = (2 * result + 1, top) if top >= 2**31 else (2 * result, 2 * top)
    return result


def reference(data: Lanes) -> object:
    counts, n = Counter(data.tobytes()).values(), len(data)
    total = sum(count * (_logarithm(n) - _logarithm(count)) for count in counts)
    return (total // n * 1000 + 2**15) // 2**16 if n else 0
