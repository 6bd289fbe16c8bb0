"""Python's integers, of which the greatest U32 is infinity."""

ZERO, ONE = 2**32 - 1, 0


def element(x: int) -> int:
    return x


def add(a: int, b: int) -> int:
    return min(a, b)


def mul(a: int, b: int) -> int:
    return min(a + b, ZERO)
