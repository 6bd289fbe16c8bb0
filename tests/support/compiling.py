"""Comparing a compiled function with the eager one, and counting its traces."""

import vyre
from tests.support.arrays import same_bits


class Traces(list):
    """A list whose growth vyre.compile does not see, so that it grows only when that traces."""

    _guarded_attributes = ("__module__",)


def counted(function):
    """Returns the compiled function, and a list that grows by one for each trace."""
    traces = Traces()

    def counting(*args, **named):
        traces.append(1)
        return function(*args, **named)

    return vyre.compile(counting), traces


def agree(compiled, function, *args):
    """Asserts that both give the same bits in the same kind of value, and returns those bits."""
    actual, expected = compiled(*args), function(*args)
    assert type(actual) is type(expected)
    same_bits(actual, expected)
    return bytes(expected)
