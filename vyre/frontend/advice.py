"""What to tell the author of a kernel that uses a name or a spelling that does not exist."""

import re
from collections.abc import Collection, Mapping
from difflib import SequenceMatcher

from vyre.errors import suggest
from vyre.frontend.values import Value
from vyre.ir.types import Type
from vyre.resources import manual
from vyre.spec.definition import Definition

FOR_ARRAYS = "declare an array instead, as in `w = private(U32, 16)`"
ARRAY_MAKERS = ("array", "bytearray", "empty", "list", "local", "zeros")
"""What an author may try in place of `private`."""

_LIKE_A_TYPE = re.compile(r"(B?F|[UI])\d+|float|int|bool")
_MISSPELT = 0.75
"""How alike a name must be to one of the language's. Those are many and short: `sin` is 0.67 of
`min`, and means something else."""


def for_undefined(
    name: str, op: Definition, own: Collection[str], language: Mapping[str, Value], *, called: bool
) -> str:
    """The fix, given the names that the spec defines and those that the language does."""
    if name == "domain":
        return 'name the functions of it that the op calls, as in contracts.requires = ["add"]'
    if called and name in ARRAY_MAKERS:
        return FOR_ARRAYS
    if called and name == "range":
        return f"only a `for` statement takes range(); use unroll(), or {FOR_ARRAYS}"
    if _LIKE_A_TYPE.fullmatch(name):
        types = [key for key, value in language.items() if isinstance(value, Type)]
        return "use one of the types " + ", ".join(types)
    if not called:
        otherwise = "assign it first; a variable lasts to the end of the block that defines it"
    elif paths := _ops_named(name, op):
        otherwise = f"call the op {' or '.join(paths)}, and add its id to `dependencies`"
    else:
        otherwise = f"define it, or see the table of built-in functions in {manual('kernels')}"
    near = [each for each in language if _likeness(name, each) >= _MISSPELT]
    return suggest(name, [*own, *near], otherwise)


def _likeness(a: str, b: str) -> float:
    return SequenceMatcher(None, a.casefold(), b.casefold()).ratio()


def _ops_named(name: str, caller: Definition) -> list[str]:
    """The ops that a kernel could call and whose names end in that word, as `f32_sin` in `sin`."""
    ops = caller.catalog.reachable() if caller.catalog else []
    named = (op for op in ops if f"_{op.python_name}".endswith(f"_{name}"))
    paths = [op.path for op in named if op.elementwise and op.key != caller.key]
    return sorted(paths, key=lambda path: path.startswith("complex."))
