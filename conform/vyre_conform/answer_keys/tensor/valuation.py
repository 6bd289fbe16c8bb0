"""The lowest bit that is set."""

from typing import Any

from vyre_conform.reference import Lanes


def reference(a: Lanes) -> object:
    return [(x & -x).bit_length() - 1 if x else 8 * a.itemsize for x in a.tolist()]


def in_domain(domain: Any, a: Lanes) -> object:
    return domain.valuation(a)
