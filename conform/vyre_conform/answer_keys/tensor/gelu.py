"""Python's erfc, in doubles."""

import math

from vyre_conform.reference import Lanes


def reference(a: Lanes) -> object:
    return [max(x, -99) * math.erfc(-x / math.sqrt(2)) / 2 for x in a.tolist()]
