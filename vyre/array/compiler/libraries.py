"""Says which code of Python, NumPy and vyre depends on nothing but its arguments.

The code of these libraries is not searched for the state that it reads. It is either listed here
as pure, or assumed to read anything: the clock, a file, a random generator.
"""

import sys
from enum import Enum, auto
from types import BuiltinFunctionType, FunctionType

import numpy as np

_LIBRARIES = {*sys.stdlib_module_names, "ml_dtypes", "numpy", "vyre", "vyre_ops"}
_PURE_PACKAGES = set(
    """abc bisect builtins cmath collections contextlib copy dataclasses enum fractions functools
    heapq itertools json math ml_dtypes numbers numpy operator re reprlib struct types typing vyre
    vyre_ops""".split()
)
_IMPURE_PREFIXES = tuple(
    """builtins.__import__ builtins.breakpoint builtins.eval builtins.exec builtins.globals
    builtins.id builtins.input builtins.locals builtins.open builtins.print
    contextlib.chdir numpy.ctypeslib numpy.matlib numpy.random vyre.backends vyre.cache
    vyre.cluster vyre.engines vyre.files vyre.formats vyre.matmul_certificate vyre.numpy.files
    vyre.random""".split()
)
_IMPURE_IN_NUMPY = tuple(
    "DataSource datetime fromfile fromregex genfromtxt get load memmap open save seterr".split()
)
_REFLECTIVE_PREFIXES = tuple(
    """builtins.delattr builtins.dir builtins.getattr builtins.hasattr builtins.setattr
    builtins.vars copy. dataclasses.asdict dataclasses.astuple dataclasses.replace
    operator.attrgetter operator.methodcaller""".split()
)
_NUMPY_FUNCTION = type(np.concatenate)
_HEAP_TYPE = 1 << 9


class Kind(Enum):
    """What is known of a function or a class."""

    USER = auto()
    """It is Python code outside the libraries, which can be searched."""
    PURE = auto()
    """It depends only on its arguments."""
    REFLECTIVE = auto()
    """It is pure, but may use any attribute of its arguments."""
    UNKNOWN = auto()
    """It may depend on anything."""


def kind_of(code: object) -> Kind:
    """Returns what is known of a function or a class. Any other object is UNKNOWN."""
    if isinstance(code, FunctionType):
        module = str(code.__globals__.get("__name__"))
        return _in_library(module, code.__name__) if _is_library(module) else Kind.USER
    if isinstance(code, type):
        module = str(code.__module__)
        # A class that a library builds for the user may name that library as its module.
        published = getattr(sys.modules.get(module), code.__name__, None) is code
        if is_native(code) or (_is_library(module) and published):
            return _in_library(module, code.__name__)
        return Kind.USER
    if isinstance(code, np.ufunc):
        return Kind.PURE if getattr(np, code.__name__, None) is code else Kind.UNKNOWN
    if isinstance(code, BuiltinFunctionType | _NUMPY_FUNCTION):
        return _in_library(str(code.__module__), code.__name__)
    return Kind.UNKNOWN


def is_native(cls: type) -> bool:
    """Returns whether the class is implemented in C, so that its instances may hide state."""
    allocates = getattr(vars(cls).get("__new__"), "__self__", None) is cls
    return allocates or not cls.__flags__ & _HEAP_TYPE


def _is_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES


def _in_library(module: str, name: str) -> Kind:
    module = module.removeprefix("_")
    package, full_name = module.partition(".")[0], f"{module}.{name}"
    if package not in _PURE_PACKAGES or full_name.startswith(_IMPURE_PREFIXES):
        return Kind.UNKNOWN
    if package == "numpy" and name.startswith(_IMPURE_IN_NUMPY):
        return Kind.UNKNOWN
    return Kind.REFLECTIVE if full_name.startswith(_REFLECTIVE_PREFIXES) else Kind.PURE
