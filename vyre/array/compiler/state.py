"""Finds the outside state that a function can read, and builds the guard for it.

The search runs before the function does, and executes none of the user's code. It starts at the
function and its arguments, and follows the paths that the bytecode spells out. Where a path ends,
the value may go anywhere, so all of it counts: every item of a container, and every attribute
whose name is mentioned in any code that the search has reached.
"""

import dataclasses
import logging
import os
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from enum import Enum
from functools import partial
from importlib.util import resolve_name
from inspect import isclass, isroutine
from operator import attrgetter, itemgetter
from types import (
    BuiltinFunctionType,
    FunctionType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any, NamedTuple

from vyre.array.array import Array
from vyre.array.compiler.bytecode import WHOLE, Attribute, Item, Lookup, Path, Uses, mentions
from vyre.array.compiler.guards import (
    ABSENT,
    MISSING,
    NOTHING,
    SCALARS,
    Guard,
    Read,
    alias_pattern,
    constant_key,
    digest,
    itself,
    scalar_bytes,
)
from vyre.array.compiler.libraries import Kind, is_native, kind_of
from vyre.array.compiler.objects import (
    BUFFERS,
    COLLECTIONS,
    CONSTRUCTORS,
    FIELDS,
    IMPLICIT,
    INTERNALS,
    MAPPINGS,
    MUTATORS,
    NATIVE_METHODS,
    REFLECTIVE,
    REMADE,
    STATELESS,
    dict_of,
    foreign_bases,
    is_computed,
    is_fixed,
    is_stored,
    slot_values,
    stored,
)
from vyre.calls.aliases import all_of
from vyre.runtime.storage import Storage

MAX_READS = 20_000
"""A guard with more reads than this would cost about as much as tracing again."""

_MEMBERS: Path = (Attribute("__mro__"),)
"""The use of a class whose instance the function gets: its members count, its constructor not."""


class State(NamedTuple):
    """A guard, and the values that its reads had when it was made."""

    guard: Guard
    values: list[Any]
    arrays: dict[Storage, int]
    """The position of each captured Array's storage. The guard accepts any of the same shape."""
    lengths: dict[int, int]
    """The position and the length of each list that the function can append to."""

    def captured(self) -> list[int]:
        """Returns the position of each captured Array."""
        return [k for k, value in enumerate(self.values) if type(value) is Array]

    def is_unchanged(self) -> bool:
        """Returns whether the guard still passes, and finds the very same objects."""
        if any(len(self.values[k]) != length for k, length in self.lengths.items()):
            return False
        now = self.guard.check(self.values[0])
        return now is not None and all(now[k] is self.values[k] for k in self.guard.objects)


def outside_state(
    roots: Sequence[object], uses: Iterable[Iterable[Path]], classes: Iterable[type]
) -> State | None:
    """Returns all that a function can read, or None if some of that cannot be checked.

    `uses` has the paths that start at each root. The function also gets instances of `classes`.
    """
    try:
        return _Search(roots).run(uses, classes)
    except _Unknowable as cause:
        message = "vyre.compile traces %r on every call, because it cannot check %s"
        logging.getLogger("vyre").debug(message, roots[0], cause)
        return None


class _Unknowable(Exception):
    """The function can read something that no guard can check."""


class _Search:
    """Each value that is found has a position, which is its index in `_values`."""

    def __init__(self, roots: Sequence[object]) -> None:
        self._values: list[Any] = [roots]
        self._reads: list[Read] = []
        self._positions: dict[Hashable, int] = {}
        self._objects: list[int] = []
        self._arrays: dict[Storage, int] = {}
        self._lengths: dict[int, int] = {}
        self._first: dict[int, int] = {}
        """The first position of each object, by its id."""
        self._pending: list[tuple[int, Path]] = []
        self._followed: set[tuple[int, Path]] = set()
        self._names: Uses = defaultdict(set)
        """The attributes that the code found so far mentions."""
        self._namespaces: set[int] = set()
        """The attribute dicts of the objects that are used in full."""
        self._reflective = False

    def run(self, uses: Iterable[Iterable[Path]], classes: Iterable[type]) -> State:
        for cls in classes:
            self._class(cls, constructed=False)
        for index, paths in enumerate(uses):
            self._use(self._item(0, index), paths)
        while self._pending:
            while self._pending:
                self._follow(*self._pending.pop())
            if internals := INTERNALS & self._names.keys():
                raise _Unknowable(f"what {min(internals)} leads to")
            self._reflective |= not REFLECTIVE.isdisjoint(self._names)
            # New code mentions new names, which lead to new objects and so to more code.
            for namespace in list(self._namespaces):
                self._use_attributes(namespace, everything=self._reflective)
        names = frozenset({*self._names, *IMPLICIT})
        present = tuple if self._reflective else names.intersection
        for namespace in self._namespaces:
            self._expect(namespace, present)
        aliases = alias_pattern(self._values, self._objects)
        guard = Guard(self._reads, self._objects, aliases)
        return State(guard, self._values, self._arrays, self._lengths)

    def _add(self, source: int, get: Callable[[Any], Any], describe: Callable[[Any], Any]) -> int:
        """Makes a read now, and adds it to the guard."""
        if len(self._reads) >= MAX_READS:
            raise _Unknowable(f"more than {MAX_READS} values")
        try:
            value = get(self._values[source])
        except ABSENT:
            value = MISSING
        self._reads.append(Read(source, get, describe, describe(value), NOTHING))
        self._values.append(value)
        return len(self._reads)

    def _expect(self, position: int, describe: Callable[[Any], Any]) -> None:
        self._add(position, itself, describe)

    def _read(self, source: int, label: Hashable, get: Callable[[Any], Any]) -> int:
        """Returns the position of what `get` gives. An object keeps the first position it had."""
        if (source, label) not in self._positions:
            position = self._add(source, get, type)
            value = self._values[position]
            if (key := constant_key(value)) is not None:
                self._reads[-1] = Read(source, get, constant_key, key, value)
            elif is_fixed(value):
                self._reads[-1] = Read(source, get, id, id(value), value)
                position = self._first.setdefault(id(value), position)
            elif type(value) not in REMADE:
                self._objects.append(position)
                position = self._first.setdefault(id(value), position)
            self._positions[source, label] = position
        return self._positions[source, label]

    def _item(self, source: int, key: Hashable) -> int:
        return self._read(source, (Item, key), itemgetter(key))

    def _attribute(self, source: int, name: str) -> int:
        return self._read(source, (Attribute, name), attrgetter(name))

    def _fixed(self, value: object) -> int:
        """Returns the position of an object that is the same on every call."""
        return self._read(0, id(value), lambda _: value)

    def _use(self, position: int, paths: Iterable[Path] = (WHOLE,)) -> None:
        new = {(position, path) for path in paths} - self._followed
        self._followed |= new
        self._pending += new

    def _follow(self, position: int, path: Path) -> None:
        """Takes one step along a path. If that step could run code, the whole value is used."""
        value = self._values[position]
        is_table = type(value) is dict or value is os.environ
        match path:
            case ():
                self._whole(position)
            case (Attribute("append"),) if type(value) is list:
                self._lengths[position] = len(value)  # Appending reads none of its items.
            case (Lookup(name),) if any(value is each for each in (getattr, hasattr, type)):
                self._mention([name])
            case Attribute("get"), Item(key) if is_table:
                self._use(self._item(position, key))
            case Item(int(key)), *rest if type(value) in (list, tuple):
                self._use(self._item(position, key), [tuple(rest)])
            case Item(key), *rest if is_table:
                self._use(self._item(position, key), [tuple(rest)])
            case Attribute(name), *_ if isinstance(value, type) and kind_of(value) is Kind.USER:
                self._class(value, constructed=name == "__call__")
            case Attribute(name), *rest if is_stored(value, name):
                if type(value) not in (ModuleType, SimpleNamespace):
                    self._read(self._fixed(type(value)), name, partial(is_computed, name))
                get = partial(stored, name)
                self._use(self._read(position, (Attribute, name), get), [tuple(rest)])
            case _:
                self._use(position)

    def _whole(self, position: int) -> None:
        """Uses all that can be read from a value."""
        value = self._values[position]
        cls = type(value)
        if value is MISSING or cls in STATELESS or constant_key(value) is not None:
            return
        if cls is Array:
            self._array(position)
        elif cls in BUFFERS:
            self._buffer(position)
        elif value is os.getenv or value is os.environ:
            self._add(self._fixed(os.environ), itself, dict)
        elif fields := FIELDS.get(cls) or vars(cls).get("_guarded_attributes"):
            if cls is classmethod:
                self._mention(CONSTRUCTORS)
            for name in fields:
                self._use(self._attribute(position, name))
        elif cls is ModuleType:
            self._namespace(position)
        elif cls in NATIVE_METHODS:
            self._use(self._fixed(value.__objclass__))
        elif cls is BuiltinFunctionType and not is_fixed(value):
            self._mention([value.__name__])
            self._attribute(position, "__name__")
            self._use(self._attribute(position, "__self__"))
        elif (kind := kind_of(value)) is Kind.UNKNOWN:
            self._instance(position)
        elif kind is not Kind.USER:
            self._library(position, kind)
        elif cls is FunctionType:
            self._function(position)
        else:
            self._class(value, constructed=True)

    def _array(self, position: int) -> None:
        if not isinstance(self._values[position]._source, Storage):
            raise _Unknowable(self._values[position])
        self._add(position, _layout, itself)
        storage = self._add(position, attrgetter("_source"), type)
        self._objects.append(storage)
        self._arrays.setdefault(self._values[storage], storage)

    def _buffer(self, position: int) -> None:
        self._expect(position, digest)
        if self._reads[-1].expected is None:
            raise _Unknowable(f"the contents of a {type(self._values[position]).__name__}")

    def _library(self, position: int, kind: Kind) -> None:
        value = self._values[position]
        module = str(getattr(value, "__module__", None))
        self._reflective |= kind is Kind.REFLECTIVE
        if kind is Kind.REFLECTIVE:
            self._mention(MUTATORS)
        # These lead from an instance to a new one, without naming its class.
        if value is type or value is dataclasses.replace or module == "copy":
            self._mention(CONSTRUCTORS)
        # A function such as np.sum calls its argument's method of the same name.
        if module.startswith("numpy"):
            self._mention([value.__name__])
        # A decorator's wrapper holds the user's function in a cell.
        if isinstance(value, FunctionType):
            for index in range(len(value.__code__.co_freevars)):
                self._use(self._cell(position, index))

    def _function(self, position: int) -> None:
        function = self._values[position]
        found = mentions(function.__code__)
        for name, paths in found.attributes.items():
            self._names[name] |= paths
        if found.makes_calls and WHOLE in found.attributes.get("__class__", ()):
            self._mention(CONSTRUCTORS)
        self._add(position, _signature, itself)
        self._use(self._attribute(position, "__defaults__"))
        self._use(self._attribute(position, "__kwdefaults__"))
        self._namespace(position)
        for index, name in enumerate(function.__code__.co_freevars):
            paths = {_MEMBERS} if name == "__class__" else found.variables.get(name, {WHOLE})
            self._use(self._cell(position, index), paths)
        for name, paths in found.globals.items():
            variable = self._item(self._fixed(function.__globals__), name)
            if self._values[variable] is MISSING:
                variable = self._item(self._fixed(function.__builtins__), name)
            self._use(variable, paths)
        for name in found.imports:
            self._import(name, function.__globals__.get("__package__"))

    def _cell(self, position: int, index: int) -> int:
        return self._read(position, index, lambda f: f.__closure__[index].cell_contents)

    def _import(self, name: str, package: str | None) -> None:
        try:
            name = resolve_name(name, package)
        except ImportError:
            raise _Unknowable(f"the import of {name}") from None
        for each in (name, name.partition(".")[0]):
            self._use(self._item(self._fixed(sys.modules), each))

    def _class(self, cls: type, *, constructed: bool) -> None:
        if kind_of(cls) is not Kind.USER:
            return
        self._read(self._fixed(cls), "__mro__", lambda cls: tuple(map(id, cls.__mro__)))
        self._class(type(cls), constructed=False)
        # The methods of a library's base class, such as MutableSequence, may call any other.
        everything = bool(foreign_bases(cls)) and not issubclass(cls, Enum)
        for base in cls.__mro__:
            if (kind := kind_of(base)) is Kind.UNKNOWN:
                raise _Unknowable(base)
            if kind is Kind.USER:
                members = self._namespace(self._fixed(base))
                if everything:
                    self._use_attributes(members, everything=True)
                for name in CONSTRUCTORS if constructed else ():
                    self._use(self._item(members, name))
        if constructed and issubclass(cls, Enum):
            self._items(self._fixed(cls), tuple)

    def _instance(self, position: int) -> None:
        value = self._values[position]
        cls = type(value)
        foreign = foreign_bases(cls)
        for base in foreign:
            if kind_of(base) is Kind.UNKNOWN or (is_native(base) and base is not SimpleNamespace):
                raise _Unknowable(value if isroutine(value) or isclass(value) else cls)
        if kind_of(cls) is Kind.USER:
            self._use(self._fixed(cls), [_MEMBERS])
        self._contents(position)
        namespaces = [self._namespace(position)] if cls.__dictoffset__ else []
        if hasattr(cls, "__slots__"):
            namespaces.append(self._namespace(position, slot_values))
        for namespace in namespaces if foreign else ():
            self._expect(namespace, tuple)
            self._use_attributes(namespace, everything=True)

    def _contents(self, position: int) -> None:
        """Uses what an instance holds as a built-in container or scalar."""
        for base in type(self._values[position]).__mro__:
            if base in MAPPINGS:
                self._items(position, partial(_listed, base.keys))
                self._items(position, partial(_listed, base.values))
                return
            if base in COLLECTIONS:
                self._items(position, partial(_listed, base.__iter__))
            elif base in SCALARS:
                self._expect(position, vars(base)["__repr__"])
            if base in (defaultdict, deque):
                name = "maxlen" if base is deque else "default_factory"
                self._use(self._attribute(position, name))

    def _items(self, position: int, get: Callable[[Any], tuple[Any, ...]]) -> None:
        """Uses each item that `get` lists. If all are scalars, that takes one read."""
        if _scalars(get(self._values[position])) is not None:
            self._add(position, get, _scalars)
            return
        items = self._add(position, get, len)
        for index in range(len(self._values[items])):
            self._use(self._item(items, index))

    def _namespace(self, position: int, get: Callable[[Any], Any] | None = None) -> int:
        """Returns the position of an object's attributes, from which mentioned names are read."""
        if (key := (position, "slots" if get else "attributes", None)) not in self._positions:
            own = vars if isinstance(self._values[position], type) else dict_of
            self._positions[key] = self._add(position, get or own, type)
            self._namespaces.add(self._positions[key])
        return self._positions[key]

    def _use_attributes(self, namespace: int, *, everything: bool) -> None:
        for name in tuple(self._values[namespace]):
            if name in ("__dict__", "__weakref__"):
                continue
            if name in IMPLICIT or (everything and not str(name).startswith(("__", "_abc_"))):
                self._use(self._item(namespace, name))
            elif name in self._names:
                self._use(self._item(namespace, name), self._names[name])

    def _mention(self, names: Iterable[str]) -> None:
        for name in names:
            self._names[name].add(WHOLE)


def _layout(array: Any) -> object:
    """Returns all that a trace knows of a captured Array."""
    meta, alias = array._meta, array._alias
    place, base = (alias.place, alias.base._declared) if alias else (all_of(meta.shape), meta)
    return meta, array._is_scalar, place.strides, base.type, array._source.backend


def _signature(function: FunctionType) -> object:
    return function.__code__, id(function.__globals__), function.__name__


def _listed(iterate: Callable[[Any], Iterable[object]], container: object) -> tuple[object, ...]:
    return tuple(iterate(container))


def _scalars(items: tuple[object, ...]) -> bytes | None:
    return scalar_bytes(items) if SCALARS.issuperset(map(type, items)) else None
