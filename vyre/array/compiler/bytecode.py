"""Finds the names that a function's code mentions, and the part of each value that it uses.

Only a few instructions are recognised. A value that any other instruction receives counts as used
in full, so the bytecode of a new Python version costs precision and not correctness.
"""

import dis
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from types import CodeType
from typing import Any


@dataclass(frozen=True)
class Attribute:
    """The step `.name` of a path."""

    name: str


@dataclass(frozen=True)
class Item:
    """The step `[key]` of a path, where the key is a literal."""

    key: int | str


@dataclass(frozen=True)
class Lookup:
    """A call that names one attribute, as `getattr(x, "name")` and `type(x).name` do."""

    name: str


Path = tuple[Attribute | Item | Lookup, ...]
"""The steps from a value to the part that is used, as in `config.sizes["hidden"]`."""
Uses = defaultdict[str, set[Path]]
"""The paths that start at each name."""

WHOLE: Path = ()

_IGNORED = ("EXTENDED_ARG", "NOP", "PRECALL", "PUSH_NULL")
_KINDS = {
    "LOAD_ATTR": "attribute",
    "LOAD_METHOD": "attribute",
    "LOAD_COMMON_CONSTANT": "literal",
    "LOAD_CONST": "literal",
    "LOAD_SMALL_INT": "literal",
    "BINARY_SUBSCR": "subscript",
    "BUILD_TUPLE": "tuple",
    "CALL": "call",
}
_VARIABLE_LOADS = ("LOAD_DEREF", "LOAD_FAST", "LOAD_GLOBAL")
_HOOKS = {"STORE_ATTR": "__setattr__", "DELETE_ATTR": "__delattr__", "MATCH_CLASS": "__dict__"}
"""The attribute that each of these instructions uses without naming it."""
_Token = tuple[str, Any]


@dataclass
class Mentions:
    """What a function's code mentions, together with the code that is nested in it."""

    globals: Uses = field(default_factory=lambda: defaultdict(set))
    variables: Uses = field(default_factory=lambda: defaultdict(set))
    """Parameters, local variables and closure cells."""
    attributes: Uses = field(default_factory=lambda: defaultdict(set))
    """The attributes of any object."""
    literals: list[object] = field(default_factory=list)
    """The constants that it loads. From Python 3.14, `co_consts` lacks the small integers."""
    imports: set[str] = field(default_factory=set)
    """The names of modules. A relative one starts with dots."""
    makes_calls: bool = False


@lru_cache(4096)
def mentions(code: CodeType) -> Mentions:
    """Returns what the code reads, writes or deletes. The caller must not change the result."""
    found, pending = Mentions(), [code]
    while pending:
        code = pending.pop()
        pending += [each for each in code.co_consts if isinstance(each, CodeType)]
        _scan(code, found)
    return found


def _scan(code: CodeType, found: Mentions) -> None:
    if {"super", "vars"}.intersection(code.co_names):
        # Called with no arguments, these use the caller's variables without naming them.
        for name in (*code.co_varnames, *code.co_freevars):
            found.variables[name].add(WHOLE)
    instructions = [each for each in dis.get_instructions(code) if each.opname not in _IGNORED]
    tokens = [_token(each) for each in instructions]
    for at, path in enumerate(_paths(tokens)):
        instruction = instructions[at]
        operation, name = instruction.opname, instruction.argval
        found.makes_calls |= "CALL" in operation
        if _KINDS.get(operation) == "literal":
            found.literals.append(name)
        if operation in _HOOKS:
            found.attributes[_HOOKS[operation]].add(WHOLE)
        if operation == "IMPORT_NAME":
            level = tokens[at - 2][1]
            found.imports.add("." * level + name)
        elif instruction.opcode in dis.hasname:
            is_global = "GLOBAL" in operation or "NAME" in operation
            (found.globals if is_global else found.attributes)[name].add(path)
        elif "DEREF" in operation or ("FAST" in operation and not _is_cell(code, name)):
            # Some instructions name two variables, and the path continues from the last.
            *others, last = name if isinstance(name, tuple) else [name]
            found.variables[last].add(path)
            for other in others:
                found.variables[other].add(WHOLE)


def _is_cell(code: CodeType, name: object) -> bool:
    """Returns whether it names a cell, which is loaded only to be passed to nested code."""
    return name in code.co_freevars or name in code.co_cellvars


def _token(instruction: dis.Instruction) -> _Token:
    if instruction.opname == "BINARY_OP" and instruction.argrepr == "[]":
        return "subscript", None
    if instruction.opname.startswith(_VARIABLE_LOADS):
        return "variable", instruction.argval
    kind, argument = _KINDS.get(instruction.opname, "other"), instruction.argval
    return "key" if kind == "literal" and type(argument) in (int, str) else kind, argument


def _paths(tokens: Sequence[_Token]) -> list[Path]:
    """Returns the path that starts at each instruction."""
    paths = [
        _path(tokens, at + 1) if kind in ("variable", "attribute") else WHOLE
        for at, (kind, _) in enumerate(tokens)
    ]
    # These built-ins could use all of an argument, but their usual forms are much narrower.
    for at, (kind, name) in enumerate(tokens):
        if kind != "variable" or name not in ("getattr", "hasattr", "isinstance", "type"):
            continue
        arguments, end = _simple_call(tokens, at + 1)
        match name, arguments, tokens[end : end + 1]:
            case "getattr" | "hasattr", [_, ("key", str(attribute)), *_], _:
                paths[at] = (Lookup(attribute),)
            case "type", [_], [("attribute", "__name__" | "__qualname__" as attribute)]:
                paths[at] = (Lookup(attribute),)
            case "isinstance", [_, _], _:
                for inner in range(at + 1, end):
                    paths[inner] += (Attribute("__instancecheck__"),)
    return paths


def _simple_call(tokens: Sequence[_Token], start: int) -> tuple[list[_Token], int]:
    """Returns the last token of each argument of a call, and the position after the call.

    There are no arguments unless they are all literals, variables, attributes or tuples of those.
    """
    arguments: list[_Token] = []
    for at in range(start, len(tokens)):
        match token := tokens[at]:
            case "variable", tuple(names):
                arguments += [("variable", name) for name in names]
            case "variable" | "key" | "literal", _:
                arguments.append(token)
            case "attribute", _ if arguments:
                arguments[-1] = token
            case "tuple", count if 0 < count <= len(arguments):
                arguments[-count:] = [token]
            case "call", count if count == len(arguments):
                return arguments, at + 1
            case _:
                break
    return [], start


def _path(tokens: Sequence[_Token], start: int) -> Path:
    """Returns the steps that the instructions from `start` take from the value just loaded."""
    match tokens[start : start + 4]:
        case [("attribute", "get"), ("key", key), ("call", 1), *_]:
            return Attribute("get"), Item(key)
        case [("attribute", "get"), ("key", key), ("key" | "literal", _), ("call", 2)]:
            return Attribute("get"), Item(key)
        case [("attribute", name), *_]:
            return Attribute(name), *_path(tokens, start + 1)
        case [("key", key), ("subscript", _), *_]:
            return Item(key), *_path(tokens, start + 2)
    return WHOLE
