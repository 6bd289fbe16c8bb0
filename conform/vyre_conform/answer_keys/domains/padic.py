"""Python's integers."""


def element(x: int, p: int, k: int) -> int:
    return x % int(p**k)


def add(a: int, b: int, p: int, k: int) -> int:
    return (a + b) % int(p**k)


def sub(a: int, b: int, p: int, k: int) -> int:
    return (a - b) % int(p**k)


def neg(a: int, p: int, k: int) -> int:
    return -a % int(p**k)


def mul(a: int, b: int, p: int, k: int) -> int:
    return a * b % int(p**k)


def valuation(a: int, p: int, k: int) -> int:
    return max(power for power in range(k + 1) if a % p**power == 0)
