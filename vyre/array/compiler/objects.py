"""Facts about Python's objects: where each keeps its state, and how attributes are found."""

import os
from abc import ABC
from array import array
from collections import OrderedDict, defaultdict, deque, namedtuple
from contextlib import suppress
from functools import cached_property, partial
from mmap import mmap
from types import (
    BuiltinFunctionType,
    ClassMethodDescriptorType,
    GenericAlias,
    MemberDescriptorType,
    MethodDescriptorType,
    MethodType,
    MethodWrapperType,
    ModuleType,
    SimpleNamespace,
    UnionType,
    WrapperDescriptorType,
)
from typing import Any, Generic, Protocol

import numpy as np

from vyre.array.compiler.guards import (
    MISSING,
    SCALARS,
)
from vyre.array.compiler.libraries import Kind, kind_of
from vyre.spec.catalog import Catalog

FIELDS: dict[type, tuple[str, ...]] = {
    MethodType: ("__func__", "__self__"),
    MethodWrapperType: ("__name__", "__self__"),
    cached_property: ("func",),
    classmethod: ("__func__",),
    partial: ("func", "args", "keywords", "__dict__"),
    property: ("fget", "fset", "fdel"),
    slice: ("start", "stop", "step"),
    staticmethod: ("__func__",),
}
"""Built-in types whose whole state is in these attributes."""
BUFFERS = (np.ndarray, np.memmap, array, bytearray, memoryview, mmap)
MAPPINGS = (OrderedDict, dict)
COLLECTIONS = (list, tuple, deque, set, frozenset)
NATIVE_METHODS = (ClassMethodDescriptorType, MethodDescriptorType, WrapperDescriptorType)
_NAMED_FIELD = type(vars(namedtuple("_", "field"))["field"])
STATELESS = (Catalog, GenericAlias, MemberDescriptorType, UnionType, _NAMED_FIELD)
_PLAIN_BASES = {ABC, Generic, Protocol, defaultdict, object, *MAPPINGS, *COLLECTIONS, *SCALARS}
"""Library classes whose methods use none of an instance's attributes."""
_PLAIN_LOOKUPS: list[object] = [
    cls.__getattribute__ for cls in (object, ModuleType, SimpleNamespace)
]

REMADE = (BuiltinFunctionType, MethodType, MethodWrapperType, tuple)
"""Immutable types that a read may create anew, so that their identity means nothing."""

CONSTRUCTORS = ("__init__", "__new__", "__post_init__")
MUTATORS = ("__delattr__", "__setattr__")
IMPLICIT = {
    *(name for cls in (np.ndarray, dict, float, int, set) for name in dir(cls) if name[:2] == "__"),
    *"""__bytes__ __call__ __delete__ __enter__ __exit__ __get__ __getattr__ __instancecheck__
    __length_hint__ __missing__ __next__ __set__ __subclasscheck__ dtype keys ndim shape
    size""".split(),
} - {*CONSTRUCTORS, *MUTATORS, "__class__", "__doc__", "__init_subclass__"}
"""The attributes that Python and NumPy look up on their own."""
REFLECTIVE = {"__dict__", "__getattribute__", "__getstate__", "format", "format_map"}
"""Code that mentions one of these can read any attribute."""
INTERNALS = {"__closure__", "__globals__", "__subclasses__", "__traceback__", "gi_frame"}
"""Code that mentions one of these can reach objects that the search does not."""


def is_fixed(value: object) -> bool:
    """Returns whether the value is compared by identity."""
    if type(value) is BuiltinFunctionType:
        return value.__self__ is None or isinstance(value.__self__, ModuleType)
    if issubclass(type(value), (type, ModuleType, *STATELESS, *NATIVE_METHODS)):
        return True
    return value is MISSING or value is os.getenv or kind_of(value) in (Kind.PURE, Kind.REFLECTIVE)


def dict_of(value: object) -> Any:
    """Returns an object's own dict, without calling its `__getattribute__`."""
    return object.__getattribute__(value, "__dict__")


def stored(name: str, value: object) -> object:
    """Returns an attribute from the object's own dict."""
    return value.__dict__[name]


def is_stored(value: object, name: str) -> bool:
    """Returns whether `value.name` comes straight from the object's own dict."""
    cls = type(value)
    return bool(cls.__dictoffset__) and not is_computed(name, cls) and name in dict_of(value)


def is_computed(name: str, cls: type) -> bool:
    """Returns whether looking up this attribute on an instance may run code."""
    if cls.__getattribute__ not in _PLAIN_LOOKUPS:
        return True
    return any(hasattr(type(vars(base).get(name)), "__get__") for base in cls.__mro__)


def slot_values(value: object) -> dict[str, Any]:
    """Returns the attributes that an object keeps in `__slots__`."""
    values = {}
    for cls in type(value).__mro__:
        for name, member in vars(cls).items() if vars(cls).get("__slots__") else ():
            if type(member) is MemberDescriptorType:
                with suppress(AttributeError):
                    values[name] = member.__get__(value)
    return values


def foreign_bases(cls: type) -> list[type]:
    """Returns the library classes among the bases whose methods may use any attribute."""
    return [x for x in cls.__mro__ if x not in _PLAIN_BASES and kind_of(x) is not Kind.USER]
