"""Python's integers, and its modular inverse."""


def element(x: int, p: int) -> int:
    return x % p


def add(a: int, b: int, p: int) -> int:
    return (a + b) % p


def sub(a: int, b: int, p: int) -> int:
    return (a - b) % p


def neg(a: int, p: int) -> int:
    return -a % p


def mul(a: int, b: int, p: int) -> int:
    return a * b % p


def div(a: int, b: int, p: int) -> int:
    return a * pow(b, -1, p) % p if b else 0
