"""Integer arithmetic that never wraps, which the host does before anything runs.

A kernel's bare numbers, a program's sizes and a layout's formulas take their operators from here.
"""

import operator
from collections.abc import Callable
from typing import Any


def ceil_div(a: int, b: int) -> int:
    """Returns the quotient rounded up, or 0 for a zero divisor."""
    return -(-a // b) if b else 0


OPERATORS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": lambda a, b: a // b if b else 0,
    "mod": lambda a, b: a % b if b else 0,
    "min": min,
    "max": max,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shl": operator.lshift,
    "shr": operator.rshift,
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
}
"""By the names of the IR's operators. As on a device, a zero divisor gives 0."""
