"""A product with the truth value."""

from vyre_conform.reference import Lanes


def reference(value: Lanes, cond: Lanes) -> object:
    return value * (cond != 0)
