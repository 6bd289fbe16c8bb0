"""Python's concatenation."""

from vyre_conform.reference import Lanes


def reference(a: Lanes, b: Lanes, skip: int) -> object:
    return (a.tobytes() + b.tobytes())[skip:]


def valid(a: Lanes, b: Lanes, skip: int) -> list[Lanes]:
    return [a[: len(a) // 3], b]
