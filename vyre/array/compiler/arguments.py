"""Sorts a call's arguments into data, constants and objects."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from vyre.array.array import Array, prepare
from vyre.array.compiler import trees
from vyre.array.compiler.guards import constant_key
from vyre.array.compiler.stand_ins import class_for, stand_in
from vyre.calls.host_values import BYTES_LIKE, host_value
from vyre.calls.resident import adopted
from vyre.plan.graph import Leaf, Meta, Result

_NUMBERS = (int, float, complex, np.generic)


class Slot(NamedTuple):
    """What a trace knows of an argument that is data."""

    meta: Meta
    cls: type
    weak: bool = False
    is_variable: bool = False
    """Whether it is an Array that has no axes and is no scalar."""


class Arguments:
    """The arguments of one call.

    Data are the inputs of the plan. Constants, and the shapes and types of the data, are part of
    `key`. Any other object goes to the function as it is, and is guarded like a global.
    """

    def __init__(self, args: tuple[Any, ...], named: dict[str, Any], *, shared: bool) -> None:
        """With `shared`, an array that is passed twice is one input, so that `is` works."""
        whole = [*args, *named.values()]
        self.names = tuple(named)
        self.tree, self.leaves = trees.flatten(
            whole,
            lambda value: value is whole or _holds_data(value),
            lambda value: shared and isinstance(value, Array | np.ndarray),
        )
        self.data: list[Any] = []
        self.arrays: list[Array | None] = []
        """For each of the data, the Array that holds them, unless they are on the host."""
        self.slots: dict[int, Slot] = {}
        self.objects: dict[int, object] = {}
        keys = tuple([self._sort(index) for index in range(len(self.leaves))])
        self.key = self.tree, self.names, keys

    def _sort(self, index: int) -> Hashable:
        value = self.leaves[index]
        if _is_data(value) and (found := _as_data(value := adopted(value))):
            self.arrays.append(value if isinstance(value, Array) else None)
            self.slots[index] = found[0]
            self.data.append(found[1])
            return found[0]
        if (key := constant_key(value)) is None:
            self.objects[index] = value
        return key

    def given(self) -> list[Array]:
        """Returns the Arrays among them."""
        return [each for each in self.arrays if each is not None]

    def are_plain(self, args: tuple[Any, ...]) -> bool:
        """Returns whether they are constants, and different Arrays of known shapes among `args`."""
        arrays = [each for each in args if type(each) is Array and each._declared.known]
        return not self.objects and [*map(id, arrays)] == [*map(id, self.arrays)]

    def are_traced(self) -> bool:
        """Returns whether one of the arrays belongs to a trace, and so has no data."""
        return any(isinstance(each, Leaf | Result) for each in self.data)

    def stand_ins(self) -> tuple[list[Array], list[Any], dict[int, Any]]:
        """Returns the stand-ins, the arguments to trace with, and the containers in those."""
        leaves, containers = list(self.leaves), dict[int, Any]()
        for index, slot in self.slots.items():
            leaves[index] = stand_in(class_for(slot.cls, weak=slot.weak), slot.meta)
            leaves[index]._is_variable = slot.is_variable
        stand_ins = [leaves[index] for index in self.slots]
        return stand_ins, trees.build(self.tree, leaves, containers), containers


def _is_data(value: object) -> bool:
    if type(value) is list:
        return all(isinstance(item, _NUMBERS) or _is_list_of_numbers(item) for item in value)
    return isinstance(value, (Array, np.generic, *BYTES_LIKE)) or hasattr(type(value), "__dlpack__")


def _is_list_of_numbers(value: object) -> bool:
    return type(value) is list and _is_data(value)


def _holds_data(value: object) -> bool:
    return not _is_data(value) and trees.holds(value, _is_data, set())


def _as_data(value: Any) -> tuple[Slot, Any] | None:
    """Returns None for a NumPy value whose operators an Array would not match."""
    if isinstance(value, Array):
        is_variable = not (value.ndim or value._is_scalar)
        return Slot(value._meta, Array, is_variable=is_variable), value._source
    if isinstance(value, np.ndarray) and type(value) not in (np.ndarray, np.memmap):
        return None
    meta, data = prepare(host := host_value(value, "the value"))
    return Slot(meta, type(value), host.weak), data
