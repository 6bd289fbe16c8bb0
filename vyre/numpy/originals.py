"""Makes a write an error where NumPy would show it in two arrays, of which one is on the host.

NumPy's `asarray`, `reshape` and their like share their argument's memory. Given an array on the
host, vyre's must copy it. So while both the copy and its original exist, neither can be written to.
Nor can either of two copies.
"""

import weakref
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from vyre import Array
from vyre.array.namespace.arguments import array
from vyre.calls.host_values import Operand
from vyre.errors import BadValue


class _Original:
    """The owner of some memory on the host. This lives as long as the Arrays copied from that."""

    def __init__(self, owner: Any) -> None:
        is_borrowed = not isinstance(getattr(owner, "base", None), bytes | None)
        can_end = type(owner).__weakrefoffset__ and not is_borrowed
        self.owner = weakref.ref(owner) if can_end else lambda: owner
        self._locked: list[weakref.ref[Any]] = []
        self.copies = weakref.WeakValueDictionary[int, Array]()
        weakref.finalize(self, _unlock, self._locked)

    def lock(self, host: object) -> None:
        if isinstance(host, np.ndarray) and host.flags.writeable:
            self._locked.append(weakref.ref(host))
            host.flags.writeable = False

    def refuse_a_write(self, copy: int) -> None:
        fix = "make it with array() in place of asarray(), and use only that"
        if (owner := self.owner()) is not None:
            problem = f"a write to this Array cannot reach the {type(owner).__name__} it came from"
            raise BadValue(problem, fix)
        if {*self.copies} != {copy}:
            raise BadValue("a write to this Array cannot reach another of the same origin", fix)


_originals = weakref.WeakValueDictionary[int, _Original]()


def _unlock(locked: list[weakref.ref[Any]]) -> None:
    for host in (each() for each in locked):
        if host is not None:
            with suppress(ValueError):  # Its user has made its base read-only since.
                host.flags.writeable = True


def _can_be_unlocked(owner: Any) -> bool:
    """NumPy never makes an array writable again if its memory does not say that it may be."""
    if not (isinstance(owner, np.ndarray) and owner.flags.writeable):
        return True
    try:
        owner.flags.writeable = True
    except ValueError:
        return False
    return True


def tied(made: Array, given: Any) -> Array:
    """Returns the Array that was made of an argument, where NumPy would give a view of that."""
    if isinstance(given, Array):
        if type(given) is not Array:
            made._before_write = given._defer_to_host  # It stands for a value on the host.
        return made
    if made._base._is_shared or np.isscalar(given) or isinstance(given, list | tuple | range):
        return made
    owner = given
    while isinstance(owner, np.ndarray) and isinstance(owner.base, np.ndarray):
        owner = owner.base
    if (original := _originals.get(id(owner))) is None or original.owner() is not owner:
        original = _originals[id(owner)] = _Original(owner)
    if _can_be_unlocked(owner):
        original.lock(owner)
        original.lock(given)
    original.copies[id(made)] = made
    made._before_write = partial(original.refuse_a_write, id(made))
    return made


def viewed(a: Operand) -> Array:
    """Returns the argument of a function that gives a view of it."""
    return a if type(a) is Array else tied(array(a), a)
