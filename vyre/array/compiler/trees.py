"""Takes nested containers apart into a hashable structure and a list of leaves, and back."""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import is_dataclass
from itertools import chain
from typing import Any, NamedTuple

from vyre.array.compiler.guards import constant_key
from vyre.array.compiler.objects import slot_values


class Branch(NamedTuple):
    """A container. Two places that hold the same container have the same `number`."""

    number: int
    cls: type[Any]
    attributes: tuple[str, ...]
    children: tuple["Tree", ...]
    """The values of the attributes, and then the items. A dict's keys and values alternate."""


Tree = Branch | int
"""An integer is the index of a leaf."""
_Test = Callable[[object], bool]


def contents(value: Any) -> tuple[tuple[str, ...], tuple[Any, ...]] | None:
    """Returns a container's attribute names and children, or None if it is no container.

    The containers are lists, tuples, named tuples, dicts of any class, and dataclasses.
    """
    cls = type(value)
    if cls in (list, tuple):
        return (), tuple(value)
    if issubclass(cls, dict):
        items = tuple(chain.from_iterable(_dict_base(cls).items(value)))
    elif issubclass(cls, tuple) and hasattr(cls, "_make"):
        items = tuple(value)
    elif is_dataclass(cls) and cls.__new__ is object.__new__ and constant_key(value) is None:
        items = ()
    else:
        return None
    attributes = {} if cls is dict else _attributes(value)
    return tuple(attributes), (*attributes.values(), *items)


def _dict_base(cls: type) -> Any:
    return OrderedDict if issubclass(cls, OrderedDict) else dict


def _attributes(value: object) -> dict[str, Any]:
    attributes = {**slot_values(value), **(vars(value) if type(value).__dictoffset__ else {})}
    if isinstance(value, defaultdict):
        attributes["default_factory"] = value.default_factory
    return attributes


def holds(value: object, is_wanted: _Test, seen: set[int]) -> bool:
    """Returns whether the value, or anything in its nested containers, is wanted."""
    if is_wanted(value):
        return True
    if id(value) in seen or (found := contents(value)) is None:
        return False
    seen.add(id(value))
    return any(holds(child, is_wanted, seen) for child in found[1])


def flatten(value: object, is_opened: _Test, is_shared: _Test) -> tuple[Tree, list[Any]]:
    """Returns the structure and the leaves of a value.

    A container that `is_opened` rejects is a leaf, and so is a container inside itself. A leaf that
    `is_shared` accepts is listed once, however often it occurs.
    """
    flattener = _Flattener(is_opened, is_shared)
    return flattener.visit(value), flattener.leaves


class _Flattener:
    def __init__(self, is_opened: _Test, is_shared: _Test) -> None:
        self._is_opened, self._is_shared = is_opened, is_shared
        self._trees: dict[int, Tree] = {}
        self._opened: set[int] = set()
        self.leaves: list[Any] = []

    def visit(self, value: object) -> Tree:
        if (key := id(value)) in self._trees:
            return self._trees[key]
        if key not in self._opened and self._is_opened(value) and (found := contents(value)):
            self._opened.add(key)
            number, (attributes, children) = len(self._opened), found
            branch = Branch(number, type(value), attributes, tuple(map(self.visit, children)))
            self._trees[key] = branch
            return branch
        if self._is_shared(value):
            self._trees[key] = len(self.leaves)
        self.leaves.append(value)
        return len(self.leaves) - 1


def build(tree: Tree, leaves: Sequence[object], built: dict[int, Any]) -> Any:
    """Returns new containers around these leaves, and adds each to `built` under its number.

    No constructor runs, since one could compute with the leaves.
    """
    if isinstance(tree, int):
        return leaves[tree]
    if tree.number in built:
        return built[tree.number]
    cls, children = tree.cls, [build(child, leaves, built) for child in tree.children]
    items = children[len(tree.attributes) :]
    made: Any
    if issubclass(cls, dict):
        made = dict.__new__(cls)
        for key, item in zip(items[::2], items[1::2], strict=True):
            _dict_base(cls).__setitem__(made, key, item)
    elif issubclass(cls, tuple):
        made = tuple.__new__(cls, items)
    else:
        made = items if cls is list else object.__new__(cls)
    for name, child in zip(tree.attributes, children, strict=False):
        object.__setattr__(made, name, child)
    built[tree.number] = made
    return made
