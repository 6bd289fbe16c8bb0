"""A guard repeats the reads that a function makes of outside state, and compares what they give."""

import marshal
import re
import weakref
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from types import NotImplementedType
from typing import Any, NamedTuple

import numpy as np
import xxhash

from vyre.calls.host_values import flat_bytes
from vyre.calls.op_spec import OpSpec
from vyre.ir import Type
from vyre.spec.domains import Domain

MISSING = object()
"""The value of a variable, an attribute or an item that does not exist."""
NOTHING = object()
"""An object that no read gives."""
ABSENT = (AttributeError, LookupError, ValueError)
"""What reading one raises. An empty closure cell raises ValueError."""

SCALARS = {type(None), type(...), bool, int, float, complex, str, bytes}
_COMPARABLE = (NotImplementedType, np.dtype, re.Pattern, Domain, OpSpec, Type)


def constant_key(value: Any) -> tuple[object, ...] | None:
    """Returns a key for an immutable value, or None for any other.

    Two keys are equal only if no program can tell the values apart by their contents. So 1, 1.0 and
    True differ, 0.0 differs from -0.0, and a NaN equals itself.
    """
    cls = type(value)
    if cls in SCALARS:
        return cls, scalar_bytes(value) if cls in (float, complex) else value
    if cls is tuple:
        keys = tuple(map(constant_key, value))
        return None if None in keys else (cls, keys)
    if cls is range:
        return cls, value.start, value.stop, value.step
    if issubclass(cls, np.generic) and cls is not np.void:
        return cls, value.dtype, value.tobytes()
    return (cls, value) if issubclass(cls, _COMPARABLE) else None


def scalar_bytes(scalars: Any) -> bytes:
    """Returns the exact type and value of a scalar, or of each scalar in a tuple."""
    # Later versions of the format also record which objects are shared.
    return marshal.dumps(scalars, 2)


def digest(buffer: Any) -> Hashable:
    """Returns the layout of a NumPy array or another buffer, and a 128-bit hash of its bytes.

    Returns None if it holds Python objects, or has been closed.
    """
    try:
        array = np.asarray(buffer if isinstance(buffer, np.ndarray) else memoryview(buffer))
        contents = flat_bytes(array)
    except (TypeError, ValueError):
        return None
    return array.dtype, array.shape, array.strides, xxhash.xxh3_128_digest(contents.data)


class Read(NamedTuple):
    """One read: `get` takes an earlier value, and `describe` of its result must be `expected`."""

    source: int
    get: Callable[[Any], Any]
    describe: Callable[[Any], object]
    expected: object
    known: object
    """An object that needs no describing, because it matched once and cannot change."""


@dataclass(frozen=True)
class Guard:
    """The outside state that a trace depends on.

    Mutable objects are compared by what is read from them, and are not kept alive. So a new dict
    with the same contents passes, provided that the same reads still lead to the same objects.
    """

    reads: Sequence[Read]
    objects: Sequence[int]
    """The positions of the values whose identity the function can observe."""
    aliases: list[int]

    @cached_property
    def _plain_reads(self) -> list[tuple[Any, ...]]:
        """A plain tuple unpacks in a fraction of the time that a named one takes."""
        return [*map(tuple, self.reads)]

    def check(self, roots: Sequence[object]) -> list[Any] | None:
        """Returns the list of roots and then the value of every read, or None after a change."""
        values: list[Any] = [roots]
        for source, get, describe, expected, known in self._plain_reads:
            try:
                value = get(values[source])
            except ABSENT:
                value = MISSING
            if value is not known and describe(value) != expected:
                return None
            values.append(value)
        return values if alias_pattern(values, self.objects) == self.aliases else None

    def with_identity(self, objects: Mapping[int, object]) -> "Guard":
        """Returns a guard that also requires these very objects, each at its position."""
        reads = [
            Read(position, itself, weakref.ref, weakref.ref(each), NOTHING)
            for position, each in objects.items()
        ]
        return replace(self, reads=[*self.reads, *reads])


def itself(value: object) -> object:
    """Returns its argument."""
    return value


def alias_pattern(values: Sequence[object], positions: Sequence[int]) -> list[int]:
    """Returns, for each of these positions, the first of them that holds the same object."""
    numbers: dict[int, int] = {}
    return [numbers.setdefault(id(values[position]), position) for position in positions]
