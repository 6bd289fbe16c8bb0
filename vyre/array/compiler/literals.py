"""Decides which constants of a trace are compiled into its programs.

A number that is written in the function's code never changes, so the compiler may as well know it.
Any other may differ in the next trace, and as a parameter it then needs no new shader.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from types import FunctionType

from vyre.array.compiler.bytecode import mentions
from vyre.ir import Type
from vyre.plan.graph import Scalar

LiteralTest = Callable[[Scalar], bool]


def written_in(values: Iterable[object]) -> LiteralTest:
    """Returns a test for the numbers in the code of those values that are functions."""
    codes = [each.__code__ for each in values if isinstance(each, FunctionType)]

    @cache
    def literals(type: Type) -> set[int]:
        written = (x for code in codes for x in _numbers(mentions(code).literals))
        usable = (x for x in written if type.floating or isinstance(x, int))
        return {type.literal(x) for x in usable if abs(x) < 2**128}

    return lambda scalar: scalar.value in literals(scalar.meta.type)


def _numbers(constants: Iterable[object]) -> Iterator[float]:
    for each in constants:
        if isinstance(each, tuple):
            yield from _numbers(each)
        elif isinstance(each, int | float):
            yield each
